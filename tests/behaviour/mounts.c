/* Mounts, each test in a namespace of its own. */
#include <linux/magic.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "files.h"

static void enter_private_namespace(void)
{
	require_capability(CAP_SYS_ADMIN);
	CHECK_OK(unshare(CLONE_NEWNS));
	CHECK_OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
}

static void mount_tmpfs(const char *path, unsigned long flags, const char *options)
{
	CHECK(mkdir(path, 0755) == 0 || errno == EEXIST);
	CHECK_OK(mount("test", path, "tmpfs", flags, options));
}

static int remount(const char *path, unsigned long flags)
{
	return mount(NULL, path, NULL, MS_REMOUNT | flags, NULL);
}

TEST(mounting_needs_privilege)
{
	become_ordinary_user();
	CHECK_FAILS(mount("test", ".", "tmpfs", 0, NULL), EPERM);
	CHECK_FAILS(umount2(".", 0), EPERM);
}

TEST(types_of_filesystem_are_listed)
{
	char name[64];
	long count = syscall(SYS_sysfs, 3);

	if (count < 0 && errno == ENOSYS)
		SKIP("this kernel was built without sysfs(2)");
	long index = CHECK_OK(syscall(SYS_sysfs, 1, "tmpfs"));
	CHECK_OK(syscall(SYS_sysfs, 2, index, name));
	CHECK_STREQ(name, "tmpfs");
	CHECK_FAILS(syscall(SYS_sysfs, 2, count, name), EINVAL);
	CHECK_FAILS(syscall(SYS_sysfs, 1, "nonsense"), EINVAL);
}

TEST(mounts_stack_and_uncover)
{
	enter_private_namespace();
	CHECK_OK(mkdir("dir", 0755));
	write_file("dir/file", "bottom");
	mount_tmpfs("dir", 0, NULL);
	write_file("dir/file", "middle");
	mount_tmpfs("dir", 0, NULL);
	CHECK(!exists("dir/file"));
	CHECK_EQ(status_of("dir/..").st_ino, status_of(".").st_ino);
	CHECK_FAILS(rmdir("dir"), EBUSY);
	CHECK_FAILS(rename("dir", "other"), EBUSY);
	CHECK_OK(umount("dir"));
	CHECK_STREQ(read_file("dir/file"), "middle");
	CHECK_OK(umount("dir"));
	CHECK_STREQ(read_file("dir/file"), "bottom");
	CHECK_FAILS(umount("dir"), EINVAL);
}

TEST(arguments_are_checked)
{
	enter_private_namespace();
	write_file("file", "");
	CHECK_FAILS(mount("test", ".", "nonsense", 0, NULL), ENODEV);
	CHECK_FAILS(mount("test", ".", NULL, 0, NULL), EINVAL);
	CHECK_FAILS(mount("test", ".", "tmpfs", 0, "nonsense=1"), EINVAL);
	CHECK_FAILS(mount("test", ".", "tmpfs", 0, "size=1x"), EINVAL);
	CHECK_FAILS(mount("test", "file", "tmpfs", 0, NULL), ENOTDIR);
	CHECK_FAILS(mount("test", "missing", "tmpfs", 0, NULL), ENOENT);
	CHECK_FAILS(mount("file", ".", NULL, MS_BIND, NULL), ENOTDIR);
	CHECK_FAILS(remount(".", 0), EINVAL);
	CHECK_FAILS(umount2(".", 0x100), EINVAL);
}

TEST(tmpfs_keeps_to_its_limits)
{
	static char data[4 * PAGE];
	struct statfs status;

	enter_private_namespace();
	mount_tmpfs("dir", 0, "size=12k,nr_inodes=3,mode=710,uid=5");
	CHECK_EQ(permissions_of("dir"), 0710);
	CHECK_EQ(status_of("dir").st_uid, 5);
	int fd = open_new("dir/a", "");
	CHECK_EQ(write(fd, data, sizeof(data)), 3 * PAGE);
	CHECK_FAILS(write(fd, data, 1), ENOSPC);
	CHECK_OK(mkdir("dir/b", 0700));
	CHECK_FAILS(mkdir("dir/c", 0700), ENOSPC);
	CHECK_FAILS(mount(NULL, "dir", NULL, MS_REMOUNT, "size=4k"), EINVAL);
	CHECK_OK(ftruncate(fd, 1));
	CHECK_FAILS(fallocate(fd, 0, 0, 4 * PAGE), ENOSPC);
	CHECK_OK(mount(NULL, "dir", NULL, MS_REMOUNT, "size=1m"));
	CHECK_OK(statfs("dir", &status));
	CHECK_EQ(status.f_type, TMPFS_MAGIC);
	CHECK_EQ(status.f_blocks, 256);
	CHECK_EQ(status.f_bfree, 255);
}

TEST(a_read_only_mount_refuses_every_change)
{
	struct statvfs status;

	enter_private_namespace();
	mount_tmpfs("dir", 0, NULL);
	int fd = open_new("dir/file", "");
	CHECK_OK(mkfifo("dir/fifo", 0600));
	CHECK_FAILS(remount("dir", MS_RDONLY), EBUSY);
	CHECK_OK(close(fd));
	CHECK_OK(remount("dir", MS_BIND | MS_RDONLY));
	CHECK_FAILS(open("dir/file", O_WRONLY), EROFS);
	CHECK_FAILS(open("dir/file", O_RDONLY | O_TRUNC), EROFS);
	CHECK_FAILS(creat("dir/new", 0600), EROFS);
	CHECK_FAILS(mkdir("dir/file", 0700), EEXIST);
	CHECK_FAILS(unlink("dir/missing"), EROFS);
	CHECK_FAILS(rename("dir/file", "dir/new"), EROFS);
	CHECK_FAILS(link("dir/file", "dir/new"), EROFS);
	CHECK_FAILS(chmod("dir/file", 0), EROFS);
	CHECK_FAILS(utimensat(AT_FDCWD, "dir/file", NULL, 0), EROFS);
	CHECK_FAILS(truncate("dir/file", 0), EROFS);
	CHECK_FAILS(access("dir/file", W_OK), EROFS);
	CHECK_OK(open("dir/file", O_CREAT | O_RDONLY, 0600));
	CHECK_OK(open("dir/fifo", O_RDWR));
	CHECK_OK(statvfs("dir", &status));
	CHECK(status.f_flag & ST_RDONLY);
	CHECK_OK(remount("dir", MS_BIND));
	CHECK_OK(unlink("dir/file"));
}

TEST(flags_restrict_programs_devices_and_links)
{
	enter_private_namespace();
	mount_tmpfs("dir", MS_NOEXEC | MS_NODEV | MS_NOSYMFOLLOW, NULL);
	CHECK_OK(close(creat("dir/program", 0755)));
	CHECK_OK(mknod("dir/null", S_IFCHR | 0666, makedev(1, 3)));
	CHECK_OK(symlink("program", "dir/link"));
	CHECK_FAILS(execl("dir/program", "program", NULL), EACCES);
	CHECK_FAILS(access("dir/program", X_OK), EACCES);
	CHECK_FAILS(open("dir/null", O_RDONLY), EACCES);
	CHECK_FAILS(open("dir/link", O_RDONLY), ELOOP);
	CHECK_OK(remount("dir", 0));
	CHECK_STREQ(read_file("dir/null"), "");
}

TEST(reading_moves_the_access_time_unless_told_not_to)
{
	enter_private_namespace();
	mount_tmpfs("dir", MS_NOATIME, NULL);
	write_file("dir/file", "data");
	CHECK_OK(utimensat(AT_FDCWD, "dir/file", (struct timespec[]){{1, 0}, {2, 0}}, 0));
	read_file("dir/file");
	CHECK_EQ(status_of("dir/file").st_atime, 1);
	CHECK_OK(remount("dir", MS_RELATIME));
	read_file("dir/file");
	CHECK(status_of("dir/file").st_atime > 2);
}

TEST(a_bind_mount_shows_a_subtree_or_a_file)
{
	enter_private_namespace();
	CHECK_OK(mkdir("source", 0755));
	CHECK_OK(mkdir("plain", 0755));
	CHECK_OK(mkdir("recursive", 0755));
	mount_tmpfs("source/inner", 0, NULL);
	mount_tmpfs("source/inner/deeper", 0, NULL);
	write_file("source/inner/deeper/file", "inner");
	write_file("single", "");
	CHECK_OK(mount("source", "plain", NULL, MS_BIND, NULL));
	CHECK_OK(mount("source", "recursive", NULL, MS_BIND | MS_REC, NULL));
	CHECK_OK(mount("source/inner/deeper/file", "single", NULL, MS_BIND, NULL));
	CHECK(!exists("plain/inner/deeper"));
	CHECK_STREQ(read_file("recursive/inner/deeper/file"), "inner");
	CHECK_STREQ(read_file("single"), "inner");
	write_file("plain/new", "shared");
	CHECK_STREQ(read_file("source/new"), "shared");
	CHECK_FAILS(rename("plain/new", "source/renamed"), EXDEV);
	CHECK_FAILS(unlink("single"), EBUSY);
}

TEST(dot_dot_does_not_leave_a_bind_mount_after_a_rename)
{
	enter_private_namespace();
	CHECK_OK(mkdir("source", 0755));
	CHECK_OK(mkdir("source/child", 0755));
	CHECK_OK(mkdir("bound", 0755));
	CHECK_OK(mount("source", "bound", NULL, MS_BIND, NULL));
	int child = CHECK_OK(open("bound/child", O_PATH));

	CHECK_OK(rename("source/child", "outside"));
	CHECK_FAILS(openat(child, "..", O_PATH), ENOENT);
}

TEST(a_busy_mount_can_only_be_detached)
{
	struct inotify_event event;

	enter_private_namespace();
	mount_tmpfs("dir", 0, NULL);
	int fd = open_new("dir/file", "");
	int watcher = CHECK_OK(inotify_init1(IN_NONBLOCK));
	CHECK_OK(inotify_add_watch(watcher, "dir/file", IN_DELETE_SELF));
	CHECK_FAILS(umount("dir"), EBUSY);
	CHECK_OK(umount2("dir", MNT_DETACH));
	CHECK(!exists("dir/file"));
	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK_OK(close(fd));
	CHECK_EQ(read(watcher, &event, sizeof(event)), sizeof(event));
	CHECK_EQ(event.mask, IN_UNMOUNT);
}

TEST(a_mount_moves_but_not_into_itself)
{
	enter_private_namespace();
	mount_tmpfs("old", 0, NULL);
	CHECK_OK(mkdir("old/inside", 0755));
	CHECK_OK(mkdir("new", 0755));
	CHECK_FAILS(mount("old", "old/inside", NULL, MS_MOVE, NULL), ELOOP);
	CHECK_OK(mount("old", "new", NULL, MS_MOVE, NULL));
	CHECK(exists("new/inside") && !exists("old/inside"));
}

TEST(a_namespace_keeps_its_mounts_to_itself)
{
	enter_private_namespace();
	mount_tmpfs("a b", MS_NOSUID, "size=1m");
	write_file("a b/file", "");
	CHECK_EXITS(IN_CHILD({
			    CHECK_OK(unshare(CLONE_NEWNS));
			    CHECK(exists("a b/file"));
			    CHECK_OK(umount("a b"));
		    }),
		    0);
	CHECK(exists("a b/file"));
	CHECK(strstr(read_file("/proc/self/mounts"),
		     "/a\\040b tmpfs rw,nosuid,relatime,size=1024k"));
	CHECK(strstr(read_file("/proc/self/mountinfo"),
		     "/a\\040b rw,nosuid,relatime - tmpfs test rw,size=1024k"));
}

TEST(an_open_namespace_lives_on_and_can_be_joined)
{
	enter_private_namespace();
	mount_tmpfs("dir", 0, NULL);
	write_file("dir/file", "");

	char *file = realpath("dir/file", NULL);
	int first = CHECK_OK(open("/proc/self/ns/mnt", O_RDONLY));
	CHECK_OK(unshare(CLONE_NEWNS));
	CHECK_OK(umount("dir"));
	CHECK(!exists(file));
	CHECK_OK(setns(first, CLONE_NEWNS));
	CHECK(exists(file));
	CHECK_STREQ(getcwd(NULL, 0), "/");
	CHECK_OK(setns(CHECK_OK(open("/proc/self/ns/uts", O_RDONLY)), 0));
}

TEST(joining_a_namespace_is_checked)
{
	int mounts = CHECK_OK(open("/proc/self/ns/mnt", O_RDONLY));

	become_ordinary_user();
	CHECK_FAILS(setns(-1, 0), EBADF);
	CHECK_FAILS(setns(STDIN_FILENO, 0), EINVAL);
	CHECK_FAILS(setns(mounts, CLONE_NEWNET), EINVAL);
	CHECK_FAILS(setns(mounts, 0), EPERM);
	CHECK_FAILS(setns(CHECK_OK(open("/proc/self/ns/user", O_RDONLY)), 0), EINVAL);
}

TEST(proc_can_be_mounted_again)
{
	enter_private_namespace();
	CHECK_OK(mkdir("proc", 0755));
	CHECK_OK(mount("proc", "proc", "proc", 0, NULL));
	CHECK_STREQ(read_file("proc/self/comm"), read_file("/proc/self/comm"));
}
