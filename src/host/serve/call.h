/* One request to the service, with all that its handler may need. */
#pragma once

#include "host/sandbox/named/visit.h"
#include "host/serve/guest/account_table.h"
#include "host/serve/http/exchange.h"
#include "host/serve/records.h"

/* The ports at which the SDKs look for processes and files, and for the interpreter. */
#define ENVD_PORT 49983
#define INTERPRETER_PORT 49999

struct call {
	struct exchange http;
	struct error *error; /* that of `http` */
	const struct service *service;
	bool is_trusted; /* it has shown a key or a token */
	char *operand;	 /* what the * of its route stands for */
	json_t *body;	 /* once it is read */

	/* Of a request into a sandbox. */
	struct record record;
	struct visit visit;
	struct command_spec user;	/* after call_choose_user() */
	struct string_list environment; /* the user's */
	char *home;
	struct files files;		    /* after call_open_files() */
	struct account_table users, groups; /* each after its first use */
};

enum route_body {
	BODY_LEFT, /* for the handler to read, if it wants */
	BODY_JSON,
	BODY_ONE_MESSAGE, /* of a Connect stream */
};

struct route {
	const char *method;
	const char *path; /* a * stands for one component; a final ** for the rest */
	int (*handle)(struct call *call);
	enum route_body body;
};

/* Each table ends with a zeroed row. */
extern const struct route control_routes[];
extern const struct route process_routes[], filesystem_routes[], watch_routes[], transfer_routes[];
extern const struct route interpreter_routes[];

/* Serves a request whose head has been read. */
int call_route(struct call *call);
/* Runs the first route that matches. Returns 1 if none does. */
int call_dispatch(struct call *call, const struct route *routes);
/* Serves a request that names a sandbox, by its id or by a signature. `id` may be NULL. */
int serve_guest_request(struct call *call, const char *id, uint16_t port);
int proxy_to_port(struct call *call, uint16_t port);
/* Finds the sandbox whose token has signed the URL, and loads its record. */
int find_signer(struct call *call, const char *id);

/* It takes as long wherever they differ. `given` may be NULL. */
bool secrets_equal(const char *given, const char *secret);

/* By the name in the request, or else the sandbox's own. */
int call_choose_user(struct call *call);
/* As that user. */
int call_open_files(struct call *call);
/* A path of the request, as an absolute one. It may start at ~, as a relative one does. Free it. */
char *call_resolve(const struct call *call, const char *path);
/* The same, for a string that must be in the body. */
int call_path(struct call *call, const char *key, char **path);
