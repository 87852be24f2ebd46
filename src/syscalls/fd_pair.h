/* The two descriptors that pipe(2) and socketpair(2) give back. */
#pragma once

#include "sentry/task.h"

/* Installs both files and writes their descriptors to `fds`, or leaves neither installed. */
int fd_pair_install(struct task *task, struct file *first, struct file *second, bool close_on_exec,
		    guest_addr fds);
