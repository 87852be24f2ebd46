/*
 * Patching of hot call sites, which saves the signal that a trapped call costs.
 *
 * SYSCALL is two bytes long and a far enough jump is five, so there are two ways:
 *
 *	mov $N, %eax; syscall	the move becomes the jump, and SYSCALL stays;
 *	anything else		SYSCALL becomes a short jump to the padding after a nearby RET,
 *				which becomes the jump.
 *
 * Each replaces one whole instruction by one atomic store, so other threads see the old code or the
 * new, and every return address and restart point stays valid. The jump leads to a trampoline that
 * loads the return address into %rcx, as SYSCALL does, and goes to the stub through %gs.
 *
 * The guest may have taken the GS base for itself. So the trampoline first checks that the base
 * lies in the stub's window, and that the mailbox there has this thread's FS base. If not, it
 * makes an ordinary call, which traps. It has no stack, and may change only %rcx and %r11, not
 * even the flags.
 */
#include <string.h>
#include <sys/mman.h>

#include "platform/seccomp/patch.h"

#define CACHE_LINE 64
#define JUMP_BYTES 5
#define MOVE_BYTES 5
#define SHORT_JUMP_REACH 127
#define CODE_AROUND 160
#define PADDING_ALIGNMENT 8

#define OPCODE_MOVE_EAX 0xb8
#define OPCODE_JUMP 0xe9
#define OPCODE_SHORT_JUMP 0xeb
#define OPCODE_RETURN 0xc3
#define OPCODE_BREAKPOINT 0xcc
#define PREFIX_OPERAND_SIZE 0x66
#define PREFIX_CODE_SEGMENT 0x2e
#define PREFIX_REX 0x40
#define PREFIX_REX_MASK 0xf0

/* What one ORDER_STORE writes. */
#define STORE_BYTES (4 * sizeof(uint64_t))

struct __attribute__((packed)) trampoline {
	uint8_t move[MOVE_BYTES]; /* the instruction that the jump replaced, or a no-op */
	struct __attribute__((packed)) {
		uint8_t read_gs[10];
		uint32_t minus_window; /* its upper half, with the bytes swapped */
		uint8_t trap_unless_zero[4];
		uint8_t read_fs[13];
		uint32_t tls_offset;
		uint8_t trap_unless_equal[9];
	} check;
	uint8_t load_rcx[3];
	int32_t return_distance;
	uint8_t jump_through_gs[4];
	uint32_t entry_offset;
};
_Static_assert(sizeof(struct trampoline) == 2 * STORE_BYTES, "two orders write it");

/* A snapshot keeps trampolines among the guest's pages, and a later release must run them. */
_Static_assert(MAILBOX_PATCHED_ENTRY == 168 && offsetof(struct mailbox, loaded_tls) == 184,
	       "stored trampolines have these offsets");

static const struct trampoline model = {
	.move = {0x0f, 0x1f, 0x44, 0x00, 0x00},
	/* rdgsbase %rcx; bswap %rcx; lea minus_window(%rcx), %ecx */
	.check.read_gs = "\xf3\x48\x0f\xae\xc9\x48\x0f\xc9\x8d\x89",
	/* jrcxz 1f; syscall; 1: */
	.check.trap_unless_zero = "\xe3\x02\x0f\x05",
	/* rdfsbase %r11; not %r11; mov %gs:tls_offset, %rcx */
	.check.read_fs = "\xf3\x49\x0f\xae\xc3\x49\xf7\xd3\x65\x48\x8b\x0c\x25",
	.check.tls_offset = offsetof(struct mailbox, loaded_tls),
	/* lea 1(%rcx, %r11), %rcx; jrcxz 1f; syscall; 1: */
	.check.trap_unless_equal = "\x4a\x8d\x4c\x19\x01\xe3\x02\x0f\x05",
	.load_rcx = {0x48, 0x8d, 0x0d},
	.jump_through_gs = {0x65, 0xff, 0x24, 0x25},
	.entry_offset = MAILBOX_PATCHED_ENTRY,
};

/* A copy of the guest's code around a call site. */
struct code {
	guest_addr start, end;
	bool alone; /* no other thread can run it meanwhile */
	uint8_t bytes[2 * CODE_AROUND];
};

bool patch_count_trap(struct space *space, guest_addr site)
{
	__auto_type counter = &space->sites[hash_pair(site, 0) % SITE_COUNTERS];

	if (counter->site != site) {
		/*
		 * When two call sites share a counter, the one that traps more often ends up owning
		 * it.
		 */
		if (counter->traps > 0 && counter->traps < TRAPS_BEFORE_PATCH) {
			counter->traps--;
			return false;
		}
		counter->site = site;
		counter->traps = 0;
	}
	return ++counter->traps == TRAPS_BEFORE_PATCH;
}

static uint8_t *code_at(struct code *code, guest_addr address)
{
	return code->bytes + (address - code->start);
}

static bool code_is(struct code *code, guest_addr address, const void *bytes, size_t size)
{
	return address >= code->start && address + size <= code->end &&
	       memcmp(code_at(code, address), bytes, size) == 0;
}

static bool code_byte_is(struct code *code, guest_addr address, uint8_t byte)
{
	return code_is(code, address, &byte, 1);
}

/* The address of a word that contains these bytes and can be stored atomically, or 0. */
static guest_addr word_around(const struct code *code, guest_addr address, size_t size)
{
	guest_addr word = MIN(address, ALIGN_DOWN(address, CACHE_LINE) + CACHE_LINE - sizeof(word));

	if (address + size > word + sizeof(word)) {
		if (!code->alone)
			return 0;
		word = address + size - sizeof(word);
	}
	return word >= code->start && word + sizeof(word) <= code->end ? word : 0;
}

static bool follows_move(struct code *code, guest_addr site, long number)
{
	uint8_t move[MOVE_BYTES] = {OPCODE_MOVE_EAX};
	guest_addr start = site - MOVE_BYTES;

	memcpy(move + 1, &(uint32_t){number}, sizeof(uint32_t));
	if (start <= code->start || !code_is(code, start, move, sizeof(move)))
		return false;
	/*
	 * If the byte before may be a REX prefix, the instruction could be a move to %r8d, and not
	 * to %eax.
	 */
	return (*code_at(code, start - 1) & PREFIX_REX_MASK) != PREFIX_REX &&
	       word_around(code, start, JUMP_BYTES);
}

/* The length of the filler instruction at `address`, or 0. */
static size_t filler_length(struct code *code, guest_addr address)
{
	static const struct {
		size_t length;
		uint8_t bytes[8];
	} fillers[] = {
		{1, {OPCODE_BREAKPOINT}}, {1, {0x90}},
		{3, {0x0f, 0x1f, 0x00}},  {4, {0x0f, 0x1f, 0x40}},
		{5, {0x0f, 0x1f, 0x44}},  {7, {0x0f, 0x1f, 0x80}},
		{8, {0x0f, 0x1f, 0x84}},
	};
	guest_addr next = address;

	while (code_byte_is(code, next, PREFIX_OPERAND_SIZE) ||
	       code_byte_is(code, next, PREFIX_CODE_SEGMENT))
		next++;
	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++) {
		if (code_is(code, next, fillers[i].bytes, fillers[i].length))
			return next - address + fillers[i].length;
	}
	return 0;
}

/* Padding between a RET and an aligned address is never executed, so it can hold a jump. */
static bool is_dead_padding(struct code *code, guest_addr start)
{
	if (!code_byte_is(code, start - 1, OPCODE_RETURN))
		return false;

	guest_addr end = start;
	while (end % PADDING_ALIGNMENT != 0 || end == start) {
		size_t length = filler_length(code, end);

		if (length == 0)
			return false;
		end += length;
	}
	/* Go pads with single bytes, and well past the next multiple of eight. */
	while (code_byte_is(code, start, OPCODE_BREAKPOINT) &&
	       code_byte_is(code, end, OPCODE_BREAKPOINT))
		end++;
	return end - start >= JUMP_BYTES && word_around(code, start, JUMP_BYTES);
}

static guest_addr find_padding(struct code *code, guest_addr after_site)
{
	for (guest_addr distance = 1; distance <= SHORT_JUMP_REACH; distance++) {
		if (is_dead_padding(code, after_site + distance))
			return after_site + distance;
		if (is_dead_padding(code, after_site - distance))
			return after_site - distance;
	}
	return 0;
}

MAY_BLOCK static void queue_replacement(struct thread *thread, struct code *code,
					guest_addr address, const uint8_t *bytes, size_t size)
{
	struct order order = {ORDER_STORE_ATOMIC, {word_around(code, address, size)}};

	memcpy(code_at(code, address), bytes, size);
	memcpy(&order.arguments[1], code_at(code, order.arguments[0]), sizeof(uint64_t));
	channel_queue(thread, order, NULL);
}

MAY_BLOCK static void queue_jump(struct thread *thread, struct code *code, guest_addr from,
				 guest_addr to)
{
	uint8_t jump[JUMP_BYTES] = {OPCODE_JUMP};

	memcpy(jump + 1, &(uint32_t){to - (from + JUMP_BYTES)}, sizeof(uint32_t));
	queue_replacement(thread, code, from, jump, sizeof(jump));
}

MAY_BLOCK static void queue_trampoline(struct thread *thread, guest_addr address,
				       guest_addr after_site, const uint8_t *move)
{
	guest_addr page = ALIGN_DOWN(address, PAGE_BYTES);
	struct trampoline trampoline = model;

	trampoline.check.minus_window = -__builtin_bswap32(thread->space->platform->window >> 32);
	trampoline.return_distance =
		(int32_t)(after_site - address - offsetof(struct trampoline, jump_through_gs));
	if (move)
		memcpy(trampoline.move, move, MOVE_BYTES);
	/* Such a CPU could not run the check, and on it no guest can set a GS base. */
	if (!registers_tls_needs_no_call())
		memcpy(&trampoline.check,
		       (uint8_t[]){OPCODE_SHORT_JUMP, sizeof(trampoline.check) - 2}, 2);

	thread_protect(thread, page, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC);
	for (size_t done = 0; done < sizeof(trampoline); done += STORE_BYTES) {
		struct order order = {ORDER_STORE, {address + done}};

		memcpy(&order.arguments[1], (char *)&trampoline + done, STORE_BYTES);
		channel_queue(thread, order, NULL);
	}
	thread_protect(thread, page, PAGE_BYTES, PROT_READ | PROT_EXEC);
}

/* The address for one more trampoline in `start`'s area, or 0. */
static guest_addr allocate_trampoline(struct space *space, guest_addr start)
{
	for (size_t i = 0; i < PATCH_AREAS; i++) {
		struct patch_area *area = &space->patch_areas[i];

		if (area->start && area->start != start)
			continue;
		if (area->used == PATCH_AREA_BYTES)
			return 0;
		area->start = start;
		area->used += sizeof(struct trampoline);
		return start + area->used - sizeof(struct trampoline);
	}
	return 0;
}

void thread_patch_call(struct thread *thread, const struct registers *regs, long number,
		       struct address_range text, int prot, guest_addr area)
{
	guest_addr after_site = regs->rip;
	guest_addr site = after_site - SYSCALL_INSTRUCTION_BYTES;
	struct code code = {MAX(text.start, site - CODE_AROUND), MIN(text.end, site + CODE_AROUND),
			    .alone = thread->space->threads_in_use == 1};
	size_t size = code.end - code.start;

	if (space_read(thread->space, code.bytes, code.start, size) != size ||
	    !code_is(&code, site, "\x0f\x05", SYSCALL_INSTRUCTION_BYTES))
		return;

	bool by_move = follows_move(&code, site, number);
	guest_addr jump = by_move ? site - MOVE_BYTES : find_padding(&code, after_site);
	if (!jump || (!by_move && !word_around(&code, site, SYSCALL_INSTRUCTION_BYTES)))
		return;
	guest_addr trampoline = allocate_trampoline(thread->space, area);
	if (!trampoline)
		return;

	guest_addr first_page = ALIGN_DOWN(MIN(jump, site), PAGE_BYTES);
	uint64_t length = ALIGN_UP(MAX(jump + JUMP_BYTES, after_site), PAGE_BYTES) - first_page;
	queue_trampoline(thread, trampoline, after_site, by_move ? code_at(&code, jump) : NULL);
	thread_protect(thread, first_page, length, prot | PROT_WRITE);
	queue_jump(thread, &code, jump, trampoline);
	if (!by_move)
		queue_replacement(thread, &code, site,
				  (uint8_t[]){OPCODE_SHORT_JUMP, jump - after_site},
				  SYSCALL_INSTRUCTION_BYTES);
	thread_protect(thread, first_page, length, prot);
	thread_commit(thread);
}

/*
 * A trampoline has no unwind tables, so the state that a signal handler sees must never point into
 * one.
 */
bool patch_leave_trampoline(struct space *space, struct registers *regs, bool has_called)
{
	for (size_t i = 0; i < PATCH_AREAS; i++) {
		const struct patch_area *area = &space->patch_areas[i];
		struct trampoline trampoline;
		guest_addr start = ALIGN_DOWN(regs->rip, sizeof(trampoline));

		if (regs->rip - area->start >= area->used ||
		    space_read(space, &trampoline, start, sizeof(trampoline)) != sizeof(trampoline))
			continue;
		regs->rip = start + offsetof(struct trampoline, jump_through_gs) +
			    trampoline.return_distance;
		if (has_called)
			regs->rcx = regs->rip;
		else
			regs->rip -= SYSCALL_INSTRUCTION_BYTES +
				     (trampoline.move[0] == OPCODE_MOVE_EAX ? MOVE_BYTES : 0);
		return true;
	}
	return false;
}
