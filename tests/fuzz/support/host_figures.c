#include "support/host_figures.h"

#include <string.h>

#include "platform/platform.h"

/* The program's first page, and some of those that phrases map. */
static const struct address_range written[] = {
	{0x200000, 0x202000}, {0x204000, 0x205000}, {0x220000, 0x221000}, {0x400000, 0x401000}};

static size_t list_regions(const struct figures_query *query, struct region_figures *regions)
{
	size_t count = 0;

	for (const struct address_range *range = written; range < written + ARRAY_SIZE(written);
	     range++) {
		if (range->start >= query->start && range->end <= query->end)
			regions[count++] = (struct region_figures){
				range->start, range->end, {PAGE_BYTES, PAGE_BYTES, PAGE_BYTES}};
	}
	return count * sizeof(*regions);
}

static size_t list_pages(const struct figures_query *query, uint8_t *states, size_t capacity)
{
	static const uint8_t kinds[] = {PAGE_PRESENT | PAGE_EXCLUSIVE, 0, PAGE_SWAPPED,
					PAGE_PRESENT | PAGE_OF_FILE};
	size_t count = MIN((query->end - query->start) / PAGE_BYTES, capacity);

	for (size_t i = 0; i < count; i++)
		states[i] = kinds[i % ARRAY_SIZE(kinds)];
	return count;
}

ssize_t scripted_ask_host(const struct figures_query *query, void *answer, size_t capacity)
{
	/* Others run while the real launcher is asked. */
	fiber_yield();
	switch (query->subject) {
	case FIGURES_OF_PROCESS:
		*(struct process_figures *)answer =
			(struct process_figures){MIB, MIB, MIB, 4 * MIB, .counts = {9, 1, 2}};
		return sizeof(struct process_figures);
	case FIGURES_OF_THREAD:
		*(struct thread_figures *)answer = (struct thread_figures){SECOND, 1, 70, 30};
		return sizeof(struct thread_figures);
	case FIGURES_OF_SANDBOX:
		*(struct sandbox_figures *)answer = (struct sandbox_figures){9 * MIB, MIB, MIB};
		return sizeof(struct sandbox_figures);
	case FIGURES_OF_REGIONS:
		return (ssize_t)list_regions(query, answer);
	case FIGURES_OF_PAGES:
		return (ssize_t)list_pages(query, answer, capacity);
	case FIGURES_OF_OWN_PAGES:
		memcpy(answer, written, sizeof(written));
		return sizeof(written);
	default:
		return 0;
	}
}
