/* Ways of sending that only the signal, timer and tracing code needs. The rest is in signal.h. */
#pragma once

#include "sentry/signal/queue.h"

/* Sends a timer's own entry, to `task` or with NULL to the process. False if it was discarded. */
bool signal_send_entry(struct process *process, struct task *task, struct queued_signal *entry);
/* If the signal is blocked or ignored, it first gets its default action. */
void signal_force(struct task *task, const siginfo_t *info);
/* `task` will not take these signals of its process after all: finds others that will. */
void signals_retarget(struct task *task, signal_set signals);

/* Reads the siginfo_t that a guest wants to send, or to give to a tracee. */
int signal_info_from_guest(struct task *task, siginfo_t *info, guest_addr from);
/*
 * Sends on behalf of `sender`, with the checks of kill(2), to `target` alone or to its process.
 * Signal 0 only makes the checks.
 */
int signal_send_checked(struct task *sender, struct task *target, bool whole_process,
			const siginfo_t *info);
