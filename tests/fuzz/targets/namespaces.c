/* A guest that nests: namespaces, mounts, unions and Landlock, among calls on the files in them. */
#include "support/scripted_kernel.h"

const struct dialect dialect = {
	VOCABULARIES(&about_mounts, &about_namespaces, &about_files, &about_mounts),
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct scenario scenario = scenario_from(data, size);

	scenario.mode &= ~(MODE_STRACE | MODE_HOST);
	scripted_kernel_run(&scenario);
	return 0;
}
