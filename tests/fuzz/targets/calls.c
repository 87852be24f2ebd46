/* Sequences of system calls, recorded or from every vocabulary. */
#include "support/scripted_kernel.h"

const struct dialect dialect = {
	.has_plain_steps = true,
	VOCABULARIES(&about_files, &about_memory, &about_mounts, &about_namespaces,
		     &about_processes, &about_proc, &about_sockets, &about_waiting,
		     &about_datagrams, &about_netlink, &about_programs, &about_settings,
		     &about_stubs, &about_terminals, &about_the_host, &about_the_owner),
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct scenario scenario = scenario_from(data, size);

	scripted_kernel_run(&scenario);
	return 0;
}
