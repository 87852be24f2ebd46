/* A new address space with a program loaded into it, which no task uses yet. */
#pragma once

#include "sentry/exec/program.h"
#include "sentry/mm/mm.h"

struct image {
	struct mm *mm;
	struct thread *thread;
	guest_addr entry;
	guest_addr stack_top;
	/* How far each file was moved from the addresses in its headers. */
	uint64_t main_bias, loader_bias;
};

/* load.c */
MAY_BLOCK int image_load(struct task *task, const struct program *program, size_t argument_bytes,
			 struct image *image);
void image_cleanup(struct image *image);

/* stack.c: writes the arguments, the environment and the auxiliary vector. */
int image_write_stack(struct image *image, const struct program *program,
		      const struct exec_request *request, const struct exec_identity *identity);
