/*
 * A lying stub. One fiber uses a thread as the sentry would; the input says how, and then what the
 * stub writes in its mailbox and which held calls it makes. No host process is behind the thread.
 */
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/heap.h"
#include "platform/spaces/internal.h"
#include "support/input.h"

#define NO_SUCH_PROCESS INT32_MAX /* the host's ids end at 2^22 */
#define MAX_COPY (2 * MAILBOX_DATA_BYTES)

static void run(struct thread *thread, struct registers *regs, struct stop *stop)
{
	run_until_event(thread, regs, stop);
}

static const struct platform_kind kind = {.uses_parcels = true, .run = run};
static struct platform platform = {
	.kind = &kind, .layout.limit = INT64_MAX, .max_threads = 1, .max_slots = 1};
static struct lane lane = {.platform = &platform};
static struct thread *thread;
static struct input input;
static bool in_use;
static size_t approvals_left;

static void start(void)
{
	struct list *lists[] = {&platform.spaces,   &platform.unborn, &platform.to_wake,
				&platform.spinning, &lane.busy,	      &lane.parked};
	struct space *space;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		list_init(lists[i]);
	platform.slots_fd = memfd_create("mailboxes", 0);
	ASSERT(ftruncate(platform.slots_fd, SLOT_BYTES) == 0);
	ASSERT(space_allocate(&lane, &space, &thread) == 0);
	thread_register(thread, NO_SUCH_PROCESS);

	char *end = (char *)(thread->box + 1);
	ASAN_POISON_MEMORY_REGION(end, thread->slot + SLOT_BYTES - end);
}

/* The sentry's side. */

static void run_guest(void)
{
	struct registers regs = {0};
	struct stop stop;

	thread_run(thread, &regs, &stop);
	ASSERT(stop.reason != STOP_FAULT || is_fault_signal(stop.fault.signal));
	ASSERT(stop.reason != STOP_COMMIT_FAILED ||
	       (stop.number < 0 && stop.number > -ERESTARTSYS));
}

static void copy(bool write)
{
	guest_addr address = input_number(&input);
	size_t size = 1 + input_number(&input) % MAX_COPY;
	void *buffer = calloc(1, size);

	ASSERT((write ? thread_write(thread, address, buffer, size, true)
		      : thread_read(thread, buffer, address, size)) <= size);
	free(buffer);
}

static void order_a_mapping(void)
{
	AUTO(host_fd) struct host_fd *file = host_fd_adopt(dup(platform.slots_fd));

	approvals_left++;
	thread_map(thread, &(struct host_mapping){MIB, PAGE_BYTES, PROT_READ, .file = file});
}

static void use_thread(void *unused)
{
	struct fpu_state fpu = {0};
	uint32_t word = 0;

	while (input.length > 0 && !thread->space->dead) {
		uint8_t choice = input_byte(&input) % 8;

		if (choice == 0)
			run_guest();
		else if (choice <= 2)
			copy(choice == 2);
		else if (choice == 3)
			order_a_mapping();
		else if (choice == 4)
			ASSERT(thread_commit(thread) > -ERESTARTSYS);
		else if (choice == 5)
			thread_get_fpu(thread, &fpu);
		else if (choice == 6)
			thread_set_fpu(thread, &fpu);
		else
			thread_compare_exchange(thread, MIB, &word, 1);
	}
	in_use = false;
}

/* The stub's side. */

static void make_held_call(long number, const uint64_t arguments[6])
{
	struct seccomp_data call = {.nr = (int)number};

	memcpy(call.args, arguments, sizeof(call.args));
	held_call_receive(&lane, NO_SUCH_PROCESS, &call, 0);
	if (!list_linked(&thread->wake_link) || !thread->approve)
		return;
	/* Only the call that was ordered, and only as often. */
	ASSERT(approvals_left-- > 0 && number == SYS_mmap);
	ASSERT(arguments[0] == MIB && arguments[1] == PAGE_BYTES && arguments[2] == PROT_READ);
	ASSERT(arguments[3] == (MAP_FIXED | MAP_PRIVATE) && arguments[5] == 0);
	ASSERT(thread->approved_file && arguments[4] == (uint64_t)thread->approved_file->number);
}

static void post_event(struct mailbox *box)
{
	box->event = input_byte(&input) % 8;
	box->result = (int64_t)input_number(&input);
	box->fault.signal = input_byte(&input);
	box->fpu_offset = input_number(&input);
	for (size_t i = 0; i < HINTS_PER_CALL; i++) {
		box->inputs[i].address = input_number(&input);
		box->inputs[i].offset = input_number(&input);
		box->inputs[i].size = input_number(&input);
	}
	box->event_number = box->command_number;
	make_held_call(CALL_DOORBELL, (uint64_t[6]){0});
}

static void scribble(struct mailbox *box)
{
	size_t offset = input_number(&input) % offsetof(struct mailbox, data);
	struct input bytes = input_record(&input);

	memcpy((char *)box + offset, bytes.bytes, MIN(bytes.length, PAGE_BYTES));
}

static void act_as_stub(void)
{
	struct mailbox *box = thread->box;
	uint8_t choice = input_byte(&input);
	const struct order *order = &box->orders[choice / 8 % MAX_ORDERS];

	if (choice % 8 < 3)
		post_event(box);
	else if (choice % 8 < 5)
		make_held_call(order->number, order->arguments);
	else if (choice % 8 == 5)
		scribble(box);
	else if (choice % 8 == 6)
		channel_collect(thread);
	else
		thread_interrupt(thread);
}

static void revive(void)
{
	channel_close(thread);
	held_call_note_progress(thread);
	thread->space->dead = false;
	thread->order_error = 0;
	thread->write_count = thread->data_used = thread->large_copies = 0;
	memset(thread->inputs, 0, sizeof(thread->inputs));
	memset(thread->box, 0, offsetof(struct mailbox, data));
	copy_init(thread);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!thread)
		start();
	fibers_trim();

	size_t heap_before = heap_in_use();
	input = (struct input){data, size};
	in_use = true;
	approvals_left = 0;
	ASSERT(fiber_create(use_thread, NULL));
	for (fibers_run(); in_use; fibers_run()) {
		if (input.length > 0)
			act_as_stub();
		else
			space_kill(thread->space);
	}
	revive();
	fibers_trim();
	ASSERT(heap_in_use() == heap_before && lane.busy_count + lane.parked_count == 0);
	return 0;
}
