/* The `process` object of a configuration. `create` and `exec` both come this way. */
#pragma once

#include <sys/ioctl.h>

#include "base/string_list.h"
#include "host/text/json_reader.h"
#include "wire/command.h"

struct process_config {
	struct command_spec
		command; /* its lists and groups are ours; its directory is the JSON's */
	bool terminal;
	struct winsize terminal_size;
	bool has_oom_adjustment;
};

/* `process` has passed schema_check(). `config` starts zeroed; clean it up either way. */
int process_config_read(const json_t *process, struct process_config *config, struct error *error);
void process_config_cleanup(struct process_config *config);
