#include "base/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/mount.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/heap.h"
#include "base/host_fd.h"

#define UNMOUNT_DETACH 2 /* MNT_DETACH, whose header clashes with <linux/mount.h> */

int confine_prepare_root(struct error *error)
{
	if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_from_errno(error, "cannot make a private mount namespace");

	AUTO(fd) int context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);
	if (context < 0 ||
	    syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "mode", "755", 0) < 0 ||
	    syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return error_from_errno(error, "cannot make a tmpfs for an empty root");

	AUTO(fd)
	int root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC,
				MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
	if (root < 0 ||
	    syscall(SYS_move_mount, root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return error_from_errno(error, "cannot mount an empty root");
	return fd_take(&root);
}

int confine_enter_root(int root, struct error *error)
{
	struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};

	if (syscall(SYS_mount_setattr, root, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)) < 0)
		return error_from_errno(error, "cannot make the new root read-only");
	/* This stacks the old root on the new one, from where it can be unmounted. */
	if (fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
	    syscall(SYS_umount2, ".", UNMOUNT_DETACH) < 0 || chdir("/") < 0)
		return error_from_errno(error, "cannot leave the host's root with pivot_root");
	return 0;
}

int confine_enter_empty_root(struct error *error)
{
	AUTO(fd) int root = confine_prepare_root(error);

	return root < 0 ? root : confine_enter_root(root, error);
}

int confine_become_nobody(bool drops_groups, struct error *error)
{
	if ((drops_groups && setgroups(0, NULL) < 0) || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
	    setresuid(NOBODY, NOBODY, NOBODY) < 0)
		return error_from_errno(error, "cannot give up the caller's user and groups");
	return 0;
}

int confine_drop_privileges(uint64_t kept, struct error *error)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[2] = {
		{.effective = (uint32_t)kept, .permitted = (uint32_t)kept},
		{.effective = kept >> 32, .permitted = kept >> 32},
	};

	/*
	 * EINVAL is the end of the host's list. EPERM means that CAP_SETPCAP has gone already; the
	 * bounding set only limits what an exec can gain, which no_new_privs forbids anyway.
	 */
	for (int capability = 0; capability < 64; capability++) {
		if ((kept >> capability & 1) || prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
			continue;
		if (errno == EINVAL || errno == EPERM)
			break;
		return error_from_errno(error, "cannot drop the capability bounding set");
	}
	/* An empty inheritable set empties the ambient one too. */
	if (syscall(SYS_capset, &header, sets) < 0)
		return error_from_errno(error, "cannot drop capabilities");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_from_errno(error, "cannot set no_new_privs");
	return 0;
}

int confine_bind_to_launcher(const char *whose, struct error *error)
{
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return error_from_errno(error, "cannot bind %s life to the launcher's", whose);
	return 0;
}

/* Rights that are newer than the headers that we build with. */
#define FS_REFER (1ULL << 13)
#define FS_TRUNCATE (1ULL << 14)
#define FS_IOCTL_DEVICE (1ULL << 15)
#define NET_BIND_AND_CONNECT 3ULL

#define FS_FIRST_VERSION (FS_REFER - 1)
#define FS_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define FS_NEVER                                                                                   \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR |                               \
	 LANDLOCK_ACCESS_FS_MAKE_BLOCK | FS_IOCTL_DEVICE)
#define FS_FOR_FILES (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | FS_TRUNCATE)

struct landlock_rights {
	uint64_t files, network;
};

static struct landlock_rights rights_of_version(long version)
{
	return (struct landlock_rights){
		.files = FS_FIRST_VERSION | (version >= 2 ? FS_REFER : 0) |
			 (version >= 3 ? FS_TRUNCATE : 0) | (version >= 5 ? FS_IOCTL_DEVICE : 0),
		.network = version >= 4 ? NET_BIND_AND_CONNECT : 0,
	};
}

static long add_grant(int ruleset, uint64_t handled, const struct landlock_grant *grant)
{
	struct landlock_path_beneath_attr rule = {
		.allowed_access = grant->writable ? handled & ~FS_NEVER : FS_READ,
		.parent_fd = grant->fd,
	};
	struct stat status;

	if (fstat(grant->fd, &status) < 0)
		return -1;
	if (!S_ISDIR(status.st_mode))
		rule.allowed_access &= FS_FOR_FILES;
	return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

int confine_landlock_version(void)
{
	return (int)host_result(
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION));
}

int confine_landlock(const struct landlock_grant *grants, size_t count, struct error *error)
{
	int version = confine_landlock_version();

	if (version < 1)
		return 0;
	for (size_t i = 0; i < count; i++) {
		if (version < LANDLOCK_VERSION_FOR_WRITERS && grants[i].writable)
			return 0;
	}

	struct landlock_rights handled = rights_of_version(version);
	AUTO(fd)
	int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	if (ruleset < 0)
		return error_from_errno(error, "cannot make a Landlock ruleset");
	for (size_t i = 0; i < count; i++) {
		if (add_grant(ruleset, handled.files, &grants[i]) < 0)
			return error_from_errno(error, "cannot add a Landlock rule");
	}
	if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
		return error_from_errno(error, "cannot apply the Landlock ruleset");
	return 0;
}

static int add_call(scmp_filter_ctx filter, const struct host_call *call)
{
	struct scmp_arg_cmp comparisons[ARRAY_SIZE(call->conditions)];
	unsigned count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(call->conditions); i++) {
		const struct argument_condition *condition = &call->conditions[i];

		if (condition->mask)
			comparisons[count++] = SCMP_CMP(condition->index, SCMP_CMP_MASKED_EQ,
							condition->mask, condition->value);
	}
	return seccomp_rule_add_array(
		filter, call->fails_with ? SCMP_ACT_ERRNO(call->fails_with) : SCMP_ACT_ALLOW,
		call->number, count, comparisons);
}

/* Not seccomp_load(), which would install a filter before we knew that it is whole. */
static int export_program(scmp_filter_ctx context, struct compiled_filter *filter)
{
	AUTO(fd) int file = (int)host_result(memfd_create("filter", MFD_CLOEXEC));

	TRY(file);
	TRY(WHOLE_OR_ENOMEM(seccomp_export_bpf(context, file)));

	off_t size = lseek(file, 0, SEEK_CUR);
	filter->code = heap_alloc(size);
	filter->length = size / sizeof(*filter->code);
	if (!filter->code)
		return -ENOMEM;
	return pread(file, filter->code, size, 0) == size ? 0 : -EIO;
}

static int compile_policy(scmp_filter_ctx context, const struct seccomp_policy *policy,
			  struct compiled_filter *filter)
{
	TRY(seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
	TRY(seccomp_attr_set(context, SCMP_FLTATR_API_SYSRAWRC, 1));
	for (const struct seccomp_policy *part = policy; part; part = part->more) {
		for (size_t i = 0; i < part->count; i++)
			TRY(WHOLE_OR_ENOMEM(add_call(context, &part->calls[i])));
	}
	return export_program(context, filter);
}

static int explain_filter(const struct compiled_filter *filter, int result, struct error *error)
{
	if (result < 0)
		return error_set(error, result, "cannot install the %s's seccomp filter: %s",
				 filter->process, errno_text(result));
	return 0;
}

void compiled_filter_cleanup(struct compiled_filter *filter)
{
	heap_free(TAKE(filter->code));
}

int confine_compile_filter(const struct seccomp_policy *policy, struct compiled_filter *filter,
			   struct error *error)
{
	scmp_filter_ctx context =
		seccomp_init(policy->traps ? SCMP_ACT_TRAP : SCMP_ACT_KILL_PROCESS);
	int result = context ? compile_policy(context, policy, filter) : -ENOMEM;

	seccomp_release(context);
	filter->process = policy->process;
	return explain_filter(filter, result, error);
}

int confine_install_filter(const struct compiled_filter *filter, struct error *error)
{
	struct sock_fprog program = {.len = filter->length, .filter = filter->code};
	long result = host_result(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));

	if (result == 0)
		result = host_result(syscall(
			SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH, &program));
	return explain_filter(filter, (int)result, error);
}

int confine_seccomp(const struct seccomp_policy *policy, struct error *error)
{
	AUTO(compiled_filter) struct compiled_filter filter = {0};

	TRY(confine_compile_filter(policy, &filter, error));
	return confine_install_filter(&filter, error);
}

static const struct host_call *first_row_allowing(const struct seccomp_policy *policy, int number)
{
	for (const struct seccomp_policy *part = policy; part; part = part->more) {
		for (size_t i = 0; i < part->count; i++) {
			if (part->calls[i].number == number && !part->calls[i].fails_with)
				return &part->calls[i];
		}
	}
	return NULL;
}

size_t seccomp_policy_allowed_calls(const struct seccomp_policy *policy)
{
	size_t count = 0;

	for (const struct seccomp_policy *part = policy; part; part = part->more) {
		for (size_t i = 0; i < part->count; i++)
			count += first_row_allowing(policy, part->calls[i].number) ==
				 &part->calls[i];
	}
	return count;
}
