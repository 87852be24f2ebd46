/* What a task can set about itself and its descriptors: prctl, fcntl, and scheduling. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "support/phrases.h"

#define SMALL NUMBERS(0, 0, 1, 2, 3, 0x10000000)
#define POLICY NUMBERS(SCHED_OTHER, SCHED_FIFO, SCHED_RR, SCHED_BATCH, SCHED_IDLE)
#define LINUX_COMMAND NUMBERS(1025, 1030, 1032, 1034, 1035, 1036)

/* As sched_setattr(2) takes them. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
};

/* clang-format off */
VOCABULARY(about_settings,
	{SYS_prctl, {BELOW(66), SMALL, NUMBERS(0, 0, 1)}},
	{SYS_prctl, {NUMBERS(PR_CAP_AMBIENT, PR_MCE_KILL), BELOW(5), BELOW(3)}},
	{SYS_fcntl, {DESCRIPTOR, BELOW(18), SMALL}},
	{SYS_fcntl, {DESCRIPTOR, LINUX_COMMAND, OBJECTS(uint64_t, 1, 9)}},
	{SYS_pipe2, {OUTPUT}},
	{SYS_fcntl, {DESCRIPTOR, NUMBERS(F_SETOWN_EX),
		     OBJECTS(struct f_owner_ex, {F_OWNER_TID, 2}, {F_OWNER_PID, 3}, {F_OWNER_PGRP, 2})},
	 true},
	{SYS_fcntl, {DESCRIPTOR, NUMBERS(F_SETSIG), NUMBERS(SIGURG, SIGCHLD)}, true},
	{SYS_fcntl, {DESCRIPTOR, NUMBERS(F_SETFL), NUMBERS(O_ASYNC)}},
	{SYS_sched_setscheduler, {PROCESS, POLICY, OBJECTS(int, 0, 1, 100)}},
	{SYS_sched_setattr, {PROCESS, OBJECTS(struct scheduling, {48, SCHED_BATCH, 1, 5}, {0, 0, 0, -5},
					      {48, SCHED_FIFO, 0, 0, 9}, {48, 6, 0, 0, 0, 9999, 9999},
					      {48, 0, 24}, {56, 0, 32}, {9})}},
	{SYS_sched_getattr, {PROCESS, OUTPUT, NUMBERS(48, 56, 8, 5000)}},
	{SYS_sched_setaffinity, {PROCESS, NUMBERS(8, 1), OBJECTS(uint64_t, 1, 3, 4)}},
	{SYS_setpriority, {BELOW(4), PROCESS, NUMBERS(5, -5, 99)}},
	{SYS_getpriority, {BELOW(4), PROCESS}},
	{SYS_ioprio_set, {BELOW(4), PROCESS, NUMBERS(0, 1 << 13, 2 << 13 | 4, 3 << 13, 7 << 13)}},
	{SYS_ioprio_get, {BELOW(4), PROCESS}},
	{SYS_setitimer, {BELOW(3), OBJECTS(struct itimerval, {{1}, {5}}, {{0}}, {{0, -1}}), OUTPUT}},
	{SYS_getrusage, {NUMBERS(0, 1, -1), OUTPUT}},
	{SYS_name_to_handle_at, {HERE, PATH, OBJECTS(uint32_t, 128, 0), OUTPUT, NUMBERS(0, 0x400)}},
	{SYS_reboot, {NUMBERS(0xfee1dead), NUMBERS(0x28121969), NUMBERS(0, 0x89abcdef, 7)}});
/* clang-format on */
