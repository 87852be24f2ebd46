/* inotify. */
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "files.h"

static int instance;

static int watch(const char *path, uint32_t mask)
{
	if (!instance)
		instance = CHECK_OK(inotify_init1(IN_NONBLOCK));
	return CHECK_OK(inotify_add_watch(instance, path, mask));
}

/* Names are shorter than one header here, so that each read takes one event. Returns its cookie. */
static uint32_t expect(int descriptor, uint32_t mask, const char *name)
{
	_Alignas(struct inotify_event) char bytes[2 * sizeof(struct inotify_event)];
	const struct inotify_event *event = (void *)bytes;
	size_t size = name ? sizeof(bytes) : sizeof(*event);

	CHECK_EQ(read(instance, bytes, size), size);
	CHECK_EQ(event->mask, mask);
	CHECK_EQ(event->wd, descriptor);
	if (name)
		CHECK_STREQ(event->name, name);
	return event->cookie;
}

static void expect_nothing(void)
{
	char bytes[64];

	CHECK_FAILS(read(instance, bytes, sizeof(bytes)), EAGAIN);
}

TEST(a_directory_reports_the_life_of_its_files)
{
	int dir = watch(".", IN_ALL_EVENTS);
	int fd = CHECK_OK(open("file", O_CREAT | O_RDWR, 0600));
	char byte;

	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK_EQ(pread(fd, &byte, 1, 0), 1);
	CHECK_OK(fchmod(fd, 0644));
	CHECK_OK(close(fd));
	CHECK_OK(unlink("file"));
	CHECK_OK(mkdir("dir", 0700));
	expect(dir, IN_CREATE, "file");
	expect(dir, IN_OPEN, "file");
	expect(dir, IN_MODIFY, "file");
	expect(dir, IN_ACCESS, "file");
	expect(dir, IN_ATTRIB, "file");
	expect(dir, IN_CLOSE_WRITE, "file");
	expect(dir, IN_DELETE, "file");
	expect(dir, IN_CREATE | IN_ISDIR, "dir");
	expect_nothing();
}

TEST(a_rename_is_a_pair_with_one_cookie)
{
	CHECK_OK(mkdir("to", 0700));
	write_file("old", "");
	int from = watch(".", IN_MOVE);
	int to = watch("to", IN_MOVE);
	int file = watch("old", IN_MOVE_SELF);

	CHECK_OK(rename("old", "to/new"));
	uint32_t cookie = expect(from, IN_MOVED_FROM, "old");
	CHECK(cookie != 0);
	CHECK_EQ(expect(to, IN_MOVED_TO, "new"), cookie);
	expect(file, IN_MOVE_SELF, NULL);
}

TEST(a_watch_ends_when_its_file_is_gone_and_closed)
{
	int fd = open_new("file", "");
	int file = watch("file", IN_ATTRIB | IN_DELETE_SELF);

	CHECK_OK(unlink("file"));
	expect(file, IN_ATTRIB, NULL);
	expect_nothing();
	CHECK_OK(close(fd));
	expect(file, IN_DELETE_SELF, NULL);
	expect(file, IN_IGNORED, NULL);
	CHECK_FAILS(inotify_rm_watch(instance, file), EINVAL);
}

TEST(a_watch_is_replaced_extended_or_removed)
{
	int dir = watch(".", IN_DELETE);

	CHECK_EQ(watch(".", IN_CREATE), dir);
	CHECK_EQ(watch(".", IN_MODIFY | IN_MASK_ADD), dir);
	CHECK_FAILS(inotify_add_watch(instance, ".", IN_OPEN | IN_MASK_CREATE), EEXIST);
	write_file("file", "x");
	CHECK_OK(unlink("file"));
	CHECK_OK(inotify_rm_watch(instance, dir));
	expect(dir, IN_CREATE, "file");
	expect(dir, IN_MODIFY, "file");
	expect(dir, IN_IGNORED, NULL);
}

TEST(a_one_shot_watch_reports_once)
{
	int dir = watch(".", IN_CREATE | IN_ONESHOT);

	write_file("a", "");
	write_file("b", "");
	expect(dir, IN_CREATE, "a");
	expect(dir, IN_IGNORED, NULL);
	expect_nothing();
}

TEST(unlinked_files_can_be_excluded)
{
	int fd = open_new("file", "");

	watch(".", IN_MODIFY | IN_EXCL_UNLINK);
	CHECK_OK(unlink("file"));
	CHECK_EQ(write(fd, "x", 1), 1);
	expect_nothing();
}

TEST(a_reader_waits_for_an_event)
{
	int bytes;

	instance = (int)CHECK_OK(syscall(SYS_inotify_init));
	int dir = watch(".", IN_CREATE);
	pid_t child = IN_CHILD({ expect(dir, IN_CREATE, "a"); });
	wait_until_asleep(child);
	write_file("a", "");
	CHECK_EXITS(child, 0);

	CHECK_EQ(poll(&(struct pollfd){instance, POLLIN, 0}, 1, 0), 0);
	write_file("b", "");
	CHECK_EQ(poll(&(struct pollfd){instance, POLLIN, 0}, 1, 0), 1);
	CHECK_OK(ioctl(instance, FIONREAD, &bytes));
	CHECK_EQ(bytes, 2 * sizeof(struct inotify_event));
	CHECK_FAILS(read(instance, &bytes, sizeof(bytes)), EINVAL);
}

TEST(a_full_queue_ends_with_an_overflow)
{
	long limit = strtol(read_file("/proc/sys/fs/inotify/max_queued_events"), NULL, 10);
	int fd = open_new("file", "x");
	int file = watch("file", IN_ACCESS | IN_MODIFY);
	char byte;

	for (long i = 0; i <= limit / 2; i++) {
		CHECK_EQ(pread(fd, &byte, 1, 0), 1);
		CHECK_EQ(pwrite(fd, &byte, 1, 0), 1);
	}
	for (long i = 0; i < limit; i++)
		expect(file, i % 2 ? IN_MODIFY : IN_ACCESS, NULL);
	expect(-1, IN_Q_OVERFLOW, NULL);
	expect_nothing();
}

TEST(arguments_are_checked)
{
	become_ordinary_user();
	watch(".", IN_OPEN);
	int fd = CHECK_OK(creat("unreadable", 0200));

	CHECK_FAILS(inotify_init1(1), EINVAL);
	CHECK_FAILS(inotify_add_watch(instance, ".", 0), EINVAL);
	CHECK_FAILS(inotify_add_watch(fd, ".", IN_OPEN), EINVAL);
	CHECK_FAILS(inotify_add_watch(instance, "missing", IN_OPEN), ENOENT);
	CHECK_FAILS(inotify_add_watch(instance, "unreadable", IN_OPEN), EACCES);
	CHECK_FAILS(inotify_add_watch(instance, "unreadable", IN_OPEN | IN_ONLYDIR), ENOTDIR);
	CHECK_FAILS(inotify_rm_watch(CLOSED_FD, 1), EBADF);
}
