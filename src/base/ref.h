/* Reference counts. They are not atomic: one worker runs all kernel code. */
#pragma once

#include "base/macros.h"

struct ref {
	size_t count;
};

static inline void ref_init(struct ref *ref)
{
	ref->count = 1;
}

static inline void ref_get(struct ref *ref)
{
	ASSERT(ref->count > 0);
	ref->count++;
}

/* True when the last reference has gone. */
static inline bool ref_put(struct ref *ref)
{
	ASSERT(ref->count > 0);
	return --ref->count == 0;
}
