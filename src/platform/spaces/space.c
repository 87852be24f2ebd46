/*
 * Creating and destroying spaces and threads.
 *
 * The stub clones on the sentry's order, and the result that it reports cannot be trusted. So the
 * child identifies itself: its first act is the hello, a held call that carries a one-time secret,
 * and the host kernel tells us the sender's id. From then on each space is a process group of its
 * own. A child that never says hello stays in its parent's group, and is killed with that group.
 */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/heap.h"
#include "base/random.h"
#include "platform/spaces/internal.h"

#define TICKS_TO_SAY_HELLO 30

/* The host's clock ids for another process. */
#define PROCESS_CLOCK(pid, kind) ((clockid_t)(~(unsigned)(pid) << 3 | (kind)))
enum {
	CLOCK_OF_TICKS,
	CLOCK_OF_USER_TICKS,
	CLOCK_OF_RUNTIME
};

static bool is_first(const struct thread *thread)
{
	return thread->space->threads.next == &thread->space_link;
}

static int thread_allocate(struct space *space, struct thread **allocated)
{
	struct platform *platform = space->platform;

	if (platform->charged_threads >= platform->max_threads ||
	    space->slot_count == platform->max_slots)
		return -EAGAIN;
	AUTO(heap)
	struct thread *thread = heap_alloc(sizeof(*thread) + platform->kind->thread_bytes);
	if (!thread)
		return -ENOMEM;
	thread->slot =
		mmap(NULL, SLOT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, platform->slots_fd,
		     (off_t)(space->slots_offset + space->slot_count * SLOT_BYTES));
	if (thread->slot == MAP_FAILED)
		return -ENOMEM;
	thread->box = (struct mailbox *)(thread->slot + SLOT_STACK_BYTES);
	thread->space = space;
	copy_init(thread);
	list_append(&space->threads, &thread->space_link);
	thread->slot_index = space->slot_count++;
	space->threads_in_use++;
	platform->charged_threads++;
	*allocated = TAKE(thread);
	return 0;
}

static void thread_unregister(struct thread *thread)
{
	if (thread->id)
		hash_remove(&thread->space->platform->threads, &thread->id_node);
	thread->id = 0;
}

static void thread_free(struct thread *thread)
{
	channel_close(thread);
	if (thread->approved_file)
		host_fd_put(thread->approved_file);
	thread->space->platform->charged_threads--;
	list_remove(&thread->space_link);
	munmap(thread->slot, SLOT_BYTES);
	heap_free(thread);
}

static void report_usage(struct space *space)
{
	if (space->wants_usage)
		TAKE(space->wants_usage)(space->usage_context, &space->last_usage);
}

static void space_put(struct space *space)
{
	struct platform *platform = space->platform;

	if (!ref_put(&space->ref))
		return;
	report_usage(space);
	/*
	 * While a child that never said hello is alive, the host cannot reuse the process group's
	 * number.
	 */
	if (space->strays > 0 && !thread_find(platform, space->pid))
		kill(-space->pid, SIGKILL);
	platform->charged_threads -= space->strays;
	LIST_EACH_SAFE(thread, &space->threads, struct thread, space_link)
		thread_free(thread);
	if (platform->kind->free_space)
		platform->kind->free_space(space);
	fallocate(platform->slots_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		  (off_t)space->slots_offset, STUB_WINDOW_BYTES);
	list_remove(&space->link);
	heap_free(space);
}

int space_allocate(struct lane *lane, struct space **allocated, struct thread **first)
{
	struct platform *platform = lane->platform;
	struct space *space = heap_alloc(sizeof(*space) + platform->kind->space_bytes);

	if (!space)
		return -ENOMEM;
	ref_init(&space->ref);
	space->platform = platform;
	space->lane = lane;
	space->slots_offset = platform->next_slots_offset;
	platform->next_slots_offset += STUB_WINDOW_BYTES;
	list_init(&space->threads);
	list_init(&space->idle_threads);
	list_append(&platform->spaces, &space->link);

	int result = thread_allocate(space, first);
	if (result < 0) {
		space_put(space);
		return result;
	}
	*allocated = space;
	return 0;
}

void thread_register(struct thread *thread, pid_t id)
{
	struct space *space = thread->space;

	thread->id = id;
	hash_insert(&space->platform->threads, &thread->id_node, (uint64_t)id);
	if (is_first(thread)) {
		space->pid = id;
		ref_get(&space->ref);
	}
}

struct thread *thread_find(struct platform *platform, pid_t id)
{
	return hash_item_or_null(hash_first_match(&platform->threads, (uint64_t)id),
				 offsetof(struct thread, id_node));
}

static void end_birth(struct thread *thread)
{
	list_remove(&thread->unborn_link);
	thread->patience = 0;
	if (thread->fiber)
		fiber_wake(thread->fiber);
	space_put(TAKE(thread->parent));
}

void thread_abandon_birth(struct thread *thread)
{
	if (!thread->parent)
		return;
	thread->parent->strays++;
	thread->space->platform->charged_threads++;
	end_birth(thread);
}

bool space_accept_hello(struct lane *lane, pid_t id, uint64_t secret)
{
	LIST_EACH(thread, &lane->platform->unborn, struct thread, unborn_link) {
		bool new_process = is_first(thread);

		if (thread->secret != secret || thread->space->lane != lane)
			continue;
		if (tgkill(new_process ? id : thread->space->pid, id, 0) < 0)
			return false;
		/*
		 * Check that the sender is the expected child. The secret could have been passed to
		 * another process, and the real child would then run uncounted.
		 */
		if (new_process && (getpgid(id) != thread->parent->pid || setpgid(id, id) < 0))
			return false;
		thread_register(thread, id);
		thread->must_map_slots = new_process;
		end_birth(thread);
		return true;
	}
	return false;
}

/*
 * A parent's claim is good enough for a process that is still in the parent's group. That can only
 * be the parent or a copy of it, so a lie gains the parent nothing.
 */
pid_t space_host_process(const struct space *space)
{
	if (space->pid || space->dead)
		return space->dead ? 0 : space->pid;

	const struct thread *first = LIST_FIRST_ITEM(&space->threads, struct thread, space_link);
	const struct space *parent = first ? first->parent : NULL;
	if (!parent || space->claimed_pid <= 0)
		return 0;
	/* Once the parent has been reaped, its number may have gone to another space. */
	if (parent->reaped && thread_find(space->platform, parent->pid))
		return 0;
	return getpgid(space->claimed_pid) == parent->pid ? space->claimed_pid : 0;
}

/* The child may have been killed and reaped already, and then no hello will come. */
static void take_claimed_pid(struct space *space, pid_t pid)
{
	space->claimed_pid = pid;
	if (!space->pid && getpgid(pid) < 0 && errno == ESRCH)
		space_kill(space);
}

MAY_BLOCK static int order_clone(struct thread *parent, struct thread *child)
{
	struct space *space = child->space;
	struct platform *platform = space->platform;
	bool new_process = is_first(child);
	uint64_t flags = new_process ? STUB_CLONE_PROCESS : STUB_CLONE_THREAD;

	if (new_process && platform->kind->own_descriptors)
		flags &= ~CLONE_FILES;
	child->pinned = parent->pinned;
	child->secret = random_u64();
	child->parent = parent->space;
	ref_get(&parent->space->ref);
	list_append(&platform->unborn, &child->unborn_link);
	child->patience = TICKS_TO_SAY_HELLO;
	parent->box->birth = (struct birth){
		.secret = child->secret,
		.slot = platform->window + space->slot_count * SLOT_BYTES,
		.fd = new_process ? platform->slots_fd : -1,
		.offset = space->slots_offset,
	};
	channel_queue(parent, (struct order){SYS_clone, {flags}}, NULL);

	long result = channel_carry_out(parent);
	if (result >= 0) {
		if (new_process)
			take_claimed_pid(space, (pid_t)result);
		return 0;
	}
	thread_abandon_birth(child);
	return result == -ENOMEM ? -ENOMEM : -EAGAIN;
}

MAY_BLOCK static int add_copier(struct thread *first)
{
	struct thread *copier;

	thread_await_start(first);
	TRY(thread_allocate(first->space, &copier));
	first->space->threads_in_use--;
	copier->box->is_copier = true;
	TRY(order_clone(first, copier));
	copier_start(copier);
	return 0;
}

int space_clone(struct thread *parent, struct space **space, struct thread **first)
{
	struct space *child;
	struct thread *thread;

	TRY(space_allocate(parent->space->lane, &child, &thread));
	int result = order_clone(parent, thread);
	if (result == 0 && child->platform->needs_copiers)
		result = add_copier(thread);
	if (result < 0) {
		space_destroy(child);
		return result;
	}
	*space = child;
	*first = thread;
	return 0;
}

int space_fork(struct thread *parent, struct space **space, struct thread **first)
{
	struct fpu_state fpu;

	TRY(thread_get_fpu(parent, &fpu));
	TRY(space_clone(parent, space, first));
	memcpy((*space)->patch_areas, parent->space->patch_areas, sizeof((*space)->patch_areas));
	thread_set_fpu(*first, &fpu);
	return 0;
}

MAY_BLOCK static int take_thread(struct thread *creator, struct thread **taken)
{
	struct space *space = creator->space;
	struct thread *thread = LIST_FIRST_ITEM(&space->idle_threads, struct thread, idle_link);

	if (thread) {
		list_remove(&thread->idle_link);
		space->threads_in_use++;
		channel_queue(thread, (struct order){.number = ORDER_RESET_CPU_CLOCK}, NULL);
	} else {
		TRY(thread_allocate(space, &thread));
		int result = order_clone(creator, thread);
		if (result < 0) {
			/*
			 * The slot is never reused, since a child that never said hello may be
			 * using it.
			 */
			space->threads_in_use--;
			if (!thread->id)
				thread_free(thread);
			return result;
		}
	}
	*taken = thread;
	return 0;
}

int thread_create(struct thread *creator, struct thread **created)
{
	struct fpu_state fpu;

	TRY(thread_get_fpu(creator, &fpu));
	TRY(take_thread(creator, created));
	thread_set_fpu(*created, &fpu);
	return 0;
}

void thread_await_start(struct thread *thread)
{
	const struct platform_kind *kind = thread->space->platform->kind;

	thread->fiber = fiber_current();
	while (thread->parent)
		fiber_park();
	thread->fiber = NULL;
	if (kind->prepare_thread)
		kind->prepare_thread(thread);
}

void thread_release(struct thread *thread)
{
	struct space *space = thread->space;

	/* A write that is still in the mailbox matters only if another thread can see it. */
	if (--space->threads_in_use > 0)
		thread_flush_writes(thread);
	list_prepend(&space->idle_threads, &thread->idle_link);
}

void thread_pin(struct thread *thread, const cpu_set_t *cpus)
{
	const cpu_set_t *all = &thread->space->platform->cpus;
	bool pinned = !CPU_EQUAL(cpus, all);

	if (!thread->id || thread->space->dead || (!pinned && !thread->pinned))
		return;
	sched_setaffinity(thread->id, sizeof(*cpus), cpus);
	thread->pinned = pinned;
}

struct patch_area *space_patch_areas(struct space *space)
{
	return space->patch_areas;
}

size_t space_thread_count(const struct space *space)
{
	return space->threads_in_use;
}

void space_on_death(struct space *space, void (*died)(void *context), void *context)
{
	space->died = died;
	space->died_context = context;
}

void space_kill(struct space *space)
{
	if (space->dead)
		return;
	space->dead = true;
	if (space->pid && !space->reaped)
		kill(space->pid, SIGKILL);
	LIST_EACH(thread, &space->threads, struct thread, space_link) {
		thread_abandon_birth(thread);
		channel_close(thread);
	}
	if (space->died)
		space->died(space->died_context);
}

void space_destroy(struct space *space)
{
	space->died = NULL;
	space_kill(space);
	space_put(space);
}

void space_on_reaped(struct space *space, void (*reaped)(void *context, const struct rusage *usage),
		     void *context)
{
	space->wants_usage = reaped;
	space->usage_context = context;
	if (space->reaped)
		report_usage(space);
}

/*
 * Ends the wait for the hello of a process that has died. A parent that has claimed another's
 * number harms only its own child.
 */
static void on_early_death(struct platform *platform, pid_t pid)
{
	LIST_EACH(thread, &platform->unborn, struct thread, unborn_link) {
		if (is_first(thread) && thread->space->claimed_pid == pid) {
			space_kill(thread->space);
			return;
		}
	}
}

static void on_death(struct platform *platform, pid_t id, const struct rusage *usage)
{
	struct thread *dead = thread_find(platform, id);

	if (!dead) {
		on_early_death(platform, id);
		return;
	}

	struct space *space = dead->space;
	/*
	 * The host reports each traced thread's death separately, and that of the process's first
	 * thread last.
	 */
	if (!is_first(dead)) {
		space_kill(space);
		thread_unregister(dead);
		return;
	}
	space->reaped = true;
	space->last_usage = *usage;
	report_usage(space);
	space_kill(space);
	LIST_EACH(thread, &space->threads, struct thread, space_link)
		thread_unregister(thread);
	space_put(space);
}

void spaces_reap(struct platform *platform, bool wait)
{
	/*
	 * Once the last space is gone, every child that never said hello has been killed too,
	 * though perhaps not reaped.
	 */
	while (!list_empty(&platform->spaces)) {
		siginfo_t death = {0};
		struct rusage usage;

		if (syscall(SYS_waitid, P_ALL, 0, &death, WEXITED | (wait ? 0 : WNOHANG), &usage) <
			    0 ||
		    !death.si_pid)
			return;
		if (death.si_code == CLD_TRAPPED)
			platform->kind->on_traced_stop(platform, death.si_pid, death.si_status);
		else
			on_death(platform, death.si_pid, &usage);
	}
}

struct cpu_time space_cpu_time(struct space *space)
{
	struct cpu_time *known = &space->cpu_time;

	if (!space->pid || space->reaped)
		return *known;

	/*
	 * The host measures the total CPU time exactly, but only samples its split into user and
	 * system time.
	 */
	nanos total = clock_read(PROCESS_CLOCK(space->pid, CLOCK_OF_RUNTIME));
	nanos ticks = clock_read(PROCESS_CLOCK(space->pid, CLOCK_OF_TICKS));
	nanos user = total;
	if (ticks > 0) {
		nanos user_ticks = clock_read(PROCESS_CLOCK(space->pid, CLOCK_OF_USER_TICKS));

		user = (nanos)((__int128)total * MIN(user_ticks, ticks) / ticks);
	}
	/* Neither the user time nor the system time may decrease. */
	known->user = MAX(known->user, MIN(user, total - known->system));
	known->system = MAX(known->system, total - known->user);
	return *known;
}

nanos thread_cpu_time(struct thread *thread)
{
	channel_queue(thread, (struct order){.number = ORDER_READ_CPU_CLOCK}, NULL);
	long time = channel_carry_out(thread);
	return MAX(time, 0);
}

struct space_on_host space_on_host(const struct space *space)
{
	guest_addr slots = space->platform->window + SLOT_BYTES;

	return (struct space_on_host){space_host_process(space),
				      {slots, slots + space->slot_count * SLOT_BYTES}};
}

struct thread_on_host thread_on_host(const struct thread *thread)
{
	return (struct thread_on_host){thread->id, SHARED_LOAD(thread->box->cpu_clock_base)};
}
