#include "runtime/options/flag.h"

static int take_netns(struct run_options *options, const struct flag *flag, const char *value,
		      struct error *error)
{
	return flag_keep(&options->given.netns, value);
}

static int take_pcap(struct run_options *options, const struct flag *flag, const char *value,
		     struct error *error)
{
	return flag_keep(&options->given.pcap, value);
}

static const struct flag flags[] = {
	{"--netns", "PATH", "take over the interfaces of a network namespace", take_netns},
	{"--pcap", "FILE", "record the sandbox's traffic, for Wireshark", take_pcap},
};

const struct flag_group network_flags = {"Network", flags, ARRAY_SIZE(flags)};
