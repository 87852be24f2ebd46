#include "support/scripted_platform.h"

#include <stdlib.h>

#include "base/loop.h"
#include "sentry/task.h"
#include "support/script.h"

#define MAX_THREADS 32
#define LOWEST_ADDRESS 16
/* Past this a step's copies fault, or one huge length would take seconds. */
#define BYTES_A_STEP (256 * KIB)
#define LONGEST_SLEEP (10 * SECOND)
#define SLEEPS_A_STEP 3
#define TIME_OF_A_CLOCK_READ (10 * MICROSECOND)
#define START_TIME (1000000 * SECOND)
/* What the sanitizer fills new blocks with. */
#define UNINITIALIZED_BYTE 0xbe

struct space {
	size_t threads;
	bool dead;
	void (*died)(void *context);
	void *died_context;
};

struct thread {
	struct space *space;
	struct list link;  /* in `waiting`, while it is in thread_run() */
	struct task *task; /* the last to run on it */
	bool interrupted, chosen;
	struct fpu_state fpu;
};

static struct platform {
	struct kernel *kernel;
	struct input script;
	bool may_say_uninitialized;
	struct input records[SCRIPT_MAX_RECORDS];
	size_t record_count, next_record, bytes_left;
	unsigned stalls; /* since the last step */
	struct list waiting;
	size_t threads;
	nanos now;
} guest;

struct platform *scripted_platform(void)
{
	return &guest;
}

static bool looks_uninitialized(struct input input)
{
	return memmem(input.bytes, input.length,
		      (uint8_t[]){UNINITIALIZED_BYTE, UNINITIALIZED_BYTE}, 2);
}

void scripted_platform_begin(struct kernel *kernel, struct input program, struct input script)
{
	guest = (struct platform){
		.kernel = kernel,
		.script = script,
		.may_say_uninitialized =
			looks_uninitialized(program) || looks_uninitialized(script),
		.bytes_left = BYTES_A_STEP,
		.now = START_TIME,
	};
	list_init(&guest.waiting);
	kernel->boot_time = START_TIME;
}

void scripted_platform_end(void)
{
	ASSERT(guest.threads == 0);
	guest.kernel = NULL;
}

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!guest.kernel)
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
	LIST_EACH(thread, &guest.waiting, struct thread, link) {
		if (to_anyone || (uint8_t)task_id(thread->task) == guest.script.bytes[0]) {
			thread->chosen = true;
			fiber_wake(thread->task->fiber);
			return true;
		}
	}
	return false;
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

/* While the task whose turn it is cannot take it, ever stronger means keep the script going. */
void platform_wait(struct platform *platform, nanos deadline)
{
	if (fibers_ready())
		return;
	if (guest.script.length > 0 && give_step(false))
		return;

	if (++guest.stalls <= SLEEPS_A_STEP) {
		if (deadline > guest.now && deadline - guest.now <= LONGEST_SLEEP)
			guest.now = deadline;
	} else if (guest.stalls == SLEEPS_A_STEP + 1) {
		interrupt_blocked_calls();
	} else if (guest.script.length == 0 || !give_step(true)) {
		LIST_EACH(process, &guest.kernel->processes, struct process, kernel_link) {
			if (process->job.is_users_job)
				process_kill(process, SIGKILL);
		}
		/* A task that has been killed must end. */
		ASSERT(guest.stalls < 100);
	}
}

static struct stop stop_that_is_no_call(uint64_t choice)
{
	static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
	struct stop stop = {.reason = STOP_FAULT, .fault.signal = signals[choice / 4 % 5]};

	if (choice % 4 == 0)
		return (struct stop){.reason = STOP_INTERRUPT};
	if (choice % 4 == 1)
		return (struct stop){.reason = STOP_COMMIT_FAILED, .number = -ENOMEM};
	stop.fault.code = input_byte(&guest.script);
	stop.fault.address = input_number(&guest.script);
	return stop;
}

static void take_step(struct registers *regs, struct stop *stop)
{
	uint64_t *arguments[] = {&regs->rdi, &regs->rsi, &regs->rdx,
				 &regs->r10, &regs->r8,	 &regs->r9};

	input_byte(&guest.script);
	long number = (long)(input_number(&guest.script) % (SYSCALL_LIMIT + 20));
	for (size_t i = 0; i < script_argument_count(number); i++)
		*arguments[i] = input_number(&guest.script);
	*stop = number < SYSCALL_LIMIT ? (struct stop){.reason = STOP_CALL, .number = number}
				       : stop_that_is_no_call(number);

	guest.record_count = input_byte(&guest.script) & SCRIPT_MAX_RECORDS;
	for (size_t i = 0; i < guest.record_count; i++)
		guest.records[i] = input_record(&guest.script);
	guest.next_record = 0;
	guest.bytes_left = BYTES_A_STEP;
	guest.stalls = 0;
}

void thread_run(struct thread *thread, struct registers *regs, struct stop *stop)
{
	thread->task = CONTAINER_OF(regs, struct task, regs);
	thread->chosen = thread->interrupted = false;
	list_append(&guest.waiting, &thread->link);
	while (!thread->chosen && !thread->interrupted && !thread->space->dead)
		fiber_park();
	list_remove(&thread->link);

	if (thread->space->dead)
		*stop = (struct stop){.reason = STOP_DEAD};
	else if (thread->chosen)
		take_step(regs, stop);
	else
		*stop = (struct stop){.reason = STOP_INTERRUPT};
}

void thread_interrupt(struct thread *thread)
{
	thread->interrupted = true;
	if (list_linked(&thread->link))
		fiber_wake(thread->task->fiber);
}

/* Spaces and threads. Other fibers run while a real one is made, so they do here too. */

static int add_thread(struct space *space, struct thread **added)
{
	if (guest.threads == MAX_THREADS)
		return -EAGAIN;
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
	if (guest.threads == MAX_THREADS)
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
	return add_thread(creator->space, created);
}

void thread_release(struct thread *thread)
{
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
	return thread->space->dead ? -EFAULT : 0;
}

/* Memory. */

static size_t allowance(guest_addr address, size_t size)
{
	check_range(size ? address : 0, size);
	size = address < LOWEST_ADDRESS ? 0 : MIN(size, guest.bytes_left);
	guest.bytes_left -= size;
	return size;
}

size_t space_read(struct space *space, void *to, guest_addr from, size_t size)
{
	struct input record = {0};

	size = allowance(from, size);
	if (size > 0 && guest.next_record < guest.record_count)
		record = guest.records[guest.next_record++];
	if (size > 0)
		memset(to, 0, size);
	if (size > 0 && record.length > 0)
		memcpy(to, record.bytes, MIN(size, record.length));
	return size;
}

/* Nothing is kept. Reading it lets the sanitizer see a copy from out of bounds. */
size_t space_write(struct space *space, guest_addr to, const void *from, size_t size)
{
	static uint8_t sink[BYTES_A_STEP];
	uint8_t uninitialized[7];

	size = allowance(to, size);
	if (size == 0)
		return 0;
	memcpy(sink, from, size);
	memset(uninitialized, UNINITIALIZED_BYTE, sizeof(uninitialized));
	ASSERT(guest.may_say_uninitialized ||
	       !memmem(sink, size, uninitialized, sizeof(uninitialized)));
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
	return address < LOWEST_ADDRESS ? -EFAULT : 0;
}

/* These have no effect that the sentry can see. */

void thread_await_start(struct thread *thread)
{
}

void thread_pin(struct thread *thread, const cpu_set_t *cpus)
{
}

void thread_flush_writes(struct thread *thread)
{
}

void thread_patch_call(struct thread *thread, const struct registers *regs, long number,
		       struct address_range text, int prot, guest_addr area)
{
}

/* It has no shortcuts. */

struct shortcuts *thread_shortcuts(struct thread *thread)
{
	return NULL;
}

struct name_cache *platform_name_cache(struct platform *platform)
{
	return NULL;
}

uint8_t *thread_deferred_writes(struct thread *thread)
{
	return NULL;
}

void platform_wake_futex_place(struct futex_place *place)
{
}

struct futex_board *space_futex_board(struct space *space)
{
	return NULL;
}

void platform_erase_names(struct platform *platform)
{
}

struct spare_room thread_spare_room(struct thread *thread, size_t wanted)
{
	return (struct spare_room){0};
}
