/* kcmp(2). */
#include <fcntl.h>
#include <linux/kcmp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "helpers.h"

static const int shared_by_threads[] = {KCMP_VM, KCMP_FILES, KCMP_FS, KCMP_SIGHAND};
#define SHARED_KINDS (sizeof(shared_by_threads) / sizeof(shared_by_threads[0]))

static long kcmp(pid_t first, pid_t second, int type, long first_fd, long second_fd)
{
	long result = syscall(SYS_kcmp, first, second, type, first_fd, second_fd);

	if (result < 0 && errno == ENOSYS)
		SKIP("this kernel lacks kcmp");
	return result;
}

TEST(duplicates_are_one_file_and_separate_opens_are_two)
{
	int fd = CHECK_OK(open(".", O_RDONLY));

	CHECK_EQ(kcmp(getpid(), getpid(), KCMP_FILE, fd, dup(fd)), 0);
	CHECK(kcmp(getpid(), getpid(), KCMP_FILE, fd, open(".", O_RDONLY)) > 0);
}

TEST(a_file_can_be_compared_with_one_that_epoll_watches)
{
	int ends[2];

	CHECK_OK(pipe(ends));

	struct kcmp_epoll_slot slot = {.efd = CHECK_OK(epoll_create1(0)), .tfd = ends[0]};
	CHECK_OK(epoll_ctl(slot.efd, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){0}));
	CHECK_EQ(kcmp(getpid(), getpid(), KCMP_EPOLL_TFD, dup(ends[0]), (long)&slot), 0);
	CHECK(kcmp(getpid(), getpid(), KCMP_EPOLL_TFD, ends[1], (long)&slot) > 0);
	slot.toff = 1;
	CHECK_FAILS(kcmp(getpid(), getpid(), KCMP_EPOLL_TFD, ends[0], (long)&slot), ENOENT);
	slot.efd = ends[0];
	CHECK_FAILS(kcmp(getpid(), getpid(), KCMP_EPOLL_TFD, ends[0], (long)&slot), EINVAL);
}

TEST(a_child_shares_open_files_and_nothing_else)
{
	pid_t child = IN_CHILD(pause());

	CHECK_EQ(kcmp(getpid(), child, KCMP_FILE, STDIN_FILENO, STDIN_FILENO), 0);
	for (size_t i = 0; i < SHARED_KINDS; i++)
		CHECK(kcmp(getpid(), child, shared_by_threads[i], 0, 0) > 0);
	CHECK_OK(kill(child, SIGKILL));
}

static void *compare_with_the_leader(void *unused)
{
	for (size_t i = 0; i < SHARED_KINDS; i++)
		CHECK_EQ(kcmp(getpid(), gettid(), shared_by_threads[i], 0, 0), 0);
	return NULL;
}

TEST(threads_share_everything)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, compare_with_the_leader, NULL), 0);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST(bad_arguments_are_refused)
{
	CHECK_FAILS(kcmp(getpid(), -1, KCMP_VM, 0, 0), ESRCH);
	CHECK_FAILS(kcmp(getpid(), getpid(), KCMP_TYPES, 0, 0), EINVAL);
	CHECK_FAILS(kcmp(getpid(), getpid(), KCMP_FILE, 0, 999), EBADF);
	CHECK_FAILS(kcmp(getpid(), getpid(), KCMP_FILE, -1, 0), EBADF);
}

TEST(another_users_process_is_out_of_reach)
{
	if (geteuid() != 0)
		SKIP("needs root");
	become_ordinary_user();
	CHECK_FAILS(kcmp(getpid(), getppid(), KCMP_VM, 0, 0), EPERM);
}
