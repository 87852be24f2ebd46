#include "gofer/client.h"

#include <string.h>
#include <sys/epoll.h>

#include "base/heap.h"
#include "base/host_fd.h"
#include "base/loop.h"
#include "gofer/deferred.h"
#include "gofer/sync_wake.h"

struct gofer_client {
	int socket;
	bool lost;
	uint32_t handle_limit;
	void *payload;

	struct host_watch sync_results;
	struct list syncs;
	uint64_t last_ticket;

	uint32_t export_count;
	struct gofer_root roots[];
};

struct pending_sync {
	struct list link;
	uint64_t ticket;
	struct fiber *fiber;
	int error;
};

static void finish_sync(struct pending_sync *sync, int error)
{
	sync->error = error;
	list_remove(&sync->link);
	fiber_wake(sync->fiber);
}

static int lose_gofer(struct gofer_client *client)
{
	if (!client->lost)
		log_message("the gofer has ended, so host files can no longer be reached");
	client->lost = true;
	LIST_EACH_SAFE(sync, &client->syncs, struct pending_sync, link)
		finish_sync(sync, -EIO);
	return -EIO;
}

static void read_sync_results(struct host_watch *watch, unsigned events)
{
	struct gofer_client *client = CONTAINER_OF(watch, struct gofer_client, sync_results);
	struct gofer_sync_result result;
	ssize_t length = read(watch->fd, &result, sizeof(result));

	if (length == 0) {
		loop_unwatch(watch);
		lose_gofer(client);
	}
	if (length != sizeof(result))
		return;
	LIST_EACH_SAFE(sync, &client->syncs, struct pending_sync, link) {
		if (sync->ticket == result.ticket)
			finish_sync(sync, (int)result.error);
	}
}

static int receive_greeting(int socket, struct gofer_greeting *greeting,
			    struct descriptors *descriptors, struct error *error)
{
	struct iovec part = {greeting, sizeof(*greeting)};

	if (message_receive(socket, &part, 1, descriptors, 0) < 0)
		return error_set(error, -EIO, "the gofer ended before it was ready");
	if (greeting->error)
		*error = greeting->explanation;
	return greeting->error;
}

/* Where no listener can be had (under another one, say), the gofer waits on the socket. */
static int answer_greeting(int socket, bool confined)
{
	AUTO(fd) int listener = confined ? -1 : sync_wake_install(socket);
	struct descriptors descriptors = {.numbers = {listener}, .count = listener >= 0};
	char byte = 0;

	return message_send(socket, &(struct iovec){&byte, 1}, 1, &descriptors);
}

static int start(struct gofer_client *client, struct descriptors *descriptors, bool confined)
{
	if (descriptors->count > 0) {
		client->sync_results.fd = fd_take(&descriptors->numbers[0]);
		TRY(loop_watch(&client->sync_results, EPOLLIN));
	}
	client->payload = heap_alloc_uninitialized(GOFER_MAX_PAYLOAD);
	return client->payload ? answer_greeting(client->socket, confined) : -ENOMEM;
}

static int connect_to(int socket, bool confined, struct gofer_client **connected,
		      struct error *error)
{
	AUTO(fd) int owned_socket = socket;
	AUTO(descriptors) struct descriptors descriptors = {0};
	AUTO(heap) struct gofer_greeting *greeting = NEW(struct gofer_greeting);

	if (!greeting)
		return error_set(error, -ENOMEM, "no memory to connect to the gofer");
	TRY(receive_greeting(socket, greeting, &descriptors, error));

	size_t roots_size = greeting->export_count * sizeof(struct gofer_root);
	struct gofer_client *client = heap_alloc(sizeof(*client) + roots_size);
	if (!client)
		return error_set(error, -ENOMEM, "no memory to connect to the gofer");
	*client = (struct gofer_client){
		.socket = fd_take(&owned_socket),
		.handle_limit = greeting->handle_count,
		.sync_results = {.fd = -1, .ready = read_sync_results},
		.export_count = greeting->export_count,
	};
	list_init(&client->syncs);
	memcpy(client->roots, greeting->roots, roots_size);

	int result = start(client, &descriptors, confined);
	if (result < 0) {
		gofer_client_destroy(client);
		return error_set(error, result, "cannot connect to the gofer: %s",
				 errno_text(result));
	}
	*connected = client;
	return 0;
}

int gofer_client_connect(int socket, struct gofer_client **connected, struct error *error)
{
	return connect_to(socket, false, connected, error);
}

int gofer_client_connect_confined(int socket, struct gofer_client **connected, struct error *error)
{
	return connect_to(socket, true, connected, error);
}

void gofer_client_destroy(struct gofer_client *client)
{
	gofer_deferred_cancel(client);
	if (client->sync_results.fd >= 0)
		loop_unwatch(&client->sync_results);
	fd_cleanup(&client->sync_results.fd);
	close(client->socket);
	heap_free(client->payload);
	heap_free(client);
}

const struct gofer_root *gofer_client_root(const struct gofer_client *client, unsigned index)
{
	return index < client->export_count ? &client->roots[index] : NULL;
}

uint32_t gofer_client_first_handle(const struct gofer_client *client)
{
	return client->export_count;
}

uint32_t gofer_client_handle_limit(const struct gofer_client *client)
{
	return client->handle_limit;
}

struct gofer_call gofer_call_for(enum gofer_operation operation, uint32_t handle)
{
	return (struct gofer_call){
		.request.operation = operation,
		.request.handle = handle,
		.request.other = GOFER_NO_HANDLE,
		.request.keep_directory = GOFER_NO_HANDLE,
		.request.keep_file = GOFER_NO_HANDLE,
	};
}

void gofer_call_cleanup(struct gofer_call *call)
{
	descriptors_cleanup(&call->descriptors);
}

int gofer_client_send(struct gofer_client *client, struct gofer_call *call)
{
	struct iovec request[] = {
		{&call->request, sizeof(call->request)},
		{(void *)call->path, call->request.path_length},
		{(void *)call->names, call->request.names_length},
		{(void *)call->data, call->request.data_length},
	};

	descriptors_cleanup(&call->descriptors);
	call->reply = (struct gofer_reply){0};
	if (client->lost)
		return -EIO;

	const struct descriptors *lent =
		call->lent ? &(struct descriptors){{call->lent->number}, 1} : NULL;
	int sent = message_send(client->socket, request, ARRAY_SIZE(request), lent);
	if (sent < 0)
		return sent == -EPIPE || sent == -ECONNRESET ? lose_gofer(client) : -ENOMEM;
	return 0;
}

int gofer_client_expect_reply(struct gofer_client *client, struct gofer_call *call,
			      struct iovec parts[GOFER_REPLY_PARTS])
{
	parts[0] = (struct iovec){&call->reply, sizeof(call->reply)};
	parts[1] = (struct iovec){client->payload, GOFER_MAX_PAYLOAD};
	return client->socket;
}

int gofer_client_finish_call(struct gofer_client *client, struct gofer_call *call, ssize_t length)
{
	if (length < (ssize_t)sizeof(call->reply))
		return lose_gofer(client);
	call->payload = client->payload;
	call->payload_length = length - sizeof(call->reply);
	return call->reply.error;
}

int gofer_client_call(struct gofer_client *client, struct gofer_call *call)
{
	struct iovec parts[GOFER_REPLY_PARTS];

	gofer_deferred_cancel(client);
	/* A further gofer may show the same files. */
	gofer_deferred_outdate();
	TRY(gofer_client_send(client, call));

	int socket = gofer_client_expect_reply(client, call, parts);
	return gofer_client_finish_call(
		client, call,
		message_receive(socket, parts, GOFER_REPLY_PARTS, &call->descriptors, 0));
}

uint64_t gofer_client_new_ticket(struct gofer_client *client)
{
	return ++client->last_ticket;
}

int gofer_client_await_sync(struct gofer_client *client, uint64_t ticket)
{
	struct pending_sync sync = {.ticket = ticket, .fiber = fiber_current()};

	list_append(&client->syncs, &sync.link);
	while (list_linked(&sync.link))
		fiber_park();
	return sync.error;
}
