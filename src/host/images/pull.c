/* Joins the fetcher to the unpacker, so that each layer is unpacked as it arrives. */
#include "host/images/pull.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "base/message.h"
#include "host/images/docker_login.h"
#include "host/images/store.h"
#include "host/images/token_service.h"
#include "host/images/unpacker_process.h"
#include "host/launch/spawn.h"

#define DEFAULT_REGISTRY_HOST "registry-1.docker.io"

extern const char broker_image[], broker_image_end[];

struct fetcher {
	const struct reference *reference;
	pid_t pid;
	int channel;
};

static void fetcher_cleanup(struct fetcher *fetcher)
{
	fd_drop(&fetcher->channel);
	if (fetcher->pid <= 0)
		return;
	kill(fetcher->pid, SIGKILL);
	waitpid(fetcher->pid, NULL, 0);
}

static void list_variables(struct string_list *environment)
{
	static const char *const needed[] = {"SSL_CERT_FILE", "https_proxy", "HTTPS_PROXY",
					     "no_proxy", "NO_PROXY"};

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		if (getenv(needed[i]))
			string_list_add(environment,
					string_format("%s=%s", needed[i], getenv(needed[i])));
	}
}

static int spawn_fetcher(struct fetcher *fetcher, struct error *error)
{
	AUTO(string_list) struct string_list arguments = {0}, environment = {0};
	int ends[2];

	TRY(channel_open(ends, error));
	fetcher->channel = ends[0];

	AUTO(fd) int its = ends[1];
	string_list_add(&arguments, string_copy(FETCHER_PROGRAM_NAME));
	docker_list_authorities(fetcher->reference->registry, &arguments);
	list_variables(&environment);

	struct spawn_plan plan = {arguments.items, environment.items, .log = -1,
				  .descriptors = {its}, .descriptor_count = 1};
	fetcher->pid =
		TRY(spawn_from_memory(broker_image, broker_image_end - broker_image, &plan, error));
	return 0;
}

static int start_fetcher(struct fetcher *fetcher, struct error *error)
{
	const struct reference *reference = fetcher->reference;
	bool is_default = strcmp(reference->registry, DEFAULT_REGISTRY) == 0;
	struct fetcher_settings settings = {0};

	snprintf(settings.registry, sizeof(settings.registry), "%s",
		 is_default ? DEFAULT_REGISTRY_HOST : reference->registry);
	snprintf(settings.repository, sizeof(settings.repository), "%s", reference->repository);
	snprintf(settings.registry_name, sizeof(settings.registry_name), "%s", reference->registry);
	TRY(token_service_find(reference->registry, &settings, error));

	int result = docker_login_find(reference->registry, &settings, error)
			     ?: spawn_fetcher(fetcher, error);
	if (result == 0)
		message_send(fetcher->channel, &(struct iovec){&settings, sizeof(settings)}, 1,
			     NULL);
	explicit_bzero(&settings, sizeof(settings));
	return result;
}

/* Returns a stream; or -EIO with the fetcher's words; or -EPIPE, and leaves `error` alone. */
static int take_reply(struct fetcher *fetcher, int flags, struct error *error)
{
	for (;;) {
		AUTO(descriptors) struct descriptors given = {0};
		struct fetcher_reply reply;
		ssize_t size = message_receive(
			fetcher->channel, &(struct iovec){&reply, sizeof(reply)}, 1, &given, flags);

		if (size != sizeof(reply))
			return -EPIPE;
		reply.text.message[sizeof(reply.text.message) - 1] = '\0';
		if (reply.kind == FETCHER_STARTED && given.count == 1)
			return fd_take(&given.numbers[0]);
		if (reply.kind != FETCHER_NOTE)
			return error_set(error, -EIO, "%s", reply.text.message);
		log_message("%s", reply.text.message);
	}
}

static int open_in_registry(void *context, enum unpacker_message_kind kind, const char *name,
			    struct error *error)
{
	struct fetcher *fetcher = context;
	const struct reference *reference = fetcher->reference;
	struct fetcher_request request = {.is_manifest = kind == UNPACKER_WANTS_MANIFEST};

	if (request.is_manifest && !*name)
		name = *reference->digest ? reference->digest : reference->tag;
	else if (!digest_is_valid(name))
		return -ENOENT;
	snprintf(request.name, sizeof(request.name), "%s", name);
	message_send(fetcher->channel, &(struct iovec){&request, sizeof(request)}, 1, NULL);
	error_set(error, -EPIPE, "the fetcher has died");
	return take_reply(fetcher, 0, error);
}

/* One that was imported or committed under this name is replaced, even by its twin. */
static void note_stored_id(const struct reference *reference, struct unpacker_job *job)
{
	AUTO(stored_image) struct stored_image stored = {0};

	if (image_open(reference, &stored, &(struct error){0}) == 0 && stored.was_pulled)
		snprintf(job->stored_id, sizeof(job->stored_id), "%s", image_id(&stored));
}

static int pull(const struct reference *reference, struct error *error)
{
	AUTO(new_image) struct new_image image = NO_NEW_IMAGE;
	AUTO(fetcher) struct fetcher fetcher = {reference, .channel = -1};

	TRY(new_image_begin(&image, reference, error));
	TRY(start_fetcher(&fetcher, error));

	struct unpacking unpacking = {
		.job = unpacker_job_for(UNPACK_REGISTRY, reference, image.room),
		.output = image.file,
		.input = -1,
		.scratch = -1,
		.open = open_in_registry,
		.context = &fetcher,
	};
	note_stored_id(reference, &unpacking.job);

	int result = unpacker_run(&unpacking, error);
	if (result < 0) {
		/* The unpacker knows only that a stream was cut short. */
		AUTO(fd) int unwanted = take_reply(&fetcher, MSG_DONTWAIT, error);

		return result;
	}
	return unpacking.is_unchanged
		       ? 0
		       : new_image_keep(&image, unpacking.filesystem_size, true, error);
}

int image_pull(const struct reference *reference, struct error *error)
{
	int result = pull(reference, error);

	return result < 0 ? error_prefix(error, result, "cannot pull %s: ", reference->short_name)
			  : 0;
}
