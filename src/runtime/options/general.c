#include "runtime/options/flag.h"

static int take_help(struct run_options *options, const struct flag *flag, const char *value,
		     struct error *error)
{
	options->wants_help = true;
	return 0;
}

static int take_version(struct run_options *options, const struct flag *flag, const char *value,
			struct error *error)
{
	options->wants_version = true;
	return 0;
}

static const struct flag flags[] = {
	{"--help", NULL, "print this help", take_help, FLAG_COMMAND_LINE_ONLY},
	{"--version", NULL, "print the version", take_version, FLAG_COMMAND_LINE_ONLY},
};

const struct flag_group general_flags = {"General", flags, ARRAY_SIZE(flags)};
