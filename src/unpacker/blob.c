#include "unpacker/blob.h"

#include <string.h>
#include <unistd.h>

#include "base/string_list.h"
#include "unpacker/parent.h"

/* Real layers shrink about threefold, but a small one may be little more than zeros. */
#define BOMB_ALLOWANCE_BYTES GIB
#define BOMB_RATIO 200
#define GZIP_MAGIC "\x1f\x8b"
#define GZIP_WINDOW (MAX_WBITS + 16)

/* Of all blobs together, so that many small bombs are one large one. */
static struct {
	uint64_t packed, unpacked;
} totals;

void blob_from_range(struct blob *blob, int fd, off_t start, uint64_t size)
{
	*blob = (struct blob){.fd = fd, .start = start, .size = size};
	blob->buffer = must_have(malloc(BLOB_BUFFER_BYTES));
	SHA256_Init(&blob->hash);
	SHA256_Init(&blob->unpacked_hash);
}

void blob_from_stream(struct blob *blob, int fd, uint64_t size)
{
	blob_from_range(blob, fd, -1, size);
	blob->owns_fd = true;
}

void blob_cleanup(struct blob *blob)
{
	archive_cleanup(&blob->decompressor);
	if (blob->inflated)
		inflateEnd(&blob->gzip);
	free(blob->inflated);
	free(blob->buffer);
	if (blob->owns_fd)
		close(blob->fd);
	*blob = (struct blob){0};
}

static ssize_t read_packed(struct blob *blob, struct error *error)
{
	ssize_t length = blob->start < 0 ? read(blob->fd, blob->buffer, BLOB_BUFFER_BYTES)
					 : pread(blob->fd, blob->buffer,
						 MIN(BLOB_BUFFER_BYTES, blob->size - blob->done),
						 blob->start + (off_t)blob->done);

	if (length < 0)
		return error_from_errno(error, "cannot read it");
	blob->done += length;
	if (blob->done > blob->size)
		return error_set(error, -EBADMSG, "it is longer than its stated %lu bytes",
				 blob->size);
	if (length == 0 && blob->size != UNKNOWN_SIZE && blob->done < blob->size)
		return error_set(error, -EBADMSG, "it ends after %lu of its %lu bytes", blob->done,
				 blob->size);
	SHA256_Update(&blob->hash, blob->buffer, length);
	totals.packed += length;
	progress_add(length);
	return length;
}

int blob_read_whole(struct blob *blob, size_t limit, struct text *text, struct error *error)
{
	for (ssize_t length; (length = TRY(read_packed(blob, error))) > 0;) {
		text_append(text, blob->buffer, length);
		if (text->length > limit || text->failed)
			return error_set(error, -EFBIG, "it is larger than %llu MiB", limit / MIB);
	}
	return 0;
}

static ssize_t note_failure(struct blob *blob, ssize_t result, const struct error *error)
{
	if (result >= 0)
		return result;
	blob->failure = (int)result;
	blob->error = *error;
	return ARCHIVE_FATAL;
}

/* A pipe may have given only the first byte so far. */
static bool starts_gzip(const void *bytes, size_t length)
{
	return length > 0 && memcmp(bytes, GZIP_MAGIC, MIN(length, strlen(GZIP_MAGIC))) == 0;
}

static ssize_t read_inflated(struct blob *blob, struct error *error)
{
	z_stream *gzip = &blob->gzip;

	gzip->next_out = (Bytef *)blob->inflated;
	gzip->avail_out = BLOB_BUFFER_BYTES;
	while (gzip->avail_out == BLOB_BUFFER_BYTES) {
		if (gzip->avail_in == 0) {
			gzip->next_in = (Bytef *)blob->buffer;
			gzip->avail_in = TRY(read_packed(blob, error));
		}
		/* Another member may follow, or padding. */
		if (blob->gzip_member_has_ended && !starts_gzip(gzip->next_in, gzip->avail_in))
			return 0;
		if (blob->gzip_member_has_ended)
			inflateReset(gzip);

		int result = inflate(gzip, Z_NO_FLUSH);
		if (result == Z_MEM_ERROR)
			return error_set(error, -ENOMEM, "out of memory");
		if (result != Z_OK && result != Z_STREAM_END)
			return error_set(error, -EBADMSG, "its gzip is damaged: %s",
					 gzip->msg ?: "it ends too early");
		blob->gzip_member_has_ended = result == Z_STREAM_END;
	}
	return (ssize_t)(BLOB_BUFFER_BYTES - gzip->avail_out);
}

/* libarchive does not look at gzip's checksum, which is all that guards the tar of a root. */
static ssize_t read_without_gzip(struct blob *blob, struct error *error)
{
	if (blob->inflated)
		return read_inflated(blob, error);

	bool is_first = blob->done == 0;
	ssize_t length = TRY(read_packed(blob, error));
	if (!is_first || !starts_gzip(blob->buffer, length))
		return length;
	blob->gzip = (z_stream){.next_in = (Bytef *)blob->buffer, .avail_in = length};
	if (inflateInit2(&blob->gzip, GZIP_WINDOW) != Z_OK)
		return error_set(error, -ENOMEM, "out of memory");
	blob->inflated = must_have(malloc(BLOB_BUFFER_BYTES));
	return read_inflated(blob, error);
}

static ssize_t feed_decompressor(struct archive *reader, void *context, const void **bytes)
{
	struct blob *blob = context;
	struct error error;
	ssize_t length = read_without_gzip(blob, &error);

	*bytes = blob->inflated ?: blob->buffer;
	return note_failure(blob, length, &error);
}

int blob_explain(const struct blob *blob, struct archive *reader, struct error *error)
{
	if (blob->failure) {
		*error = blob->error;
		return blob->failure;
	}
	return error_set(error, -EBADMSG, "it is damaged, or is not a tar archive: %s",
			 archive_error_string(reader) ?: "it ends too early");
}

static int start_unpacking(struct blob *blob, struct error *error)
{
	struct archive *reader = blob->decompressor = must_have(archive_read_new());
	struct archive_entry *whole;

	archive_read_support_filter_gzip(reader); /* only to notice a second compression */
	archive_read_support_filter_zstd(reader);
	archive_read_support_filter_xz(reader);
	archive_read_support_format_raw(reader);
	archive_read_support_format_empty(reader);
	if (archive_read_open(reader, blob, NULL, feed_decompressor, NULL) != ARCHIVE_OK)
		return blob_explain(blob, reader, error);

	/* The last filter is the source. The bytes between two decompressors would not be counted.
	 */
	int compressions = archive_filter_count(reader) - 1 + (blob->inflated != NULL);
	if (compressions > 1)
		return error_set(error, -EBADMSG, "it is compressed more than once");
	blob->is_compressed = compressions > 0;

	int result = archive_read_next_header(reader, &whole);
	blob->has_ended = result == ARCHIVE_EOF;
	return result < 0 ? blob_explain(blob, reader, error) : 0;
}

ssize_t blob_read_unpacked(struct blob *blob, const void **bytes, struct error *error)
{
	size_t length = 0;
	int64_t offset;

	if (!blob->decompressor)
		TRY(start_unpacking(blob, error));
	if (blob->has_ended)
		return 0;

	int result = archive_read_data_block(blob->decompressor, bytes, &length, &offset);
	if (result < 0)
		return blob_explain(blob, blob->decompressor, error);
	blob->has_ended = result == ARCHIVE_EOF;
	if (blob->has_ended)
		return 0;
	totals.unpacked += length;
	if (totals.unpacked > BOMB_ALLOWANCE_BYTES + BOMB_RATIO * totals.packed)
		return error_set(error, -EFBIG,
				 "it unpacks to over %d times its size, as a decompression bomb "
				 "does; if you trust it, decompress it and import that",
				 BOMB_RATIO);
	if (blob->is_compressed)
		SHA256_Update(&blob->unpacked_hash, *bytes, length);
	return (ssize_t)length;
}

int blob_finish_packed(struct blob *blob, struct digest *packed, struct error *error)
{
	while (TRY(read_packed(blob, error)) > 0)
		continue;
	*packed = digest_so_far(&blob->hash);
	return 0;
}

int blob_finish(struct blob *blob, struct digest *packed, struct digest *unpacked,
		struct error *error)
{
	const void *bytes;

	while (TRY(blob_read_unpacked(blob, &bytes, error)) > 0)
		continue;
	TRY(blob_finish_packed(blob, packed, error));
	*unpacked = blob->is_compressed ? digest_so_far(&blob->unpacked_hash) : *packed;
	return 0;
}

static ssize_t feed_tar(struct archive *reader, void *blob, const void **bytes)
{
	struct error error;

	return note_failure(blob, blob_read_unpacked(blob, bytes, &error), &error);
}

int blob_open_tar(struct blob *blob, struct archive **tar, struct error *error)
{
	*tar = must_have(archive_read_new());
	archive_read_support_format_tar(*tar);
	archive_read_support_format_empty(*tar);
	if (archive_read_open(*tar, blob, NULL, feed_tar, NULL) != ARCHIVE_OK)
		return blob_explain(blob, *tar, error);
	return 0;
}

int tar_next(struct archive *tar, struct archive_entry **entry)
{
	int result = archive_read_next_header(tar, entry);

	/* It warns so of a name that is not ASCII, and leaves its bytes as they are. */
	if (result == ARCHIVE_OK || (result == ARCHIVE_WARN && archive_errno(tar) == EILSEQ))
		return 1;
	return result == ARCHIVE_EOF ? 0 : -1;
}
