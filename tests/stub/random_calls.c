/*
 * random_calls DIRECTORY SEED TURNS: makes random calls from several processes and threads, and
 * prints their results. Every kernel must print the same, with shortcuts or without.
 *
 * The actors take turns, so that the order of the calls is fixed. One that has had its turn spins
 * for a while, which keeps its stub's grant alive while the next one changes what it refers to.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* The first two are threads of one process, and the others are processes. */
#define ACTORS 4
#define THREADS 2
#define FIRST_FD 3
#define FDS 6
#define SIGNALS 2
#define SPINS 200000
#define CALLS_IN_A_TURN 10
#define ORDINARY_UID 65534
#define LOG_BYTES (64 << 20)
#define BUFFER_BYTES 70000

static struct shared {
	atomic_int turn[ACTORS]; /* futexes */
	atomic_int asleep[ACTORS];
	atomic_int ready;
	pid_t processes[ACTORS], threads[ACTORS];
	atomic_uint handled[ACTORS];
	int signalled; /* the actor that must go next, or -1 */
	uint64_t random;
	long turns_left;
	size_t log_length;
	char log[LOG_BYTES];
} * shared;

static const char *directory;
static _Thread_local int self;
static _Thread_local int last_fd = FIRST_FD;

static unsigned below(size_t limit)
{
	shared->random = shared->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (shared->random >> 33) % limit;
}

#define ANY_OF(...) ((const long[]){__VA_ARGS__})[below(COUNT(((const long[]){__VA_ARGS__})))]

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	shared->log_length += vsnprintf(shared->log + shared->log_length,
					LOG_BYTES - shared->log_length, format, arguments);
	va_end(arguments);
}

static long outcome(const char *call, long result)
{
	int error = errno;

	note("\n%d %s = %ld", self, call, result < 0 ? -error : result);
	return result;
}

#define CALL(expression) outcome(#expression, (long)(expression))

struct path {
	char text[PATH_MAX];
};

static struct path any_path(void)
{
	static const char *const names[] = {"a", "a", "b", "b", "c", "d", "d/a", "d/b", "e", "e/a"};
	const char *name = names[below(COUNT(names))];
	struct path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", directory, name);
	note(" [%s]", name);
	return path;
}

static int any_fd(void)
{
	if (below(4) == 0)
		last_fd = FIRST_FD + (int)below(FDS);
	return last_fd;
}

/* Filesystems differ in the positions and sizes of their directories. */
static bool is_directory(int fd)
{
	return (fcntl(fd, F_GETFL) & (O_DIRECTORY | O_PATH)) == O_DIRECTORY;
}

static void note_status(long result, const struct stat *status)
{
	if (result == 0)
		note(" mode %o", status->st_mode);
	if (result == 0 && !S_ISDIR(status->st_mode))
		note(" size %ld links %lu", status->st_size, status->st_nlink);
}

static void note_data(long length, const unsigned char *data)
{
	uint32_t hash = 0;

	for (long i = 0; i < length; i++)
		hash = hash * 31 + data[i];
	note(" data %x", hash);
}

static void open_file(void)
{
	struct path path = any_path();
	long flags = ANY_OF(O_RDONLY, O_RDONLY, O_RDONLY | O_NOFOLLOW, O_RDWR, O_RDWR | O_CREAT,
			    O_WRONLY | O_CREAT | O_APPEND, O_WRONLY | O_TRUNC, O_DIRECTORY);
	struct stat status;
	int fd = (int)CALL(open(path.text, flags, 0666));

	if (fd < 0)
		return;
	if (fd >= FIRST_FD + FDS ||
	    (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) && flags != O_DIRECTORY))
		close(fd);
	else
		last_fd = fd;
}

static void close_file(void)
{
	CALL(close(any_fd()));
}

static void read_file(void)
{
	static _Thread_local unsigned char data[BUFFER_BYTES];
	size_t size = ANY_OF(1, 7, 100, 4096, BUFFER_BYTES);
	int fd = any_fd();

	if (below(4) == 0)
		note_data(CALL(pread(fd, data, size, below(5000))), data);
	else
		note_data(CALL(read(fd, data, size)), data);
}

static void write_file(void)
{
	static _Thread_local char data[BUFFER_BYTES];
	size_t size = ANY_OF(1, 50, 50, 900, 5000, BUFFER_BYTES);
	int fd = any_fd();

	memset(data, (int)below(256), size);
	if (below(6) == 0)
		CALL(ftruncate(fd, below(3000)));
	else if (below(4) == 0)
		CALL(pwrite(fd, data, size, below(3000)));
	else
		CALL(write(fd, data, size));
}

static void seek_file(void)
{
	int fd = any_fd();
	long offset = ANY_OF(0, 0, 3, -5, 200);
	long whence = ANY_OF(SEEK_SET, SEEK_CUR, SEEK_CUR, SEEK_END);

	if (!is_directory(fd))
		CALL(lseek(fd, offset, whence));
}

static void list_directory(void)
{
	_Alignas(struct dirent64) char records[4096];
	int fd = any_fd();

	if (!is_directory(fd))
		return;
	lseek(fd, 0, SEEK_SET);
	while (CALL(getdents64(fd, records, sizeof(records))) > 0)
		continue;
	lseek(fd, 0, SEEK_SET);
}

static void examine_file(void)
{
	struct stat status;

	note_status(CALL(fstat(any_fd(), &status)), &status);
}

static void control_file(void)
{
	int fd = any_fd();

	if (below(3) == 0)
		CALL(fcntl(fd, F_SETFD, below(2)));
	else if (below(3) == 0)
		CALL(dup2(fd, FIRST_FD + below(FDS)));
	else
		CALL(fcntl(fd, F_GETFD));
}

static void lock_file(void)
{
	struct flock lock = {.l_whence = SEEK_SET};
	int fd = any_fd();

	lock.l_type = (short)ANY_OF(F_RDLCK, F_WRLCK, F_UNLCK);
	lock.l_start = below(4);
	lock.l_len = below(3);
	CALL(fcntl(fd, F_SETLK, &lock));
}

static void examine_name(void)
{
	struct path path = any_path();
	struct stat status;
	struct statx extended;
	char target[64] = "";

	note_status(CALL(stat(path.text, &status)), &status);
	note_status(CALL(lstat(path.text, &status)), &status);
	if (CALL(statx(AT_FDCWD, path.text, 0, STATX_BASIC_STATS, &extended)) == 0)
		note(" mode %o", extended.stx_mode);
	CALL(access(path.text, ANY_OF(F_OK, R_OK, W_OK, X_OK)));
	CALL(readlink(path.text, target, sizeof(target) - 1));
	note(" %s", target);
}

static void change_name(void)
{
	struct path path = any_path();
	struct path other = any_path();

	switch (below(7)) {
	case 0:
		CALL(rename(path.text, other.text));
		break;
	case 1:
		CALL(link(path.text, other.text));
		break;
	case 2:
		CALL(symlink(below(2) ? "a" : "d", path.text));
		break;
	case 3:
		CALL(mkdir(path.text, 0777));
		break;
	case 4:
		CALL(chmod(path.text, ANY_OF(0777, 0777, 0777, 0666, 0333)));
		break;
	default:
		CALL(remove(path.text));
	}
}

static void count_signal(int signal)
{
	shared->handled[self]++;
}

static int any_signal(void)
{
	return SIGRTMIN + (int)below(SIGNALS);
}

static void change_signals(void)
{
	struct sigaction action = {.sa_handler = below(3) ? count_signal : SIG_IGN}, previous;
	sigset_t set, old;
	int signal = any_signal();

	sigemptyset(&set);
	sigaddset(&set, signal);
	if (below(2)) {
		CALL(sigaction(signal, &action, &previous));
		note(" ignored %d", previous.sa_handler == SIG_IGN);
	} else {
		CALL(sigprocmask(ANY_OF(SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK), &set, &old));
		note(" blocked %d", sigismember(&old, signal));
	}
	note(" handled %u", shared->handled[self]);
}

/* By the bare call, which changes only this thread. */
static void drop_privileges_briefly(void)
{
	if (getuid() != 0 || below(20) != 0)
		return;
	CALL(syscall(SYS_setresuid, ORDINARY_UID, ORDINARY_UID, 0));
	CALL(geteuid());
	examine_name();
	CALL(syscall(SYS_setresuid, 0, 0, 0));
}

/* The new program moves an offset that it shares, and is then killed. */
static void run_child(void)
{
	int fd = any_fd(), status;

	if (below(10) != 0 || is_directory(fd))
		return;

	pid_t child = fork();
	if (child == 0) {
		dup2(fd, STDIN_FILENO);
		execl("/proc/self/exe", "random_calls", NULL);
		_exit(1);
	}
	while (waitpid(child, &status, 0) < 0)
		continue;
	note("\n%d child %x", self, status);
}

static void send_signal(void)
{
	int target = (int)below(ACTORS);

	CALL(tgkill(shared->processes[target], shared->threads[target], any_signal()));
	shared->signalled = target;
}

static void take_turn(void)
{
	static void (*const calls[])(void) = {
		open_file,    open_file,      open_file,      close_file, read_file,
		read_file,    read_file,      write_file,     seek_file,  list_directory,
		examine_file, control_file,   lock_file,      lock_file,  examine_name,
		change_name,  change_signals, change_signals, run_child,  drop_privileges_briefly,
	};

	/* Any call that reaches the kernel lets it deliver the signal. */
	if (shared->signalled >= 0)
		sched_yield();
	shared->signalled = -1;
	for (unsigned left = below(CALLS_IN_A_TURN); left > 0; left--)
		calls[below(COUNT(calls))]();
	if (below(6) == 0)
		send_signal();
}

static void give_turn(int actor)
{
	shared->turn[actor] = 1;
	if (shared->asleep[actor])
		syscall(SYS_futex, &shared->turn[actor], FUTEX_WAKE, 1);
}

static void await_turn(void)
{
	for (int spins = 0; spins < SPINS && !shared->turn[self]; spins++)
		continue;
	shared->asleep[self] = 1;
	while (!shared->turn[self])
		syscall(SYS_futex, &shared->turn[self], FUTEX_WAIT, 0, NULL);
	shared->asleep[self] = 0;
	shared->turn[self] = 0;
}

static void *act(void *actor)
{
	self = (int)(intptr_t)actor;
	shared->processes[self] = getpid();
	shared->threads[self] = gettid();
	if (++shared->ready == ACTORS)
		give_turn(0);
	for (await_turn(); shared->turns_left > 0; await_turn()) {
		take_turn();
		shared->turns_left--;
		give_turn(shared->signalled >= 0 ? shared->signalled : (int)below(ACTORS));
	}
	for (int other = 0; other < ACTORS; other++)
		give_turn(other);
	return NULL;
}

static void start_actors(pthread_t *thread)
{
	for (int i = 0; i < SIGNALS; i++)
		signal(SIGRTMIN + i, count_signal);
	/* The processes start with offsets in common. */
	for (int i = 0; i < 2 * FDS; i++)
		open_file();
	for (intptr_t actor = THREADS; actor < ACTORS; actor++) {
		if (fork() == 0) {
			act((void *)actor); // NOLINT(performance-no-int-to-ptr)
			_exit(0);
		}
	}
	pthread_create(thread, NULL, act, (void *)1); // NOLINT(performance-no-int-to-ptr)
}

int main(int count, char **arguments)
{
	pthread_t thread;

	if (count < 4) {
		char first, second;

		if (read(STDIN_FILENO, &first, 1) == 1 && read(STDIN_FILENO, &second, 1) == 1)
			raise(SIGKILL);
		return 0;
	}
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	directory = arguments[1];
	umask(0);
	if (shared == MAP_FAILED || mkdir(directory, 0777) < 0)
		return 1;
	shared->random = strtoull(arguments[2], NULL, 10);
	shared->turns_left = strtol(arguments[3], NULL, 10);
	shared->signalled = -1;

	start_actors(&thread);
	act(NULL);
	pthread_join(thread, NULL);
	while (wait(NULL) > 0 || errno == EINTR)
		continue;
	return puts(shared->log) < 0;
}
