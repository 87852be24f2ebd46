/* What a call's pointers lead to, as a trace shows it. Long things are cut short. */
#pragma once

#include "base/text.h"
#include "syscalls/table.h"

struct mm;

struct guest_array {
	struct mm *mm;
	guest_addr address;
	uint64_t count; /* the next argument for an input; the call's result for an output */
};

static inline bool is_output(enum argument_kind kind)
{
	return kind >= ARG_OUT_BYTES;
}

/* Returns false, having added nothing, if the kind is no pointer or the memory is unreadable. */
bool show_memory(struct text *text, enum argument_kind kind, struct guest_array array);
