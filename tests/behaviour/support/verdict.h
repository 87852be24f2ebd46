/* How a test's processes tell the runner what became of it. */
#pragma once

#include <sys/types.h>

enum outcome {
	OUTCOME_PASS,
	OUTCOME_FAIL,
	OUTCOME_SKIP,
};

struct verdict {
	pid_t test;
	enum outcome outcome;
	char message[1024];
};

/* Shared memory, since a test may close any descriptor. NULL in a HELPER. */
extern struct verdict *shared_verdict;

/* The first outcome other than a pass stands. */
void verdict_record(enum outcome outcome, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
