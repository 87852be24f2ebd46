/*
 * Making requests of a running sandbox (wire/request.h). Every front end comes this way. A sandbox
 * that does not run, or no longer, gives -ESRCH.
 */
#pragma once

#include "wire/command.h"
#include "wire/container.h"
#include "wire/request.h"

/* In the sandbox's directory: the socket of its launcher. */
#define CONTROL_SOCKET "control"
/* The name of the one container that `sentry run` and `sentry create` make. */
#define MAIN_CONTAINER ""
#define MAX_LISTED_PROCESSES 65536

/* Both return a socket. */
int sandbox_listen(int directory, const char *name, struct error *error);
int sandbox_dial(const char *directory, const char *name, struct error *error);

/* `parcel` may be NULL. If the sandbox has ended, that shows only in the reply. */
int sandbox_send(int connection, struct request request, const struct parcel *parcel,
		 struct error *error);
/* Waits a while for the next reply, and returns its result. `received` may be NULL. */
int sandbox_await_reply(int connection, struct parcel *received, struct error *error);
/* Sends a request without a parcel first. */
int sandbox_call(int connection, struct request request, struct parcel *received,
		 struct error *error);
/* Asks the launcher at the other end of `link` for a connection to its sentry, and returns that. */
int sandbox_connect_through(int link, struct error *error);
/* The same, by the sandbox's directory. */
int sandbox_connect(const char *directory, struct error *error);

/* These only send. The replies, and a sandbox that has ended, show on the connection. */
int sandbox_send_container(int connection, const char *id, struct container_spec *spec,
			   struct error *error);
int sandbox_send_command(int connection, const char *container, struct command_spec *spec,
			 struct error *error);

/* As reply_receive(), for the reply that says whether a command has started. */
int command_await_start(int connection, struct reply *reply);
/* Words a failed reply for a user of `sentry`. Returns its result. */
int command_explain_refusal(const struct reply *reply, struct error *error);

/* For REQUEST_HAS_CHANGES, REQUEST_PAUSE and REQUEST_RESUME. Returns the result. */
int sandbox_ask(const char *directory, enum request_kind kind, const char *container,
		struct error *error);
/* Returns how many there are. Their strings end with a NUL, and are hostile. Free the array. */
int sandbox_list_processes(const char *directory, const char *container,
			   struct listed_process **processes, struct error *error);

/* These use up a connection to the sentry. */

/* Returns a socket, which does not block, to a port of the guest's loopback. */
int sandbox_dial_port(int connection, uint16_t port, struct error *error);
int sandbox_measure(int connection, struct sandbox_usage *usage, struct error *error);
