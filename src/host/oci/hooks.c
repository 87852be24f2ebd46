#include "host/oci/hooks.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "base/host_fd.h"
#include "host/oci/monitor.h"
#include "host/oci/report.h"
#include "host/oci/sandbox_client.h"
#include "host/oci/schema.h"

#define SHOWN_OUTPUT_BYTES 500

static char **strings_of(const json_t *list, const char *fallback)
{
	char **strings = must_have(calloc(json_array_size(list) + 2, sizeof(*strings)));

	strings[0] = (char *)fallback;
	JSON_EACH(item, index, list)
		strings[index] = (char *)json_string_value(item);
	return strings;
}

static int execute(const json_t *hook, const char *bundle, struct error *error)
{
	const char *path = json_text_at(hook, "path");
	const json_t *environment = json_at(hook, "env");

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	/* The bundle may have gone by the time of poststop. */
	if (chdir(bundle) == 0 || chdir("/") == 0)
		execve(path, strings_of(json_at(hook, "args"), path),
		       environment ? strings_of(environment, NULL) : environ);
	return error_set(error, -errno, "%s", errno_text(errno));
}

static int status_of(int wait_status)
{
	return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
				      : EXIT_SIGNAL_BASE + WTERMSIG(wait_status);
}

/*
 * createContainer: a program of the host, in the container's namespaces. The network's is real, and
 * so are its writes to the root filesystem. The others are the sentry's, so it gets new ones of the
 * host, where it harms nothing; and a mount that it makes there would be lost, so that is an error.
 */
static int run_beside(const struct container_state *state, const json_t *hook, struct error *error)
{
	AUTO(string) char *path = string_format("/proc/%d/ns/net", state->monitor.pid);
	AUTO(fd) int network = open(path, O_RDONLY | O_CLOEXEC);
	int status = 0;

	if (setns(network, CLONE_NEWNET) < 0 ||
	    unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_from_errno(error, "cannot make its namespaces");
	AUTO(fd) int mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	pid_t child = mounts < 0 ? -1 : fork();

	if (child < 0)
		return error_from_errno(error, "cannot start it");
	if (child == 0)
		return execute(hook, state->bundle, error);
	waitpid(child, &status, 0);
	if (status == 0 && poll(&(struct pollfd){mounts, POLLPRI}, 1, 0) > 0)
		return error_set(
			error, -ENOTSUP,
			"it has changed a mount, which cannot reach the sandbox; add that to "
			"`mounts`");
	return status_of(status);
}

/* startContainer: a program of the container, which runs there as under `exec`. */
static int run_inside(const struct container_state *state, const json_t *hook, struct error *error)
{
	AUTO(json) json_t *process = json_copy(json_at(state->config, "process"));
	AUTO(process_config) struct process_config config = {0};
	AUTO(monitor_handle) struct monitor_handle monitor = {0};
	const char *path = json_text_at(hook, "path");

	json_object_del(process, "terminal");
	if (json_array_size(json_at(hook, "args")) > 0)
		json_object_set(process, "args", json_at(hook, "args"));
	else
		json_object_set_new(process, "args", json_pack("[s]", path));
	if (json_at(hook, "env"))
		json_object_set(process, "env", json_at(hook, "env"));
	TRY(process_config_read(process, &config, error));
	config.command.program = path;
	TRY(monitor_fork(&(struct monitor_plan){state, &config}, &monitor, error));
	TRY(monitor_load(&monitor, error));
	TRY(monitor_commit(&monitor, NULL, error));
	return monitor_wait(&monitor);
}

static _Noreturn void become_hook(const struct container_state *state, const char *stage,
				  const json_t *hook, int input, int output)
{
	struct error error;
	sigset_t none;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setpgid(0, 0);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);

	int status = strcmp(stage, "createContainer") == 0  ? run_beside(state, hook, &error)
		     : strcmp(stage, "startContainer") == 0 ? run_inside(state, hook, &error)
							    : execute(hook, state->bundle, &error);
	if (status < 0)
		dprintf(STDERR_FILENO, "%s", error.message);
	_exit(status < 0 ? EXIT_NOT_FOUND : status);
}

/* Returns the wait status, or -ETIMEDOUT. With 0 `seconds`, it waits for ever. */
static int wait_for_hook(pid_t pid, json_int_t seconds)
{
	AUTO(fd) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	bool late = seconds && ppoll(&(struct pollfd){pidfd, POLLIN}, 1,
				     &(struct timespec){seconds}, NULL) == 0;
	int status = 0;

	if (late)
		kill(-pid, SIGKILL);
	waitpid(pid, &status, 0);
	return late ? -ETIMEDOUT : status;
}

/* A hook that runs in the container is told the pid that the program has there. */
static int use_guest_pid(const struct container_state *state, json_t *description,
			 struct error *error)
{
	AUTO(string) char *directory = container_sandbox_directory(state);
	struct listed_process *processes;
	int count = TRY(sandbox_list_processes(directory, state->id, &processes, error));

	if (count > 0)
		json_object_set_new(description, "pid", json_integer(processes[0].pid));
	free(processes);
	return 0;
}

static int run_hook(const struct container_state *state, const char *stage, const json_t *hook,
		    const char *field, struct error *error)
{
	AUTO(json) json_t *description = state_to_oci(state);
	AUTO(fd) int input = memfd_create("state", MFD_CLOEXEC);
	AUTO(fd) int output = memfd_create("output", MFD_CLOEXEC);
	const char *path = json_text_at(hook, "path");
	json_int_t seconds = json_integer_value(json_at(hook, "timeout"));
	char said[SHOWN_OUTPUT_BYTES + 1] = "";
	pid_t pid;

	if (strcmp(stage, "startContainer") == 0)
		TRY(use_guest_pid(state, description, error));
	if (input < 0 || output < 0 || json_dumpfd(description, input, JSON_COMPACT) < 0 ||
	    lseek(input, 0, SEEK_SET) < 0 || (pid = fork()) < 0)
		return error_from_errno(error, "%s: cannot start it", field);
	if (pid == 0)
		become_hook(state, stage, hook, input, output);

	int status = wait_for_hook(pid, seconds);
	if (status == 0)
		return 0;
	if (status == -ETIMEDOUT)
		return error_set(error, status, "%s: %s ran past its timeout of %lld s", field,
				 path, seconds);

	ssize_t length = pread(output, said, SHOWN_OUTPUT_BYTES, 0);
	if (length > 0 && said[length - 1] == '\n')
		said[length - 1] = '\0';
	return error_set(error, -ECANCELED, "%s: %s ended with status %d%s%s", field, path,
			 status_of(status), *said ? ": " : "", said);
}

static int run_stage(const struct container_state *state, const char *stage, bool regardless,
		     struct error *error)
{
	JSON_EACH(hook, index, json_at(json_at(state->config, "hooks"), stage)) {
		AUTO(string) char *field = string_format("hooks.%s[%zu]", stage, index);
		int result = run_hook(state, stage, hook, field, error);

		if (result < 0 && !regardless)
			return result;
		if (result < 0)
			report_warning("%s", error->message);
	}
	return 0;
}

int hooks_run(const struct container_state *state, const char *stage, struct error *error)
{
	return run_stage(state, stage, false, error);
}

void hooks_run_regardless(const struct container_state *state, const char *stage)
{
	run_stage(state, stage, true, &(struct error){0});
}
