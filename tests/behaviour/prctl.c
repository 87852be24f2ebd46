/* The settings of prctl that do not concern capabilities or seccomp. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "helpers.h"

static int get_int(int option)
{
	int value = -1;

	CHECK_OK(prctl(option, &value));
	return value;
}

TEST(a_name_is_cut_to_fifteen_bytes_and_inherited)
{
	char name[16];

	CHECK_OK(prctl(PR_SET_NAME, "0123456789abcdefgh"));
	CHECK_OK(prctl(PR_GET_NAME, name));
	CHECK_STREQ(name, "0123456789abcde");
	CHECK_OK(prctl(PR_SET_NAME, "short"));
	CHECK_EXITS(IN_CHILD(CHECK_STREQ(read_file("/proc/self/comm"), "short\n")), 0);
	CHECK_FAILS(prctl(PR_SET_NAME, bad_address), EFAULT);
	CHECK_FAILS(prctl(PR_GET_NAME, bad_address), EFAULT);
}

TEST(bad_options_and_values_are_refused)
{
	CHECK_FAILS(prctl(999, 0, 0, 0, 0), EINVAL);
	CHECK_FAILS(prctl(PR_SET_PDEATHSIG, 65), EINVAL);
	CHECK_FAILS(prctl(PR_SET_DUMPABLE, 2), EINVAL);
	CHECK_FAILS(prctl(PR_SET_KEEPCAPS, 2), EINVAL);
	CHECK_FAILS(prctl(PR_SET_NO_NEW_PRIVS, 0, 0, 0, 0), EINVAL);
	CHECK_FAILS(prctl(PR_GET_NO_NEW_PRIVS, 1, 0, 0, 0), EINVAL);
	CHECK_FAILS(prctl(PR_SET_THP_DISABLE, 1, 0, 1, 0), EINVAL);
	CHECK_FAILS(prctl(PR_SET_TIMING, PR_TIMING_TIMESTAMP), EINVAL);
	CHECK_FAILS(prctl(PR_CAPBSET_READ, 64), EINVAL);
	CHECK_FAILS(prctl(PR_CAP_AMBIENT, 99, 0, 0, 0), EINVAL);
}

TEST(most_settings_are_inherited)
{
	CHECK_OK(prctl(PR_SET_DUMPABLE, 0));
	CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_OK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	CHECK_OK(prctl(PR_SET_TIMERSLACK, 1234));
	CHECK_OK(prctl(PR_MCE_KILL, PR_MCE_KILL_SET, PR_MCE_KILL_EARLY, 0, 0));
	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	CHECK_EQ(get_int(PR_GET_PDEATHSIG), SIGUSR1);
	CHECK_EQ(get_int(PR_GET_CHILD_SUBREAPER), 1);

	pid_t child = IN_CHILD({
		CHECK_EQ(prctl(PR_GET_DUMPABLE), 0);
		CHECK_EQ(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 1);
		CHECK_EQ(prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0), 1);
		CHECK_EQ(prctl(PR_MCE_KILL_GET, 0, 0, 0, 0), PR_MCE_KILL_EARLY);
		CHECK_OK(prctl(PR_SET_TIMERSLACK, 1));
		CHECK_OK(prctl(PR_SET_TIMERSLACK, 0));
		CHECK_EQ(prctl(PR_GET_TIMERSLACK), 1234);
		CHECK_EQ(get_int(PR_GET_PDEATHSIG), 0);
		CHECK_EQ(get_int(PR_GET_CHILD_SUBREAPER), 0);
	});
	CHECK_EXITS(child, 0);
}

static void leave_a_dependent_child(void)
{
	pid_t child = IN_CHILD({
		CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
		pause();
	});

	wait_until_asleep(child);
}

TEST(a_subreaper_sees_an_orphan_die_of_its_parents_death)
{
	int status;

	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	CHECK_EXITS(IN_CHILD(leave_a_dependent_child()), 0);
	CHECK_OK(wait(&status));
	CHECK_EQ(status, SIGUSR1);
}
