/*
 * A script is what a guest does, as the sentry sees it. Each step is
 *
 *	a byte		the id of the task
 *	a number	the call; from SYSCALL_LIMIT on, a fault or an interrupt
 *	numbers		as many arguments as the call's row has
 *	a byte		how many records follow, in its low bits
 *	records		what the call finds in guest memory, one for each read
 *
 * Addresses do not matter, so a mutation never has to keep a pointer and its target in step, and
 * two reads of one place may differ, as they do when another thread is writing there.
 */
#pragma once

#include "support/input.h"
#include "syscalls/table.h"

#define SCRIPT_MAX_RECORDS 15

static inline size_t script_argument_count(long number)
{
	const struct syscall *row = syscall_find(number);
	size_t count = 0;

	while (row && count < SYSCALL_ARGUMENTS && row->arguments[count] != ARG_NONE)
		count++;
	return count;
}
