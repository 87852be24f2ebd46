#include "runtime/options/flag.h"

static int take_strace(struct run_options *options, const struct flag *flag, const char *value,
		       struct error *error)
{
	options->given.strace = true;
	return 0;
}

static const struct flag flags[] = {
	{"--strace", NULL, "print each system call on standard error", take_strace},
};

const struct flag_group record_flags = {"Record", flags, ARRAY_SIZE(flags)};
