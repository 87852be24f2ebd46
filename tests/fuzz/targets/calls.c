/* Sequences of system calls: a byte of enum scripted_mode, then a script. */
#include "support/scripted_kernel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	unsigned mode = input_byte(&input);

	scripted_kernel_run(mode, minimal_program(), input);
	return 0;
}
