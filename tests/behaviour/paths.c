/* Path resolution, the working directory and the root. */
#include <limits.h>
#include <linux/openat2.h>
#include <stdint.h>

#include "files.h"

static int open_resolving(int dirfd, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = {.flags = flags, .resolve = resolve};

	return (int)syscall(SYS_openat2, dirfd, path, &how, sizeof(how));
}

TEST(errors_name_the_first_component_at_fault)
{
	write_file("file", "");
	CHECK_FAILS(open("", O_RDONLY), ENOENT);
	CHECK_FAILS(open("missing/..", O_RDONLY), ENOENT);
	CHECK_FAILS(open("file/missing", O_RDONLY), ENOTDIR);
	CHECK_FAILS(open("file/.", O_RDONLY), ENOTDIR);
	CHECK_FAILS(open("file/..", O_RDONLY), ENOTDIR);
	CHECK_FAILS(open(bad_address, O_RDONLY), EFAULT);
}

TEST(names_and_paths_have_limits)
{
	char path[PATH_MAX + 1] = {0};

	memset(path, 'n', NAME_MAX);
	CHECK_OK(mkdir(path, 0700));
	path[NAME_MAX] = 'n';
	CHECK_FAILS(mkdir(path, 0700), ENAMETOOLONG);
	memset(path, '/', PATH_MAX - 1);
	CHECK_OK(access(path, F_OK));
	path[PATH_MAX - 1] = '/';
	CHECK_FAILS(access(path, F_OK), ENAMETOOLONG);
}

TEST(a_trailing_slash_demands_a_directory)
{
	write_file("file", "");
	CHECK_OK(mkdir("dir//", 0700));
	CHECK_OK(symlink("dir", "to_dir"));
	CHECK_OK(symlink("file/", "to_file_slash"));
	CHECK_FAILS(open("file/", O_RDONLY), ENOTDIR);
	CHECK_FAILS(open("to_file_slash", O_RDONLY), ENOTDIR);
	CHECK(S_ISDIR(status_of("to_dir/").st_mode));
	CHECK_FAILS(open("new/", O_CREAT | O_WRONLY, 0600), EISDIR);
	CHECK_FAILS(mkfifo("new/", 0600), ENOENT);
	CHECK_FAILS(unlink("file/"), ENOTDIR);
	CHECK_FAILS(rmdir("to_dir/"), ENOTDIR);
	CHECK_FAILS(rename("file", "new/"), ENOTDIR);
	CHECK_OK(rename("dir/", "new/"));
}

TEST(forty_links_are_followed_and_no_more)
{
	char name[16];
	char target[16];

	write_file("0", "end");
	for (int i = 1; i <= 41; i++) {
		snprintf(name, sizeof(name), "%d", i);
		snprintf(target, sizeof(target), "%d", i - 1);
		CHECK_OK(symlink(target, name));
	}
	CHECK_STREQ(read_file("40"), "end");
	CHECK_FAILS(open("41", O_RDONLY), ELOOP);
	CHECK_OK(symlink("nested/deeper", "nested"));
	CHECK_FAILS(open("nested", O_RDONLY), ELOOP);
}

TEST(links_nest_in_the_middle_of_a_path)
{
	CHECK_OK(mkdir("a", 0700));
	CHECK_OK(mkdir("a/b", 0700));
	write_file("a/b/file", "deep");
	write_file("a/beside", "beside");
	CHECK_OK(symlink("a", "first"));
	CHECK_OK(symlink("first/b/", "second"));
	CHECK_OK(symlink("/", "root"));
	CHECK_STREQ(read_file("second/file"), "deep");
	CHECK_STREQ(read_file("second/../beside"), "beside");
	CHECK_EQ(status_of("root/.").st_ino, status_of("/").st_ino);
	CHECK_EQ(status_of("root/../..").st_ino, status_of("/").st_ino);
}

TEST(searching_needs_execute_permission)
{
	become_ordinary_user();
	CHECK_OK(mkdir("dir", 0700));
	write_file("dir/file", "");
	CHECK_OK(chmod("dir", 0600));
	CHECK_FAILS(open("dir/file", O_RDONLY), EACCES);
	CHECK_FAILS(open("dir/missing", O_RDONLY), EACCES);
	CHECK_FAILS(open("dir/.", O_RDONLY), EACCES);
	CHECK_FAILS(chdir("dir"), EACCES);
	CHECK_OK(open("dir/", O_RDONLY));
	CHECK_OK(chmod("dir", 0100));
	CHECK_OK(open("dir/file", O_RDONLY));
	CHECK_FAILS(open("dir", O_RDONLY), EACCES);
	CHECK_OK(chmod("dir", 0700));
}

TEST(a_directory_descriptor_counts_only_for_relative_paths)
{
	int file = open_new("file", "");

	CHECK_FAILS(openat(CLOSED_FD, "file", O_RDONLY), EBADF);
	CHECK_FAILS(openat(file, "file", O_RDONLY), ENOTDIR);
	CHECK_OK(openat(CLOSED_FD, "/", O_RDONLY));
}

TEST(the_working_directory_follows_renames)
{
	char path[PATH_MAX];
	int top = CHECK_OK(open(".", O_PATH));

	CHECK_OK(mkdir("old", 0700));
	CHECK_OK(chdir("old"));
	CHECK_OK(renameat(top, "old", top, "new"));
	long size = CHECK_OK(syscall(SYS_getcwd, path, sizeof(path)));
	CHECK_EQ(size, strlen(path) + 1);
	CHECK_STREQ(strrchr(path, '/'), "/new");
	CHECK_FAILS(syscall(SYS_getcwd, path, size - 1), ERANGE);
	CHECK_FAILS(syscall(SYS_getcwd, bad_address, size), EFAULT);
	CHECK_OK(fchdir(top));
	CHECK(exists("new"));
	CHECK_FAILS(fchdir(open_new("file", "")), ENOTDIR);
	CHECK_FAILS(fchdir(CLOSED_FD), EBADF);
}

TEST(a_removed_working_directory_stays_empty)
{
	char path[PATH_MAX];

	CHECK_OK(mkdir("dir", 0700));
	CHECK_OK(chdir("dir"));
	CHECK_OK(rmdir("../dir"));
	CHECK_FAILS(syscall(SYS_getcwd, path, sizeof(path)), ENOENT);
	CHECK_FAILS(creat("file", 0600), ENOENT);
	CHECK_FAILS(mkdir("child", 0700), ENOENT);
	CHECK_EQ(status_of(".").st_nlink, 0);
	CHECK_OK(chdir(".."));
}

TEST(chroot_confines_absolute_paths_and_dot_dot)
{
	char path[PATH_MAX];

	require_capability(CAP_SYS_CHROOT);
	CHECK_OK(mkdir("jail", 0755));
	write_file("jail/file", "inside");
	CHECK_OK(symlink("/../file", "jail/link"));
	CHECK_OK(chroot("jail"));
	CHECK_OK(syscall(SYS_getcwd, path, sizeof(path)));
	CHECK(strncmp(path, "(unreachable)/", strlen("(unreachable)/")) == 0);
	CHECK_OK(chdir("/"));
	CHECK_STREQ(read_file("../../link"), "inside");
	CHECK_STREQ(getcwd(path, sizeof(path)), "/");
}

TEST(chroot_needs_privilege)
{
	become_ordinary_user();
	CHECK_FAILS(chroot("."), EPERM);
	CHECK_FAILS(chroot("missing"), ENOENT);
}

TEST(resolve_beneath_refuses_every_way_out)
{
	int usr = CHECK_OK(open("/usr", O_PATH));

	CHECK_OK(open_resolving(usr, "bin", O_RDONLY, RESOLVE_BENEATH));
	CHECK_OK(open_resolving(usr, "bin/../bin", O_RDONLY, RESOLVE_BENEATH));
	CHECK_FAILS(open_resolving(usr, "../etc", O_RDONLY, RESOLVE_BENEATH), EXDEV);
	CHECK_FAILS(open_resolving(usr, "/usr/bin", O_RDONLY, RESOLVE_BENEATH), EXDEV);
	CHECK_OK(symlink("/", "absolute"));
	CHECK_OK(symlink("..", "up"));
	CHECK_FAILS(open_resolving(AT_FDCWD, "absolute", O_RDONLY, RESOLVE_BENEATH), EXDEV);
	CHECK_FAILS(open_resolving(AT_FDCWD, "up", O_RDONLY, RESOLVE_BENEATH), EXDEV);
}

TEST(resolve_in_root_acts_as_a_chroot)
{
	CHECK_OK(mkdir("dir", 0700));
	write_file("dir/file", "");
	CHECK_OK(symlink("/../file", "dir/link"));
	int dir = CHECK_OK(open("dir", O_PATH));
	int fd = CHECK_OK(open_resolving(dir, "/../link", O_RDONLY, RESOLVE_IN_ROOT));

	CHECK_EQ(status_of_fd(fd).st_ino, status_of("dir/file").st_ino);
}

TEST(resolve_flags_refuse_links_and_mounts)
{
	const char *magic = proc_fd_path(open_new("file", ""));
	int root = CHECK_OK(open("/", O_PATH));

	CHECK_OK(symlink("file", "link"));
	CHECK_FAILS(open_resolving(AT_FDCWD, "link", O_RDONLY, RESOLVE_NO_SYMLINKS), ELOOP);
	CHECK_OK(open_resolving(AT_FDCWD, "link", O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS));
	CHECK_OK(open_resolving(AT_FDCWD, "link", O_RDONLY, RESOLVE_NO_MAGICLINKS));
	CHECK_FAILS(open_resolving(AT_FDCWD, magic, O_RDONLY, RESOLVE_NO_MAGICLINKS), ELOOP);
	CHECK_FAILS(open_resolving(root, magic, O_RDONLY, RESOLVE_IN_ROOT), EXDEV);
	CHECK_FAILS(open_resolving(root, "proc", O_RDONLY, RESOLVE_NO_XDEV), EXDEV);
	CHECK_FAILS(open_resolving(open("/proc", O_PATH), "..", O_RDONLY, RESOLVE_NO_XDEV), EXDEV);
}

TEST(openat2_is_strict_about_its_arguments)
{
	struct {
		struct open_how how;
		uint64_t newer;
	} larger = {0};

	CHECK_OK(syscall(SYS_openat2, AT_FDCWD, ".", &larger, sizeof(larger)));
	CHECK_FAILS(syscall(SYS_openat2, AT_FDCWD, ".", &larger, sizeof(larger.how) - 1), EINVAL);
	CHECK_FAILS(syscall(SYS_openat2, AT_FDCWD, ".", bad_address, sizeof(larger.how)), EFAULT);
	larger.newer = 1;
	CHECK_FAILS(syscall(SYS_openat2, AT_FDCWD, ".", &larger, sizeof(larger)), E2BIG);
	larger.how.mode = 0600;
	CHECK_FAILS(syscall(SYS_openat2, AT_FDCWD, ".", &larger, sizeof(larger.how)), EINVAL);
	CHECK_FAILS(open_resolving(AT_FDCWD, ".", O_PATH | O_RDWR, 0), EINVAL);
	CHECK_FAILS(open_resolving(AT_FDCWD, ".", O_RDONLY, 1ULL << 40), EINVAL);
	CHECK_FAILS(open_resolving(AT_FDCWD, ".", 0, RESOLVE_BENEATH | RESOLVE_IN_ROOT), EINVAL);
	CHECK_FAILS(open_resolving(AT_FDCWD, "new", O_CREAT, RESOLVE_CACHED), EAGAIN);
}

TEST(a_magic_link_leads_to_a_deleted_file)
{
	const char *magic = proc_fd_path(open_new("file", "still here"));

	CHECK_OK(unlink("file"));
	CHECK_STREQ(strrchr(link_target(magic), '/'), "/file (deleted)");
	CHECK_STREQ(read_file(magic), "still here");
}
