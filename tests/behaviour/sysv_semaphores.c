#include <pthread.h>
#include <stdio.h>
#include <sys/sem.h>
#include <sys/syscall.h>

#include "ipc_objects.h"

static int make_set(int count)
{
	isolate_ipc();
	return CHECK_OK(semget(IPC_PRIVATE, count, 0600));
}

static int change(int set, unsigned short number, short amount, short flags)
{
	struct sembuf operation = {number, amount, flags};

	return (int)syscall(SYS_semop, set, &operation, 1);
}

static int value_of(int set, int number)
{
	return CHECK_OK(semctl(set, number, GETVAL));
}

TEST(operations_happen_all_together_or_not_at_all)
{
	int set = make_set(2);
	struct sembuf both[] = {{0, 5, 0}, {1, -1, IPC_NOWAIT}};
	unsigned short values[2] = {0, 1};

	CHECK_FAILS(semop(set, both, 2), EAGAIN);
	CHECK_EQ(value_of(set, 0), 0);
	CHECK_OK(semctl(set, 0, SETALL, values));
	CHECK_OK(semop(set, both, 2));
	CHECK_OK(semctl(set, 0, GETALL, values));
	CHECK(values[0] == 5 && values[1] == 0);
	CHECK_EQ(semctl(set, 1, GETPID), getpid());
	CHECK_OK(semctl(set, 0, IPC_RMID));
}

TEST(bad_requests_are_refused)
{
	int set = make_set(1);
	struct sembuf operation = {0};

	CHECK_FAILS(semget(IPC_PRIVATE, 0, 0600), EINVAL);
	CHECK_FAILS(change(set, 1, 1, 0), EFBIG);
	CHECK_FAILS(semop(set, &operation, 0), EINVAL);
	CHECK_FAILS(semop(set, &operation, 1 << 30), E2BIG);
	CHECK_FAILS(semop(set, bad_address, 1), EFAULT);
	CHECK_FAILS(semctl(set, 0, SETVAL, 32768), ERANGE);
	CHECK_FAILS(semctl(set, 1, GETVAL), EINVAL);
	CHECK_OK(semctl(set, 0, SETVAL, 32767));
	CHECK_FAILS(change(set, 0, 1, 0), ERANGE);
	CHECK_OK(semctl(set, 0, IPC_RMID));
}

TEST(a_sleeper_sees_a_value_that_is_zero_only_for_a_moment)
{
	int set = make_set(1);

	CHECK_OK(change(set, 0, 1, 0));
	pid_t watcher = IN_CHILD(CHECK_OK(change(set, 0, 0, 0)));
	pid_t taker = IN_CHILD(CHECK_OK(change(set, 0, -3, 0)));
	wait_until_asleep(watcher);
	wait_until_asleep(taker);
	CHECK_EQ(semctl(set, 0, GETZCNT), 1);
	CHECK_EQ(semctl(set, 0, GETNCNT), 1);
	CHECK_OK(change(set, 0, 2, 0));
	CHECK_OK(change(set, 0, 1, 0));
	CHECK_EXITS(watcher, 0);
	CHECK_EXITS(taker, 0);
	CHECK_EQ(value_of(set, 0), 1);
	CHECK_OK(semctl(set, 0, IPC_RMID));
}

TEST(a_wait_ends_with_its_time_a_signal_or_removal)
{
	int set = make_set(1);
	struct sembuf take = {0, -1, 0};
	struct timespec brief = {0, 5000000};

	CHECK_FAILS(semtimedop(set, &take, 1, &brief), EAGAIN);
	interrupt_next_wait(SA_RESTART);
	CHECK_FAILS(semop(set, &take, 1), EINTR);
	ONCE_BLOCKED(semctl(set, 0, IPC_RMID));
	CHECK_FAILS(change(set, 0, -1, SEM_UNDO), EIDRM);
}

static void *raise_and_leave(void *set)
{
	CHECK_OK(change(*(int *)set, 0, 1, SEM_UNDO));
	return NULL;
}

static void make_changes_to_undo(int set)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, raise_and_leave, &set), 0);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK_EXITS(IN_CHILD(), 0);
	CHECK_EQ(value_of(set, 0), 1);
	/* Setting a value outright cancels its undo. */
	CHECK_OK(change(set, 1, 2, SEM_UNDO));
	CHECK_OK(semctl(set, 1, SETVAL, 7));
}

TEST(changes_are_undone_when_the_last_thread_exits)
{
	int set = make_set(2);

	CHECK_EXITS(IN_CHILD(make_changes_to_undo(set)), 0);
	CHECK_EQ(value_of(set, 0), 0);
	CHECK_EQ(value_of(set, 1), 7);
	CHECK_OK(semctl(set, 0, IPC_RMID));
}

TEST(a_set_reports_its_use)
{
	int set = make_set(3);
	struct semid_ds status;
	struct seminfo info;
	char row[64];

	CHECK_EQ(semctl(index_of(set), 0, SEM_STAT, &status), set);
	CHECK(status.sem_nsems == 3 && !status.sem_otime && status.sem_ctime);
	status.sem_perm.mode = 0640;
	CHECK_OK(semctl(set, 0, IPC_SET, &status));
	snprintf(row, sizeof(row), " %10d   640          3 ", set);
	CHECK(strstr(read_file("/proc/sysvipc/sem"), row));
	CHECK_OK(semctl(0, 0, SEM_INFO, &info));
	CHECK(info.semusz >= 1 && info.semaem >= 3);
	snprintf(row, sizeof(row), "%d\t%d\t%d\t%d\n", info.semmsl, info.semmns, info.semopm,
		 info.semmni);
	CHECK_STREQ(read_file("/proc/sys/kernel/sem"), row);
	CHECK_OK(semctl(set, 0, IPC_RMID));
}
