/*
 * Takes in the sentry's report (wire/changes.h), which is hostile input. It looks at none of the
 * host's files, so the sentry never waits for more than the writing of its own data.
 */
#pragma once

#include "host/changes/change.h"
#include "host/spec/spec.h"
#include "wire/notice.h"

struct reported_file {
	uint32_t number, tree;
	bool is_former;
	char *path, *source; /* the host's paths; `source` may be NULL */
	/* Of a present regular file, the content is 0 if the bytes are still its source's. */
	struct file_state state;
	uint64_t links;
	int lost; /* the errno of what is missing of it, or 0 */

	/* The rest belongs to pairing.c and judge.c. */
	struct reported_file *partner; /* the other end of a rename */
	bool is_settled;	       /* the host has it so, or has made a later change */
};

struct report {
	const struct sandbox_spec *spec;
	int contents; /* borrowed */
	/* Borrowed, or -1: a directory where large contents get a second name, which is their stamp
	 * in hex, so that a later report need not bring them again. */
	int kept;
	struct reported_file *files;
	size_t count;
	uint64_t last_content;
	uint64_t room; /* for contents, of which holes take none */
	bool is_complete;

	const struct view_entry *tree;
	int data;	/* the content of the last file */
	uint64_t stamp; /* under which to keep that once it is whole, or 0 */
	uint64_t data_end, text_bytes;
};

void report_init(struct report *report, const struct sandbox_spec *spec, int contents);
void report_cleanup(struct report *report);
/* A NUL follows `data`. Returns 0 or a negative errno, after which the report is of no use. */
int report_take(struct report *report, const struct notice *notice, const char *data,
		size_t length);
/* Makes an empty content for the file at `path`, and returns its descriptor. */
int report_new_content(struct report *report, const char *path, struct file_state *state);
