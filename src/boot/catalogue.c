#include "wire/catalogue.h"

#include <string.h>

#include "boot/unfiltered_calls.h"
#include "platform/platform.h"
#include "syscalls/report.h"
#include "syscalls/table.h"

const char *catalogue_call_name(long number)
{
	const struct syscall *row = syscall_find(number);

	return row ? row->name : NULL;
}

int catalogue_call_number(const char *name)
{
	for (int number = 0; number <= SYSCALL_HIGHEST; number++) {
		const char *known = catalogue_call_name(number);

		if (known && strcmp(known, name) == 0)
			return number;
	}
	return -1;
}

void catalogue_print_calls(bool as_json)
{
	syscall_report(stdout, as_json);
}

const char *catalogue_platform(size_t index)
{
	return platform_name(index);
}

int catalogue_check_platform(const char *name, struct error *error)
{
	for (size_t i = 0; platform_name(i); i++) {
		if (strcmp(platform_name(i), name) == 0)
			return 0;
	}
	return error_set(error, -EINVAL, "there is no such platform; use " PLATFORM_CHOICES);
}

int catalogue_check_deniable(const char *call, const char *platform, struct error *error)
{
	if (strcmp(platform ?: platform_name(0), "seccomp") != 0 ||
	    !call_passes_host_filters(catalogue_call_number(call)))
		return 0;
	return error_set(
		error, -ENOTSUP,
		"--deny-syscall %s: this host exempts that call from seccomp, so it cannot "
		"be denied; take it out, or use --platform ptrace",
		call);
}
