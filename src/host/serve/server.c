/* The service's own process, which accepts connections and reads none. */
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "host/serve/janitor.h"
#include "host/serve/pools.h"
#include "host/serve/slots.h"

#define RETRY_MILLISECONDS 100

struct server {
	struct service *service;
	int lock, signals;
	pid_t filler; /* keeps the pools full; 0 if none runs */
};

/* As fork(). The child dies with the service, and holds nothing that the next service needs. */
static pid_t fork_child(const struct server *server)
{
	pid_t parent = getpid(), child = fork();
	sigset_t none;

	if (child != 0)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(0);
	close(server->lock);
	close(server->signals);
	close(server->service->listener);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return 0;
}

static void turn_away(int client)
{
	static const char answer[] =
		"HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\n"
		"Retry-After: 1\r\nConnection: close\r\n\r\n"
		"{\"code\":429,\"message\":\"the service has all the requests that "
		"--max-connections allows\"}";
	char request[16 * KIB];

	slots_counters()->turned_away++;
	/* To close with input unread would reset the connection, and lose the answer. */
	recv(client, request, sizeof(request), MSG_DONTWAIT);
	send(client, answer, sizeof(answer) - 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void admit(const struct server *server)
{
	AUTO(fd) int client = accept4(server->service->listener, NULL, NULL, SOCK_CLOEXEC);
	pid_t child = -1;

	if (client < 0)
		return;
	if (slots_reserve()) {
		child = fork_child(server);
		if (child == 0) {
			connection_serve(server->service, client);
			_exit(0);
		}
		slots_fill_reserved(child);
	}
	if (child < 0)
		turn_away(client);
}

static void start_filler(struct server *server)
{
	if (server->filler > 0 || !service_has_pools(server->service))
		return;
	server->filler = fork_child(server);
	if (server->filler == 0)
		pools_keep_full(server->service);
}

/* False if the service is to end. */
static bool take_signal(struct server *server)
{
	struct signalfd_siginfo info;

	if (read(server->signals, &info, sizeof(info)) != sizeof(info))
		return true;
	for (pid_t child; (child = waitpid(-1, NULL, WNOHANG)) > 0;) {
		if (child == server->filler)
			server->filler = 0;
		slots_release(child);
	}
	return info.ssi_signo == SIGCHLD;
}

static int open_signals(struct error *error)
{
	static const int taken[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
	sigset_t signals;

	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		sigaddset(&signals, taken[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? error_from_errno(error, "cannot wait for signals") : fd;
}

int server_run(struct service *service, int lock, struct error *error)
{
	AUTO(fd) int signals = TRY(open_signals(error));
	struct server server = {service, lock, signals};

	service->pool_events = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	TRY(slots_create(service->max_connections, error));
	TRY(janitor_start(service, error));
	for (;;) {
		struct pollfd fds[] = {
			{signals, POLLIN}, {service->listener, POLLIN}, {service->janitor}};

		start_filler(&server);
		poll(fds, ARRAY_SIZE(fds), -1);
		if (fds[0].revents && !take_signal(&server))
			return 0;
		if (fds[1].revents)
			admit(&server);
		if (fds[2].revents && janitor_start(service, error) < 0)
			poll(NULL, 0, RETRY_MILLISECONDS);
	}
}
