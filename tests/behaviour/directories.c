/* Making, removing, renaming and listing names. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "files.h"

#define MANY 500

static void create_numbered(int count)
{
	char name[16];

	for (int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%d", i);
		write_file(name, "");
	}
}

TEST(a_directory_counts_its_subdirectories)
{
	CHECK_OK(syscall(SYS_mkdir, "a", 07777));
	CHECK_OK(mkdirat(AT_FDCWD, "a/b", 0700));
	CHECK_OK(mkdir("c", 0700));
	CHECK_EQ(permissions_of("a"), 01755);
	CHECK_EQ(status_of("a").st_nlink, 3);
	CHECK_OK(rename("a/b", "c/b"));
	CHECK_EQ(status_of("a").st_nlink, 2);
	CHECK_EQ(status_of("c").st_nlink, 3);
	CHECK_EQ(status_of("c/b/..").st_ino, status_of("c").st_ino);
	CHECK_OK(unlinkat(AT_FDCWD, "c/b", AT_REMOVEDIR));
	CHECK_EQ(status_of("c").st_nlink, 2);
}

TEST(a_name_that_exists_cannot_be_made)
{
	CHECK_OK(symlink("missing", "name"));
	CHECK_FAILS(mkdir("name", 0700), EEXIST);
	CHECK_FAILS(mkdir(".", 0700), EEXIST);
	CHECK_FAILS(mkdir("/", 0700), EEXIST);
	CHECK_FAILS(mkfifo("name", 0600), EEXIST);
	CHECK_FAILS(symlinkat("x", AT_FDCWD, "name"), EEXIST);
	CHECK_FAILS(link("name", "name"), EEXIST);
	CHECK_FAILS(symlink("", "other"), ENOENT);
}

TEST(removal_checks_the_type)
{
	CHECK_OK(mkdir("dir", 0700));
	write_file("dir/file", "");
	CHECK_FAILS(unlink("dir"), EISDIR);
	CHECK_FAILS(unlink("."), EISDIR);
	CHECK_FAILS(unlink("missing"), ENOENT);
	CHECK_FAILS(unlinkat(AT_FDCWD, "dir/file", 1), EINVAL);
	CHECK_FAILS(rmdir("dir/file"), ENOTDIR);
	CHECK_FAILS(rmdir("dir"), ENOTEMPTY);
	CHECK_FAILS(rmdir("dir/."), EINVAL);
	CHECK_FAILS(rmdir("dir/.."), ENOTEMPTY);
	CHECK_OK(unlink("dir/file"));
	CHECK_OK(rmdir("dir"));
}

TEST(changing_a_directory_needs_write_permission)
{
	become_ordinary_user();
	CHECK_OK(mkdir("dir", 0700));
	CHECK_OK(mkdir("other", 0700));
	write_file("dir/file", "");
	CHECK_OK(chmod("dir", 0500));
	CHECK_FAILS(creat("dir/new", 0600), EACCES);
	CHECK_FAILS(mkdir("dir/file", 0700), EEXIST);
	CHECK_FAILS(unlink("dir/file"), EACCES);
	CHECK_FAILS(rename("dir/file", "file"), EACCES);
	CHECK_FAILS(rename("dir", "other/dir"), EACCES);
	CHECK_OK(rename("dir", "renamed"));
	CHECK_OK(chmod("renamed", 0700));
}

TEST(a_sticky_directory_protects_the_files_of_others)
{
	require_capability(CAP_SETUID);
	CHECK_OK(mkdir("shared", 0700));
	CHECK_OK(chmod("shared", 01777));
	write_file("shared/theirs", "");
	become_ordinary_user();
	write_file("shared/mine", "");
	CHECK_FAILS(unlink("shared/theirs"), EPERM);
	CHECK_FAILS(rename("shared/theirs", "shared/taken"), EPERM);
	CHECK_FAILS(rename("shared/mine", "shared/theirs"), EPERM);
	CHECK_OK(unlink("shared/mine"));
}

TEST(a_set_group_id_directory_passes_on_its_group)
{
	require_capability(CAP_CHOWN);
	CHECK_OK(mkdir("dir", 0700));
	CHECK_OK(chown("dir", 0, 1234));
	CHECK_OK(chmod("dir", 02777));
	become_ordinary_user();
	CHECK_OK(mkdir("dir/child", 0700));
	CHECK_OK(creat("dir/program", 02755));
	CHECK_EQ(status_of("dir/child").st_gid, 1234);
	CHECK_EQ(permissions_of("dir/child"), 02700);
	CHECK_EQ(status_of("dir/program").st_gid, 1234);
	CHECK_EQ(permissions_of("dir/program"), 0755);
}

TEST(mknod_makes_each_type_that_it_may)
{
	become_ordinary_user();
	CHECK_OK(syscall(SYS_mknod, "plain", 0666, 0));
	CHECK_OK(mknodat(AT_FDCWD, "fifo", S_IFIFO | 0666, makedev(1, 3)));
	CHECK_EQ(status_of("plain").st_mode, S_IFREG | 0644);
	CHECK_EQ(status_of("fifo").st_mode, S_IFIFO | 0644);
	CHECK_EQ(status_of("fifo").st_rdev, 0);
	CHECK_FAILS(mknod("null", S_IFCHR | 0666, makedev(1, 3)), EPERM);
	CHECK_FAILS(mknod("dir", S_IFDIR | 0666, 0), EPERM);
	CHECK_FAILS(mknod("link", S_IFLNK | 0666, 0), EINVAL);
}

TEST(hard_links_share_a_file_until_the_last_use)
{
	int fd = open_new("first", "data");

	CHECK_OK(link("first", "second"));
	CHECK_EQ(status_of("second").st_ino, status_of("first").st_ino);
	CHECK_EQ(status_of_fd(fd).st_nlink, 2);
	CHECK_OK(rename("first", "second"));
	CHECK_OK(unlink("first"));
	CHECK_OK(unlink("second"));
	CHECK_EQ(status_of_fd(fd).st_nlink, 0);
	CHECK_EQ(lseek(fd, 0, SEEK_END), 4);
	CHECK_FAILS(link(".", "dir"), EPERM);
	CHECK_FAILS(link("/proc/version", "version"), EXDEV);
}

TEST(link_follows_a_symbolic_link_only_when_asked)
{
	char cut[2];

	write_file("file", "");
	CHECK_OK(symlink("file", "symbolic"));
	CHECK_OK(link("symbolic", "same"));
	CHECK_OK(linkat(AT_FDCWD, "symbolic", AT_FDCWD, "followed", AT_SYMLINK_FOLLOW));
	CHECK_STREQ(link_target("same"), "file");
	CHECK_EQ(status_of("same").st_size, 4);
	CHECK_EQ(readlink("same", cut, sizeof(cut)), 2);
	CHECK_FAILS(readlink("followed", cut, sizeof(cut)), EINVAL);
	CHECK_FAILS(syscall(SYS_readlink, "same", cut, 0), EINVAL);
	CHECK_FAILS(linkat(AT_FDCWD, "file", AT_FDCWD, "new", AT_SYMLINK_NOFOLLOW), EINVAL);
}

TEST(rename_replaces_what_was_there)
{
	int replaced = open_new("old", "old");

	write_file("new", "new");
	CHECK_OK(rename("new", "old"));
	CHECK_STREQ(read_file("old"), "new");
	CHECK(!exists("new"));
	CHECK_EQ(status_of_fd(replaced).st_nlink, 0);
	CHECK_OK(mkdir("full", 0700));
	CHECK_OK(mkdir("empty", 0700));
	CHECK_FAILS(open("empty/file", O_RDONLY), ENOENT);
	write_file("full/file", "moved");
	CHECK_OK(rename("full", "empty"));
	CHECK_STREQ(read_file("empty/file"), "moved");
}

TEST(rename_keeps_the_tree_a_tree)
{
	CHECK_OK(mkdir("a", 0700));
	CHECK_OK(mkdir("a/b", 0700));
	CHECK_OK(mkdir("c", 0700));
	write_file("file", "");
	CHECK_FAILS(rename("a", "a/b/a"), EINVAL);
	CHECK_FAILS(rename("a/b", "a"), ENOTEMPTY);
	CHECK_FAILS(rename("c", "a"), ENOTEMPTY);
	CHECK_FAILS(rename("file", "c"), EISDIR);
	CHECK_FAILS(rename("c", "file"), ENOTDIR);
	CHECK_FAILS(rename("a/.", "d"), EBUSY);
	CHECK_FAILS(rename("missing", "d"), ENOENT);
	CHECK_FAILS(rename("file", "/proc/file"), EXDEV);
	CHECK_FAILS(renameat2(AT_FDCWD, "a/b", AT_FDCWD, "a", RENAME_EXCHANGE), EINVAL);
}

TEST(renameat2_exchanges_or_declines)
{
	CHECK_OK(mkdir("parent", 0700));
	CHECK_OK(mkdir("parent/dir", 0700));
	write_file("parent/dir/inner", "inner");
	write_file("file", "file");
	CHECK_FAILS(renameat2(AT_FDCWD, "file", AT_FDCWD, "parent", RENAME_NOREPLACE), EEXIST);
	CHECK_FAILS(renameat2(AT_FDCWD, "file", AT_FDCWD, "missing", RENAME_EXCHANGE), ENOENT);
	CHECK_FAILS(renameat2(AT_FDCWD, "file", AT_FDCWD, "x", RENAME_EXCHANGE | RENAME_NOREPLACE),
		    EINVAL);
	CHECK_OK(renameat2(AT_FDCWD, "file", AT_FDCWD, "parent/dir", RENAME_EXCHANGE));
	CHECK_STREQ(read_file("file/inner"), "inner");
	CHECK_STREQ(read_file("parent/dir"), "file");
	CHECK_EQ(status_of("parent").st_nlink, 2);
}

TEST(a_listing_gives_types_and_inode_numbers)
{
	int count = 0;

	write_file("file", "");
	CHECK_OK(mkdir("dir", 0700));
	CHECK_OK(symlink("file", "link"));
	DIR *listing = opendir(".");
	CHECK(listing);
	for (const struct dirent *entry; (entry = readdir(listing)); count++) {
		CHECK_EQ(entry->d_type, IFTODT(status_of(entry->d_name).st_mode));
		CHECK_EQ(entry->d_ino, status_of(entry->d_name).st_ino);
	}
	CHECK_EQ(count, 5);
	CHECK_OK(closedir(listing));
}

TEST(a_listing_survives_removals_and_small_buffers)
{
	bool seen[MANY] = {0};
	_Alignas(struct dirent64) char records[100];
	int fd = CHECK_OK(open(".", O_RDONLY));

	create_numbered(MANY);
	for (ssize_t size; (size = CHECK_OK(getdents64(fd, records, sizeof(records)))) > 0;) {
		for (struct dirent64 *entry = (void *)records; (char *)entry < records + size;
		     entry = (void *)((char *)entry + entry->d_reclen)) {
			if (entry->d_name[0] == '.')
				continue;
			seen[strtol(entry->d_name, NULL, 10)] = true;
			CHECK_OK(unlink(entry->d_name));
		}
	}
	CHECK(memchr(seen, false, sizeof(seen)) == NULL);
}

TEST(a_position_in_a_listing_can_be_returned_to)
{
	create_numbered(20);
	DIR *listing = opendir(".");
	CHECK(listing);
	for (int i = 0; i < 10; i++)
		CHECK(readdir(listing));
	long position = telldir(listing);
	ino_t next = readdir(listing)->d_ino;

	rewinddir(listing);
	seekdir(listing, position);
	CHECK_EQ(readdir(listing)->d_ino, next);
	CHECK_OK(closedir(listing));
}

TEST(the_older_getdents_puts_the_type_last)
{
	struct {
		unsigned long inode, next;
		unsigned short size;
		char name[6];
	} record;

	CHECK_EQ(syscall(SYS_getdents, open(".", O_RDONLY), &record, sizeof(record)), 24);
	CHECK_EQ(record.size, 24);
	CHECK_EQ(record.name[0], '.');
	CHECK_EQ(record.name[5], DT_DIR);
}

TEST(listing_checks_its_arguments)
{
	char records[100];

	CHECK_OK(mkdir("dir", 0700));
	int fd = CHECK_OK(open("dir", O_RDONLY));
	CHECK_FAILS(getdents64(fd, records, 8), EINVAL);
	CHECK_FAILS(getdents64(fd, bad_address, sizeof(records)), EFAULT);
	CHECK_FAILS(getdents64(open_new("file", ""), records, sizeof(records)), ENOTDIR);
	CHECK_OK(rmdir("dir"));
	CHECK_FAILS(getdents64(fd, records, sizeof(records)), ENOENT);
}
