/* The first program's file. It can name /loader, or itself as /program. */
#include "support/scripted_kernel.h"

const struct dialect dialect = {.has_plain_steps = true};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scripted_kernel_run(&(struct scenario){.program = {data, size}, .script = {data, 0}});
	return 0;
}
