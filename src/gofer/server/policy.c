/* Every host call that the confined gofer may make. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/ioctl.h>

#include "gofer/server/server.h"
#include "gofer/sync_wake.h"

#define SET_ID_BITS (S_ISUID | S_ISGID)

static const struct host_call calls[] = {
	ALLOW_CALL(recvmsg, "takes a request"),
	ALLOW_CALL(sendmsg, "sends a reply, with its descriptors"),
	ALLOW_CALL(ppoll, "waits for a notification of a request, or for the sentry's end"),
	ALLOW_CALL_IF(ioctl, "takes that notification",
		      INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_RECV)),
	ALLOW_CALL_IF(ioctl, "lets the sentry go on", INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_SEND)),
	ALLOW_CALL_IF(ioctl, "asks to be woken on the sentry's core",
		      INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_SET_FLAGS)),
	ALLOW_CALL_IF(openat, "steps to a name; opens or creates a file, never a set-id one",
		      ARGUMENT_LACKS(3, SET_ID_BITS)),
	ALLOW_CALL(close, "drops a handle"),
	ALLOW_CALL(statx, "reads attributes"),
	ALLOW_CALL(fstatfs, "tells kernel and network filesystems from others; statfs"),
	ALLOW_CALL(faccessat2, "learns whether a group's permissions apply to the caller"),
	ALLOW_CALL(getdents64, "lists a directory"),
	ALLOW_CALL(lseek, "goes on with a long listing; measures a file to mask"),
	ALLOW_CALL(readlinkat, "reads a symlink"),
	ALLOW_CALL(getxattr, "reads a user attribute; looks for file capabilities"),
	ALLOW_CALL(listxattr, "lists user attributes"),
	ALLOW_CALL(read, "reads a file to mask it; a thread takes a file to sync"),
	ALLOW_CALL(memfd_create, "makes a file's masked copy"),
	ALLOW_CALL(write, "fills that; hands a file to sync to a thread, which reports the result"),
	ALLOW_CALL(restart_syscall, "goes on waiting after being stopped"),
	ALLOW_CALL(exit_group, "ends with the sentry"),

	/* With an export that follows the host's changes. */
	ALLOW_CALL_IF(fcntl, "takes a lock, without waiting", INT_ARGUMENT_IS(1, F_OFD_SETLK)),
	ALLOW_CALL(inotify_init1, "starts to hear of the host's changes, once that pays"),
	ALLOW_CALL(inotify_add_watch, "watches a directory for the host's changes"),
	ALLOW_CALL(inotify_rm_watch, "stops watching it"),

	/* From here on, only with a writable export. */
	ALLOW_CALL_IF(fcntl, "asks whose lock is in the way", INT_ARGUMENT_IS(1, F_OFD_GETLK)),
	ALLOW_CALL_IF(flock, "locks a whole file, without waiting",
		      ARGUMENT_MASKED(1, LOCK_NB, LOCK_NB)),
	ALLOW_CALL(mkdirat, "makes a directory"),
	ALLOW_CALL_IF(mknodat, "makes a FIFO", ARGUMENT_MASKED(2, S_IFMT | SET_ID_BITS, S_IFIFO)),
	ALLOW_CALL_IF(mknodat, "makes a socket's name",
		      ARGUMENT_MASKED(2, S_IFMT | SET_ID_BITS, S_IFSOCK)),
	ALLOW_CALL(symlinkat, "makes a symlink"),
	ALLOW_CALL(linkat, "makes a hard link"),
	ALLOW_CALL(unlinkat, "removes a name"),
	ALLOW_CALL_IF(renameat2, "renames, and leaves no whiteout device",
		      ARGUMENT_LACKS(4, RENAME_WHITEOUT)),
	ALLOW_CALL_IF(fchmodat, "changes a mode; to set-user-ID only in a container's root",
		      ARGUMENT_LACKS(2, S_ISUID)),
	ALLOW_CALL(fchownat, "changes an owner"),
	ALLOW_CALL(utimensat, "sets times"),
	ALLOW_CALL(setxattr, "sets a user attribute"),
	ALLOW_CALL(removexattr, "removes a user attribute"),
	ALLOW_CALL(fsync, "makes a file durable"),
	ALLOW_CALL(fdatasync, "makes a file's data durable"),
	ALLOW_CALL(syncfs, "makes a whole export durable"),
};

const struct seccomp_policy gofer_policy = {"gofer", calls, ARRAY_SIZE(calls)};

int server_install_policy(const struct server *server, struct error *error)
{
	struct host_call rows[ARRAY_SIZE(calls)];
	struct seccomp_policy policy = gofer_policy;
	int last = server->has_live_export ? SYS_inotify_rm_watch : SYS_exit_group;

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		rows[i] = calls[i];
		if (rows[i].number == SYS_fchmodat && server->keeps_set_id)
			rows[i].conditions[0].mask = 0;
	}
	policy.calls = rows;
	while (!server->has_writable_export && calls[policy.count - 1].number != last)
		policy.count--;
	return confine_seccomp(&policy, error);
}
