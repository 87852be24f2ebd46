/* What a task can wait for: pipes, polling, timers, futexes and queues. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>

#include "support/phrases.h"

#define CLOCK NUMBERS(CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME, CLOCK_PROCESS_CPUTIME_ID)
#define TIMEOUT OBJECTS(struct timespec, {0}, {0, 1000000}, {5})
#define PERIOD OBJECTS(struct itimerspec, {{0}, {0, 1000}}, {{1}, {0, 50000}}, {{0}})
#define NOTIFICATION                                                                               \
	OBJECTS(struct sigevent, {.sigev_signo = SIGCHLD}, {.sigev_notify = SIGEV_NONE})
#define WORD NUMBERS(0x10000000, 0x10000004, 0x200000)
#define IPC_ID NUMBERS(0, 1)

/* clang-format off */
#define REQUEST(index, operation, fd, buffer, ...)                                                 \
	{&requests[index].block,                                                                   \
	 {.aio_lio_opcode = (operation), .aio_fildes = (fd), .aio_buf = (buffer), __VA_ARGS__}}

static const struct {
	const struct iocb *address;
	struct iocb block;
} requests[] = {
	REQUEST(0, IOCB_CMD_PREAD, 3, 0x10000000, .aio_nbytes = 100),
	REQUEST(1, IOCB_CMD_PWRITE, 4, 0x10000000, .aio_nbytes = 5000),
	REQUEST(2, IOCB_CMD_POLL, 3, POLLIN, .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = 5),
	REQUEST(3, IOCB_CMD_POLL, 3, POLLIN),
	REQUEST(4, IOCB_CMD_FSYNC, 3, 0),
};

VOCABULARY(about_waiting,
	{SYS_pipe2, {OUTPUT, NUMBERS(0, O_NONBLOCK, O_DIRECT)}},
	{SYS_fcntl, {DESCRIPTOR, NUMBERS(F_SETPIPE_SZ, F_SETOWN, F_SETSIG), NUMBERS(4096, 2, 17)}},
	{SYS_splice, {DESCRIPTOR, ZERO, DESCRIPTOR, ZERO, SIZE, NUMBERS(0, SPLICE_F_NONBLOCK)}},
	{SYS_tee, {DESCRIPTOR, DESCRIPTOR, SIZE, NUMBERS(0, SPLICE_F_NONBLOCK)}},
	{SYS_vmsplice, {DESCRIPTOR, OBJECTS(struct iovec, {(void *)0x10000000, 5000}), NUMBERS(1)}},
	{SYS_read, {DESCRIPTOR, OUTPUT, NUMBERS(8, 128, 70000)}},
	{SYS_write, {DESCRIPTOR, OBJECTS(uint64_t, 1, UINT64_MAX - 1), NUMBERS(8, 70000)}},
	{SYS_close, {DESCRIPTOR}},
	{SYS_eventfd2, {NUMBERS(0, 2), NUMBERS(0, EFD_SEMAPHORE | EFD_NONBLOCK)}},
	{SYS_signalfd4, {NUMBERS(-1, 3), OBJECTS(uint64_t, UINT64_MAX), NUMBERS(8)}},
	{SYS_epoll_create1},
	{SYS_epoll_ctl, {DESCRIPTOR, NUMBERS(EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL), DESCRIPTOR,
			 OBJECTS(struct epoll_event, {EPOLLIN | EPOLLOUT}, {EPOLLIN | EPOLLET},
				 {EPOLLOUT | EPOLLONESHOT}, {EPOLLIN | EPOLLEXCLUSIVE})}},
	{SYS_epoll_pwait, {DESCRIPTOR, OUTPUT, NUMBERS(1, 8), NUMBERS(0, 5, -1)}},
	{SYS_ppoll, {OBJECTS(struct pollfd, {3, POLLIN}, {4, POLLOUT}, {5, POLLIN | POLLPRI}),
		     NUMBERS(1, 3), TIMEOUT}},
	{SYS_pselect6, {NUMBERS(6), OBJECTS(uint64_t, 8, 24, 56), OBJECTS(uint64_t, 0, 16), ZERO,
			TIMEOUT}},
	{SYS_timerfd_create, {CLOCK}, true},
	{SYS_timerfd_settime, {RESULT, NUMBERS(0, 1), PERIOD, OUTPUT}},
	{SYS_timer_create, {CLOCK, NOTIFICATION, OUTPUT}, true},
	{SYS_timer_settime, {IPC_ID, NUMBERS(0, TIMER_ABSTIME), PERIOD, OUTPUT}},
	{SYS_timer_delete, {IPC_ID}},
	{SYS_clock_nanosleep, {CLOCK, NUMBERS(0, TIMER_ABSTIME), TIMEOUT, OUTPUT}},
	{SYS_futex, {WORD, NUMBERS(FUTEX_WAIT, FUTEX_WAIT_PRIVATE, FUTEX_WAIT_BITSET, FUTEX_LOCK_PI,
				   FUTEX_WAIT_REQUEUE_PI), ZERO, ZERO, WORD, NUMBERS(1, -1)}},
	{SYS_futex, {WORD, NUMBERS(FUTEX_WAKE, FUTEX_WAKE_PRIVATE, FUTEX_CMP_REQUEUE, FUTEX_WAKE_OP,
				   FUTEX_UNLOCK_PI, FUTEX_TRYLOCK_PI, FUTEX_CMP_REQUEUE_PI),
		     NUMBERS(1, 0), NUMBERS(1), WORD, NUMBERS(0, 1)}},
	/* A context is named by the address of its page, which is the one just given back. */
	{SYS_mmap, {ZERO, NUMBERS(4096), ZERO, NUMBERS(MAP_PRIVATE | MAP_ANONYMOUS)}, true},
	{SYS_munmap, {RESULT, NUMBERS(4096)}, true},
	{SYS_io_setup, {NUMBERS(1, 100), OBJECTS(aio_context_t, 0)}, true},
	{SYS_io_submit, {RESULT, NUMBERS(1), OBJECTS_IN(requests)}, true},
	{SYS_io_getevents, {RESULT, NUMBERS(0, 1), NUMBERS(2), OUTPUT, TIMEOUT}, true},
	{SYS_io_cancel, {RESULT, NUMBERS((intptr_t)&requests[3].block), OUTPUT}},
	{SYS_mq_open, {TEXTS("q", "r"), NUMBERS(O_RDWR | O_CREAT), NUMBERS(0600),
		       OBJECTS(struct mq_attr, {0, 2, 100})}, true},
	{SYS_mq_notify, {RESULT, NOTIFICATION}},
	{SYS_mq_timedsend, {DESCRIPTOR, TEXTS("message"), LENGTH, NUMBERS(0, 5), TIMEOUT}},
	{SYS_mq_timedreceive, {DESCRIPTOR, OUTPUT, SIZE, OUTPUT, TIMEOUT}},
	{SYS_mq_unlink, {TEXTS("q", "r")}},
	{SYS_msgget, {NUMBERS(IPC_PRIVATE, 1), NUMBERS(IPC_CREAT | 0600)}},
	{SYS_msgsnd, {IPC_ID, OBJECTS(long, 1, 2), NUMBERS(8, 8192), NUMBERS(0, IPC_NOWAIT)}},
	{SYS_msgrcv, {IPC_ID, OUTPUT, SIZE, NUMBERS(0, 2, -2),
		      NUMBERS(0, IPC_NOWAIT | MSG_NOERROR, MSG_EXCEPT)}},
	{SYS_msgctl, {IPC_ID, NUMBERS(IPC_RMID, IPC_STAT, IPC_SET, MSG_INFO), OUTPUT}},
	{SYS_semget, {NUMBERS(IPC_PRIVATE, 1), NUMBERS(2), NUMBERS(IPC_CREAT | 0600)}},
	{SYS_semop, {IPC_ID, OBJECTS(struct sembuf, {0, 1, SEM_UNDO}, {0, -1}, {1, -1, IPC_NOWAIT},
				     {0, 0}), NUMBERS(1, 2)}},
	{SYS_semctl, {IPC_ID, NUMBERS(0, 1), NUMBERS(IPC_RMID, IPC_STAT, GETALL, SETALL, GETNCNT,
						     SETVAL, SEM_INFO), NUMBERS(0x10000000, 3)}});
/* clang-format on */
