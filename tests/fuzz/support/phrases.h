/*
 * Calls with arguments that make sense. Random numbers seldom name a file that exists or a flag
 * that is known, so a phrase lists a few values for each argument, and a script only picks among
 * them.
 *
 * A pointer among those values is the fuzzer's own, and the guest finds the same bytes there.
 */
#pragma once

#include <sys/syscall.h>

#include "syscalls/table.h"

struct choices {
	enum {
		CHOICE_OF_NUMBERS,
		CHOICE_OF_RANGE,
		CHOICE_OF_TEXTS,
		CHOICE_OF_OBJECTS,
		CHOICE_IS_LENGTH,
		CHOICE_IS_RESULT,
	} kind;
	const void *items; /* NULL for the number 0 */
	size_t count, item_size;
};

/* clang-format off */
#define CHOICES_(kind, type, ...)                                                                  \
	{kind, (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) / sizeof(type),    \
	 sizeof(type)}
#define NUMBERS(...) CHOICES_(CHOICE_OF_NUMBERS, int64_t, __VA_ARGS__)
/* Any number from 0, and at most 255. */
#define BELOW(limit) {CHOICE_OF_RANGE, NULL, limit}
#define TEXTS(...) CHOICES_(CHOICE_OF_TEXTS, char *const, __VA_ARGS__)
#define OBJECTS(type, ...) CHOICES_(CHOICE_OF_OBJECTS, type, __VA_ARGS__)
/* For objects that point into themselves, and so need a name. */
#define OBJECTS_IN(array) {CHOICE_OF_OBJECTS, array, ARRAY_SIZE(array), sizeof((array)[0])}
#define ZERO {CHOICE_OF_NUMBERS}
/* Of the text or object that the argument before it has. */
#define LENGTH {CHOICE_IS_LENGTH}
/* Of the first call of the phrases that go together. */
#define RESULT {CHOICE_IS_RESULT}
/* clang-format on */

/* Values that many phrases take. */
#define OUTPUT NUMBERS(0x10000000)
#define DESCRIPTOR NUMBERS(3, 4, 5, 6, 7, 8)
#define PROCESS NUMBERS(2, 3, 4, 5, 0, 1)
#define SIZE NUMBERS(100, 1, 4096, 70000, 0)
#define HERE NUMBERS(AT_FDCWD)
/* None leaves the working directory. A link named "l" and a few of the others exist at the start.
 */
#define PATH TEXTS("f", "g", "d", "d/f", "d/e", "d/e/f", "l", "n", "n/f", "config", ".")

/* In place of a call's number: a fault, with a code and an address. See stop_that_is_no_call(). */
#define SEGMENTATION_FAULT ((SYSCALL_LIMIT / 20 + 1) * 20 + 2)
#define FAULT_ASKS_TO_EXECUTE 0x100 /* with the code */

struct step;
struct task;

struct phrase {
	long number;
	struct choices arguments[SYSCALL_ARGUMENTS];
	bool continues; /* the same thread says the next phrase at once */
	/* Optional. It is done in place of a call, while the thread is still in its own code. */
	void (*act)(struct task *task, const struct step *step);
};

struct vocabulary {
	const struct phrase *phrases;
	size_t count;
};

#define VOCABULARY(name, ...)                                                                      \
	static const struct phrase name##_phrases[] = {__VA_ARGS__};                               \
	const struct vocabulary name = {name##_phrases, ARRAY_SIZE(name##_phrases)}

/* In vocabularies/. */
extern const struct vocabulary about_datagrams, about_files, about_memory, about_mounts,
	about_namespaces, about_netlink, about_processes, about_programs, about_proc,
	about_settings, about_sockets, about_stubs, about_terminals, about_the_host,
	about_the_owner, about_waiting;
