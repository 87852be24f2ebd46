/* The system's names and size, and random numbers. */
#include <string.h>
#include <sys/personality.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "helpers.h"

TEST(uname_agrees_with_proc)
{
	struct utsname names;

	CHECK_OK(uname(&names));
	CHECK_STREQ(names.sysname, "Linux");
	CHECK_STREQ(names.machine, "x86_64");
	CHECK_STREQ(names.release, strtok(read_file("/proc/sys/kernel/osrelease"), "\n"));
	CHECK_STREQ(names.nodename, strtok(read_file("/proc/sys/kernel/hostname"), "\n"));
	CHECK_FAILS(uname(bad_address), EFAULT);
}

TEST(a_personality_changes_what_uname_says)
{
	struct utsname names;
	int before = personality(0xffffffff);

	CHECK_EQ(personality(PER_LINUX32 | UNAME26), before);
	CHECK_EQ(personality(0xffffffff), PER_LINUX32 | UNAME26);
	CHECK_OK(uname(&names));
	CHECK_STREQ(names.machine, "i686");
	CHECK_EQ(strncmp(names.release, "2.6.", 4), 0);
}

TEST(an_ordinary_user_cannot_rename_the_system)
{
	become_ordinary_user();
	CHECK_FAILS(sethostname(bad_address, 1), EPERM);
	CHECK_FAILS(setdomainname(bad_address, 1), EPERM);
}

TEST(sysinfo_is_plausible)
{
	struct sysinfo info;

	CHECK_OK(sysinfo(&info));
	CHECK(info.uptime > 0 && info.procs >= 2 && info.mem_unit == 1);
	CHECK(info.freeram > 0 && info.freeram <= info.totalram);
	CHECK_FAILS(sysinfo(bad_address), EFAULT);
}

TEST(getrandom_fills_the_buffer_afresh)
{
	static char first[100000], second[sizeof(first)];
	size_t tail = sizeof(first) - 32;

	CHECK_EQ(getrandom(first, sizeof(first), 0), sizeof(first));
	CHECK_EQ(getrandom(second, sizeof(second), GRND_NONBLOCK), sizeof(second));
	CHECK(memcmp(first + tail, second + tail, 32) != 0);
	CHECK_EQ(getrandom(NULL, 0, GRND_RANDOM), 0);
	CHECK_FAILS(getrandom(bad_address, 1, 0), EFAULT);
	CHECK_FAILS(getrandom(first, 1, GRND_RANDOM | GRND_INSECURE), EINVAL);
	CHECK_FAILS(getrandom(first, 1, 0x100), EINVAL);
}
