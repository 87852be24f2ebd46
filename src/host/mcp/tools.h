/* The tools of `sentry mcp`. None can apply changes to the host, or widen the policy. */
#pragma once

#include "host/sandbox/named/visit.h"
#include "host/text/json_reader.h"

#define MAX_IMAGE_BYTES (3 * MIB)

/* One use of a tool. It has a process of its own, so it may block. */
struct tool_use {
	const char *sandbox;
	const json_t *arguments; /* they fit the tool's parameters */
	int client;		 /* hangs up if the use is cancelled */
	struct visit visit;

	struct text text; /* any bytes */
	json_t *images;
	bool has_failed; /* though it has a result to show */
	struct error *error;
};

struct tool_parameter {
	const char *name;
	json_type type; /* as json_expect() takes it */
	bool is_required;
	const char *description;
};

struct tool {
	const char *name, *description;
	int (*use)(struct tool_use *use);
	bool only_reads;
	struct tool_parameter parameters[5]; /* ends with a zeroed one */
};

extern const struct tool run_command_tool, run_code_tool;
extern const struct tool read_file_tool, write_file_tool, edit_file_tool, diff_tool;
extern const struct tool snapshot_tool, rollback_tool;

/* For tools/list. */
json_t *tools_describe(void);
const struct tool *tool_find(const char *name);
/* Returns the result of tools/call. */
json_t *tool_run(const struct tool *tool, const char *sandbox, json_t *arguments, int client);

/* NULL if it is not given. */
const char *tool_text(const struct tool_use *use, const char *name);
/* An absolute path, for one that may start at the sandbox's directory or at "~". Free it. */
char *tool_path(const struct tool_use *use, const char *path);
bool tool_switch(const struct tool_use *use, const char *name);
/* `base64` is the image. Past a few, it only says that there were more. */
void tool_add_image(struct tool_use *use, const char *type, const char *base64);
