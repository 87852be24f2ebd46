/* The arguments and environment of a program that is about to start. */
#pragma once

#include "base/text.h"

struct task;

/* Strings, each with its NUL, one after another. */
struct string_list {
	struct text bytes;
	size_t count;
};

/* `AUTO(exec_arguments) struct exec_arguments arguments = exec_arguments_for(task);` */
struct exec_arguments {
	struct string_list words, environment;
	size_t room; /* what is left of the limit on both together */
};

struct exec_arguments exec_arguments_for(const struct task *task);
void exec_arguments_cleanup(struct exec_arguments *arguments);

/* These return 0, -E2BIG, -ENOMEM or -EFAULT. */
int exec_arguments_from_guest(struct exec_arguments *arguments, struct task *task, guest_addr words,
			      guest_addr environment);
int exec_arguments_from_host(struct exec_arguments *arguments, char *const *words,
			     char *const *environment);
/* Puts `count` words in the place of the first. */
int exec_arguments_replace_first(struct exec_arguments *arguments, const char *const *words,
				 size_t count);
