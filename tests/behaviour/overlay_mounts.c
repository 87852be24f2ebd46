/* Mounts of the type "overlay". The layers are on a tmpfs, which every kernel accepts. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "namespace_helpers.h"

#define LAYERS "lowerdir=high:low,upperdir=upper,workdir=work,userxattr"

static void make_layers(void)
{
	static const char *const directories[] = {"low",       "high",	   "upper",
						  "work",      "all",	   "low/both",
						  "high/both", "low/deep", "low/deep/er"};

	enter_namespaces(CLONE_NEWNS);
	CHECK_OK(mkdir("top", 0755));
	CHECK_OK(mount("none", "top", "tmpfs", 0, NULL));
	CHECK_OK(chdir("top"));
	if (setxattr(".", "user.probe", "x", 1, 0) < 0)
		SKIP("this kernel's tmpfs has no user attributes");
	for (size_t i = 0; i < sizeof(directories) / sizeof(directories[0]); i++)
		CHECK_OK(mkdir(directories[i], 0755));
	write_file("low/file", "low");
	write_file("high/file", "high");
	write_file("low/both/a", "a");
	write_file("high/both/b", "b");
	write_file("low/deep/er/c", "c");
}

static int mount_union(const char *options)
{
	return mount("overlay", "all", "overlay", 0, options);
}

static void mount_again(void)
{
	CHECK_OK(umount("all"));
	CHECK_OK(mount_union(LAYERS));
}

/* The names in order, each followed by a space. It lasts until the next call. */
static const char *names_in(const char *directory)
{
	static char names[256];
	struct dirent **entries;
	int count = CHECK_OK(scandir(directory, &entries, NULL, alphasort));
	size_t length = 0;

	names[0] = '\0';
	for (int i = 2; i < count; i++)
		length +=
			snprintf(names + length, sizeof(names) - length, "%s ", entries[i]->d_name);
	return names;
}

static bool is_whiteout(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

TEST(the_highest_layer_wins_and_directories_merge)
{
	make_layers();
	CHECK_OK(mount_union("lowerdir=high:low"));
	CHECK_STREQ(read_file("all/file"), "high");
	CHECK_STREQ(names_in("all"), "both deep file ");
	CHECK_STREQ(names_in("all/both"), "a b ");
	CHECK_FAILS(mkdir("all/new", 0755), EROFS);
	CHECK_FAILS(open("all/file", O_WRONLY), EROFS);
}

TEST(bad_options)
{
	make_layers();
	CHECK_FAILS(mount_union("upperdir=upper,workdir=work"), EINVAL);
	CHECK_FAILS(mount_union("lowerdir=low"), EINVAL);
	CHECK_FAILS(mount_union("lowerdir=low,upperdir=upper"), EINVAL);
	CHECK_FAILS(mount_union("lowerdir=low,upperdir=upper,workdir=upper"), EINVAL);
	CHECK_FAILS(mount_union("lowerdir=low:missing"), ENOENT);
	CHECK_FAILS(mount_union(LAYERS ",unknown"), EINVAL);
}

TEST(a_change_copies_the_file_up_with_its_attributes)
{
	const struct timespec times[] = {{1000, 0}, {2000, 0}};
	struct stat status;
	char text[8] = "";

	make_layers();
	CHECK_OK(chmod("low/deep/er/c", 0640));
	CHECK_OK(setxattr("low/deep/er/c", "user.name", "value", 5, 0));
	CHECK_OK(utimensat(AT_FDCWD, "high/file", times, 0));
	CHECK_OK(mount_union(LAYERS));

	int reader = CHECK_OK(open("all/deep/er/c", O_RDONLY));
	CHECK_EQ(write(open("all/deep/er/c", O_WRONLY | O_APPEND), "d", 1), 1);
	CHECK_EQ(read(reader, text, sizeof(text)), 2);
	CHECK_STREQ(read_file("upper/deep/er/c"), "cd");
	CHECK_STREQ(read_file("low/deep/er/c"), "c");
	CHECK_EQ(getxattr("upper/deep/er/c", "user.name", text, sizeof(text)), 5);
	CHECK_OK(fstat(reader, &status));
	CHECK_EQ(status.st_mode, S_IFREG | 0640);
	CHECK_EQ(status.st_size, 2);

	CHECK_OK(chmod("all/file", 0600));
	CHECK_OK(stat("upper/file", &status));
	CHECK_EQ(status.st_mtime, 2000);
	CHECK_STREQ(read_file("upper/file"), "high");
	CHECK_OK(truncate("all/both/a", 0));
	CHECK_STREQ(read_file("all/both/a"), "");
}

TEST(a_removal_leaves_a_whiteout)
{
	make_layers();
	CHECK_OK(mount_union(LAYERS));
	write_file("all/new", "");
	CHECK_OK(unlink("all/new"));
	CHECK_OK(unlink("all/file"));
	CHECK_FAILS(rmdir("all/both"), ENOTEMPTY);
	CHECK_OK(unlink("all/both/a"));
	CHECK_OK(unlink("all/both/b"));
	CHECK_OK(rmdir("all/both"));
	CHECK(is_whiteout("upper/file") && is_whiteout("upper/both") && !exists("upper/new"));
	CHECK_FAILS(mknod("all/fake", S_IFCHR, 0), EPERM);

	mount_again();
	CHECK_STREQ(names_in("all"), "deep ");
	write_file("all/file", "again");
	CHECK_OK(mkdir("all/both", 0755));
	mount_again();
	CHECK_STREQ(read_file("all/file"), "again");
	CHECK_STREQ(names_in("all/both"), "");
	CHECK_EQ(getxattr("upper/both", "user.overlay.opaque", NULL, 0), 1);
	CHECK(getxattr("all/both", "user.overlay.opaque", NULL, 0) < 0);
}

TEST(renames)
{
	make_layers();
	CHECK_OK(mount_union(LAYERS));
	CHECK_FAILS(rename("all/deep", "all/moved"), EXDEV);
	CHECK_OK(rename("all/file", "all/deep/file"));
	CHECK_OK(rename("all/both/a", "all/both/b"));
	CHECK_OK(renameat2(AT_FDCWD, "all/both/b", AT_FDCWD, "all/deep/file", RENAME_EXCHANGE));

	CHECK_OK(mkdir("all/new", 0755));
	write_file("all/new/own", "");
	CHECK_OK(rename("all/new", "all/file"));
	CHECK_OK(unlink("all/deep/er/c"));
	CHECK_OK(rename("all/file", "all/deep/er"));

	mount_again();
	CHECK_STREQ(names_in("all"), "both deep ");
	CHECK_STREQ(names_in("all/both"), "b ");
	CHECK_STREQ(names_in("all/deep/er"), "own ");
	CHECK_STREQ(read_file("all/both/b"), "high");
	CHECK_STREQ(read_file("all/deep/file"), "a");
}

TEST(links_mappings_and_removed_files)
{
	struct stat status;

	make_layers();
	CHECK_OK(mount_union(LAYERS));
	CHECK_OK(link("all/file", "all/twin"));
	CHECK_OK(symlink("twin", "all/link"));

	char *shared = CHECK_OK(mmap(NULL, 4, PROT_WRITE, MAP_SHARED, open("all/file", O_RDWR), 0));
	shared[0] = 's';
	CHECK_STREQ(read_file("all/link"), "sigh");
	CHECK_OK(stat("all/twin", &status));
	CHECK_EQ(status.st_nlink, 2);

	int removed = CHECK_OK(open("all/both/a", O_RDWR));
	CHECK_OK(unlink("all/both/a"));
	CHECK_EQ(write(removed, "xy", 2), 2);
	CHECK_OK(fstat(removed, &status));
	CHECK_EQ(status.st_nlink, 0);
	CHECK_STREQ(read_file("low/both/a"), "a");
}

TEST(a_layer_cannot_uncover_a_locked_mount)
{
	make_layers();
	CHECK_OK(mount("none", "low/deep", "tmpfs", 0, NULL));
	unshare_as_root(CLONE_NEWNS);
	CHECK_FAILS(mount_union(LAYERS), EINVAL);
}

TEST(the_mount_of_its_layers_can_be_unmounted)
{
	make_layers();
	CHECK_OK(mkdir("../union", 0755));
	CHECK_OK(mount("overlay", "../union", "overlay", 0, LAYERS));
	CHECK_OK(chdir(".."));
	CHECK_OK(umount("top"));
	write_file("union/deep/er/c", "changed");
	CHECK_STREQ(read_file("union/deep/er/c"), "changed");
	CHECK_STREQ(read_file("union/file"), "high");
}

/* The union is then locked to the mount that has its layers. A debug build reports a leak. */
TEST(it_can_take_the_place_of_a_locked_root)
{
	make_layers();
	CHECK_OK(mkdir("root", 0755));
	CHECK_OK(mount("none", "root", "tmpfs", 0, NULL));
	CHECK_OK(mkdir("root/new", 0755));
	unshare_as_root(CLONE_NEWNS);
	CHECK_OK(mount("overlay", "root/new", "overlay", 0, LAYERS));
	CHECK_OK(chroot("root"));
	CHECK_OK(syscall(SYS_pivot_root, "/new", "/new/both"));
	CHECK_STREQ(read_file("/file"), "high");
}
