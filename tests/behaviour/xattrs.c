/* Extended attributes. */
#include <linux/limits.h>
#include <sys/xattr.h>

#include "files.h"

static int open_with_attribute(void)
{
	int fd = open_new("file", "");
	int result = fsetxattr(fd, "user.colour", "green", 5, 0);

	if (result < 0 && errno == EOPNOTSUPP)
		SKIP("this filesystem has no user attributes");
	CHECK_OK(result);
	return fd;
}

TEST(an_attribute_reads_back_until_it_is_removed)
{
	int fd = open_with_attribute();
	char value[16] = {0};

	CHECK_EQ(getxattr("file", "user.colour", NULL, 0), 5);
	CHECK_FAILS(getxattr("file", "user.colour", value, 4), ERANGE);
	CHECK_EQ(fgetxattr(fd, "user.colour", value, sizeof(value)), 5);
	CHECK_STREQ(value, "green");
	CHECK_OK(setxattr("file", "user.colour", NULL, 0, XATTR_REPLACE));
	CHECK_EQ(lgetxattr("file", "user.colour", value, sizeof(value)), 0);
	CHECK_FAILS(setxattr("file", "user.colour", "x", 1, XATTR_CREATE), EEXIST);
	CHECK_OK(fremovexattr(fd, "user.colour"));
	CHECK_FAILS(getxattr("file", "user.colour", value, sizeof(value)), ENODATA);
	CHECK_FAILS(removexattr("file", "user.colour"), ENODATA);
	CHECK_FAILS(setxattr("file", "user.colour", "x", 1, XATTR_REPLACE), ENODATA);
}

TEST(names_are_listed_with_their_terminators)
{
	int fd = open_with_attribute();
	char names[256];

	CHECK_OK(lsetxattr("file", "user.b", "", 0, 0));
	ssize_t size = CHECK_OK(listxattr("file", NULL, 0));
	CHECK_FAILS(llistxattr("file", names, size - 1), ERANGE);
	CHECK_EQ(flistxattr(fd, names, sizeof(names)), size);
	CHECK(memmem(names, size, "user.colour", sizeof("user.colour")));
	CHECK(memmem(names, size, "user.b", sizeof("user.b")));
}

TEST(arguments_are_checked)
{
	static char large[XATTR_SIZE_MAX + 1];
	int fd = open_with_attribute();

	CHECK_FAILS(fsetxattr(fd, "", "", 0, 0), ERANGE);
	CHECK_FAILS(fsetxattr(fd, "user.", "", 0, 0), EINVAL);
	CHECK_FAILS(fsetxattr(fd, "nonsense.a", "", 0, 0), EOPNOTSUPP);
	CHECK_FAILS(fsetxattr(fd, "user.a", "", 0, 4), EINVAL);
	CHECK_FAILS(fsetxattr(fd, "user.a", large, sizeof(large), 0), E2BIG);
	CHECK_FAILS(fsetxattr(fd, "user.a", bad_address, 1, 0), EFAULT);
	CHECK_FAILS(fgetxattr(fd, "user.colour", bad_address, 16), EFAULT);
	memset(large, 'n', XATTR_NAME_MAX + 1);
	CHECK_FAILS(fgetxattr(fd, large, NULL, 0), ERANGE);
}

TEST(user_attributes_are_only_on_files_and_directories)
{
	open_with_attribute();
	CHECK_OK(symlink("file", "link"));
	CHECK_EQ(getxattr("link", "user.colour", NULL, 0), 5);
	CHECK_FAILS(lgetxattr("link", "user.colour", NULL, 0), ENODATA);
	CHECK_FAILS(lsetxattr("link", "user.a", "", 0, 0), EPERM);
	CHECK_FAILS(lremovexattr("link", "user.colour"), EPERM);
	CHECK_OK(setxattr(".", "user.a", "", 0, 0));
}

TEST(each_namespace_has_its_own_permissions)
{
	become_ordinary_user();
	int fd = open_with_attribute();

	CHECK_FAILS(fsetxattr(fd, "trusted.a", "", 0, 0), EPERM);
	CHECK_FAILS(fgetxattr(fd, "trusted.a", NULL, 0), ENODATA);
	CHECK_OK(fchmod(fd, 0));
	CHECK_FAILS(fgetxattr(fd, "user.colour", NULL, 0), EACCES);
	CHECK_FAILS(fsetxattr(fd, "user.colour", "", 0, 0), EACCES);
}
