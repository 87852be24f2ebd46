#include "sentry/process/clone.h"

#include <linux/sched.h>
#include <sys/ptrace.h>

#include "sentry/mm/copy.h"
#include "sentry/mm/life.h"
#include "sentry/process/lifecycle.h"
#include "sentry/process/namespaces.h"
#include "sentry/process/pidfd.h"
#include "sentry/time/cpu_time.h"
#include "vfs/tree/fs_context.h"

DEFINE_AUTO(unpublished, struct task *, task_discard);

static bool has_all(uint64_t flags, uint64_t wanted)
{
	return (flags & wanted) == wanted;
}

static int check_request(const struct task *parent, const struct clone_request *request)
{
	uint64_t flags = request->flags;

	if (has_all(flags, CLONE_NEWNS | CLONE_FS) || has_all(flags, CLONE_PIDFD | CLONE_THREAD) ||
	    has_all(flags, CLONE_PIDFD | CLONE_DETACHED) ||
	    has_all(flags, CLONE_SIGHAND | CLONE_CLEAR_SIGHAND))
		return -EINVAL;
	if (((flags & CLONE_THREAD) && !(flags & CLONE_SIGHAND)) ||
	    ((flags & CLONE_SIGHAND) && !(flags & CLONE_VM)))
		return -EINVAL;
	if (has_all(flags, CLONE_NEWUSER | CLONE_FS) ||
	    has_all(flags, CLONE_NEWIPC | CLONE_SYSVSEM))
		return -EINVAL;
	/* The threads of a process share its user and PID namespaces. */
	if ((flags & CLONE_THREAD) && ((flags & (CLONE_NEWUSER | CLONE_NEWPID)) ||
				       task_pids_for_children(parent) != task_pids(parent)))
		return -EINVAL;
	if ((flags & CLONE_SETTLS) && request->tls >> USER_ADDRESS_BITS)
		return -EPERM;
	return 0;
}

static int check_user_limit(const struct task *task)
{
	uint64_t limit = task->process->limits.of[RLIMIT_NPROC].rlim_cur;
	uid_t user = task_creds(task)->uid.real;
	uint64_t count = 0;

	if (task->kernel->task_count < limit || user == 0 || task_capable(task, CAP_SYS_RESOURCE) ||
	    task_capable(task, CAP_SYS_ADMIN))
		return 0;
	PID_EACH(pid, pid_namespace_at(task_pids(task), 0), 1)
		count += pid->task && task_creds(pid->task)->uid.real == user;
	return count < limit ? 0 : -EAGAIN;
}

int task_unshare(struct task *task, uint64_t flags)
{
	if ((flags & CLONE_FS) && fs_context_shared(task->caller.fs)) {
		struct fs_context *copy = fs_context_copy(task->caller.fs);

		if (!copy)
			return -ENOMEM;
		fs_context_put(task->caller.fs);
		task->caller.fs = copy;
	}
	if ((flags & CLONE_FILES) && fd_table_shared(task->files)) {
		if (fd_next_open(task->files, task->kernel->settings.open_files_ceiling) >= 0)
			return -EMFILE;

		struct fd_table *copy = fd_table_copy(task->files);
		if (!copy)
			return -ENOMEM;
		fd_table_put(task->files);
		task->files = copy;
	}
	return 0;
}

static int inherit_files(struct task *child, struct task *parent, uint64_t flags)
{
	child->files = fd_table_get(parent->files);
	child->caller.fs = fs_context_get(parent->caller.fs);
	return task_unshare(child, ~flags & (CLONE_FILES | CLONE_FS));
}

/*
 * A vfork child can use the host thread of its parent, since the parent is suspended meanwhile. It
 * does not lend that thread on: if it were killed, it could not give it back.
 */
static bool lends_thread(const struct task *parent, uint64_t flags)
{
	return has_all(flags, CLONE_VM | CLONE_VFORK) && !(flags & CLONE_THREAD) &&
	       !parent->ptrace.tracer && !parent->vfork_parent;
}

/* The address space and host thread for a child, which are made before its task is. */
struct body {
	struct mm *mm;
	struct thread *thread;	     /* NULL if the parent lends its own */
	struct fpu_state parent_fpu; /* kept while it is lent */
};

static void body_cleanup(struct body *body)
{
	if (body->thread)
		thread_release(body->thread);
	mm_cleanup(&body->mm);
}

MAY_BLOCK static int make_body(struct task *parent, uint64_t flags, struct body *body)
{
	if (!(flags & CLONE_VM))
		return mm_fork(parent, &body->mm, &body->thread);
	body->mm = mm_get(parent->mm);
	if (lends_thread(parent, flags))
		return thread_get_fpu(parent->thread, &body->parent_fpu);
	return thread_create(parent->thread, &body->thread);
}

static void set_up_start(struct task *child, const struct task *parent,
			 const struct clone_request *request)
{
	child->regs = parent->regs;
	registers_set_result(&child->regs, 0);
	if (request->stack)
		registers_set_stack(&child->regs, request->stack);
	if (request->flags & CLONE_SETTLS)
		registers_set_tls(&child->regs, request->tls);
	if (request->flags & CLONE_CHILD_SETTID)
		child->set_child_tid = request->child_tid;
	if (request->flags & CLONE_CHILD_CLEARTID)
		child->clear_child_tid = request->child_tid;
}

MAY_BLOCK static void child_main(void *argument)
{
	struct task *task = argument;
	pid_t id = task_id(task);

	thread_await_start(task->thread);
	thread_pin(task->thread, &task->identity.affinity);
	if (task->set_child_tid)
		COPY_OUT(task, task->set_child_tid, &id);
	/* The child may start in a group stop, or under a tracer. */
	task_interrupt(task);
	task_run(task);
}

/* Returns the new descriptor. */
static int give_pidfd(struct task *parent, struct task *child, guest_addr where)
{
	AUTO(file) struct file *file = NULL;

	TRY(pidfd_create(parent, child->process, 0, &file));
	int fd = TRY(fd_next_free(parent->files, &parent->caller, 0));
	TRY(COPY_OUT(parent, where, &fd));
	return fd_install(parent->files, &parent->caller, file, true);
}

/* Nothing here blocks, so the child is a true copy of its parent at one moment. */
static int make_child(struct task *parent, const struct clone_request *request, struct body *body,
		      struct task **made)
{
	uint64_t flags = request->flags;
	AUTO(unpublished) struct task *child = NULL;
	AUTO(namespace_set) struct namespace_set namespaces = namespace_set_of(parent);
	int pidfd = -1;

	if (task_must_exit(parent))
		return -ERESTARTNOINTR;
	if (flags & NAMESPACE_FLAGS)
		TRY(namespace_set_create(&namespaces, parent, flags));

	struct namespace *pids = namespaces.others[NAMESPACE_PID];
	TRY(task_create(parent->kernel, parent, pids ? pid_namespace_of(pids) : task_pids(parent),
			flags, &child));
	TRY(inherit_files(child, parent, flags));
	if (flags & NAMESPACE_FLAGS)
		namespace_set_install(&namespaces, child);
	if (flags & CLONE_PIDFD)
		pidfd = TRY(give_pidfd(parent, child, request->pidfd));
	child->fiber = fiber_create(child_main, child);
	if (!child->fiber) {
		fd_close(parent->files, pidfd);
		return -ENOMEM;
	}

	set_up_start(child, parent, request);
	child->mm = TAKE(body->mm);
	child->thread = TAKE(body->thread);
	if (!(flags & CLONE_THREAD)) {
		child->process->exit_signal =
			flags & CLONE_PARENT ? parent->process->exit_signal : request->exit_signal;
		child->process->parent_task =
			flags & CLONE_PARENT ? parent->process->parent_task : parent;
		child->process->signals.protected = task_id(child) == 1;
		if (flags & CLONE_VM)
			cpu_time_enter_mm(child->process, child->mm);
	}
	task_publish(child, flags & CLONE_PARENT ? parent->process->parent : parent->process);
	*made = TAKE(child);
	return 0;
}

MAY_BLOCK static void await_vfork_child(struct vfork_wait *wait, const struct body *body)
{
	while (wait->child && !task_must_exit(wait->parent))
		fiber_park();
	if (wait->child) {
		wait->child->vfork_parent = NULL; /* it keeps the thread */
	} else if (wait->thread_lent) {
		thread_set_fpu(wait->parent->thread, &body->parent_fpu);
		thread_pin(wait->parent->thread, &wait->parent->identity.affinity);
	}
}

/*
 * A terminal's signal that came during the fork reached the parent's process group before the child
 * was in it, so it must be delivered first and the fork restarted. Timer signals and SIGCHLD do not
 * count, since they could keep the fork from ever finishing.
 */
static bool group_signal_missed(const struct task *parent)
{
	const signal_set sent_to_groups = SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) |
					  SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTERM) |
					  SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP);

	return fiber_interrupted(parent->fiber) &&
	       (parent->process->signals.pending.set & ~parent->signals.blocked & sent_to_groups);
}

long task_clone(struct task *parent, const struct clone_request *request)
{
	uint64_t flags = request->flags;
	AUTO(body) struct body body = {0};
	struct task *child;

	TRY(check_request(parent, request));
	if ((flags & CLONE_PARENT) && parent->process->signals.protected)
		return -EINVAL;
	TRY(kernel_check_task_limit(parent->kernel));
	TRY(check_user_limit(parent));
	TRY(make_body(parent, flags, &body));
	if (!(flags & CLONE_THREAD) && group_signal_missed(parent))
		return -ERESTARTNOINTR;
	TRY(make_child(parent, request, &body, &child));

	pid_t id = pid_seen_by(child->pid, parent);
	pid_t id_for_tracer = pid_seen_by(child->pid, parent->ptrace.tracer ?: parent);
	if (flags & CLONE_PARENT_SETTID)
		COPY_OUT(parent, request->parent_tid, &id);
	if (flags & CLONE_VM)
		thread_flush_writes(parent->thread);

	struct vfork_wait wait = {parent, child, .thread_lent = !child->thread};
	if (flags & CLONE_VFORK)
		child->vfork_parent = &wait;
	if (wait.thread_lent)
		child->thread = TAKE(parent->thread);

	int event = ptrace_clone(child, parent, flags, request->exit_signal);
	if (event)
		ptrace_event(parent, event, id_for_tracer);
	if (flags & CLONE_VFORK) {
		await_vfork_child(&wait, &body);
		ptrace_event(parent, PTRACE_EVENT_VFORK_DONE, id_for_tracer);
	}
	return id;
}
