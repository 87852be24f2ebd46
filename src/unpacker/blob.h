/* One piece of input, read once from its start, and hashed on the way. */
#pragma once

#include <archive.h>
#include <zlib.h>

#include "base/text.h"
#include "unpacker/digest.h"

#define UNKNOWN_SIZE UINT64_MAX
#define BLOB_BUFFER_BYTES (128 * KIB)

DEFINE_AUTO(archive, struct archive *, archive_free);

/* A zeroed one holds nothing. */
struct blob {
	int fd;
	bool owns_fd;
	off_t start; /* within the descriptor's file; -1 to read it as a stream */
	uint64_t size, done;
	SHA256_CTX hash;
	char *buffer;

	/* While it is read through blob_read_unpacked(). */
	struct archive *decompressor;
	z_stream gzip;
	char *inflated; /* what `gzip` writes to; NULL if the blob is not in that format */
	bool is_compressed, has_ended, gzip_member_has_ended;
	SHA256_CTX unpacked_hash;

	/* Why a read has failed, for one that libarchive has made. */
	int failure;
	struct error error;
};

/* The first takes the descriptor over. Reading fails if there is more or less than `size`. */
void blob_from_stream(struct blob *blob, int fd, uint64_t size);
void blob_from_range(struct blob *blob, int fd, off_t start, uint64_t size);
void blob_cleanup(struct blob *blob);

int blob_read_whole(struct blob *blob, size_t limit, struct text *text, struct error *error);
/* The next bytes, after gzip, zstd or xz if it has one of them. 0 at the end. Refuses a bomb. */
ssize_t blob_read_unpacked(struct blob *blob, const void **bytes, struct error *error);
/* Reads what is left. Then these are the digests of the blob, and of what it unpacks to. */
int blob_finish(struct blob *blob, struct digest *packed, struct digest *unpacked,
		struct error *error);
/* The same without unpacking, which works after a failure too. */
int blob_finish_packed(struct blob *blob, struct digest *packed, struct error *error);

/* Opens what it unpacks to as a tar. */
int blob_open_tar(struct blob *blob, struct archive **tar, struct error *error);
/* Explains a failure of such a reader. */
int blob_explain(const struct blob *blob, struct archive *reader, struct error *error);

/* Returns 1, or 0 at the end of the archive; or -1, which is for the caller to explain. */
int tar_next(struct archive *tar, struct archive_entry **entry);
