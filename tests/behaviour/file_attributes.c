/* Reporting and changing modes, owners and times. */
#include <linux/magic.h>
#include <stdint.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <time.h>
#include <utime.h>

#include "files.h"

#define LONG_AGO 1000

static void make_old(const char *path)
{
	CHECK_OK(utimensat(AT_FDCWD, path, (struct timespec[]){{LONG_AGO, 0}, {LONG_AGO, 0}}, 0));
}

static bool recent(struct timespec when)
{
	return when.tv_sec >= time(NULL) - 60 && when.tv_sec <= time(NULL) + 1;
}

TEST(every_stat_call_agrees)
{
	int fd = open_new("file", "abc");
	struct stat by_name;
	struct stat other;

	CHECK_OK(symlink("file", "link"));
	CHECK_OK(syscall(SYS_stat, "link", &by_name));
	CHECK_EQ(by_name.st_mode, S_IFREG | 0644);
	CHECK_EQ(by_name.st_size, 3);
	CHECK_EQ(by_name.st_uid, geteuid());
	CHECK(recent(by_name.st_mtim));
	CHECK_OK(syscall(SYS_fstat, fd, &other));
	CHECK_EQ(other.st_ino, by_name.st_ino);
	CHECK_OK(fstatat(fd, "", &other, AT_EMPTY_PATH));
	CHECK_EQ(other.st_ino, by_name.st_ino);
	CHECK_OK(syscall(SYS_lstat, "link", &other));
	CHECK_EQ(other.st_mode, S_IFLNK | 0777);
	CHECK_FAILS(fstatat(fd, "", &other, 0), ENOENT);
	CHECK_FAILS(fstatat(AT_FDCWD, "file", &other, 1), EINVAL);
	CHECK_FAILS(syscall(SYS_fstat, fd, bad_address), EFAULT);
	CHECK_FAILS(syscall(SYS_fstat, AT_FDCWD, &other), EBADF);
}

TEST(statx_adds_the_mount)
{
	struct statx file;
	struct statx proc;

	write_file("file", "abc");
	CHECK_OK(statx(AT_FDCWD, "file", 0, STATX_BASIC_STATS, &file));
	CHECK_OK(statx(AT_FDCWD, "/proc", 0, STATX_MNT_ID, &proc));
	CHECK_EQ(file.stx_mask & STATX_BASIC_STATS, STATX_BASIC_STATS);
	CHECK_EQ(file.stx_size, 3);
	CHECK_EQ(makedev(file.stx_dev_major, file.stx_dev_minor), status_of("file").st_dev);
	CHECK(!(file.stx_attributes & STATX_ATTR_MOUNT_ROOT));
	CHECK(proc.stx_attributes & STATX_ATTR_MOUNT_ROOT);
	CHECK(file.stx_mnt_id != proc.stx_mnt_id);
	CHECK_FAILS(statx(AT_FDCWD, "file", 0, STATX__RESERVED, &file), EINVAL);
	CHECK_FAILS(statx(AT_FDCWD, "file", AT_STATX_SYNC_TYPE, 0, &file), EINVAL);
}

TEST(statfs_names_the_filesystem)
{
	struct statfs status;
	uint64_t usage[4];
	int ends[2];

	CHECK_OK(statfs(".", &status));
	CHECK(status.f_blocks > 0 && status.f_bavail <= status.f_blocks);
	CHECK_EQ(status.f_namelen, 255);
	CHECK_OK(statfs("/proc", &status));
	CHECK_EQ(status.f_type, PROC_SUPER_MAGIC);
	CHECK_OK(pipe(ends));
	CHECK_OK(fstatfs(ends[0], &status));
	CHECK_EQ(status.f_type, PIPEFS_MAGIC);
	CHECK_FAILS(statfs("missing", &status), ENOENT);
	CHECK_FAILS(fstatfs(CLOSED_FD, &status), EBADF);
	CHECK_OK(syscall(SYS_ustat, status_of("/proc").st_dev, usage));
	CHECK_FAILS(syscall(SYS_ustat, -1, usage), EINVAL);
}

TEST(a_handle_identifies_a_file)
{
	_Alignas(struct file_handle) char bytes[2][sizeof(struct file_handle) + MAX_HANDLE_SZ] = {
		0};
	struct file_handle *first = (void *)bytes[0];
	struct file_handle *second = (void *)bytes[1];
	int mount_id;

	write_file("a", "");
	write_file("other", "");
	CHECK_OK(link("a", "b"));
	if (name_to_handle_at(AT_FDCWD, "a", first, &mount_id, 0) < 0 && errno == EOPNOTSUPP)
		SKIP("this filesystem has no handles");
	CHECK_EQ(errno, EOVERFLOW);
	second->handle_bytes = first->handle_bytes;
	CHECK_OK(name_to_handle_at(AT_FDCWD, "a", first, &mount_id, 0));
	CHECK_OK(name_to_handle_at(AT_FDCWD, "b", second, &mount_id, 0));
	CHECK(memcmp(bytes[0], bytes[1], sizeof(bytes[0])) == 0);
	CHECK_OK(name_to_handle_at(AT_FDCWD, "other", second, &mount_id, 0));
	CHECK(memcmp(bytes[0], bytes[1], sizeof(bytes[0])) != 0);
}

TEST(only_the_first_matching_class_of_permissions_counts)
{
	become_ordinary_user();
	CHECK_OK(creat("file", 0));
	CHECK_OK(syscall(SYS_chmod, "file", 0477));
	CHECK_OK(syscall(SYS_access, "file", R_OK));
	CHECK_FAILS(syscall(SYS_faccessat, AT_FDCWD, "file", W_OK), EACCES);
	CHECK_FAILS(syscall(SYS_faccessat2, AT_FDCWD, "file", X_OK, 0), EACCES);
	CHECK_FAILS(syscall(SYS_faccessat2, AT_FDCWD, "file", 8, 0), EINVAL);
	CHECK_FAILS(syscall(SYS_faccessat2, AT_FDCWD, "file", F_OK, 1), EINVAL);
}

TEST(access_goes_by_the_real_user)
{
	require_capability(CAP_SETUID);
	CHECK_OK(creat("file", 0));
	CHECK_OK(access("file", R_OK | W_OK));
	CHECK_FAILS(access("file", X_OK), EACCES);
	CHECK_OK(setresuid(ORDINARY_UID, 0, 0));
	CHECK_FAILS(access("file", R_OK), EACCES);
	CHECK_OK(syscall(SYS_faccessat2, AT_FDCWD, "file", R_OK, AT_EACCESS));
	CHECK_OK(setresuid(0, ORDINARY_UID, 0));
	CHECK_OK(access("file", R_OK));
	CHECK_FAILS(open("file", O_RDONLY), EACCES);
}

TEST(only_the_owner_changes_a_file)
{
	require_capability(CAP_SETUID);
	int fd = open_new("theirs", "");
	CHECK_OK(fchmod(fd, 0666));
	write_file("read_only", "");
	become_ordinary_user();
	CHECK_FAILS(fchmod(fd, 0600), EPERM);
	CHECK_FAILS(fchown(fd, -1, ORDINARY_GID), EPERM);
	CHECK_FAILS(futimens(fd, (struct timespec[]){{0, UTIME_NOW}, {0, UTIME_OMIT}}), EPERM);
	CHECK_OK(futimens(fd, NULL));
	CHECK_OK(fchown(fd, -1, -1));
	CHECK_FAILS(utimensat(AT_FDCWD, "read_only", NULL, 0), EACCES);
}

TEST(an_owner_cannot_give_a_file_away)
{
	become_ordinary_user();
	write_file("file", "");
	CHECK_OK(chown("file", geteuid(), getegid()));
	CHECK_FAILS(chown("file", geteuid() + 1, -1), EPERM);
	CHECK_FAILS(chown("file", -1, 54321), EPERM);
}

TEST(chown_clears_set_id_bits_and_can_leave_links_unfollowed)
{
	require_capability(CAP_CHOWN);
	write_file("file", "");
	CHECK_OK(symlink("file", "link"));
	CHECK_OK(fchmodat(AT_FDCWD, "link", 06755, 0));
	CHECK_OK(lchown("link", 1, 2));
	CHECK_EQ(status_of("link").st_uid, 1);
	CHECK_EQ(permissions_of("file"), 06755);
	CHECK_OK(fchownat(AT_FDCWD, "link", 3, -1, 0));
	CHECK_EQ(status_of("file").st_uid, 3);
	CHECK_EQ(permissions_of("file"), 0755);
	CHECK_OK(chmod("file", 06745));
	CHECK_OK(chown("file", -1, -1));
	CHECK_EQ(permissions_of("file"), 02745);
	CHECK_FAILS(fchownat(AT_FDCWD, "file", 0, 0, 1), EINVAL);
}

TEST(writing_clears_set_id_bits)
{
	become_ordinary_user();
	int fd = open_new("file", "");
	CHECK_OK(fchown(fd, -1, getegid()));
	CHECK_OK(fchmod(fd, 06755));
	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK_EQ(permissions_of("file"), 0755);
	CHECK_OK(fchmod(fd, 04755));
	CHECK_OK(ftruncate(fd, 0));
	CHECK_EQ(permissions_of("file"), 0755);
}

TEST(each_call_sets_times_in_its_own_unit)
{
	write_file("file", "");
	CHECK_OK(syscall(SYS_utime, "file", &(struct utimbuf){1, 2}));
	CHECK_EQ(status_of("file").st_atime, 1);
	CHECK_EQ(status_of("file").st_mtime, 2);
	CHECK_OK(syscall(SYS_utimes, "file", (struct timeval[]){{3, 4}, {5, 6}}));
	CHECK_EQ(status_of("file").st_mtim.tv_nsec, 6000);
	CHECK_OK(syscall(SYS_futimesat, open("file", O_RDONLY), NULL,
			 (struct timeval[]){{7, 0}, {-8, 0}}));
	CHECK_OK(utimensat(AT_FDCWD, "file", (struct timespec[]){{9, 10}, {0, UTIME_OMIT}}, 0));
	CHECK_EQ(status_of("file").st_atim.tv_nsec, 10);
	CHECK_EQ(status_of("file").st_mtime, -8);
	CHECK_OK(syscall(SYS_utime, "file", NULL));
	CHECK(recent(status_of("file").st_mtim));
}

TEST(times_are_checked)
{
	write_file("file", "");
	CHECK_FAILS(utimensat(AT_FDCWD, "file", (struct timespec[]){{0, -1}, {0, 0}}, 0), EINVAL);
	CHECK_FAILS(syscall(SYS_utimes, "file", (struct timeval[]){{0, 1000000}, {0, 0}}), EINVAL);
	CHECK_FAILS(utimensat(AT_FDCWD, "file", bad_address, 0), EFAULT);
	CHECK_FAILS(syscall(SYS_utimensat, AT_FDCWD, NULL, NULL, 0), EFAULT);
	CHECK_OK(utimensat(AT_FDCWD, "missing",
			   (struct timespec[]){{0, UTIME_OMIT}, {0, UTIME_OMIT}}, 0));
}

TEST(changes_move_the_modification_time)
{
	int fd = open_new("file", "");

	make_old("file");
	CHECK_EQ(write(fd, "", 0), 0);
	CHECK_OK(fchmod(fd, 0600));
	CHECK_EQ(status_of("file").st_mtime, LONG_AGO);
	CHECK(recent(status_of("file").st_ctim));
	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK(recent(status_of("file").st_mtim));
	make_old("file");
	CHECK_OK(open("file", O_WRONLY | O_TRUNC));
	CHECK(recent(status_of("file").st_mtim));
	make_old(".");
	CHECK_OK(rename("file", "renamed"));
	CHECK(recent(status_of(".").st_mtim));
}
