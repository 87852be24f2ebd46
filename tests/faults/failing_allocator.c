/*
 * Linked into a copy of the program, with --wrap, to fail one allocation in each run: the first
 * whose chain of callers has not failed before. The chains that have are kept in the file that
 * FAULT_LEDGER names, which all the processes of a sandbox share. So running until a run fails
 * nothing tries every way in which a workload allocates. If FAULT_PROGRAM is set, only programs
 * that were started under that name take part.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include "base/macros.h"

#define LEDGER_SLOTS 65536

/* tests/system/support/faults.py knows the first two fields. */
struct ledger {
	uint64_t callers;	/* how many make a chain; 0 once an allocation has failed */
	uint64_t in_libseccomp; /* whether that was one of libseccomp's */
	uint64_t chains[LEDGER_SLOTS];
};

struct chain {
	uint64_t hash;
	size_t length;
};

static struct ledger *ledger;
static bool in_libseccomp;

__attribute__((constructor)) static void open_ledger(void)
{
	const char *path = getenv("FAULT_LEDGER"), *only = getenv("FAULT_PROGRAM");

	if (only && strcmp(only, program_invocation_short_name) != 0)
		return;

	int fd = path ? open(path, O_RDWR) : -1;
	if (fd < 0 || ftruncate(fd, sizeof(*ledger)) < 0)
		abort();
	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *context, void *argument)
{
	struct chain *chain = argument;
	uint64_t address = _Unwind_GetIP(context);
	uint64_t offset = address - (uintptr_t)open_ledger;

	/* A shared library lies elsewhere in each run. */
	if (offset + GIB > 2 * GIB)
		return _URC_END_OF_STACK;
	chain->hash = (chain->hash ^ offset) * 0x9e3779b97f4a7c15ULL;
	chain->hash ^= chain->hash >> 29;
	/* The first two are this file's. */
	return ++chain->length < ledger->callers + 2 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static __attribute__((noinline)) bool must_fail(void)
{
	static bool unwinding;
	struct chain chain = {0};

	if (!ledger || !ledger->callers || unwinding)
		return false;
	unwinding = true;
	_Unwind_Backtrace(add_caller, &chain);
	unwinding = false;

	size_t slot = chain.hash % LEDGER_SLOTS;
	for (; ledger->chains[slot]; slot = (slot + 1) % LEDGER_SLOTS) {
		if (ledger->chains[slot] == chain.hash)
			return false;
	}
	if (!__atomic_exchange_n(&ledger->callers, 0, __ATOMIC_SEQ_CST))
		return false;
	ledger->chains[slot] = chain.hash;
	ledger->in_libseccomp = in_libseccomp;
	errno = ENOMEM;
	return true;
}

#define WRAP(type, name, failure, parameters, arguments)                                           \
	type __real_##name parameters;                                                             \
	type __wrap_##name parameters;                                                             \
	type __wrap_##name parameters                                                              \
	{                                                                                          \
		return must_fail() ? (failure) : __real_##name arguments;                          \
	}

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *block, size_t size), (block, size))
WRAP(int, heap_charge, -ENOMEM, (size_t size), (size))
WRAP(int, memfd_create, -1, (const char *name, unsigned flags), (name, flags))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int prot, int flags, int fd, off_t offset),
     (at, size, prot, flags, fd, offset))

#define NOTE_LIBSECCOMP(name, parameters, arguments)                                               \
	int __real_##name parameters;                                                              \
	int __wrap_##name parameters;                                                              \
	int __wrap_##name parameters                                                               \
	{                                                                                          \
		in_libseccomp = true;                                                              \
		int result = __real_##name arguments;                                              \
		in_libseccomp = false;                                                             \
		return result;                                                                     \
	}

NOTE_LIBSECCOMP(seccomp_export_bpf, (void *filter, int fd), (filter, fd))
NOTE_LIBSECCOMP(seccomp_rule_add_array,
		(void *filter, uint32_t action, int call, unsigned count, const void *conditions),
		(filter, action, call, count, conditions))
