/* Files on their way through a Unix socket (SCM_RIGHTS). */
#pragma once

#include "sockets/unix/state.h"

/* Linux's SCM_MAX_FD. */
#define MAX_RIGHTS 253

void unix_rights_init(struct unix_namespace *namespace);

/* Puts the files in flight. -ETOOMANYREFS if the user has more there than RLIMIT_NOFILE. */
int unix_rights_create(struct unix_namespace *namespace, struct task *task, const int *fds,
		       size_t count, struct unix_rights **created);
/* Installs as many as there is room for, and names them in the control data. */
void unix_rights_deliver(const struct unix_rights *rights, struct socket_message *message);
void unix_rights_drop(struct unix_rights *rights);

/* Closes the sockets that can be reached only through each other's queues: at once, or soon. */
void unix_collect_cycles(struct unix_namespace *namespace);
void unix_collect_cycles_soon(struct unix_namespace *namespace);
