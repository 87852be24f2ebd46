/*
 * A thread that never blocks, and only repeats cheap calls, must still see what others do, and they
 * must see what it has done.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "helpers.h"

#define WORDS 50000
#define READERS 3
#define LOW_LIMIT 33

static atomic_int *shared_flag(void)
{
	return CHECK_OK(mmap(NULL, sizeof(atomic_int), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

static void spin_until(const atomic_int *flag, int value)
{
	while (*flag != value)
		continue;
}

static char *absolute(const char *name)
{
	char *path;

	CHECK_OK(asprintf(&path, "%s/%s", get_current_dir_name(), name));
	return path;
}

TEST(a_name_that_is_polled_is_seen_to_come_and_go)
{
	const char *path = absolute("polled");
	atomic_int *step = shared_flag();
	struct stat status;
	pid_t child = IN_CHILD({
		CHECK_FAILS(stat(path, &status), ENOENT);
		*step = 1;
		while (stat(path, &status) < 0 || status.st_size != 4)
			continue;
		*step = 2;
		while (access(path, F_OK) == 0)
			continue;
	});

	spin_until(step, 1);
	write_file("polled", "here");
	spin_until(step, 2);
	CHECK_OK(unlink("polled"));
	CHECK_EXITS(child, 0);
}

TEST(a_reader_at_the_end_sees_what_is_appended)
{
	atomic_int *step = shared_flag();
	char byte;

	write_file("log", "a");

	pid_t child = IN_CHILD({
		int fd = CHECK_OK(open("log", O_RDONLY));

		CHECK_EQ(read(fd, &byte, 1), 1);
		CHECK_EQ(read(fd, &byte, 1), 0);
		*step = 1;
		spin_until(step, 2);
		CHECK_EQ(read(fd, &byte, 1), 1);
		CHECK_EQ(byte, 'b');
	});
	spin_until(step, 1);
	CHECK_EQ(write(CHECK_OK(open("log", O_WRONLY | O_APPEND)), "b", 1), 1);
	*step = 2;
	CHECK_EXITS(child, 0);
}

static atomic_int times_read[WORDS];

static void *read_words(void *fd)
{
	for (int word; read(*(int *)fd, &word, sizeof(word)) == sizeof(word);)
		times_read[word]++;
	return NULL;
}

TEST(threads_that_share_an_offset_read_each_word_once)
{
	static int words[WORDS];
	pthread_t readers[READERS];
	int fd = CHECK_OK(open("words", O_RDWR | O_CREAT, 0600));

	for (int i = 0; i < WORDS; i++)
		words[i] = i;
	CHECK_EQ(pwrite(fd, words, sizeof(words), 0), (long)sizeof(words));
	for (int i = 0; i < READERS; i++)
		CHECK_EQ(pthread_create(&readers[i], NULL, read_words, &fd), 0);
	for (int i = 0; i < READERS; i++)
		pthread_join(readers[i], NULL);
	for (int i = 0; i < WORDS; i++)
		CHECK_EQ(times_read[i], 1);
}

static void count_under_lock(atomic_int *inside)
{
	struct flock lock = {.l_type = F_WRLCK}, unlock = {.l_type = F_UNLCK};

	for (int opens = 0; opens < 200; opens++) {
		int fd = CHECK_OK(open("lock", O_RDWR));

		for (int i = 0; i < 10; i++) {
			CHECK_OK(fcntl(fd, F_SETLKW, &lock));
			CHECK_EQ(++*inside, 1);
			CHECK_EQ(--*inside, 0);
			CHECK_OK(fcntl(fd, F_SETLK, &unlock));
		}
		CHECK_OK(close(fd));
	}
}

TEST(a_lock_excludes_a_process_that_has_only_just_opened_the_file)
{
	atomic_int *inside = shared_flag();

	write_file("lock", "");

	pid_t child = IN_CHILD({ count_under_lock(inside); });
	count_under_lock(inside);
	CHECK_EXITS(child, 0);
}

TEST(a_close_is_heard_by_a_watch_that_came_after_the_open)
{
	atomic_int *step = shared_flag();
	int watcher = CHECK_OK(inotify_init());
	char events[sizeof(struct inotify_event) + 256];

	write_file("file", "text");

	pid_t child = IN_CHILD({
		int fd = CHECK_OK(open("file", O_RDONLY));

		*step = 1;
		spin_until(step, 2);
		CHECK_OK(close(fd));
		spin_until(step, 3);
	});
	spin_until(step, 1);
	CHECK_OK(inotify_add_watch(watcher, ".", IN_CLOSE_NOWRITE));
	*step = 2;
	CHECK(read(watcher, events, sizeof(events)) > 0);
	*step = 3;
	CHECK_EXITS(child, 0);
}

static volatile sig_atomic_t alarms;

static void count_alarm(int signal)
{
	alarms++;
}

TEST(a_timers_signal_meets_the_mask_and_action_that_were_set_last)
{
	sigset_t alarm_only;

	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	signal(SIGALRM, SIG_IGN);
	/* On a busy machine, the timer may go off before the handler is set. */
	CHECK_OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL));
	CHECK_OK(sigprocmask(SIG_BLOCK, &alarm_only, NULL));
	signal(SIGALRM, count_alarm);
	for (long until = now_ms() + 50; now_ms() < until;)
		continue;
	CHECK_EQ(alarms, 0);
	CHECK_OK(sigprocmask(SIG_UNBLOCK, &alarm_only, NULL));
	CHECK(alarms > 0);
}

static void poll_limit_and_parent(atomic_int *step, pid_t parent)
{
	struct rlimit limit;

	*step = 1;
	do
		CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
	while (limit.rlim_cur != LOW_LIMIT);
	*step = 2;
	while (getppid() == parent)
		continue;
	*step = 3;
}

static void limit_a_child(atomic_int *step)
{
	pid_t self = getpid();
	pid_t child = IN_CHILD({ poll_limit_and_parent(step, self); });

	spin_until(step, 1);
	CHECK_OK(prlimit(child, RLIMIT_NOFILE, &(struct rlimit){LOW_LIMIT, LOW_LIMIT}, NULL));
	spin_until(step, 2);
}

TEST(a_new_limit_and_a_new_parent_are_seen_by_polling)
{
	atomic_int *step = shared_flag();

	CHECK_EXITS(IN_CHILD({ limit_a_child(step); }), 0);
	spin_until(step, 3);
}

static void write_twice(int fd)
{
	CHECK_EQ(write(fd, "one ", 4), 4);
	CHECK_EQ(write(fd, "two ", 4), 4);
}

static void check_text(const char *path, const char *expected)
{
	char text[64] = {0};

	CHECK_OK(read(CHECK_OK(open(path, O_RDONLY)), text, sizeof(text) - 1));
	CHECK_EQ(strcmp(text, expected), 0);
}

TEST(a_writer_sees_its_own_writes_by_name_and_by_descriptor)
{
	const char *path = absolute("file");
	struct stat status;
	char text[8];

	write_file("file", "0123456789");
	CHECK_OK(stat(path, &status));

	int fd = CHECK_OK(open(path, O_RDWR));
	CHECK_EQ(pwrite(fd, "abcd", 4, 8), 4);
	CHECK_OK(stat(path, &status));
	CHECK_EQ(status.st_size, 12);
	CHECK_EQ(read(fd, text, 2), 2);
	write_twice(fd);
	CHECK_EQ(read(fd, text, sizeof(text)), 2);
	CHECK_EQ(pwrite(fd, "!", 1, 0), 1);
	CHECK_EQ(lseek(fd, 0, SEEK_END), 12);
	CHECK_OK(fcntl(fd, F_SETFL, O_APPEND));
	CHECK_EQ(lseek(fd, 0, SEEK_SET), 0);
	write_twice(fd);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 20);
	check_text(path, "!1one two cdone two ");
}

TEST(what_a_killed_writer_wrote_is_there)
{
	atomic_int *step = shared_flag();
	pid_t child = IN_CHILD({
		write_twice(CHECK_OK(open("file", O_WRONLY | O_CREAT, 0600)));
		raise(SIGKILL);
	});

	wait_for(child);
	check_text("file", "one two ");
	child = IN_CHILD({
		write_twice(CHECK_OK(open("file", O_WRONLY | O_APPEND)));
		*step = 1;
		spin_until(step, 2);
	});
	spin_until(step, 1);
	check_text("file", "one two one two ");
	*step = 2;
	CHECK_EXITS(child, 0);
}

TEST(a_mapping_shows_writes_to_a_file_that_was_opened_before_it)
{
	atomic_int *step = shared_flag();
	pid_t child = IN_CHILD({
		int fd = CHECK_OK(open("file", O_WRONLY | O_CREAT, 0600));

		write_twice(fd);
		*step = 1;
		spin_until(step, 2);
		write_twice(fd);
		*step = 3;
		spin_until(step, 4);
	});

	spin_until(step, 1);

	const char *text = CHECK_OK(
		mmap(NULL, 16, PROT_READ, MAP_SHARED, CHECK_OK(open("file", O_RDONLY)), 0));
	*step = 2;
	spin_until(step, 3);
	CHECK_EQ(memcmp(text, "one two one two ", 16), 0);
	*step = 4;
	CHECK_EXITS(child, 0);
}

TEST(a_watcher_hears_a_write_to_a_file_that_was_opened_before_it)
{
	atomic_int *step = shared_flag();
	int watcher = CHECK_OK(inotify_init());
	char events[sizeof(struct inotify_event) + 256];
	pid_t child = IN_CHILD({
		int fd = CHECK_OK(open("file", O_WRONLY | O_CREAT, 0600));

		*step = 1;
		spin_until(step, 2);
		write_twice(fd);
		spin_until(step, 3);
	});

	spin_until(step, 1);
	CHECK_OK(inotify_add_watch(watcher, ".", IN_MODIFY));
	*step = 2;
	CHECK(read(watcher, events, sizeof(events)) > 0);
	*step = 3;
	CHECK_EXITS(child, 0);
}
