/* Standard streams that are pipes, sockets and files of the host, and their far ends. */
#pragma once

#include "base/macros.h"

struct task;

/* As a command's first task. Each command of a kernel gets the next set of kinds. */
MAY_BLOCK int host_streams_open(struct task *task);
/* Once the kernel's processes have ended. */
MAY_BLOCK void host_streams_release(void);

enum far_end_action {
	FAR_END_WRITES,
	FAR_END_READS,
	FAR_END_CLOSES,
};

/* Any `index` will do. */
void host_streams_act(size_t index, enum far_end_action action);
