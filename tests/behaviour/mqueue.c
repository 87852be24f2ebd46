#include <mqueue.h>
#include <stdio.h>
#include <time.h>

#include "ipc_objects.h"

#define MESSAGE_BYTES 16

static struct mq_attr small = {.mq_maxmsg = 3, .mq_msgsize = MESSAGE_BYTES};

static const char *unused_name(void)
{
	static char name[32];

	isolate_ipc();
	snprintf(name, sizeof(name), "/behaviour-%d", getpid());
	return name;
}

static mqd_t make_queue(int flags)
{
	const char *name = unused_name();
	mqd_t queue = CHECK_OK(mq_open(name, O_CREAT | O_EXCL | O_RDWR | flags, 0600, &small));

	CHECK_OK(mq_unlink(name));
	return queue;
}

static int post(mqd_t queue, const char *text, unsigned priority)
{
	return mq_send(queue, text, strlen(text), priority);
}

static const char *fetch(mqd_t queue, unsigned expected_priority)
{
	static char text[MESSAGE_BYTES + 1];
	unsigned priority;

	text[CHECK_OK(mq_receive(queue, text, MESSAGE_BYTES, &priority))] = '\0';
	CHECK_EQ(priority, expected_priority);
	return text;
}

TEST(messages_come_by_priority_and_then_by_age)
{
	mqd_t queue = make_queue(O_NONBLOCK);
	char text[MESSAGE_BYTES];

	CHECK_EQ(readiness(queue), POLLOUT);
	CHECK_OK(post(queue, "old", 1));
	CHECK_OK(post(queue, "urgent", 9));
	CHECK_OK(post(queue, "new", 1));
	CHECK_EQ(readiness(queue), POLLIN);
	CHECK_STREQ(get(queue), "QSIZE:12         NOTIFY:0     SIGNO:0     NOTIFY_PID:0     \n");
	CHECK_FAILS(post(queue, "x", 0), EAGAIN);
	CHECK_FAILS(post(queue, "seventeen letters", 0), EMSGSIZE);
	CHECK_FAILS(post(queue, "x", 32768), EINVAL);
	CHECK_FAILS(mq_receive(queue, text, sizeof(text) - 1, NULL), EMSGSIZE);
	CHECK_STREQ(fetch(queue, 9), "urgent");
	CHECK_STREQ(fetch(queue, 1), "old");
	CHECK_STREQ(fetch(queue, 1), "new");
}

TEST(a_name_keeps_a_queue_and_guards_it)
{
	const char *name = unused_name();
	struct mq_attr huge = {.mq_maxmsg = 1 << 20, .mq_msgsize = 1};

	become_ordinary_user();
	CHECK_FAILS(mq_open(name, O_RDONLY), ENOENT);
	CHECK_FAILS(mq_open("/a/b", O_CREAT | O_RDWR, 0600, NULL), EACCES);
	CHECK_FAILS(mq_open(name, O_CREAT | O_RDWR, 0600, &huge), EINVAL);
	mqd_t writer = CHECK_OK(mq_open(name, O_CREAT | O_WRONLY, 0400, &small));
	CHECK_OK(post(writer, "kept", 0));
	CHECK_OK(mq_close(writer));
	CHECK_FAILS(mq_open(name, O_CREAT | O_EXCL, 0600, NULL), EEXIST);
	CHECK_FAILS(mq_open(name, O_RDWR), EACCES);
	mqd_t reader = CHECK_OK(mq_open(name, O_RDONLY));
	CHECK_OK(mq_unlink(name));
	CHECK_FAILS(mq_unlink(name), ENOENT);
	CHECK_FAILS(post(reader, "x", 0), EBADF);
	CHECK_STREQ(fetch(reader, 0), "kept");
}

TEST(only_the_blocking_mode_can_be_changed)
{
	mqd_t queue = make_queue(0);
	struct mq_attr wanted = {.mq_flags = O_NONBLOCK, .mq_maxmsg = 9};
	struct mq_attr old;

	CHECK_OK(mq_setattr(queue, &wanted, &old));
	CHECK_EQ(old.mq_flags, 0);
	CHECK_OK(mq_getattr(queue, &old));
	CHECK(old.mq_flags == O_NONBLOCK && old.mq_maxmsg == 3 && old.mq_msgsize == MESSAGE_BYTES);
	CHECK_FAILS(mq_getattr(0, &old), EBADF);
}

TEST(a_wait_ends_with_a_message_a_signal_or_its_time)
{
	mqd_t queue = make_queue(0);
	struct timespec past = {time(NULL) - 1};
	char text[MESSAGE_BYTES];

	CHECK_FAILS(mq_timedreceive(queue, text, sizeof(text), NULL, &past), ETIMEDOUT);
	interrupt_next_wait(0);
	CHECK_FAILS(mq_receive(queue, text, sizeof(text), NULL), EINTR);
	ONCE_BLOCKED(post(queue, "late", 0));
	CHECK_STREQ(fetch(queue, 0), "late");
	for (int i = 0; i < 3; i++)
		CHECK_OK(mq_timedsend(queue, "x", 1, 0, &past));
	CHECK_FAILS(mq_timedsend(queue, "x", 1, 0, &past), ETIMEDOUT);
	ONCE_BLOCKED(fetch(queue, 0));
	CHECK_OK(post(queue, "x", 0));
}

TEST(a_signal_announces_the_first_message_that_nobody_waits_for)
{
	mqd_t queue = make_queue(0);
	struct sigevent event = {{.sival_int = 7}, SIGUSR2, SIGEV_SIGNAL};
	struct timespec none = {0};
	siginfo_t info;
	sigset_t wanted;

	sigfillset(&wanted);
	sigdelset(&wanted, SIGCHLD);
	CHECK_OK(sigprocmask(SIG_BLOCK, &wanted, NULL));
	CHECK_OK(mq_notify(queue, &event));
	ONCE_BLOCKED(post(queue, "awaited", 0));
	fetch(queue, 0);
	CHECK_FAILS(mq_notify(queue, &event), EBUSY);
	CHECK_OK(post(queue, "x", 0));
	CHECK_EQ(sigtimedwait(&wanted, &info, &none), SIGUSR2);
	CHECK(info.si_code == SI_MESGQ && info.si_int == 7 && info.si_pid == getpid());
	CHECK_OK(mq_notify(queue, &event));
	CHECK_OK(post(queue, "second", 0));
	CHECK_FAILS(sigtimedwait(&wanted, &info, &none), EAGAIN);
	CHECK_OK(mq_notify(queue, NULL));
	CHECK_OK(mq_notify(queue, &event));
}

static void announce(union sigval fd)
{
	put(fd.sival_int, "announced");
}

TEST(a_thread_can_announce_a_message)
{
	mqd_t queue = make_queue(0);
	struct ends pipe = make_pipe(0);
	struct sigevent event = {{.sival_int = pipe.out}, .sigev_notify = SIGEV_THREAD};

	event.sigev_notify_function = announce;
	CHECK_OK(mq_notify(queue, &event));
	CHECK_OK(post(queue, "x", 0));
	CHECK_STREQ(get(pipe.in), "announced");
}
