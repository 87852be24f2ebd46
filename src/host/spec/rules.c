#include "host/spec/rules.h"

#include <sys/sysinfo.h>

#include "host/protection/survey.h"

void rules_cleanup(struct rules *rules)
{
	string_list_cleanup(&rules->allow_exec);
	string_list_cleanup(&rules->deny_syscall);
	string_list_cleanup(&rules->protect);
	string_list_cleanup(&rules->unprotect);
	string_list_cleanup(&rules->own_held_writes);
	guard_cleanup(&rules->guard);
	string_list_cleanup(&rules->repositories);
	mask_rules_cleanup(&rules->masks);
	free(rules->audit);
	free(rules->report);
	free(rules->changes);
	*rules = (struct rules){0};
}

uint64_t host_memory_bytes(void)
{
	struct sysinfo host = {0};

	sysinfo(&host);
	return (uint64_t)host.totalram * host.mem_unit;
}
