/* The unpacker's life: it confines itself before it reads anything, and does one job. */
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/confine.h"
#include "base/heap.h"
#include "base/host_io.h"
#include "base/message.h"
#include "base/random.h"
#include "unpacker/export.h"
#include "unpacker/import.h"
#include "unpacker/output.h"
#include "unpacker/parent.h"

/* The first bounds the tree of names, and the second what the libraries take as well. */
#define HEAP_LIMIT (512 * MIB)
#define MEMORY_LIMIT (1536 * MIB)

/* One that has been taken over can spoil the image that it makes, as the image's author could. */
static const struct host_call calls[] = {
	ALLOW_CALL(read, "read its input"),
	ALLOW_CALL(pread64, "the same, and what it has written"),
	ALLOW_CALL(lseek, "step through an archive"),
	ALLOW_CALL(write, "write an archive"),
	ALLOW_CALL(pwrite64, "write the image"),
	ALLOW_CALL(ftruncate, "end its scratch file"),
	ALLOW_CALL(fallocate, "erase a file that a later layer removes"),
	ALLOW_CALL(fstat, "libarchive asks what kind of file it reads"),
	ALLOW_CALL(newfstatat, "the same; its root is empty"),
	ALLOW_CALL(close, "release an input"),
	ALLOW_CALL(sendmsg, "ask its parent for an input, and report to it"),
	ALLOW_CALL(recvmsg, "take the answer"),
	ALLOW_CALL_IF(mmap, "the heap; never executable", ARGUMENT_LACKS(2, PROT_EXEC)),
	ALLOW_CALL(munmap, "release memory"),
	ALLOW_CALL(mremap, "grow a large block of the heap"),
	ALLOW_CALL(brk, "grow the heap"),
	ALLOW_CALL_IF(futex, "the C library ends a one-time initialisation",
		      INT_ARGUMENT_IS(1, FUTEX_WAKE_PRIVATE)),
	ALLOW_CALL(getrandom, "hash keys"),
	ALLOW_CALL(restart_syscall, "go on waiting after being stopped"),
	ALLOW_CALL(exit_group, "exit"),
	FAIL_CALL(openat, EACCES, "libraries look for settings, and do without them"),
	FAIL_CALL(getcwd, EACCES, "the same"),
	FAIL_CALL(sysinfo, ENOSYS, "the C library asks how much memory a sort may use"),

#ifdef __SANITIZE_ADDRESS__
	SANITIZER_CALLS,
	ALLOW_CALL(getpid, "the sanitizer's reports"),
#endif
};

/* It was started in namespaces of its own. */
static int confine(struct error *error)
{
	static const struct seccomp_policy policy = {"unpacker", calls, ARRAY_SIZE(calls)};

	prctl(PR_SET_NAME, UNPACKER_PROGRAM_NAME);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	heap_set_limit(HEAP_LIMIT);
	/* Without /dev/urandom, jansson would key its tables by the time, which can be guessed. */
	json_object_seed(random_u64() | 1);
#ifndef __SANITIZE_ADDRESS__
	/* This fails only where the limit is lower already. */
	setrlimit(RLIMIT_AS, &(struct rlimit){MEMORY_LIMIT, MEMORY_LIMIT});
#endif
	TRY(confine_enter_empty_root(error));
	TRY(confine_drop_privileges(0, error));
	TRY(confine_bind_to_launcher("the unpacker's", error));
	return confine_seccomp(&policy, error);
}

static int read_configuration(json_t **configuration, struct error *error)
{
	AUTO(text) struct text text = {0};

	if (host_read_all(UNPACKER_SCRATCH_FD, SIZE_MAX, &text) == 0)
		*configuration = json_loads(text_string(&text), 0, NULL);
	return *configuration ? 0 : error_set(error, -EIO, "cannot read the image's configuration");
}

static int work(struct error *error)
{
	json_t *configuration = NULL;
	struct unpacker_job job;

	if (message_receive(UNPACKER_CHANNEL_FD, &(struct iovec){&job, sizeof(job)}, 1, NULL, 0) !=
	    sizeof(job))
		unpacker_exit(1);
	TRY(confine(error));
	output_init(job.room);
	if (job.task != UNPACK_SANDBOX && job.task != PACK_IMAGE)
		return import_image(&job, error);
	TRY(read_configuration(&configuration, error));
	return job.task == PACK_IMAGE ? export_image(&job, configuration, error)
				      : import_sandbox(configuration, error);
}

int main(void)
{
	struct unpacker_message outcome = {0};
	int result = work(&outcome.text);

	outcome.kind = result < 0 ? UNPACKER_FAILED : result ? UNPACKER_UNCHANGED : UNPACKER_DONE;
	outcome.filesystem_size = output_size();
	parent_tell(&outcome);
	unpacker_exit(0);
}
