#include "sentry/signal/stack.h"

#include "sentry/task.h"

/* The kernel's MINSIGSTKSZ. The C library's depends on the CPU. */
#define MIN_STACK_BYTES 2048

bool signal_stack_contains(const struct signal_stack *stack, guest_addr pointer)
{
	return pointer > stack->base && pointer - stack->base <= stack->size;
}

bool signal_stack_in_use(const struct task *task)
{
	const struct signal_stack *stack = &task->signals.stack;

	return !(stack->flags & STACK_AUTO_DISARM) &&
	       signal_stack_contains(stack, registers_stack(&task->regs));
}

struct signal_stack signal_stack_get(const struct task *task)
{
	struct signal_stack stack = task->signals.stack;

	stack.flags &= STACK_AUTO_DISARM;
	if (stack.size == 0)
		stack.flags |= SS_DISABLE;
	else if (signal_stack_in_use(task))
		stack.flags |= SS_ONSTACK;
	return stack;
}

int signal_stack_set(struct task *task, const struct signal_stack *stack)
{
	uint32_t mode = stack->flags & ~STACK_AUTO_DISARM;
	struct signal_stack next = {.flags = stack->flags};

	if (signal_stack_in_use(task))
		return -EPERM;
	if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
		return -EINVAL;
	if (mode != SS_DISABLE) {
		if (stack->size < MIN_STACK_BYTES)
			return -ENOMEM;
		next.base = stack->base;
		next.size = stack->size;
	}
	task->signals.stack = next;
	return 0;
}
