#include <linux/capability.h>
#include <stdio.h>
#include <sys/msg.h>

#include "ipc_objects.h"

struct message {
	long type;
	char text[8193];
};

static int make_queue(void)
{
	isolate_ipc();
	return CHECK_OK(msgget(IPC_PRIVATE, 0600));
}

static int post(int queue, long type, const char *text, int flags)
{
	struct message message = {type};

	memcpy(message.text, text, strlen(text));
	return msgsnd(queue, &message, strlen(text), flags);
}

static const char *fetch(int queue, long type, int flags)
{
	static struct message message;

	message.text[CHECK_OK(msgrcv(queue, &message, 100, type, flags))] = '\0';
	return message.text;
}

static struct msqid_ds status_of(int queue)
{
	struct msqid_ds status;

	CHECK_OK(msgctl(queue, IPC_STAT, &status));
	return status;
}

TEST(a_key_names_a_queue_until_it_is_removed)
{
	isolate_ipc();
	CHECK_FAILS(msgget(unused_key(), 0600), ENOENT);
	int queue = CHECK_OK(msgget(unused_key(), IPC_CREAT | 0600));

	CHECK_EQ(msgget(unused_key(), 0), queue);
	CHECK_FAILS(msgget(unused_key(), IPC_CREAT | IPC_EXCL), EEXIST);
	CHECK_OK(msgctl(queue, IPC_RMID, NULL));
	int second = CHECK_OK(msgget(unused_key(), IPC_CREAT | IPC_EXCL | 0600));
	CHECK_FAILS(post(queue, 1, "x", 0), EINVAL);
	CHECK_OK(msgctl(second, IPC_RMID, NULL));
}

TEST(messages_are_chosen_by_type)
{
	int queue = make_queue();
	struct message message;

	CHECK_OK(post(queue, 3, "three", 0));
	CHECK_OK(post(queue, 2, "two", 0));
	CHECK_OK(post(queue, 1, "one", 0));
	CHECK_OK(post(queue, 4, "four", 0));
	CHECK_STREQ(fetch(queue, 1, MSG_COPY | IPC_NOWAIT), "two");
	CHECK_STREQ(fetch(queue, -3, 0), "one");
	CHECK_STREQ(fetch(queue, 4, 0), "four");
	CHECK_STREQ(fetch(queue, 3, MSG_EXCEPT), "two");
	CHECK_FAILS(msgrcv(queue, &message, 100, -2, IPC_NOWAIT), ENOMSG);
	CHECK_FAILS(msgrcv(queue, &message, 2, 0, 0), E2BIG);
	CHECK_EQ(msgrcv(queue, &message, 2, 0, MSG_NOERROR), 2);
	CHECK_EQ(message.type, 3);
	CHECK_FAILS(post(queue, 0, "x", 0), EINVAL);
	CHECK_FAILS(msgsnd(queue, &message, 1L << 31, 0), EINVAL);
	CHECK_FAILS(msgsnd(queue, bad_address, 1, 0), EFAULT);
	CHECK_OK(msgctl(queue, IPC_RMID, NULL));
}

TEST(senders_wait_for_room_and_receivers_for_messages)
{
	int queue = make_queue();
	struct msqid_ds status = status_of(queue);
	struct message message;

	status.msg_qbytes = 4;
	CHECK_OK(msgctl(queue, IPC_SET, &status));
	ONCE_BLOCKED(post(queue, 1, "late", 0));
	CHECK_STREQ(fetch(queue, 0, 0), "late");
	CHECK_OK(post(queue, 1, "full", 0));
	CHECK_FAILS(post(queue, 1, "x", IPC_NOWAIT), EAGAIN);
	ONCE_BLOCKED(fetch(queue, 0, 0));
	CHECK_OK(post(queue, 1, "x", 0));
	interrupt_next_wait(SA_RESTART);
	CHECK_FAILS(msgrcv(queue, &message, 1, 2, 0), EINTR);
	ONCE_BLOCKED(msgctl(queue, IPC_RMID, NULL));
	CHECK_FAILS(msgrcv(queue, &message, 1, 2, 0), EIDRM);
}

TEST(a_queue_reports_its_use)
{
	int queue = make_queue();
	struct msginfo info;
	char row[64];

	CHECK_OK(post(queue, 1, "abc", 0));
	struct msqid_ds status = status_of(queue);
	CHECK(status.msg_qnum == 1 && status.msg_cbytes == 3 && status.msg_stime &&
	      !status.msg_rtime);
	CHECK_EQ(status.msg_lspid, getpid());
	CHECK(CHECK_OK(msgctl(0, MSG_INFO, (struct msqid_ds *)&info)) >= index_of(queue));
	CHECK(info.msgpool >= 1 && info.msgtql >= 3);
	CHECK_EQ(msgctl(index_of(queue), MSG_STAT, &status), queue);
	snprintf(row, sizeof(row), " %10d   600           3          1 ", queue);
	CHECK(strstr(read_file("/proc/sysvipc/msg"), row));
	CHECK_FAILS(msgctl(queue, 99, &status), EINVAL);
	CHECK_OK(msgctl(queue, IPC_RMID, NULL));
}

TEST(another_user_gets_only_what_the_mode_gives)
{
	require_capability(CAP_SETUID);
	int queue = make_queue();
	struct msqid_ds status = status_of(queue);

	status.msg_perm.mode = 0602;
	CHECK_OK(msgctl(queue, IPC_SET, &status));
	pid_t other = IN_CHILD({
		become_ordinary_user();
		CHECK_OK(post(queue, 1, "x", 0));
		CHECK_FAILS(msgrcv(queue, &status, 1, 0, 0), EACCES);
		CHECK_FAILS(msgctl(index_of(queue), MSG_STAT, &status), EACCES);
		CHECK_EQ(msgctl(index_of(queue), MSG_STAT_ANY, &status), queue);
		CHECK_FAILS(msgctl(queue, IPC_RMID, NULL), EPERM);
	});
	CHECK_EXITS(other, 0);
	CHECK_OK(msgctl(queue, IPC_RMID, NULL));
}
