/*
 * The allocator for everything that a guest can make the sentry hold. All of it counts against one
 * limit, so a resource with no limit of its own still runs out as ENOMEM.
 */
#pragma once

#include "base/macros.h"

/* These return NULL when the limit or the host refuses. */
void *heap_alloc(size_t size); /* zeroed */
void *heap_alloc_array(size_t count, size_t size);
void *heap_alloc_uninitialized(size_t size);
void *heap_resize(void *block, size_t size); /* on failure, `block` stays valid */
char *heap_strdup(const char *text);
char *heap_strndup(const char *text, size_t length);

void heap_free(void *block);

#define NEW(type) ((type *)heap_alloc(sizeof(type)))

/* AUTO(heap) frees any pointer variable. */
static inline void heap_cleanup(void *variable)
{
	heap_free(*(void **)variable);
}

/* Counts memory that lives elsewhere (a fiber's stack, a memfd). Returns 0 or -ENOMEM. */
int heap_charge(size_t size);
void heap_uncharge(size_t size);

void heap_set_limit(size_t bytes);
size_t heap_limit(void);
size_t heap_in_use(void);
/* Gives free pages back to the host once use has fallen well below its peak. Call it often. */
void heap_trim(void);
