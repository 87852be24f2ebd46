#include "host/launch/forwarded_socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "base/string_list.h"
#include "base/text.h"
#include "host/protection/path_trace.h"
#include "host/state/home.h"

#define ENGINE_COMPLAINT "it is a container engine's socket, which would give the guest the host"

/* An engine is known by its socket's name, and by its program's, since either can be changed. */
static const char *const engine_sockets[] = {
	"docker.sock",
	"docker.raw.sock",
	"dockershim.sock",
	"cri-dockerd.sock",
	"containerd.sock",
	"containerd.sock.ttrpc",
	"podman.sock",
	"crio.sock",
	"buildkitd.sock",
	"unix.socket", /* LXD and Incus */
	NULL,
};
static const char *const engine_programs[] = {
	"dockerd",   "cri-dockerd", "containerd", "containerd-shim", "podman",	"crio",
	"buildkitd", "lxd",	    "incusd",	  "sentry",	     "runsc-c", NULL,
};

static bool is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names) != 0)
		names++;
	return *names;
}

static bool is_named_by(const char *variable, const char *path)
{
	const char *url = getenv(variable) ?: "";

	if (!has_prefix(url, "unix://"))
		return false;
	AUTO(string) char *resolved = realpath(url + strlen("unix://"), NULL);

	return resolved && strcmp(resolved, path) == 0;
}

int forwarded_socket_check(const char *given, const char *path, struct error *error)
{
	AUTO(string) char *state = NULL;
	struct error ignored;
	struct stat status;

	if (stat(path, &status) < 0)
		return error_set(error, -errno, "%s", errno_text(errno));
	if (!S_ISSOCK(status.st_mode))
		return error_set(error, -ENOTSOCK, "it is not a socket; show a file with --ro");
	if (is_among(basename(given), engine_sockets) || is_among(basename(path), engine_sockets) ||
	    is_named_by("DOCKER_HOST", path) || is_named_by("CONTAINER_HOST", path))
		return error_set(error, -EPERM, ENGINE_COMPLAINT);
	if (state_home_find("sandboxes", &state, &ignored) < 0)
		return 0;
	*strrchr(state, '/') = '\0';
	if (path_is_within(path, state))
		return error_set(error, -EPERM, "it controls a sandbox, which no guest may do");
	return 0;
}

static bool leads_to_engine(int connection)
{
	struct ucred peer = {0};
	char name[32] = "";

	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	AUTO(string) char *path = string_format("/proc/%d/comm", peer.pid);
	AUTO(fd) int file = open(path, O_RDONLY | O_CLOEXEC);

	if (file < 0 || read(file, name, sizeof(name) - 1) < 0)
		return false;
	name[strcspn(name, "\n")] = '\0';
	return is_among(name, engine_programs);
}

int forwarded_socket_connect(const char *path, struct error *error)
{
	struct sockaddr_un address = {AF_UNIX};
	/* It follows no symlink, which a guest could have left if it can write there. */
	AUTO(fd) int file = path_open_resolved(path, O_PATH | O_CLOEXEC, 0);
	AUTO(fd)
	int connection =
		file < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
	if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof(address)) < 0)
		return error_set(error, -errno, "%s", errno_text(errno));
	if (leads_to_engine(connection))
		return error_set(error, -EPERM, ENGINE_COMPLAINT);
	return fd_take(&connection);
}
