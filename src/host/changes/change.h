/*
 * A directory of changes, as docs/changes.md describes it: a list in JSON lines, and the contents
 * of files under numbers. No name that a guest chose is ever made in it.
 */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/string_list.h"
#include "host/text/json_reader.h"

#define CHANGES_LIST "changes.jsonl"
#define CHANGES_CONTENTS "contents"
#define CHANGES_REPLACED "replaced"
#define CHANGES_APPLIED "applied"
#define MAX_CHANGES 2000000
/* Larger contents are not shown by `sentry diff`, so a save does not copy the host's. */
#define MAX_SHOWN_BYTES (8 * MIB)

/* What is at a path. */
struct file_state {
	mode_t mode;  /* with the type; 0 if there is nothing */
	char *target; /* of a symlink */
	uint64_t size;
	/*
	 * Of a regular file: its number in CHANGES_CONTENTS. Hard links share one. Where it is 0,
	 * the host's file has the bytes.
	 */
	uint64_t content;
	bool has_times; /* format 1 has none */
	nanos modified;
	/* Of a file of the host's. With the size and `modified`, they tell its versions apart. */
	nanos changed;
	uint64_t inode;
	json_t *attributes; /* all of "user.", as in attributes.h; NULL unless they change */
};

struct change {
	char *path; /* of the host: absolute and normalized */
	char *from; /* where the file was before a rename, or NULL */
	struct file_state before, after;
	bool is_protected;
	bool is_touch; /* only the modification time differs */
	char *problem; /* why it cannot be applied, or NULL */

	/* In a set, the two changes of a rename lead to each other. */
	struct change *source, *destination;
	bool is_made; /* changes_apply() has made it, or found it made */
};

void file_state_cleanup(struct file_state *state);
struct file_state file_state_copy(const struct file_state *state);
void change_cleanup(struct change *change);
/* The first problem stays. */
void change_set_problem(struct change *change, const char *problem);
/* "create", "modify", "delete", "rename" or "touch". */
const char *change_action(const struct change *change);
bool change_replaces_type(const struct change *change);
/* Of a set's: false for a touch, and for the removal that is half of a rename. */
bool change_is_counted(const struct change *change);
/* Whether it is absolute, with no empty name, "." or "..", and not too long. */
bool change_path_is_valid(const char *path);
/* As strcmp(), but each directory comes directly before what it holds. */
int change_path_compare(const char *first, const char *second);

/* JSON has no way to hold bytes that are not UTF-8, so such a name is {"hex": "..."}. */
json_t *change_pack_name(const char *name);
/* As in the list. NULL if there is no file. */
json_t *file_state_pack(const struct file_state *state, bool is_the_hosts);

/* These return 0 or a negative errno. */
int changes_write_header(FILE *list);
int change_write(FILE *list, const struct change *change);
/* Without this last line, a list is known to be cut short. */
int changes_write_end(FILE *list, size_t count);

/* `AUTO(change_set) struct change_set set = NO_CHANGE_SET;` */
struct change_set {
	int directory, contents;
	struct change *changes; /* in the order of change_path_compare() */
	size_t count;
};

#define NO_CHANGE_SET                                                                              \
	{                                                                                          \
		.directory = -1, .contents = -1                                                    \
	}

int change_set_load(const char *directory, struct change_set *set, struct error *error);
void change_set_cleanup(struct change_set *set);
void change_set_sort(struct change_set *set);
struct change *change_set_find(const struct change_set *set, const char *path);

/* If every change is made, leaves CHANGES_APPLIED in the directory, if it can. */
void change_set_note_applied(const struct change_set *set);
bool changes_were_applied(const char *directory);

/* Opens a file of CHANGES_CONTENTS, with open(2)'s flags. Returns a descriptor or -errno. */
int content_open(int contents, uint64_t number, int flags);
/*
 * Whether the file at `path` may hold credentials. Saved changes often lie in the project, so its
 * content gets a name that is masked too, and its number is a symlink to that.
 */
bool content_is_private(const char *path);
/* Makes an empty content for the file at `path`. Returns a descriptor or -errno. */
int content_create(int contents, uint64_t number, const char *path);
void content_remove(int contents, uint64_t number);

/* Makes room for one more item in an array that doubles at each power of two. */
static inline void *array_grown(void *array, size_t count, size_t item_size)
{
	return count & (count - 1) ? array
				   : must_have(reallocarray(array, 2 * count + 1, item_size));
}
