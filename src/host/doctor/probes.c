#include "host/doctor/probes.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/confine.h"
#include "base/host_fd.h"
#include "base/namespaces.h"
#include "base/string_list.h"
#include "base/text.h"
#include "gofer/sync_wake.h"
#include "host/cgroup/cgroup.h"
#include "host/cgroup/delegation.h"
#include "host/cli/command.h"
#include "host/launch/id_maps.h"

#define MESSAGE_PREFIX "sentry: "

/* Returns once the parent has closed its end. */
static void wait_for_parent(int ends[2])
{
	char byte;

	close(ends[1]);
	while (read(ends[0], &byte, 1) > 0)
		continue;
}

int probe_namespaces(struct error *error)
{
	int ends[2], status = 0;
	struct error *cause = mmap(NULL, sizeof(*cause), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (cause == MAP_FAILED || pipe(ends) < 0)
		return error_from_errno(error, "cannot try them");

	bool any_id = id_maps_may_hold_any_id();
	pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, NULL, NULL,
				     NULL, NULL);
	if (child < 0)
		return namespaces_explain(
			error_from_errno(error, "cannot start a process in a user namespace"),
			error);
	if (child == 0) {
		wait_for_parent(ends);
		_exit(namespaces_isolate(cause) < 0 || namespaces_leave_host(any_id, cause) < 0);
	}
	int mapped = id_maps_write_for_sentry(child, any_id, error);
	close(ends[1]);
	waitpid(child, &status, 0);
	TRY(mapped);
	if (WIFSIGNALED(status))
		return error_set(error, -EPERM, "the host killed the process that tried them");
	return status == 0 ? 0 : error_set(error, -EPERM, "%s", cause->message);
}

int probe_seccomp(struct error *error)
{
	static const struct host_call calls[] = {ALLOW_CALL(exit_group, "ends the probe"),
						 ALLOW_CALL(brk, "frees the filter"),
						 ALLOW_CALL(sigaltstack, "is the sanitizer's")};
	static const struct seccomp_policy policy = {"probe", calls, ARRAY_SIZE(calls)};

	return confine_seccomp(&policy, error);
}

static int open_listener(struct error *error)
{
	int listener = sync_wake_install(-1);

	if (listener == -EBUSY)
		return error_set(error, listener, "a program above this one has the only listener");
	return listener < 0 ? error_set(error, listener, "%s", errno_text(listener)) : listener;
}

int probe_seccomp_listener(struct error *error)
{
	TRY(open_listener(error));
	return 0;
}

int probe_same_core_wake_up(struct error *error)
{
	int listener = TRY(open_listener(error));

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) < 0)
		return error_from_errno(error, "SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP");
	return 0;
}

int probe_direct_copies(struct error *error)
{
	int ends[2], word = 0;
	struct iovec both = {&word, sizeof(word)};

	TRY(confine_drop_privileges(0, error));
	pid_t child = pipe(ends) < 0 ? -1 : fork();
	if (child < 0)
		return error_from_errno(error, "cannot try them");
	if (child == 0) {
		wait_for_parent(ends);
		_exit(0);
	}

	int result = 0;
	if (process_vm_readv(child, &both, 1, &both, 1, 0) < 0)
		result = error_from_errno(error, "process_vm_readv");
	close(ends[1]);
	waitpid(child, NULL, 0);
	return result;
}

int probe_landlock(struct error *error)
{
	int version = confine_landlock_version();

	if (version < 0)
		return error_set(error, version, "%s", errno_text(version));
	if (version < LANDLOCK_VERSION_FOR_WRITERS)
		return error_set(error, -ENOTSUP, "its first version cannot serve an --rw mount");
	return 0;
}

int probe_inotify(struct error *error)
{
	int watcher = inotify_init1(0);

	if (watcher < 0 || inotify_add_watch(watcher, "/proc/self/exe", IN_ATTRIB) < 0)
		return error_from_errno(error, "cannot watch a file");
	return 0;
}

int probe_cgroup(struct error *error)
{
	const struct cgroup_limits usual = {.memory = GIB, .tasks = 1024};
	const size_t doctor_and_probe = 2;

	return cgroup_check_delegation(CGROUP_ROOT, &usual, doctor_and_probe, error);
}

/* The reason for a failed run is the last of its messages. */
static int explain_run(int messages, int status, struct error *error)
{
	char text[4 * KIB] = "";
	const char *last = NULL;

	if (pread(messages, text, sizeof(text) - 1, 0) < 0)
		return error_from_errno(error, "cannot read the sandbox's messages");
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (has_prefix(line, MESSAGE_PREFIX))
			last = line + strlen(MESSAGE_PREFIX);
	}
	if (!last)
		return error_set(error, -EIO, "a sandbox ended with status %d", status);
	return error_set(error, -EIO, "%s", last);
}

int probe_platform(const char *name, struct error *error)
{
	char *program = realpath("/proc/self/exe", NULL);
	int null = open("/dev/null", O_RDWR);
	int messages = memfd_create("messages", 0);

	if (!program)
		return error_from_errno(error, "/proc must be mounted: /proc/self/exe");
	if (null < 0 || messages < 0 || dup2(null, STDIN_FILENO) < 0 ||
	    dup2(null, STDOUT_FILENO) < 0 || dup2(messages, STDERR_FILENO) < 0 || chdir("/") < 0)
		return error_from_errno(error, "cannot try it");

	char *shown = string_format("%s:/sentry", program);
	int status = cli_run(&run_command, (char *[]){"--platform", (char *)name, "--ro", shown,
						      "/sentry", "--version", NULL});
	free(shown);
	free(program);
	return status == 0 ? 0 : explain_run(messages, status, error);
}
