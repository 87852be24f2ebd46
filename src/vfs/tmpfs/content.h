/*
 * The bytes of a regular file that the sandbox holds. They are sparse, and move to a host file of
 * their own when first mapped: a memfd, or one on the disk if the budget can spill. A large file
 * moves to the disk too. These functions keep the size and block count of the inode, but not its
 * times.
 */
#pragma once

#include "base/tree.h"
#include "vfs/tmpfs/tmpfs.h"

struct content {
	struct inode *inode;
	struct tmpfs_budget *budget;
	struct tree chunks;	   /* while it has no host file */
	struct host_fd *host_file; /* or NULL */
	bool is_on_disk;	   /* that file is no memfd */
	bool stays_off_disk;	   /* a move has failed, and would be slow to try at every write */
	/* Each holds until no file on the inode is open. */
	bool may_be_mapped, may_be_stored_to;
	uint64_t stamp;		 /* 0 since the last change; see content_stamp() */
	uint64_t pages;		 /* charged to the budget */
	uint64_t reserved_bytes; /* also charged: holes on the disk that a mapping may fill */
	uint64_t heap_bytes;	 /* charged to the heap, for a memfd */
};

/* It starts as a hole of inode->size bytes. `inode` and `budget` outlive it. */
void content_init(struct content *content, struct inode *inode, struct tmpfs_budget *budget);
void content_destroy(struct content *content);

/* At io->offset; a write goes to the end instead if io->append. */
ssize_t content_read(struct content *content, struct io *io);
ssize_t content_write(struct content *content, struct io *io);
int content_resize(struct content *content, off_t size);
/* As fallocate(2), with FALLOC_FL_KEEP_SIZE and FALLOC_FL_PUNCH_HOLE. */
int content_allocate(struct content *content, int mode, off_t offset, off_t length);
/* A whole `seek` operation, SEEK_DATA and SEEK_HOLE included. */
off_t content_seek(struct content *content, struct file *file, off_t offset, int whence);

/*
 * Sets room aside, so that writes which need that much and leave no hole cannot fail. Returns what
 * to release it in, or NULL unless the content is in memory and room is plentiful.
 */
struct tmpfs_budget *content_reserve_room(struct content *content, uint64_t bytes);
void content_release_room(struct tmpfs_budget *budget, uint64_t bytes);

/* Gives a new reference. */
int content_map(struct content *content, bool writes_through, struct host_fd **backing);
/* A random number that stays the same only while the bytes do. */
uint64_t content_stamp(struct content *content);
/* Accounts for pages that mappings have touched. Call it before attributes are reported. */
void content_recount(struct content *content);
/* Call it from `release` of each file on the inode. It recounts, and may give a host file back. */
void content_file_closed(struct content *content);
