/* Pseudo-terminals: their names, their ends and their requests. */
#include <dirent.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "pty_pair.h"

static bool listed_in_pts(const char *name)
{
	DIR *directory = opendir("/dev/pts");
	bool found = false;

	for (struct dirent *entry; (entry = readdir(directory));)
		found |= strcmp(entry->d_name, name) == 0;
	closedir(directory);
	return found;
}

TEST(a_terminal_knows_its_name)
{
	struct pty_pair pty = open_pty();
	struct stat status;
	unsigned number, device;
	char name[32];

	CHECK_OK(ioctl(pty.master, TIOCGPTN, &number));
	snprintf(name, sizeof(name), "/dev/pts/%u", number);
	CHECK_STREQ(ttyname(pty.slave), name);
	CHECK(listed_in_pts(strrchr(name, '/') + 1) && listed_in_pts("ptmx"));
	CHECK_OK(fstat(pty.slave, &status));
	CHECK(S_ISCHR(status.st_mode));
	CHECK_EQ(status.st_rdev, makedev(136, number));
	CHECK_EQ(status.st_uid, geteuid());
	CHECK_OK(ioctl(pty.master, TIOCGDEV, &device));
	CHECK_EQ(device, status.st_rdev);
	CHECK_FAILS(ioctl(pty.slave, TIOCGPTN, &number), ENOTTY);
	CHECK_FAILS(lseek(pty.slave, 0, SEEK_SET), ESPIPE);
}

TEST(the_slave_opens_only_once_unlocked)
{
	int master = CHECK_OK(posix_openpt(O_RDWR | O_NOCTTY)), locked;

	CHECK_OK(ioctl(master, TIOCGPTLCK, &locked));
	CHECK_EQ(locked, 1);
	CHECK_FAILS(open(ptsname(master), O_RDWR | O_NOCTTY), EIO);
	CHECK_EQ(poll_one(master, POLLIN | POLLOUT, 0) & (POLLIN | POLLOUT), POLLOUT);
	CHECK_OK(unlockpt(master));

	int slave = CHECK_OK(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
	CHECK_EQ(fcntl(slave, F_GETFD), FD_CLOEXEC);
	CHECK_STREQ(ttyname(slave), ptsname(master));
}

TEST(closing_the_master_hangs_the_slave_up)
{
	struct pty_pair pty = open_pty();
	struct termios settings;
	char name[32], byte;

	CHECK_EQ(ptsname_r(pty.master, name, sizeof(name)), 0);
	put(pty.master, "lost\n");
	close(pty.master);
	CHECK_EQ(poll_one(pty.slave, POLLIN, 0), POLLIN | POLLHUP | POLLERR);
	CHECK_EQ(read(pty.slave, &byte, 1), 0);
	CHECK_FAILS(write(pty.slave, "a", 1), EIO);
	CHECK_FAILS(tcgetattr(pty.slave, &settings), EIO);
	CHECK_FAILS(access(name, F_OK), ENOENT);
}

TEST(closing_the_master_ends_a_blocked_read)
{
	struct pty_pair pty = open_pty();
	char byte;
	pid_t reader = IN_CHILD({
		close(pty.master);
		CHECK_FAILS(read(pty.slave, &byte, 1), EIO);
	});

	wait_until_asleep(reader);
	close(pty.master);
	CHECK_EXITS(reader, 0);
}

TEST(the_master_reads_the_last_output_and_outlives_the_slave)
{
	struct pty_pair pty = open_pty();
	char byte;

	put(pty.slave, "last");
	close(pty.slave);
	expect(pty.master, "last");
	CHECK_FAILS(read(pty.master, &byte, 1), EIO);
	CHECK_EQ(poll_one(pty.master, POLLIN, 0), POLLHUP);

	pty.slave = CHECK_OK(open(ptsname(pty.master), O_RDWR | O_NOCTTY));
	CHECK_EQ(poll_one(pty.master, POLLIN, 0), 0);
	put(pty.slave, "again");
	expect(pty.master, "again");
}

TEST(both_ends_share_the_window_size)
{
	struct pty_pair pty = open_pty();
	struct winsize size;

	CHECK_OK(ioctl(pty.slave, TIOCGWINSZ, &size));
	CHECK_EQ(size.ws_row, 0);
	CHECK_OK(ioctl(pty.master, TIOCSWINSZ, &(struct winsize){24, 80, 1, 2}));
	CHECK_OK(ioctl(pty.slave, TIOCGWINSZ, &size));
	CHECK(size.ws_row == 24 && size.ws_col == 80 && size.ws_ypixel == 2);
	CHECK_FAILS(ioctl(pty.slave, TIOCGWINSZ, bad_address), EFAULT);
	CHECK_FAILS(ioctl(pty.slave, TCSETS, bad_address), EFAULT);
}

TEST(speeds_are_kept_and_parity_is_not)
{
	struct pty_pair pty = open_pty();
	struct termios settings;
	struct termio old;

	CHECK_OK(ioctl(pty.slave, TCGETA, &old));
	old.c_cflag = B9600 | CS7 | PARENB;
	old.c_cc[VINTR] = 'x';
	CHECK_OK(ioctl(pty.slave, TCSETAW, &old));
	CHECK_OK(tcgetattr(pty.slave, &settings));
	CHECK_EQ(settings.c_cflag, B9600 | CS8 | CREAD);
	CHECK_EQ(settings.c_cc[VINTR], 'x');
	CHECK(settings.c_lflag & IEXTEN);
}

TEST(root_can_lock_settings)
{
	struct pty_pair pty = open_pty();
	struct termios state = {.c_lflag = ECHO};

	require_capability(CAP_SYS_ADMIN);
	CHECK_OK(ioctl(pty.slave, TIOCSLCKTRMIOS, &state));
	CHANGE_TERMIOS(pty.slave, settings.c_lflag = 0);
	CHECK_OK(tcgetattr(pty.slave, &state));
	CHECK_EQ(state.c_lflag, ECHO);
	become_ordinary_user();
	CHECK_OK(ioctl(pty.master, TIOCGLCKTRMIOS, &state));
	CHECK(state.c_lflag == ECHO && state.c_cflag == 0);
	CHECK_FAILS(ioctl(pty.slave, TIOCSLCKTRMIOS, &state), EPERM);
}

static void expect_status(int master, int status)
{
	char packet[8];

	CHECK_EQ(poll_one(master, POLLPRI, PATIENCE_MS), POLLPRI);
	CHECK_EQ(read(master, packet, sizeof(packet)), 1);
	CHECK_EQ(packet[0], status);
}

TEST(packet_mode_reports_flushes_and_flow_control)
{
	struct pty_pair pty = open_pty();
	char packet[8];

	CHECK_OK(ioctl(pty.master, TIOCPKT, &(int){1}));
	put(pty.slave, "a");
	CHECK_EQ(read(pty.master, packet, sizeof(packet)), 2);
	CHECK(packet[0] == TIOCPKT_DATA && packet[1] == 'a');
	CHECK_OK(tcflush(pty.slave, TCIOFLUSH));
	expect_status(pty.master, TIOCPKT_FLUSHREAD | TIOCPKT_FLUSHWRITE);
	put(pty.master, "\23");
	expect_status(pty.master, TIOCPKT_STOP);
	put(pty.master, "\21");
	expect_status(pty.master, TIOCPKT_START);
	CHANGE_TERMIOS(pty.slave, settings.c_iflag &= ~IXON);
	expect_status(pty.master, TIOCPKT_NOSTOP);
}

TEST(an_exclusive_terminal_cannot_be_opened_again)
{
	become_ordinary_user();

	struct pty_pair pty = open_pty();
	CHECK_OK(ioctl(pty.slave, TIOCEXCL));
	CHECK_FAILS(open(ptsname(pty.master), O_RDWR | O_NOCTTY), EBUSY);
	CHECK_OK(ioctl(pty.slave, TIOCNXCL));
	CHECK_OK(open(ptsname(pty.master), O_RDWR | O_NOCTTY));
}

static void check_edges(int to, int from)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	int epoll = CHECK_OK(epoll_create1(0));

	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, from, &event));
	for (int i = 0; i < 3; i++) {
		put(to, "a");
		CHECK_EQ(epoll_wait(epoll, &event, 1, PATIENCE_MS), 1);
	}
}

TEST(each_arrival_is_an_edge)
{
	struct pty_pair pty = open_pty();

	CHANGE_TERMIOS(pty.slave, cfmakeraw(&settings));
	check_edges(pty.master, pty.slave);
	check_edges(pty.slave, pty.master);
}

TEST(a_full_terminal_refuses_a_writer_that_will_not_wait)
{
	struct pty_pair pty = open_pty();
	static char block[1024];

	CHECK_OK(fcntl(pty.slave, F_SETFL, O_NONBLOCK));
	for (int i = 0; write(pty.slave, block, sizeof(block)) > 0; i++)
		CHECK(i < 1000);
	CHECK_EQ(errno, EAGAIN);
	while (!poll_one(pty.slave, POLLOUT, 0))
		CHECK_OK(read(pty.master, block, sizeof(block)));
}
