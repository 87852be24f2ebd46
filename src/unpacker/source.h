/* Where the pieces of an image come from: an archive, a directory or a registry. */
#pragma once

#include "base/json.h"
#include "unpacker/blob.h"

struct source {
	const struct unpacker_job *job;
	/* Of an archive: the uncompressed tar, and its files by path. */
	int tar;
	uint64_t tar_size;
	json_t *members;
};

int source_open(struct source *source, const struct unpacker_job *job, struct error *error);

/* Of an archive or a directory. -ENOENT if it has no such file. */
int source_open_file(struct source *source, const char *path, struct blob *blob,
		     struct error *error);
/* `kind` says whether it is a manifest. The digest is for the reader to check. */
int source_open_digest(struct source *source, enum unpacker_message_kind kind, const char *digest,
		       uint64_t size, struct blob *blob, struct error *error);
