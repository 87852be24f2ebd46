#include "helpers.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#define MAX_HELPER_ARGUMENTS 16
#define READ_CHUNK 4096

void *const bad_address = (void *)16;

void require_capability(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	if (geteuid() != 0)
		SKIP("needs root");
	CHECK_OK(syscall(SYS_capget, &header, sets));
	if (!(sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)))
		SKIP("needs a capability that root lacks here");
}

void become_ordinary_user(void)
{
	if (geteuid() != 0)
		return;
	CHECK_OK(chown(".", ORDINARY_UID, ORDINARY_GID));
	CHECK_OK(setgroups(0, NULL));
	CHECK_OK(setresgid(ORDINARY_GID, ORDINARY_GID, ORDINARY_GID));
	CHECK_OK(setresuid(ORDINARY_UID, ORDINARY_UID, ORDINARY_UID));
	/* Changing user clears this, which a process that the user started would have. */
	CHECK_OK(prctl(PR_SET_DUMPABLE, 1));
}

int wait_for(pid_t child)
{
	int status = 0;

	CHECK_OK(TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)));
	return status;
}

void wait_until_asleep(pid_t id)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/stat", id);
	for (;;) {
		char *stat = read_file(path);
		const char *end_of_name = strrchr(stat, ')');
		bool asleep = end_of_name && strncmp(end_of_name, ") S", 3) == 0;

		free(stat);
		if (asleep)
			return;
		sleep_ms(1);
	}
}

void exec_helper(const char *id, ...)
{
	const char *argv[MAX_HELPER_ARGUMENTS] = {check_program, "--helper", id};
	va_list arguments;

	va_start(arguments, id);
	for (size_t i = 3; (argv[i] = va_arg(arguments, const char *)); i++)
		CHECK(i + 1 < MAX_HELPER_ARGUMENTS);
	va_end(arguments);
	/* By this name, a user who may not search the build directory can still run it. */
	execv("/proc/self/exe", (char *const *)argv);
	FAIL("cannot run %s: %s", check_program, strerror(errno));
}

void write_file(const char *path, const char *contents)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	if (fd < 0 || write(fd, contents, strlen(contents)) != (ssize_t)strlen(contents))
		FAIL("cannot write %s: %s", path, strerror(errno));
	CHECK_OK(close(fd));
}

char *read_file(const char *path)
{
	int fd = open(path, O_RDONLY);
	char *contents = NULL;
	size_t length = 0;

	if (fd < 0)
		FAIL("cannot open %s: %s", path, strerror(errno));
	for (ssize_t got = 1; got > 0; length += got) {
		char *grown = realloc(contents, length + READ_CHUNK + 1);

		CHECK(grown);
		contents = grown;
		got = CHECK_OK(read(fd, contents + length, READ_CHUNK));
	}
	contents[length] = '\0';
	CHECK_OK(close(fd));
	return contents;
}

void sleep_ms(long milliseconds)
{
	struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};

	CHECK_OK(TEMP_FAILURE_RETRY(nanosleep(&left, &left)));
}

long now_ms(void)
{
	struct timespec now;

	CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
