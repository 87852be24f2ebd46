#include "support/scripted_platform.h"

#include <stdlib.h>

#include "base/loop.h"
#include "platform/shortcuts.h"
#include "sentry/task.h"
#include "support/failures.h"
#include "support/host_project.h"
#include "support/script.h"
#include "support/wrap.h"

#define MAX_THREADS 32
#define LOWEST_ADDRESS 16
#define SPARE_ROOM_BYTES (8 * KIB)
/* A phrase is for the thread whose id comes soonest after its byte, in a ring of this size. */
#define TASK_RING 8
/* Past this a step's copies fault, or one huge length would take seconds. */
#define BYTES_A_STEP (256 * KIB)
#define LONGEST_SLEEP (10 * SECOND)
#define SLEEPS_A_STEP 3
/* Such as those of a freeze, between its looks at the tasks. */
#define LONGEST_NAP (5 * MILLISECOND)
#define STEPS_A_HOT_SITE 8
#define TIME_OF_A_CLOCK_READ (10 * MICROSECOND)
#define START_TIME (1000000 * SECOND)
/* What the sanitizer fills new blocks with. */
#define UNINITIALIZED_BYTE 0xbe

struct space {
	size_t threads;
	bool dead;
	void (*died)(void *context);
	void *died_context;
	struct futex_board futex_board;
	struct patch_area patch_areas[PATCH_AREAS];
};

struct thread {
	struct space *space;
	struct list link;  /* in `waiting`, while it is in thread_run() */
	struct task *task; /* the last to run on it */
	bool interrupted, chosen;
	struct fpu_state fpu;

	struct step step; /* its last */
	struct attempts attempts;
	bool awaits_result;
	uint64_t result; /* of the call that began its last phrases */

	struct shortcuts shortcuts;
	uint8_t spare_room[SPARE_ROOM_BYTES];
};

static struct platform {
	struct kernel *kernel;
	struct input script;
	bool may_say_uninitialized;
	struct step step; /* the last of any thread */
	size_t next_record, bytes_left;
	unsigned steps;
	unsigned stalls; /* since the last step */
	struct list waiting;
	size_t threads;
	nanos now;
} guest;

static bool has_shortcuts;
static _Alignas(struct name_cache) char name_cache[NAME_CACHE_BYTES];

struct platform *scripted_platform(bool with_shortcuts)
{
	has_shortcuts = with_shortcuts;
	memset(name_cache, 0, sizeof(struct name_cache));
	return &guest;
}

static bool looks_uninitialized(struct input input)
{
	return memmem(input.bytes, input.length,
		      (uint8_t[]){UNINITIALIZED_BYTE, UNINITIALIZED_BYTE}, 2);
}

static void check_initialized(const void *bytes, size_t size)
{
	uint8_t uninitialized[7];

	memset(uninitialized, UNINITIALIZED_BYTE, sizeof(uninitialized));
	ASSERT(guest.may_say_uninitialized ||
	       !memmem(bytes, size, uninitialized, sizeof(uninitialized)));
}

void scripted_platform_begin(struct input program, struct input script)
{
	guest = (struct platform){
		.may_say_uninitialized =
			looks_uninitialized(program) || looks_uninitialized(script),
		.now = START_TIME,
	};
	list_init(&guest.waiting);
}

void scripted_platform_follow(struct kernel *kernel, struct input script)
{
	guest.kernel = kernel;
	guest.script = script;
	guest.bytes_left = BYTES_A_STEP;
	guest.stalls = 0;
}

struct input scripted_platform_take_script(void)
{
	return input_take(&guest.script, guest.script.length);
}

void scripted_platform_end(void)
{
	ASSERT(guest.threads == 0);
	guest.now = 0;
}

WRAP(int, clock_gettime, clockid_t clock, struct timespec *time)
{
	if (guest.now == 0)
		return __real_clock_gettime(clock, time);
	*time = nanos_to_timespec(guest.now += TIME_OF_A_CLOCK_READ);
	return 0;
}

const struct platform_layout *platform_layout(const struct platform *platform)
{
	static const struct platform_layout layout = {.limit = 0x7ffb00000000};

	return &layout;
}

/* Scheduling. */

static bool give_step(bool to_anyone)
{
	uint8_t wanted = guest.script.bytes[0];
	bool is_phrase = script_has_phrase_next(guest.script);
	struct thread *nearest = NULL;
	unsigned least = TASK_RING;

	LIST_EACH(thread, &guest.waiting, struct thread, link) {
		uint8_t distance = task_id(thread->task) - wanted;

		if (distance % TASK_RING < least && (to_anyone || is_phrase || distance == 0)) {
			nearest = thread;
			least = distance % TASK_RING;
		}
	}
	if (!nearest)
		return false;
	nearest->chosen = true;
	fiber_wake(nearest->task->fiber);
	return true;
}

static void interrupt_blocked_calls(void)
{
	LIST_EACH(process, &guest.kernel->processes, struct process, kernel_link) {
		LIST_EACH(task, &process->tasks, struct task, process_link) {
			if (!task->in_guest)
				task_interrupt(task);
		}
	}
}

static bool is_tracer(const struct process *candidate)
{
	TASKS_EACH(task, guest.kernel) {
		if (task->ptrace.tracer && task->ptrace.tracer->process == candidate)
			return true;
	}
	return false;
}

/* While the task whose turn it is cannot take it, ever stronger means keep the script going. */
void platform_wait(struct platform *platform, nanos deadline)
{
	if (fibers_ready())
		return;

	bool has_step = guest.script.length > 0;
	if (has_step && (guest.script.bytes[0] & OVERTAKING_BIT) && give_step(false))
		return;
	if (host_project_deliver() || (has_step && give_step(false)))
		return;

	if (++guest.stalls <= SLEEPS_A_STEP) {
		if (deadline > guest.now && deadline - guest.now <= LONGEST_SLEEP)
			guest.now = deadline;
	} else if (guest.stalls == SLEEPS_A_STEP + 1) {
		interrupt_blocked_calls();
	} else if (!has_step || !give_step(true)) {
		if (deadline > guest.now && deadline - guest.now <= LONGEST_NAP)
			guest.now = deadline;
		LIST_EACH(process, &guest.kernel->processes, struct process, kernel_link) {
			if (process->command || is_tracer(process))
				process_kill(process, SIGKILL);
		}
		/* A task that has been killed must end, once no tracer holds it at its exit. */
		ASSERT(guest.stalls < 100);
	}
}

static struct stop stop_that_is_no_call(const struct step *step)
{
	static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};

	if (step->number % 4 == 0)
		return (struct stop){.reason = STOP_INTERRUPT};
	if (step->number % 4 == 1)
		return (struct stop){.reason = STOP_COMMIT_FAILED, .number = -ENOMEM};
	return (struct stop){.reason = STOP_FAULT,
			     .fault = {signals[step->number / 4 % 5], (uint8_t)step->arguments[0],
				       step->arguments[1]},
			     .asks_to_execute = step->arguments[0] & FAULT_ASKS_TO_EXECUTE};
}

static void stop_with_step(struct thread *thread, struct registers *regs, struct stop *stop)
{
	const struct step *step = &thread->step;
	uint64_t *arguments[] = {&regs->rdi, &regs->rsi, &regs->rdx,
				 &regs->r10, &regs->r8,	 &regs->r9};
	size_t count = step->phrase ? SYSCALL_ARGUMENTS : script_argument_count(step->number);

	for (size_t i = 0; i < count; i++)
		*arguments[i] = step->arguments[i];
	*stop = step->number < SYSCALL_LIMIT
			? (struct stop){.reason = STOP_CALL, .number = step->number}
			: stop_that_is_no_call(step);
	stop->hot = ++guest.steps % STEPS_A_HOT_SITE == 0;
	attempt_begin(&thread->attempts);
	guest.step = *step;
	guest.next_record = 0;
	guest.bytes_left = BYTES_A_STEP;
}

/* False if the thread is stopped first. */
static bool await_step(struct thread *thread)
{
	if (thread->step.phrase && thread->step.phrase->continues && !thread->space->dead) {
		script_continue(&thread->step, thread->result);
		return true;
	}
	thread->chosen = false;
	list_append(&guest.waiting, &thread->link);
	while (!thread->chosen && !thread->interrupted && !thread->space->dead)
		fiber_park();
	list_remove(&thread->link);
	if (!thread->chosen || thread->space->dead)
		return false;
	script_take_step(&guest.script, thread->result, &thread->step);
	thread->awaits_result = true;
	guest.stalls = 0;
	return true;
}

void thread_run(struct thread *thread, struct registers *regs, struct stop *stop)
{
	const struct step *step = &thread->step;

	thread->task = CONTAINER_OF(regs, struct task, regs);
	thread->interrupted = false;
	if (attempt_end(&thread->attempts) && !thread->space->dead) {
		stop_with_step(thread, regs, stop);
		return;
	}
	if (thread->awaits_result)
		thread->result = registers_result(regs);
	thread->awaits_result = false;
	if (has_shortcuts) {
		check_initialized(&thread->shortcuts, sizeof(thread->shortcuts));
		check_initialized(thread->spare_room, sizeof(thread->spare_room));
	}
	while (await_step(thread)) {
		if (!step->phrase || !step->phrase->act) {
			stop_with_step(thread, regs, stop);
			return;
		}
		step->phrase->act(thread->task, step);
	}
	*stop = (struct stop){.reason = thread->space->dead ? STOP_DEAD : STOP_INTERRUPT};
}

void thread_interrupt(struct thread *thread)
{
	thread->interrupted = true;
	if (list_linked(&thread->link))
		fiber_wake(thread->task->fiber);
}

/* Spaces and threads. Other fibers run while a real one is made, so they do here too. */

static bool is_out_of_threads(void)
{
	return guest.threads == MAX_THREADS || failure_strikes(FAILING_ALLOCATION);
}

static int add_thread(struct space *space, struct thread **added)
{
	*added = calloc(1, sizeof(**added));
	(*added)->space = space;
	fpu_reset(&(*added)->fpu);
	space->threads++;
	guest.threads++;
	fiber_yield();
	return 0;
}

/* Scripted spaces have no host processes to keep together. */
int template_set_create(struct platform *platform, struct template_set **created)
{
	*created = NULL;
	return 0;
}

void template_set_put(struct template_set *template_set)
{
}

void template_set_list_processes(const struct template_set *template_set,
				 pid_t pids[TEMPLATE_SET_PROCESSES])
{
	memset(pids, 0, TEMPLATE_SET_PROCESSES * sizeof(*pids));
}

int space_create(struct platform *platform, struct template_set *template_set, struct space **space,
		 struct thread **first)
{
	if (is_out_of_threads())
		return -EAGAIN;

	struct space *created = calloc(1, sizeof(*created));
	add_thread(created, first);
	*space = created;
	return 0;
}

int space_fork(struct thread *parent, struct space **space, struct thread **first)
{
	return space_create(&guest, NULL, space, first);
}

int thread_create(struct thread *creator, struct thread **created)
{
	return is_out_of_threads() ? -EAGAIN : add_thread(creator->space, created);
}

void thread_release(struct thread *thread)
{
	attempt_end(&thread->attempts);
	thread->space->threads--;
	guest.threads--;
	free(thread);
}

void space_destroy(struct space *space)
{
	ASSERT(space->threads == 0);
	free(space);
}

void space_kill(struct space *space)
{
	if (space->dead)
		return;
	space->dead = true;
	LIST_EACH(thread, &guest.waiting, struct thread, link) {
		if (thread->space == space)
			fiber_wake(thread->task->fiber);
	}
	if (space->died)
		space->died(space->died_context);
}

void space_on_death(struct space *space, void (*died)(void *context), void *context)
{
	space->died = died;
	space->died_context = context;
}

size_t space_thread_count(const struct space *space)
{
	return space->threads;
}

int thread_get_fpu(struct thread *thread, struct fpu_state *state)
{
	*state = thread->fpu;
	return 0;
}

void thread_set_fpu(struct thread *thread, const struct fpu_state *state)
{
	ASSERT(fpu_valid(state));
	thread->fpu = *state;
}

struct cpu_time space_cpu_time(struct space *space)
{
	return (struct cpu_time){.user = guest.now - START_TIME};
}

nanos thread_cpu_time(struct thread *thread)
{
	return guest.now - START_TIME;
}

struct patch_area *space_patch_areas(struct space *space)
{
	return space->patch_areas;
}

struct space_on_host space_on_host(const struct space *space)
{
	return (struct space_on_host){0};
}

struct thread_on_host thread_on_host(const struct thread *thread)
{
	return (struct thread_on_host){0};
}

void space_on_reaped(struct space *space, void (*reaped)(void *context, const struct rusage *usage),
		     void *context)
{
	if (reaped)
		reaped(context, &(struct rusage){0});
}

/* Mappings. The real platforms assert the same. */

static void check_range(guest_addr address, uint64_t length)
{
	guest_addr limit = platform_layout(&guest)->limit;

	ASSERT(address <= limit && length <= limit - address);
}

void thread_map(struct thread *thread, const struct host_mapping *mapping)
{
	check_range(mapping->address, mapping->length);
}

void thread_unmap(struct thread *thread, guest_addr address, uint64_t length)
{
	check_range(address, length);
}

void thread_protect(struct thread *thread, guest_addr address, uint64_t length, int prot)
{
	check_range(address, length);
}

void thread_advise(struct thread *thread, guest_addr address, uint64_t length, int advice)
{
	check_range(address, length);
}

void thread_remap(struct thread *thread, struct address_range from, struct address_range to,
		  bool keep_old)
{
	ASSERT(to.start < to.end);
	check_range(from.start, from.end - from.start);
	check_range(to.start, to.end - to.start);
}

int thread_commit(struct thread *thread)
{
	fiber_yield();
	if (thread->space->dead)
		return -EFAULT;
	return failure_strikes(FAILING_ALLOCATION) ? -ENOMEM : 0;
}

/* Memory. */

static size_t allowance(guest_addr address, size_t size)
{
	check_range(size ? address : 0, size);
	size = address < LOWEST_ADDRESS || failure_strikes(FAILING_COPY)
		       ? 0
		       : MIN(size, guest.bytes_left);
	guest.bytes_left -= size;
	return size;
}

static struct input find_bytes_at(guest_addr address)
{
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++) {
		struct input bytes = guest.step.pointed_to[i];
		size_t skipped = address - (uintptr_t)bytes.bytes;

		if (skipped < bytes.length)
			return (struct input){bytes.bytes + skipped, bytes.length - skipped};
	}
	return guest.next_record < guest.step.record_count ? guest.step.records[guest.next_record++]
							   : (struct input){(const uint8_t *)""};
}

size_t space_read(struct space *space, void *to, guest_addr from, size_t size)
{
	size = allowance(from, size);
	if (size > 0) {
		struct input bytes = find_bytes_at(from);

		input_fill(&bytes, to, size);
	}
	return size;
}

/* Nothing is kept. Reading it lets the sanitizer see a copy from out of bounds. */
size_t space_write(struct space *space, guest_addr to, const void *from, size_t size)
{
	static uint8_t sink[BYTES_A_STEP];

	size = allowance(to, size);
	if (size == 0)
		return 0;
	memcpy(sink, from, size);
	check_initialized(sink, size);
	return size;
}

size_t thread_read(struct thread *thread, void *to, guest_addr from, size_t size)
{
	return space_read(thread->space, to, from, size);
}

size_t thread_read_sent(struct thread *thread, void *to, guest_addr from, size_t size)
{
	return 0;
}

size_t thread_write(struct thread *thread, guest_addr to, const void *from, size_t size,
		    bool cannot_fault)
{
	return space_write(thread->space, to, from, size);
}

int thread_compare_exchange(struct thread *thread, guest_addr address, uint32_t *expected,
			    uint32_t desired)
{
	fiber_yield();
	return address < LOWEST_ADDRESS || failure_strikes(FAILING_COPY) ? -EFAULT : 0;
}

/* These have no effect that the sentry can see. */

void thread_await_start(struct thread *thread)
{
}

void thread_pin(struct thread *thread, const cpu_set_t *cpus)
{
}

void thread_allow_execution(struct thread *thread, guest_addr address, struct address_range range)
{
}

void thread_flush_writes(struct thread *thread)
{
}

void thread_patch_call(struct thread *thread, const struct registers *regs, long number,
		       struct address_range text, int prot, guest_addr area)
{
}

/* Shortcuts. */

struct shortcuts *thread_shortcuts(struct thread *thread)
{
	return has_shortcuts ? &thread->shortcuts : NULL;
}

struct name_cache *platform_name_cache(struct platform *platform)
{
	return has_shortcuts ? (struct name_cache *)name_cache : NULL;
}

uint8_t *thread_deferred_writes(struct thread *thread)
{
	static uint8_t bytes[DEFERRED_WRITE_BYTES] = "deferred";

	return bytes;
}

void platform_wake_futex_place(struct futex_place *place)
{
}

struct futex_board *space_futex_board(struct space *space)
{
	return has_shortcuts ? &space->futex_board : NULL;
}

void platform_erase_names(struct platform *platform)
{
	memset(name_cache + sizeof(struct name_cache), 0,
	       sizeof(name_cache) - sizeof(struct name_cache));
}

struct spare_room thread_spare_room(struct thread *thread, size_t wanted)
{
	return (struct spare_room){thread->spare_room, 0, MIN(wanted, SPARE_ROOM_BYTES)};
}
