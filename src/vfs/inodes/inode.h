/* A file's identity and attributes, and the operations that a filesystem supplies for it. */
#pragma once

#include <sys/stat.h>
#include <time.h>

#include "vfs/files/file.h"
#include "vfs/tree/filesystem.h"

struct lock;
struct lock_proxy;
struct xattr_store;

/* The same values as R_OK, W_OK and X_OK. */
enum access {
	MAY_EXECUTE = 1,
	MAY_WRITE = 2,
	MAY_READ = 4,
};

#define PERMISSION_BITS 07777
#define NOT_OPENING (-1)

/* What a walk tells a filesystem, so that it can fetch ahead. */
struct lookup_hint {
	struct caller *caller;
	/* The path after this name, as the guest wrote it: "" or "/b//../c/". Never NULL. */
	const char *rest;
	int open_flags; /* of the open that is under way, or NOT_OPENING */
	uint64_t walk;	/* differs from one walk to the next, for work that is due once in each */
	struct gofer_deferral *deferral; /* or NULL */
};

/* A file to be made. The owner, the umask and a set-group-id directory are accounted for. */
struct new_inode {
	mode_t mode; /* with the type */
	uid_t uid;
	gid_t gid;
	dev_t device;
	const char *link_target;
	int open_flags; /* of the open that follows at once, or NOT_OPENING */
};

enum attribute {
	SET_MODE = 1 << 0,
	SET_UID = 1 << 1,
	SET_GID = 1 << 2,
	SET_SIZE = 1 << 3,
	SET_ATIME = 1 << 4,
	SET_MTIME = 1 << 5,
};

/* Any change also sets ctime to now, even one that names no attribute. */
struct attribute_change {
	unsigned which;
	mode_t mode; /* PERMISSION_BITS only */
	uid_t uid;
	gid_t gid;
	off_t size;
	struct timespec atime, mtime; /* tv_nsec may be UTIME_NOW */
	struct file *file;	      /* open for writing, in ftruncate; else NULL */
};

/*
 * All but `destroy` are optional, and a missing one fails as on Linux. Before it calls one, the VFS
 * has checked permissions, types, read-only mounts and mount points; afterwards it updates the
 * dentry cache and tells inotify. The filesystem keeps the attributes right: link counts, sizes and
 * times, those of the directory too. None of them may switch fibers, except `open`.
 */
struct inode_ops {
	/* Of a directory. `child` is negative, and child->parent is the directory. */

	/* Calls dentry_set_inode() if the name exists. A miss is 0 too, with `child` untouched. */
	int (*lookup)(struct dentry *child, const struct lookup_hint *hint);
	/* Whether a cached child, negative or not, still holds. If not, it is looked up afresh. */
	bool (*revalidate)(struct dentry *child, const struct lookup_hint *hint);
	/* Makes a file of any type, and calls dentry_set_inode(). */
	int (*create)(struct dentry *child, const struct new_inode *spec);
	/* The same for O_TMPFILE: no entry is made, and the link count is 0. */
	int (*create_unlinked)(struct dentry *child, const struct new_inode *spec);
	/* Calls dentry_set_inode() too. */
	int (*link)(struct dentry *child, struct dentry *existing);
	/* Unlinks a positive child, or removes a directory (-ENOTEMPTY). */
	int (*remove)(struct dentry *child);
	/*
	 * Asked of the old directory. `to` may be negative; `flags` are RENAME_ bits. Afterwards
	 * the VFS gives `from`, with its `state` and children, the place of `to`.
	 */
	int (*rename)(struct dentry *from, struct dentry *to, unsigned flags);

	/* Of a symbolic link. */

	/* Appends the target. It is not asked while inode->link_target is set. */
	int (*read_link)(struct dentry *dentry, struct caller *caller, struct text *target);
	/* Makes it a magic link, which leads straight to a place. Gives new references. */
	int (*follow_link)(struct dentry *dentry, struct caller *caller, struct path *target);

	/* Of any file. */

	/*
	 * For regular files and directories: sets file->ops, and `state` and `events` as needed. If
	 * it fails, `release` is not called. O_TRUNC is done afterwards, by `set_attributes`.
	 */
	MAY_BLOCK int (*open)(struct file *file, struct caller *caller);
	/* Brings the attributes up to date before they are reported. `caller` may be NULL. */
	int (*refresh)(struct dentry *dentry, struct caller *caller);
	/* Ends with inode_apply_change(), or the like. */
	int (*set_attributes)(struct dentry *dentry, const struct attribute_change *change);
	/* Replaces inode_permits_by_mode(). */
	int (*permit)(struct inode *inode, struct caller *caller, unsigned access);

	/* With `size` 0, these two return the size needed. A list is of NUL-terminated names. */
	ssize_t (*get_xattr)(struct dentry *dentry, const char *name, void *value, size_t size);
	ssize_t (*list_xattrs)(struct dentry *dentry, char *names, size_t size);
	/* A NULL `value` removes it. `flags`: XATTR_CREATE, XATTR_REPLACE. */
	int (*set_xattr)(struct dentry *dentry, const char *name, const void *value, size_t size,
			 int flags);

	/*
	 * For a file whose locks the host must see: makes a proxy that can hold `request`, or
	 * leaves `*made` NULL if this file's locks are to stay in the sandbox.
	 */
	int (*make_lock_proxy)(struct file *file, const struct lock *request,
			       struct lock_proxy **made);

	/* An inotify watch has been added. It keeps `dentry` alive; see notify.h. */
	void (*watched)(struct dentry *dentry);
	/* The last reference has gone. */
	void (*destroy)(struct inode *inode);
};

/* A filesystem embeds it. While one is alive, the same file must not be given a second. */
struct inode {
	struct ref ref;
	const struct inode_ops *ops;
	struct filesystem *fs;

	mode_t mode;
	uid_t uid;
	gid_t gid;
	uint32_t links;
	uint64_t number;
	dev_t device; /* st_rdev */
	off_t size;
	uint64_t blocks; /* of 512 bytes */
	struct timespec atime, mtime, ctime;
	struct timespec birth_time; /* zero if unknown */
	/* Optional. The filesystem owns it, and does not change it while the inode lives. */
	const char *link_target;
	/* Optional: where the filesystem keeps the attributes that guests set. ACLs need it. */
	const struct xattr_store *xattrs;

	/* Optional, with a reference: see inode_shared(). */
	struct inode *twin;

	struct pipe *pipe; /* of a FIFO or a pipe that is open; it belongs to pipe.c */

	/* The rest belongs to the VFS. */
	int writers; /* files open for writing; if negative, those that deny it */
	unsigned open_files;
	bool linkable;		 /* made by O_TMPFILE without O_EXCL */
	bool lacks_capabilities; /* false while that is not known */
	bool growth_refunded;
	struct byte_range {
		uint64_t start, end;
	} reserved; /* by fallocate, past the end; see growth.h */
	struct inode_locks *locks;
	struct list watches;
	struct list delegations;
};

/* `inode` is zeroed. It gets one reference, one link (two for a directory), and the time now. */
void inode_init(struct inode *inode, struct filesystem *fs, const struct inode_ops *ops,
		mode_t mode, uint64_t number);
void inode_put(struct inode *inode);
DEFINE_AUTO(inode, struct inode *, inode_put);

static inline struct inode *inode_get(struct inode *inode)
{
	ref_get(&inode->ref);
	return inode;
}

/* Where its locks, its pipe and its socket are found, which other mounts of the file may share. */
static inline struct inode *inode_shared(const struct inode *inode)
{
	return inode->twin ?: (struct inode *)inode;
}

/* The clock of file times. */
struct timespec inode_time_now(void);
/* Set mtime and ctime, or ctime alone, to now. */
void inode_mark_modified(struct inode *inode);
void inode_mark_changed(struct inode *inode);
/* Stores the change in the inode's fields. */
void inode_apply_change(struct inode *inode, const struct attribute_change *change);
/* A `set_attributes` for files that have nothing but their inode. It ignores SET_SIZE. */
int inode_set_attributes_in_memory(struct dentry *dentry, const struct attribute_change *change);
/* Copies everything that stat(2) shows but the number and the filesystem's device. */
void inode_copy_attributes(struct inode *to, const struct inode *from);

/* 0 or -EACCES. `access` is a mask of enum access. */
int inode_permits(struct inode *inode, struct caller *caller, unsigned access);
int inode_permits_by_mode(const struct inode *inode, const struct creds *creds, unsigned access);
/* A capability counts only over a file whose owner and group are mapped in the user namespace. */
bool inode_yields_to(const struct inode *inode, const struct creds *creds, int capability);
/* Its owner, or one with CAP_FOWNER. */
bool inode_owned_by(const struct inode *inode, const struct creds *creds);
