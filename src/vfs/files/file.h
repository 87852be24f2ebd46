/* An open file description: what descriptors refer to. */
#pragma once

#include "base/host_fd.h"
#include "base/text.h"
#include "base/wait.h"
#include "vfs/files/io.h"

struct delegation;
struct dentry;
struct content;
struct dir_emitter;
struct file;
struct inode;
struct mount;
struct vfs;

/* A place in the tree. It holds a reference on each part. */
struct path {
	struct mount *mount;
	struct dentry *dentry;
};

/* From `map`: go on as if the file were not open for writing. */
#define MAP_NEVER_WRITABLE 1
/* From `map`: the data may move to another backing. Ask again when vfs->moved_backings grows. */
#define MAP_MAY_MOVE 2

/* The recipient that F_SETOWN named. sentry/signal/file_owner.c creates it, and frees it on
 * `closing`. */
struct file_owner {
	/* `reason` is POLL_IN or one of its kind. */
	void (*signal)(struct file_owner *owner, int reason);
};

/* An operation that is NULL fails as it does on Linux for a file that lacks it. */
struct file_ops {
	/* Return the bytes moved or a negative errno. They wait unless io->nonblocking. */
	MAY_BLOCK ssize_t (*read)(struct file *file, struct io *io);
	MAY_BLOCK ssize_t (*write)(struct file *file, struct io *io);
	/* Returns the new position. A file without it is a stream: ESPIPE, also for pread. */
	off_t (*seek)(struct file *file, off_t offset, int whence);
	int (*read_dir)(struct file *file, struct dir_emitter *emitter);
	/* The poll(2) bits that hold now. Whoever may have set one wakes `file->events`. */
	unsigned (*poll)(struct file *file, struct caller *caller);
	MAY_BLOCK long (*ioctl)(struct file *file, struct caller *caller, unsigned request,
				guest_addr argument);
	/*
	 * Gives a new reference to the host file that backs a mapping, at the same offsets, or NULL
	 * for anonymous memory. `writes_through`: it is shared, and the file is open for writing.
	 * It is asked once per mmap; the mapping then keeps `file` open. It may return
	 * MAP_NEVER_WRITABLE, or MAP_MAY_MOVE unless it writes through.
	 */
	int (*map)(struct file *file, int prot, bool writes_through, struct host_fd **backing);
	/* The number of the descriptor that `map` would give, or -1 if it has none yet. If the file
	 * is only a part of that, it sets `start`. */
	int (*backing_number)(struct file *file, uint64_t *start);
	/* Its content, if that is the sandbox's own and only a lack of room could fail a write. */
	struct content *(*writable_content)(struct file *file);
	/* Told +1 and -1 as mappings that write through come and go. */
	void (*count_writable_mappings)(struct file *file, int change);
	MAY_BLOCK int (*sync)(struct file *file, bool data_only);
	/* fallocate(2) on a regular file. The range and the combination of modes are valid. */
	int (*allocate)(struct file *file, int mode, off_t offset, off_t length);
	/* Appends this kind's own lines of /proc/PID/fdinfo. */
	void (*describe)(struct file *file, struct text *text);
	/* close(2) is about to drop the last reference, and may wait first, as for SO_LINGER. */
	MAY_BLOCK void (*linger)(struct file *file);
	/* The last reference has gone. Must not block: it may run outside a fiber. */
	void (*release)(struct file *file);
};

struct file {
	struct ref ref;
	const struct file_ops *ops;
	struct path path;
	struct inode *inode;
	int flags; /* as F_GETFL shows them */
	off_t position;
	void *state;		   /* belongs to `ops` */
	struct wait_queue *events; /* set by a file that has `poll`; lives as long as the file */
	/* Told once, before `release`, by those who watch the file without a reference (epoll). */
	struct wait_queue closing;

	/* The rest belongs to the VFS. */
	struct file_owner *owner;      /* who gets SIGIO, or NULL */
	struct delegation *delegation; /* or NULL; see recall.h */
	bool counts_as_writer, denies_writers;
	bool write_observed;
	bool denies_truncation, denies_device_control; /* by the opener's Landlock domain */
	bool notifies;				       /* inotify hears of what is done with it */
};

/*
 * A file in no directory. `name` is what /proc/PID/fd shows for it: with `type` 0 it is
 * "anon_inode:NAME", and with S_IFIFO or S_IFSOCK it is "NAME:[inode number]".
 */
int file_create_anonymous(struct caller *caller, const char *name, mode_t type, int flags,
			  const struct file_ops *ops, void *state, struct file **created);

/* Another open file on the inode of `sibling`, as the two ends of a pipe are. */
int file_create_sibling(const struct file *sibling, int flags, const struct file_ops *ops,
			void *state, struct file **created);

struct file *file_get(struct file *file);
void file_put(struct file *file);
DEFINE_AUTO(file, struct file *, file_put);

bool file_readable(const struct file *file);
bool file_writable(const struct file *file);

/* With the checks and side effects of read(2) and write(2). A NULL `offset`: the file's own. */
MAY_BLOCK ssize_t file_read(struct file *file, struct io *io, const off_t *offset);
MAY_BLOCK ssize_t file_write(struct file *file, struct io *io, const off_t *offset);
/* A file without `poll` is always ready. */
unsigned file_poll(struct file *file, struct caller *caller);

/* As lseek(2). */
off_t file_seek(struct file *file, off_t offset, int whence);
/* Does the work of a `seek` for a file of `size` bytes without holes, and stores the position. */
off_t file_seek_within(struct file *file, off_t offset, int whence, off_t size);
