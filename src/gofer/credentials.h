/*
 * Which files of a project hold credentials, and what a guest is shown of them. The answer follows
 * from a file's last name and its contents, so that no move of a directory changes it. Nothing here
 * allocates.
 */
#pragma once

#include "base/parcel.h"

/* No more of a file than this is judged. */
#define CREDENTIAL_MAX_BYTES MIB

/* Ends the name of a file that we store, and that no guest is to read. */
#define PRIVATE_FILE_ENDING ".sentry-private"
/* A snapshot holds a guest's memory. These tell its files: a name and a start, and a prefix. */
#define SAVED_STATE_FILE "state"
#define SAVED_STATE_START "sentry machine"
#define PAGES_PREFIX "pages."
#define SNAPSHOT_ID_DIGITS 16 /* in hex, after such a prefix */

enum credential_kind {
	CREDENTIAL_NONE,
	CREDENTIAL_WHOLE,      /* shown empty */
	CREDENTIAL_KEY,	       /* shown empty if it holds a private key */
	CREDENTIAL_NPMRC,      /* shown without its tokens */
	CREDENTIAL_GIT_CONFIG, /* likewise, if it is a configuration of git */
	CREDENTIAL_SNAPSHOT,   /* shown empty if it is a snapshot's state */
};

enum credential_kind credential_kind_of(const char *name);

struct masked_text {
	const char
		*bytes; /* valid until the next call; of a key or a state, only the length tells */
	size_t length;
	bool differs; /* from the file */
};

/* Reads a regular file from its start. Returns 0 or a negative errno. */
int credential_mask(enum credential_kind kind, int fd, struct masked_text *masked);

/* What the launcher has settled before the start. The paths are the host's, with no symlink. */
struct mask_rules {
	struct string_list trees;    /* credentials are masked beneath these directories, */
	struct string_list revealed; /* but not at or beneath these */
	/* Pairs: a file that is masked under any name, then the name that tells its kind. */
	struct string_list aliases;
	/* Pairs: an index of git, then a path in it that the guest's git is to leave alone. */
	struct string_list skipped;
	/* Pairs: an info/exclude of git, then the lines that the guest finds added to it. */
	struct string_list excluded;
	/* The gofer holds such a file in memory, and a guest can enlarge it, so this bounds it. */
	uint64_t git_file_bytes;
};

/* Takes such added lines out of a text, if it has them. Returns its length. */
size_t excludes_cut(char *text, size_t length, const char *lines);

void mask_rules_carry(struct parcel *parcel, struct mask_rules *rules);
void mask_rules_cleanup(struct mask_rules *rules);
