#include "host/launch/broker_process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/audit.h"
#include "base/clock.h"
#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/message.h"
#include "base/namespaces.h"
#include "base/text.h"
#include "egress/inspect/secrets.h"
#include "egress/launch.h"
#include "egress/listen.h"
#include "host/launch/forwarded_socket.h"
#include "host/launch/spawn.h"
#include "host/netns/guest_network.h"

/* The broker's own patience is shorter. */
#define STOP_TIMEOUT (3 * SECOND)

extern const char broker_image[], broker_image_end[];

static bool any_holds(const struct string_list *list, const char *value)
{
	for (size_t i = 0; i < list->count; i++) {
		if (strstr(list->items[i], value))
			return true;
	}
	return false;
}

int broker_process_check(const struct sandbox_spec *spec, struct error *error)
{
	AUTO(egress_policy) struct egress_policy policy = {0};

	TRY(egress_policy_build(&policy, spec->egress.items, error));
	for (size_t i = 0; i < policy.secrets.count; i++) {
		const char *variable = policy.secrets.items[i].variable;
		const char *value = getenv(variable);

		if (!value || strlen(value) < MIN_SECRET_LENGTH)
			continue;
		if (any_holds(&spec->environment, value))
			return error_set(error, -EINVAL,
					 "--secret %s: --env would hand the guest its value; leave "
					 "that --env out",
					 variable);
		if (any_holds(&spec->arguments, value))
			return error_set(error, -EINVAL,
					 "--secret %s: the program's arguments hold its value; let "
					 "the guest expand the variable, as in sh -c '... $%s'",
					 variable, variable);
	}
	return 0;
}

static pid_t spawn_broker(const struct sandbox_spec *spec, int log, int channel, int greeting,
			  int control, struct error *error)
{
	AUTO(string_list) struct string_list arguments = {0};

	string_list_add(&arguments, string_copy(BROKER_PROGRAM_NAME));
	if (spec->name)
		string_list_add(&arguments, string_format("--name=%s", spec->name));
	if (spec->authority)
		string_list_add(&arguments, string_format("--authority=%s", spec->authority));
	for (size_t i = 0; i < spec->egress.count; i++)
		string_list_add(&arguments, string_copy(spec->egress.items[i]));

	struct spawn_plan plan = {
		.arguments = arguments.items,
		.environment = environ,
		.log = log,
		.descriptors = {channel, greeting, audit_fd(), control},
		.descriptor_count = BROKER_FIRST_FREE_FD - BROKER_CHANNEL_FD,
	};
	return spawn_from_memory(broker_image, broker_image_end - broker_image, &plan, error);
}

static const char *text_after(const struct text *greeting, const char *text)
{
	const char *end = strchr(text, '\0');

	return end < greeting->data + greeting->length ? end + 1 : end;
}

static int take_greeting(int fd, const struct egress_policy *policy, struct sandbox_spec *spec,
			 struct error *error)
{
	AUTO(text) struct text greeting = {0};

	if (host_read_all(fd, SIZE_MAX, &greeting) < 0 || greeting.length == 0)
		return error_set(error, -ECHILD, "the broker ended before it was ready");

	const char *first = greeting.data + 1;
	const char *second = text_after(&greeting, first);
	if (greeting.data[0] == GREETING_READY) {
		/*
		 * A container's files and variables are its engine's business. A guest that runs
		 * already needs none: the gateway answers for any name server.
		 */
		if (spec->rules.has_safe_defaults && spec->egress.count > 0)
			guest_network_describe(
				spec, policy,
				&(struct guest_roots){first, second,
						      text_after(&greeting, second)});
		return 0;
	}
	error_set(error, 0, "%s", first);
	if (greeting.data[0] == GREETING_UNCONFINED)
		namespaces_explain((int)strtol(second, NULL, 10), error);
	return -ECHILD;
}

/* A launcher may live for days, and only the broker needs them. */
static void erase_secrets(const struct egress_policy *policy)
{
	for (size_t i = 0; i < policy->secrets.count; i++) {
		char *value = getenv(policy->secrets.items[i].variable);

		if (value)
			explicit_bzero(value, strlen(value));
	}
}

static int start(struct broker_process *broker, struct sandbox_spec *spec, int log,
		 struct error *error)
{
	AUTO(egress_policy) struct egress_policy policy = {0};
	int channel[2], control[2], pipe_ends[2];

	TRY(egress_policy_build(&policy, spec->egress.items, error));
	TRY(channel_open(channel, error));
	broker->channel = channel[0];
	AUTO(fd) int its_channel = channel[1];
	TRY(channel_open(control, error));
	broker->control = control[0];
	AUTO(fd) int its_control = control[1];
	if (pipe2(pipe_ends, O_CLOEXEC) < 0)
		return error_from_errno(error, "cannot create a pipe to the broker");
	AUTO(fd) int greeting_end = pipe_ends[0];
	pid_t child = spawn_broker(spec, log, its_channel, pipe_ends[1], its_control, error);

	erase_secrets(&policy);
	close(pipe_ends[1]);
	broker->pid = TRY(child);
	return take_greeting(greeting_end, &policy, spec, error);
}

int broker_process_start(struct broker_process *broker, struct sandbox_spec *spec, int log,
			 struct error *error)
{
	*broker = NO_BROKER_PROCESS;
	return spec->egress.count > 0 ? start(broker, spec, log, error) : 0;
}

/* A failure must not end a sandbox that has work in it. */
static int start_late(struct broker_process *broker, struct sandbox_spec *spec, int log,
		      struct error *error)
{
	int result = start(broker, spec, log, error);

	if (result == 0)
		return 0;
	if (broker->pid > 0) {
		kill(broker->pid, SIGKILL);
		waitpid(broker->pid, NULL, 0);
	}
	fd_drop(&broker->channel);
	fd_drop(&broker->control);
	*broker = NO_BROKER_PROCESS;
	return result;
}

/* Gives a listener for each of `settings` that publishes a port, in their order. */
static int check_widening(const struct sandbox_spec *spec, const struct string_list *settings,
			  struct descriptors *listeners, struct error *error)
{
	AUTO(egress_policy) struct egress_policy policy = {0};

	if (spec->netns)
		return error_set(error, -EINVAL, "it has all of a network already, by --netns");
	TRY(egress_policy_build(&policy, spec->egress.items, error));
	const struct egress_policy before = policy;
	bool has_authority = egress_policy_opens_tls(&policy);

	TRY(egress_policy_build(&policy, settings->items, error));
	for (size_t i = 0; i < settings->count; i++) {
		if (strlen(settings->items[i]) >= MAX_SETTING_BYTES)
			return error_set(error, -E2BIG, "a flag is longer than 4 KiB");
	}
	if (policy.all_public < before.all_public)
		return error_set(error, -EINVAL, "what has been allowed cannot be taken back");
	if (egress_policy_opens_tls(&policy) && !has_authority)
		return error_set(
			error, -EINVAL,
			"to read requests inside TLS, the guest must trust the broker from "
			"its start; use --allow-host, or create the sandbox with some "
			"--allow-url, --allow-download or --secret");
	for (size_t i = before.published.count; i < policy.published.count; i++) {
		if (listeners->count == MESSAGE_MAX_DESCRIPTORS)
			return error_set(error, -E2BIG, "--publish: the limit is %d at a time",
					 MESSAGE_MAX_DESCRIPTORS);
		int listener = TRY(published_port_listen(&policy.published.items[i], error));

		listeners->numbers[listeners->count++] = listener;
	}
	return 0;
}

int broker_process_allow(struct broker_process *broker, struct sandbox_spec *spec,
			 const struct string_list *settings, int log, struct error *error)
{
	AUTO(descriptors) struct descriptors listeners = {0};
	size_t listeners_sent = 0;

	TRY(check_widening(spec, settings, &listeners, error));
	if (AUDIT("allow", AUDIT_LIST("flags", (const char *const *)settings->items)) < 0)
		return error_set(error, -EIO, "--audit cannot record it");
	if (broker->channel < 0)
		TRY(start_late(broker, spec, log, error));
	for (size_t i = 0; i < settings->count; i++) {
		struct broker_control message = {CONTROL_ALLOW};
		struct descriptors listener = {0};

		strcpy(message.setting, settings->items[i]);
		if (flag_publishes(message.setting))
			listener = (struct descriptors){{listeners.numbers[listeners_sent++]}, 1};
		int result = message_send(broker->control,
					  &(struct iovec){&message, sizeof(message)}, 1, &listener);
		if (result < 0)
			return error_set(error, result, "cannot reach the broker: %s",
					 errno_text(result));
		string_list_add(&spec->egress, string_copy(message.setting));
	}
	return 0;
}

static int open_socket(const struct sandbox_spec *spec, uint32_t number, struct error *error)
{
	AUTO(egress_policy) struct egress_policy policy = {0};

	TRY(egress_policy_build(&policy, spec->egress.items, error));
	if (number >= policy.sockets.count)
		return error_set(error, -EACCES, "no such socket is forwarded");
	const struct forwarded_socket *socket = &policy.sockets.items[number];
	AUTO(string)
	char *path = string_format("%.*s", socket->host_path_length, socket->host_path);

	return forwarded_socket_connect(path, error);
}

void broker_process_serve(struct broker_process *broker, const struct sandbox_spec *spec)
{
	struct broker_control request = {0}, answer = {CONTROL_OPEN_SOCKET};
	ssize_t length = message_receive(
		broker->control, &(struct iovec){&request, sizeof(request)}, 1, NULL, MSG_DONTWAIT);

	if (length < 0 && length != -EAGAIN)
		fd_drop(&broker->control);
	if (length < 0)
		return;
	AUTO(fd) int connection = open_socket(spec, request.number, &answer.cause);

	answer.error = MIN(connection, 0);
	message_try_send(broker->control, &(struct iovec){&answer, sizeof(answer)}, 1,
			 &(struct descriptors){.numbers = {connection}, .count = connection >= 0});
}

bool broker_process_has_failed(struct broker_process *broker)
{
	if (broker->pid > 0 && waitpid(broker->pid, &broker->status, WNOHANG) == broker->pid)
		broker->pid = 0;
	return broker->status != 0;
}

void broker_process_stop(struct broker_process *broker)
{
	nanos deadline = clock_now() + STOP_TIMEOUT;
	sigset_t child_signal;

	if (broker->channel >= 0)
		close(fd_take(&broker->channel));
	fd_drop(&broker->control);
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	while (!broker_process_has_failed(broker) && broker->pid > 0) {
		nanos left = deadline - clock_now();
		struct timespec timeout = nanos_to_timespec(MAX(left, 0));

		if (left <= 0) {
			kill(broker->pid, SIGKILL);
			waitpid(broker->pid, NULL, 0);
			broker->pid = 0;
			return;
		}
		sigtimedwait(&child_signal, NULL, &timeout);
	}
}
