#include "host/snapshot/files.h"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include "base/host_fd.h"
#include "host/state/home.h"
#include "host/state/listing.h"

#define READ_BYTES (128 * KIB)
#define AUTHORITIES "authorities"

struct id_name id_name(const char *prefix, uint64_t id)
{
	struct id_name name;

	snprintf(name.text, sizeof(name.text), "%s%0*" PRIx64, prefix, SNAPSHOT_ID_DIGITS, id);
	return name;
}

uint64_t id_in_name(const char *prefix, const char *text)
{
	if (!text || strlen(text) != strlen(prefix) + SNAPSHOT_ID_DIGITS)
		return 0;

	uint64_t id = strtoull(text + strlen(prefix), NULL, 16);
	return strcmp(id_name(prefix, id).text, text) == 0 ? id : 0;
}

int64_t checksum_file(int fd, uint64_t *checksum)
{
	AUTO(string) char *buffer = must_have(malloc(READ_BYTES));
	XXH3_state_t state;
	int64_t size = 0;

	XXH3_INITSTATE(&state);
	XXH3_64bits_reset(&state);
	for (ssize_t got; (got = TRY(host_result(pread(fd, buffer, READ_BYTES, size)))) > 0;
	     size += got)
		XXH3_64bits_update(&state, buffer, got);
	*checksum = XXH3_64bits_digest(&state) ?: 1;
	return size;
}

int open_for_mapping(int file)
{
	struct statvfs mount;
	off_t copied = 0;

	TRY((int)host_result(fstatvfs(file, &mount)));
	if (!(mount.f_flag & ST_NOEXEC))
		return (int)host_result(fcntl(file, F_DUPFD_CLOEXEC, 0));

	AUTO(fd)
	int copy = (int)TRY(host_result(memfd_create("pages", MFD_CLOEXEC | MFD_ALLOW_SEALING)));
	while (TRY((int)host_result(sendfile(copy, file, &copied, GIB))) > 0)
		continue;
	TRY((int)host_result(fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW)));
	return fd_take(&copy);
}

void remember_page_file(int sandbox, int file, const char *snapshot_path, uint64_t id)
{
	struct id_name name = id_name(PAGES_PREFIX, id);
	AUTO(string) char *by_descriptor = string_format("/proc/self/fd/%d", file);
	AUTO(string) char *by_name = string_format("%s/%s", snapshot_path, name.text);

	if (linkat(AT_FDCWD, by_descriptor, sandbox, name.text, AT_SYMLINK_FOLLOW) == 0 ||
	    errno == EEXIST)
		return;
	/* Without the link, the next snapshot only takes longer. */
	if (symlinkat(by_name, sandbox, name.text) < 0)
		return;
}

void offer_page_files(int sandbox, int snapshot, struct page_file_ids *offered)
{
	AUTO(listing) DIR *listing = listing_open_at(sandbox, ".");

	LISTING_EACH(name, listing) {
		uint64_t id = id_in_name(PAGES_PREFIX, name);
		int place = page_file_ids_find(offered, 0);
		char target[PATH_MAX] = "";

		if (!id || place < 0)
			continue;
		/* A symlink that has since taken the file's place is not followed. */
		bool is_symlink = readlinkat(sandbox, name, target, sizeof(target) - 1) > 0;
		if (linkat(sandbox, is_symlink ? target : name, snapshot, name, 0) == 0)
			offered->of[place] = id;
	}
}

void forget_page_files(int directory, const struct page_file_ids *kept)
{
	AUTO(listing) DIR *listing = listing_open_at(directory, ".");

	LISTING_EACH(name, listing) {
		uint64_t id = id_in_name(PAGES_PREFIX, name);

		if (id && page_file_ids_find(kept, id) < 0)
			unlinkat(directory, name, 0);
	}
}

int authority_keep(int sandbox, uint64_t *id, struct error *error)
{
	AUTO(fd) int file = openat(sandbox, AUTHORITY_FILE, O_RDONLY | O_CLOEXEC);
	AUTO(string) char *kept = NULL;

	*id = 0;
	if (file < 0 || checksum_file(file, id) <= 0)
		return 0;
	TRY(state_home_make(AUTHORITIES, &kept, error));

	AUTO(string) char *path = string_format("%s/%s", kept, id_name("", *id).text);
	if (linkat(sandbox, AUTHORITY_FILE, AT_FDCWD, path, 0) < 0 && errno != EEXIST)
		return error_from_errno(error, "cannot make %s", path);
	return 0;
}

void authority_reuse(int sandbox, uint64_t id)
{
	AUTO(string) char *kept = NULL;

	if (!id || state_home_find(AUTHORITIES, &kept, &(struct error){0}) < 0)
		return;

	AUTO(string) char *path = string_format("%s/%s", kept, id_name("", id).text);
	unlinkat(sandbox, AUTHORITY_FILE, 0);
	if (linkat(AT_FDCWD, path, sandbox, AUTHORITY_FILE, 0) < 0)
		log_message("the snapshot's certificate authority is not in %s, so programs that "
			    "were already running will not trust the broker",
			    kept);
}
