/* The files of a snapshot's directory, which docs/snapshot-format.md describes. */
#pragma once

#include <stdint.h>

#include "base/log.h"
#include "gofer/credentials.h"
#include "wire/snapshot.h"

#define SNAPSHOT_VERSION 1
#define MANIFEST_FILE "snapshot.json"
/* In a sandbox's directory: the broker's certificate authority. */
#define AUTHORITY_FILE "authority.pem"

struct id_name {
	char text[32];
};

/* The prefix, then sixteen hex digits. */
struct id_name id_name(const char *prefix, uint64_t id);
/* 0 unless `text` is such a name. It may be NULL. */
uint64_t id_in_name(const char *prefix, const char *text);

/* It is never 0. Returns the file's size, or a negative errno. */
int64_t checksum_file(int fd, uint64_t *checksum);

/*
 * Returns a descriptor through which a guest can map the page file in any way. That is a copy in
 * memory if the file lies on a mount with noexec.
 */
int open_for_mapping(int file);

/*
 * A sandbox's directory has a link to each page file that the sandbox maps, so that its next
 * snapshot can have the same file. Across filesystems it is a symlink, which may come to dangle.
 */
void remember_page_file(int sandbox, int file, const char *snapshot_path, uint64_t id);
/* Links those that are still within reach into a new snapshot, and adds their ids. */
void offer_page_files(int sandbox, int snapshot, struct page_file_ids *offered);
void forget_page_files(int directory, const struct page_file_ids *kept);

/* The state directory keeps each authority that a snapshot names. The first gives 0 for none. */
int authority_keep(int sandbox, uint64_t *id, struct error *error);
void authority_reuse(int sandbox, uint64_t id);
