/*
 * Code around a hot call site: a byte of flags, where the code starts in its page, where the site
 * is in it, and the code. The orders for the stub are carried out here, on a copy.
 */
#include <sys/mman.h>

#include "platform/seccomp/patch.h"
#include "support/input.h"

#define AREA 0x100000
#define TEXT (AREA + PAGE_BYTES)
#define PAGES 3 /* the first of the area, and two of text */
#define TEXT_PROT (PROT_READ | PROT_EXEC)
#define CACHE_LINE 64
#define JUMP_BYTES 5

static uint8_t memory[PAGES * PAGE_BYTES], original[sizeof(memory)];
static int protections[PAGES];
static struct platform platform = {.window = 0x7ffc00000000};
static struct space space;
static struct thread thread = {.space = &space};

static uint8_t *at(guest_addr address, size_t size)
{
	ASSERT(address >= AREA && address + size <= AREA + sizeof(memory));
	return memory + (address - AREA);
}

static void store(guest_addr address, const void *bytes, size_t size)
{
	memcpy(at(address, size), bytes, size);
	ASSERT(protections[(address - AREA) / PAGE_BYTES] & PROT_WRITE);
	ASSERT(protections[(address + size - 1 - AREA) / PAGE_BYTES] & PROT_WRITE);
}

#define REPLACE(type, name, ...)                                                                   \
	type __wrap_##name(__VA_ARGS__);                                                           \
	type __wrap_##name(__VA_ARGS__)

REPLACE(size_t, space_read, struct space *read, void *to, guest_addr from, size_t size)
{
	memcpy(to, at(from, size), size);
	return size;
}

REPLACE(void, thread_protect, struct thread *ordered, guest_addr address, uint64_t length, int prot)
{
	at(address, length);
	/* Other threads go on running this code. */
	ASSERT(address % PAGE_BYTES == 0 && (prot & PROT_EXEC));
	for (uint64_t done = 0; done < length; done += PAGE_BYTES)
		protections[(address + done - AREA) / PAGE_BYTES] = prot;
}

REPLACE(void, channel_queue, struct thread *ordered, struct order order, struct host_fd *file)
{
	guest_addr address = order.arguments[0];
	size_t size = sizeof(uint64_t) * (order.number == ORDER_STORE ? 4 : 1);

	ASSERT(order.number == (address < TEXT ? ORDER_STORE : ORDER_STORE_ATOMIC));
	ASSERT(address < TEXT || space.threads_in_use == 1 ||
	       address % CACHE_LINE + size <= CACHE_LINE);
	store(address, &order.arguments[1], size);
}

REPLACE(int, thread_commit, struct thread *ordered)
{
	return 0;
}

/* Follows the patched code to its trampoline and back, and then undoes the jumps that it passed. */
static void check_patch(guest_addr site, guest_addr trampoline)
{
	guest_addr after_site = site + SYSCALL_INSTRUCTION_BYTES;
	bool by_move = *at(site, 1) == 0x0f;
	guest_addr jump = by_move ? site - JUMP_BYTES : after_site + (int8_t)*at(site + 1, 1);
	struct registers called = {.rip = trampoline + 1}, interrupted = called;
	int32_t distance;

	memcpy(&distance, at(jump + 1, sizeof(distance)), sizeof(distance));
	ASSERT(by_move || *at(site, 1) == 0xeb);
	ASSERT(*at(jump, 1) == 0xe9 && jump + JUMP_BYTES + distance == trampoline);
	ASSERT(jump + JUMP_BYTES <= site || jump >= after_site);
	ASSERT(patch_leave_trampoline(&space, &called, true) && called.rip == after_site);
	ASSERT(patch_leave_trampoline(&space, &interrupted, false));
	ASSERT(interrupted.rip == (by_move ? jump : site));
	memcpy(at(jump, JUMP_BYTES), original + (jump - AREA), JUMP_BYTES);
	memcpy(at(site, 2), original + (site - AREA), 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	uint8_t flags = input_byte(&input);
	size_t start = input_number(&input) % (2 * PAGE_BYTES);
	size_t offset = (start + input_byte(&input)) % (2 * PAGE_BYTES - 1);
	guest_addr site = TEXT + offset;
	struct address_range text = {TEXT, TEXT + 2 * PAGE_BYTES};

	if (flags & 2)
		text = (struct address_range){ALIGN_DOWN(site, PAGE_BYTES),
					      ALIGN_DOWN(site, PAGE_BYTES) + PAGE_BYTES};
	memset(memory, 0, sizeof(memory));
	input_fill(&input, at(TEXT + start, 0), 2 * PAGE_BYTES - start);
	if (!(flags & 4))
		memcpy(at(site, 2), "\x0f\x05", 2);
	memcpy(original, memory, sizeof(memory));
	for (size_t i = 0; i < PAGES; i++)
		protections[i] = TEXT_PROT;
	space = (struct space){.platform = &platform, .threads_in_use = 1 + (flags & 1)};

	thread_patch_call(&thread, &(struct registers){.rip = site + SYSCALL_INSTRUCTION_BYTES},
			  flags >> 3, text, TEXT_PROT, AREA);
	if (space.patch_areas[0].used > 0)
		check_patch(site, AREA);
	for (size_t i = 0; i < PAGES; i++)
		ASSERT(protections[i] == TEXT_PROT);
	ASSERT(memcmp(memory + PAGE_BYTES, original + PAGE_BYTES, 2 * PAGE_BYTES) == 0);
	return 0;
}
