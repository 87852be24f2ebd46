/*
 * What the sentry and the stub share.
 *
 * The stub lives in a 4 GiB window at the top of every guest address space:
 *
 *	0			its code, then struct stub_config	read-only
 *	STUB_STATUS_OFFSET	struct worker_status			shared, read-only
 *	SLOT_BYTES - PAGE_BYTES	its command line on the host		private
 *	SLOT_BYTES * (n + 1)	the slot of thread n			shared with the sentry
 *	STUB_NAMES_OFFSET	struct name_cache			shared, read-only
 *
 * A slot holds the thread's signal stack, then its mailbox. The two sides take turns: the sentry
 * publishes a command by advancing `command_number`, and the stub answers with an event by setting
 * `event_number` equal to it. The guest can write to its slots, so the sentry reads each field
 * once, and checks it.
 */
#pragma once

#include "arch/platform/stub/host.h"

#define STUB_WINDOW_BYTES 0x100000000
#define STUB_CONFIG_OFFSET 0x4000
#define STUB_STATUS_OFFSET 0x6000
#define STUB_NAMES_OFFSET (STUB_WINDOW_BYTES - 0x200000)

#define SLOT_BYTES 0x40000
#define ALL_SLOTS_BYTES (STUB_NAMES_OFFSET - SLOT_BYTES)
#define SLOT_COUNT (ALL_SLOTS_BYTES / SLOT_BYTES)
#define SLOT_STACK_BYTES 0x8000
/* Where vector state is saved when no signal frame holds it. The stub's stack starts just below. */
#define SLOT_FPU_OFFSET (SLOT_STACK_BYTES - 0xb00)

/*
 * The stub reaches the sentry by these calls, which its filter holds. The doorbell says that an
 * event is in the mailbox; the hello is a new thread's first call. They are real, harmless calls,
 * because a container's filter above ours refuses unknown numbers, and a refusal takes precedence
 * over holding.
 */
#define CALL_DOORBELL HARMLESS_CALL
#define CALL_HELLO OTHER_HARMLESS_CALL
/* The doorbell's answer to a thread that should do the rest of its waiting on a futex. */
#define DOORBELL_SLEEP 1

/* For the assembly code; checked below. */
#define MAILBOX_REGISTER(index) (8 * (index))
#define MAILBOX_SELF 160
#define MAILBOX_PATCHED_ENTRY 168
#define MAILBOX_FPU_OFFSET 176
#define MAILBOX_INTERRUPTED 180
#define CONFIG_FPU_FEATURES 0
#define BIRTH_SECRET 0
#define BIRTH_SLOT 8
#define BIRTH_FD 16
#define BIRTH_OFFSET 24

#ifndef __ASSEMBLER__

#include <linux/filter.h>
#include <signal.h>
#include <sys/mman.h>

#include "platform/platform.h"

#define INTERRUPT_SIGNAL SIGUSR1
#define MAX_ORDERS 24
#define MAX_WRITES 16
#define MAILBOX_DATA_BYTES (136 * KIB)
#define STUB_SITE_COUNTERS 32
/* A patch costs about as much as twenty traps. */
#define TRAPS_BEFORE_PATCH 32
#define MAX_FILTER_LENGTH 160
#define WORKER_ASLEEP (-1)
#define WORKER_MOVING (-2) /* awake, and on its way to another core */

/* The first bytes of the stub's code: offsets of its entry points. */
struct stub_header {
	uint32_t boot;
	uint32_t signal_entry;
	uint32_t signal_return;
	uint32_t serve;	      /* takes a mailbox, and waits there for the next command */
	uint32_t after_guess; /* where a host call that was guessed, and not ordered, returns to */
};

struct stub_config {
	uint64_t fpu_features;
	bool tls_needs_no_call;
	struct input_hint hints[HINTED_CALLS][HINTS_PER_CALL];
};

struct worker_status {
	int32_t cpu; /* where the worker is running, or one of the above */
};

/*
 * The steps by which the template sets itself up. It reads them from its mailbox's data before it
 * takes commands.
 */
struct boot_plan {
	struct address_range unmap[3];
	struct sock_filter filter[MAX_FILTER_LENGTH];
	uint16_t filter_length;
	bool wants_listener;
	int32_t done;	  /* a futex */
	int32_t listener; /* or a negative errno */
};

/* An order is a host call, by its number, or one of these. */
enum {
	ORDER_SAVE_FPU = -1,
	ORDER_COMPARE_EXCHANGE = -2, /* address, expected, desired; gives what was found */
	ORDER_STORE = -3,	     /* address, then four words */
	ORDER_STORE_ATOMIC = -4,     /* address, one word; atomic if within a cache line */
	ORDER_READ_CPU_CLOCK = -5,
	ORDER_RESET_CPU_CLOCK = -6,
	ORDER_COPY_IN = -7,  /* address, size, into the data; gives the bytes before a fault */
	ORDER_COPY_OUT = -8, /* the same, out of the data */
	ORDER_TOUCH = -9,    /* address; reads it, so that `fault` says why that fails */
};

struct order {
	int64_t number;
	uint64_t arguments[6];
};

/* The CPU lets any writable page be read, but process_vm_readv checks PROT_READ, so add it. */
static inline uint64_t host_prot(int prot)
{
	return prot & PROT_WRITE ? prot | PROT_READ : prot;
}

/* What the child of a clone order needs, in registers, before it has a stack. */
struct birth {
	uint64_t secret;
	guest_addr slot;
	int64_t fd; /* of the slots that a new process maps over its parent's; -1 for a thread */
	uint64_t offset;
};

/* Guest memory that travels in the mailbox's data. */
struct parcel {
	guest_addr address;
	uint32_t offset, size;
};

enum event {
	EVENT_DONE, /* the orders were carried out, up to one that gave a negative `result` */
	EVENT_TRAPPED_CALL,
	EVENT_PATCHED_CALL,
	EVENT_FOREIGN_CALL,
	EVENT_FAULT,
	EVENT_INTERRUPT,
	EVENT_BROKEN, /* the stub itself has faulted */
};

struct mailbox {
	struct registers regs;
	guest_addr self;
	guest_addr patched_entry;
	uint32_t fpu_offset; /* of the vector state in the slot; 0 while the CPU holds it */
	uint32_t interrupted;
	uint64_t loaded_tls, loaded_gs; /* the segment bases that the CPU holds */
	nanos cpu_clock_base;
	uint64_t resumed_at;
	/* Until it is set, a new thread would take a signal on its parent's stack. */
	uint32_t has_signal_stack;
	/* The traps of calls that the stub answered, which the sentry cannot count. */
	struct {
		uint16_t tag, traps;
	} sites[STUB_SITE_COUNTERS];

	/* Written by the stub. */
	_Alignas(64) uint32_t event_number;
	uint32_t event;
	int32_t cpu;
	uint32_t interrupts_seen;
	uint64_t run_cycles; /* since the guest was last resumed */
	int64_t result;	     /* of the last order, or the number of a call */
	struct parcel inputs[HINTS_PER_CALL];
	uint32_t interrupts_at_guess; /* `interrupts_seen`, before the event was posted */
	bool site_is_hot;

	/* Written by the sentry. */
	_Alignas(64) uint32_t command_number;
	uint32_t interrupts_sent;
	uint32_t input_limit;
	uint8_t order_count, write_count;
	bool resume;	     /* go back to the guest after the orders */
	bool deferred;	     /* the call has blocked, so the stub should not spin */
	bool is_copier;	     /* both sides wait on futexes, and it never rings the doorbell */
	bool guess_approved; /* the call that the stub guessed has carried out the first order */
	struct parcel writes[MAX_WRITES];
	struct order orders[MAX_ORDERS];
	struct birth birth;

	struct fault fault;
	_Alignas(64) struct futex_board futex_board; /* only in a space's first mailbox */
	struct shortcuts shortcuts;
	_Alignas(64) uint8_t data[MAILBOX_DATA_BYTES];
	uint8_t deferred_writes[DEFERRED_WRITE_BYTES];
};

_Static_assert(offsetof(struct mailbox, self) == MAILBOX_SELF, "");
_Static_assert(offsetof(struct mailbox, patched_entry) == MAILBOX_PATCHED_ENTRY, "");
_Static_assert(offsetof(struct mailbox, fpu_offset) == MAILBOX_FPU_OFFSET, "");
_Static_assert(offsetof(struct mailbox, interrupted) == MAILBOX_INTERRUPTED, "");
_Static_assert(offsetof(struct stub_config, fpu_features) == CONFIG_FPU_FEATURES, "");
_Static_assert(offsetof(struct birth, slot) == BIRTH_SLOT, "");
_Static_assert(offsetof(struct birth, fd) == BIRTH_FD, "");
_Static_assert(offsetof(struct birth, offset) == BIRTH_OFFSET, "");
_Static_assert(SLOT_STACK_BYTES + sizeof(struct mailbox) <= SLOT_BYTES, "");
_Static_assert(STUB_NAMES_OFFSET + NAME_CACHE_BYTES == STUB_WINDOW_BYTES, "");
_Static_assert(SLOT_FPU_OFFSET + FPU_MAX_BYTES <= SLOT_STACK_BYTES, "");
_Static_assert(STUB_CONFIG_OFFSET + sizeof(struct stub_config) <= STUB_STATUS_OFFSET, "");

/* For fields that the other side changes at any moment. */
#define SHARED_LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define SHARED_STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

#endif
