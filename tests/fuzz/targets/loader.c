/* The first program's file. It can name /loader, or itself as /program. */
#include "support/scripted_kernel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scripted_kernel_run(0, (struct input){data, size}, (struct input){data, 0});
	return 0;
}
