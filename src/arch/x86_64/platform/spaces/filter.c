/* Written as raw BPF, because libseccomp cannot test the instruction pointer. */
#include "platform/spaces/filter.h"

#include <asm/prctl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/base/seccomp.h"

#define PRIVATE (MAP_FIXED | MAP_PRIVATE)
#define SHARED (MAP_FIXED | MAP_SHARED)

static const struct stub_call unapproved[] = {
	CALL(futex,
	     "waits for the sentry or a thread; wait and wake only, inside the stub's window",
	     PINNED(1, FUTEX_WAIT, FUTEX_WAKE), .first_argument_in_window = true),
	CALL(rt_sigreturn, "leaves a signal that landed in the stub, and sets a signal stack"),
	CALL(clock_gettime, "reads the calling thread's CPU clock, and no other",
	     PINNED(0, CLOCK_THREAD_CPUTIME_ID)),
	CALL(sched_yield, "a guest's own yield, and waiting for an interrupt that is on its way"),
	CALL(arch_prctl, "sets the FS and GS bases on a CPU without FSGSBASE",
	     PINNED(0, ARCH_SET_FS, ARCH_SET_GS)),
};

static const struct stub_call approvable[] = {
	CALL(mmap, "maps memory or a file at an address that the sentry chose",
	     PINNED(3, PRIVATE, PRIVATE | MAP_NORESERVE, PRIVATE | MAP_ANONYMOUS,
		    PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, SHARED, SHARED | MAP_NORESERVE,
		    SHARED | MAP_ANONYMOUS, SHARED | MAP_ANONYMOUS | MAP_NORESERVE)),
	CALL(munmap, "removes a mapping"),
	CALL(mprotect, "changes a mapping's protection"),
	CALL(mremap, "resizes or moves a mapping",
	     PINNED(3, 0, MREMAP_MAYMOVE | MREMAP_FIXED,
		    MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP)),
	CALL(madvise, "discards pages or faults them in; declines huge ones; says what a fork does",
	     PINNED(2, MADV_DONTNEED, MADV_FREE, MADV_REMOVE, MADV_DONTFORK, MADV_DOFORK,
		    MADV_WIPEONFORK, MADV_KEEPONFORK, MADV_POPULATE_READ, MADV_POPULATE_WRITE,
		    MADV_NOHUGEPAGE)),
	CALL(clone, "makes a process or a thread, with fixed flags",
	     PINNED(0, STUB_CLONE_PROCESS, STUB_CLONE_THREAD)),
	CALL(getppid, "is the doorbell: the sentry answers it, and the host need not"),
	CALL(getpgrp, "is a new thread's hello, in the same way"),
};

const struct stub_calls stub_unapproved_calls = {unapproved, ARRAY_SIZE(unapproved)};
const struct stub_calls stub_approvable_calls = {approvable, ARRAY_SIZE(approvable)};

#define LOW_HALF(field) offsetof(struct seccomp_data, field)
#define HIGH_HALF(field) (LOW_HALF(field) + sizeof(uint32_t))
/* An error, not a kill: a kill would start the host's core dump handler. */
#define REFUSE (SECCOMP_RET_ERRNO | EPERM)

struct program {
	struct sock_filter *code;
	size_t length;
	uint32_t window; /* the high half of its addresses */
};

static void emit(struct program *program, struct sock_filter instruction)
{
	ASSERT(program->length < MAX_FILTER_LENGTH);
	program->code[program->length++] = instruction;
}

static void load(struct program *program, size_t offset)
{
	emit(program, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

static void finish(struct program *program, uint32_t action)
{
	emit(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action));
}

static void branch(struct program *program, int test, uint32_t value, size_t if_true,
		   size_t if_false)
{
	emit(program,
	     (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, value, if_true, if_false));
}

static void require_equal(struct program *program, size_t offset, uint32_t value,
			  uint32_t otherwise)
{
	load(program, offset);
	branch(program, BPF_JEQ, value, 1, 0);
	finish(program, otherwise);
}

/* Expects the call's number in the accumulator, and leaves it there for the next rule. */
static void emit_rule(struct program *program, const struct stub_call *call, uint32_t action)
{
	size_t test = program->length;

	branch(program, BPF_JEQ, call->number, 0, 0);
	if (call->first_argument_in_window)
		require_equal(program, HIGH_HALF(args), program->window, REFUSE);
	if (call->value_count > 0)
		load(program, LOW_HALF(args) + call->argument * sizeof(uint64_t));
	for (size_t left = call->value_count; left > 0; left--)
		branch(program, BPF_JEQ, call->values[left - 1], left - 1, left == 1);
	finish(program, action);
	/* With other values, the same call may suit a later rule. */
	if (call->value_count > 0)
		load(program, LOW_HALF(nr));
	program->code[test].jf = program->length - test - 1;
}

static void emit_rules(struct program *program, struct stub_calls rules, uint32_t action)
{
	for (size_t i = 0; i < rules.count; i++)
		emit_rule(program, &rules.calls[i], action);
}

size_t filter_build(const struct stub_filter *own, guest_addr window,
		    struct sock_filter filter[MAX_FILTER_LENGTH])
{
	struct program program = {.code = filter, .window = window >> 32};

	require_equal(&program, LOW_HALF(arch), ARCH_AUDIT_ID, SECCOMP_RET_TRAP);
	require_equal(&program, HIGH_HALF(instruction_pointer), program.window, SECCOMP_RET_TRAP);
	load(&program, LOW_HALF(instruction_pointer));
	branch(&program, BPF_JGE, STUB_CONFIG_OFFSET, 0, 1);
	finish(&program, SECCOMP_RET_TRAP);

	load(&program, LOW_HALF(nr));
	emit_rules(&program, stub_approvable_calls, own->hold);
	emit_rules(&program, stub_unapproved_calls, SECCOMP_RET_ALLOW);
	emit_rules(&program, own->more_unapproved, SECCOMP_RET_ALLOW);
	emit_rules(&program, own->more_approvable, own->hold);
	finish(&program, REFUSE);
	return program.length;
}
