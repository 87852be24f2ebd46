#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "ipc_objects.h"

#define PAGE 4096L

static int make_segment(size_t size)
{
	isolate_ipc();
	return CHECK_OK(shmget(IPC_PRIVATE, size, 0600));
}

static struct shmid_ds status_of(int segment)
{
	struct shmid_ds status;

	CHECK_OK(shmctl(segment, IPC_STAT, &status));
	return status;
}

TEST(attachments_share_memory_and_are_counted)
{
	int segment = make_segment(100);
	char *writable = CHECK_OK(shmat(segment, NULL, 0));
	volatile char *readable = CHECK_OK(shmat(segment, NULL, SHM_RDONLY));

	CHECK_EQ(readable[0], 0);
	CHECK_EXITS(IN_CHILD(writable[0] = (char)status_of(segment).shm_nattch), 0);
	CHECK_EQ(readable[0], 4);
	CHECK_EQ(status_of(segment).shm_nattch, 2);
	CHECK_EQ(status_of(segment).shm_segsz, 100);
	CHECK_KILLED(IN_CHILD(readable[0] = 1), SIGSEGV);
	CHECK_FAILS(mprotect((void *)readable, PAGE, PROT_WRITE), EACCES);
	CHECK_OK(shmctl(segment, IPC_RMID, NULL));
}

TEST(a_removed_segment_loses_its_key_and_lasts_while_attached)
{
	isolate_ipc();
	int segment = CHECK_OK(shmget(unused_key(), PAGE, IPC_CREAT | 0600));
	char *memory = CHECK_OK(shmat(segment, NULL, 0));
	struct shmid_ds status;

	CHECK_FAILS(shmget(unused_key(), PAGE + 1, 0), EINVAL);
	CHECK_OK(shmctl(segment, IPC_RMID, NULL));
	CHECK_FAILS(shmget(unused_key(), PAGE, 0), ENOENT);
	CHECK_EQ(status_of(segment).shm_perm.mode, SHM_DEST | 0600);
	CHECK_OK(shmdt(CHECK_OK(shmat(segment, NULL, 0))));
	CHECK_OK(shmdt(memory));
	CHECK_FAILS(shmctl(segment, IPC_STAT, &status), EINVAL);
	CHECK_FAILS(shmget(IPC_PRIVATE, 0, 0600), EINVAL);
}

TEST(an_address_must_be_aligned_and_free_unless_flags_say_otherwise)
{
	int segment = make_segment(PAGE);
	char *place = CHECK_OK(mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	CHECK_FAILS(shmdt(place), EINVAL);
	CHECK_FAILS(shmat(segment, place, 0), EINVAL);
	CHECK_FAILS(shmat(segment, place + 1, SHM_REMAP), EINVAL);
	CHECK_FAILS(shmat(segment, NULL, SHM_REMAP), EINVAL);
	CHECK_EQ(shmat(segment, place + 1, SHM_REMAP | SHM_RND), place);
	CHECK_FAILS(shmdt(place + 1), EINVAL);
	CHECK_OK(shmctl(segment, IPC_RMID, NULL));
}

TEST(detaching_removes_every_part_and_nothing_between)
{
	int segment = make_segment(3 * PAGE);
	char *memory = CHECK_OK(shmat(segment, NULL, 0));

	CHECK_OK(mmap(memory + PAGE, PAGE, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
		      0));
	CHECK_FAILS(shmdt(memory + 2 * PAGE), EINVAL);
	CHECK_OK(shmdt(memory));
	CHECK_EQ(status_of(segment).shm_nattch, 0);
	CHECK_EQ(memory[PAGE], 0);
	CHECK_OK(shmctl(segment, IPC_RMID, NULL));
}

TEST(a_segment_reports_its_use)
{
	int segment = make_segment(2 * PAGE);
	struct shmid_ds status;
	struct shm_info usage;
	char row[64];

	*(char *)CHECK_OK(shmat(segment, NULL, 0)) = 1;
	CHECK_EQ(shmctl(index_of(segment), SHM_STAT, &status), segment);
	CHECK(status.shm_cpid == getpid() && status.shm_lpid == getpid());
	CHECK(status.shm_atime && !status.shm_dtime);
	CHECK_OK(shmctl(0, SHM_INFO, (struct shmid_ds *)&usage));
	CHECK(usage.used_ids >= 1 && usage.shm_tot >= 2 && usage.shm_rss >= 1);
	CHECK_OK(shmctl(segment, SHM_LOCK, NULL));
	snprintf(row, sizeof(row), " %10d  2600 %21ld ", segment, 2 * PAGE);
	CHECK(strstr(read_file("/proc/sysvipc/shm"), row));
	CHECK(strstr(read_file("/proc/self/maps"), " /SYSV00000000 (deleted)\n"));
	CHECK_OK(shmctl(segment, IPC_RMID, NULL));
}
