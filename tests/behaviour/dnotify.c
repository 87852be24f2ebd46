/* F_NOTIFY: signals about changes in a directory. */
#include <poll.h>

#include "files.h"
#include "signal_helpers.h"

static int watch_directory(const char *path, unsigned events)
{
	int fd = CHECK_OK(open(path, O_RDONLY));

	change_mask(SIG_BLOCK, SIGRTMIN);
	CHECK_OK(fcntl(fd, F_SETSIG, SIGRTMIN));
	CHECK_OK(fcntl(fd, F_NOTIFY, events));
	return fd;
}

/* Takes the signals that are waiting, which must all be about `fd`. */
static int signals_for(int fd)
{
	sigset_t set = set_of(SIGRTMIN);
	siginfo_t info;
	int count = 0;

	for (; sigtimedwait(&set, &info, &(struct timespec){0}) == SIGRTMIN; count++)
		CHECK(info.si_fd == fd && info.si_code == POLL_MSG);
	return count;
}

static void require_dnotify(void)
{
	if (fcntl(STDIN_FILENO, F_NOTIFY, 0) < 0 && errno == EINVAL)
		SKIP("this kernel was built without dnotify");
}

TEST(a_watch_fires_once_unless_asked_for_more)
{
	require_dnotify();

	int fd = watch_directory(".", DN_CREATE);
	write_file("a", "");
	write_file("b", "");
	CHECK_EQ(signals_for(fd), 1);
	CHECK_OK(fcntl(fd, F_NOTIFY, DN_CREATE | DN_MULTISHOT));
	write_file("c", "");
	CHECK_OK(mkdir("d", 0700));
	CHECK_OK(unlink("a"));
	CHECK_EQ(signals_for(fd), 2);
}

TEST(events_add_up_until_the_watch_is_cancelled_or_closed)
{
	require_dnotify();
	write_file("file", "");

	int fd = watch_directory(".", DN_ATTRIB | DN_MULTISHOT);
	CHECK_OK(fcntl(fd, F_NOTIFY, DN_DELETE));
	CHECK_OK(chmod("file", 0600));
	CHECK_EQ(signals_for(fd), 1);
	CHECK_OK(unlink("file"));
	CHECK(signals_for(fd) >= 1);
	CHECK_OK(fcntl(fd, F_NOTIFY, 0));
	CHECK_OK(chmod(".", 0700));
	CHECK_OK(fcntl(fd, F_NOTIFY, DN_CREATE));
	CHECK_OK(close(fd));
	write_file("file", "");
	CHECK_EQ(signals_for(fd), 0);
}

TEST(a_rename_counts_only_within_the_directory)
{
	require_dnotify();
	CHECK_OK(mkdir("dir", 0700));
	write_file("a", "");

	int fd = watch_directory("dir", DN_RENAME | DN_MULTISHOT);
	CHECK_OK(rename("a", "dir/a"));
	CHECK_EQ(signals_for(fd), 0);
	CHECK_OK(rename("dir/a", "dir/b"));
	CHECK_EQ(signals_for(fd), 1);
	CHECK_OK(rename("dir/b", "b"));
	CHECK_OK(rmdir("dir"));
	CHECK_EQ(signals_for(fd), 0);
	CHECK_FAILS(fcntl(CHECK_OK(open("b", O_RDONLY)), F_NOTIFY, DN_MODIFY), ENOTDIR);
}
