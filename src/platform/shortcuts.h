/*
 * Shortcuts: calls that the stub answers by itself, with no trip to the sentry.
 *
 * Each time the sentry resumes a thread, it fills in that thread's `struct shortcuts`: which kinds
 * of call the stub may answer, and copies of the state that the answers need. The grant lasts until
 * the thread's next trip. A call that changes something is written to a journal, which the sentry
 * replays before it serves anyone's next call.
 *
 * The sentry can end a grant at any moment, without the stub's help, by setting JOURNAL_CLOSED.
 * That flag shares a word with the journal's length, and the stub appends by compare-and-swap. So
 * an entry is either there when the sentry closes the journal, or its call becomes a trip.
 *
 * The guest can write to all of this. The sentry never reads its copies back, and checks a journal
 * entry as it would check the call.
 */
#pragma once

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/linux_constants.h"
#include "base/macros.h"
#include "platform/futex_board.h"

enum shortcut {
	SHORTCUT_SELF = 1 << 0, /* ids, limits, the thread pointer, futex wake-ups */
	SHORTCUT_BREAK = 1 << 1,
	SHORTCUT_SIGNAL_MASK = 1 << 2,
	SHORTCUT_SIGNAL_ACTIONS = 1 << 3,
	SHORTCUT_NAMES = 1 << 4,
	SHORTCUT_FAILED_OPENS = 1 << 5,
	SHORTCUT_GUESSES = 1 << 6, /* see platform/seccomp/stub/guess.c */
	SHORTCUT_WAITS = 1 << 7,   /* see platform/futex_board.h */
};

/* All that stat(2) and statx(2) tell. */
struct file_status {
	struct stat basic;
	struct timespec birth_time; /* zero if unknown */
	int32_t mount_id;
	bool is_mount_root;
};

static inline struct statx_timestamp statx_time(struct timespec time)
{
	return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec};
}

static inline void file_status_to_statx(const struct file_status *status, struct statx *extended)
{
	const struct stat *basic = &status->basic;

	*extended = (struct statx){
		.stx_mask = STATX_BASIC_STATS | STATX_MNT_ID |
			    (status->birth_time.tv_sec ? STATX_BTIME : 0),
		.stx_blksize = basic->st_blksize,
		.stx_attributes = status->is_mount_root ? STATX_ATTR_MOUNT_ROOT : 0,
		.stx_attributes_mask =
			STATX_ATTR_MOUNT_ROOT | STATX_ATTR_AUTOMOUNT | STATX_ATTR_DAX,
		.stx_nlink = basic->st_nlink,
		.stx_uid = basic->st_uid,
		.stx_gid = basic->st_gid,
		.stx_mode = basic->st_mode,
		.stx_ino = basic->st_ino,
		.stx_size = basic->st_size,
		.stx_blocks = basic->st_blocks,
		.stx_atime = statx_time(basic->st_atim),
		.stx_btime = statx_time(status->birth_time),
		.stx_ctime = statx_time(basic->st_ctim),
		.stx_mtime = statx_time(basic->st_mtim),
		.stx_rdev_major = major(basic->st_rdev),
		.stx_rdev_minor = minor(basic->st_rdev),
		.stx_dev_major = major(basic->st_dev),
		.stx_dev_minor = minor(basic->st_dev),
		.stx_mnt_id = status->mount_id,
	};
}

/* Open files that are delegated to a thread's stub. */

#define DELEGATED_FILES 4

enum delegated_right {
	DELEGATED_FLAGS = 1 << 0, /* and whatever else never changes for a file of its kind */
	DELEGATED_CLOSE = 1 << 1,
	DELEGATED_POSITION = 1 << 2,
	DELEGATED_LOCKS = 1 << 3,  /* any record lock can be had at once */
	DELEGATED_SYNC = 1 << 4,   /* there is nothing to sync */
	DELEGATED_WRITES = 1 << 5, /* they can wait in the journal */
	/* These refer to `struct delegated_contents`, so only one file has them. */
	DELEGATED_STATUS = 1 << 6,
	DELEGATED_DATA = 1 << 7,
	DELEGATED_END_OF_DIRECTORY = 1 << 8,
};

#define DELEGATED_CONTENTS (DELEGATED_STATUS | DELEGATED_DATA | DELEGATED_END_OF_DIRECTORY)

struct delegated_file {
	int32_t fd;
	uint16_t rights; /* 0 if this place is empty */
	bool close_on_exec;
	int32_t flags;
	int32_t host_fd;     /* that a mapping would use, or -1; only for guessing */
	uint64_t host_start; /* where the file begins in that */
	int64_t position;
	int64_t size; /* with DELEGATED_WRITES */
};

struct delegated_contents {
	uint64_t expiry;       /* on read_cycles(), since the host may change its own files */
	int64_t start;	       /* where in the file the data comes from */
	uint32_t offset, size; /* in the mailbox's data */
	bool reaches_end;
	bool reading_changes_status;
	struct file_status status;
};

/* The journal. */

#define JOURNAL_ENTRIES 24
/* For the bytes of its writes, which lie one after the other at the end of the mailbox. */
#define DEFERRED_WRITE_BYTES (64 * KIB)
#define JOURNAL_CLOSED (1U << 31)

/* Laid out as rt_sigaction takes it. */
struct copied_action {
	uint64_t handler, flags, restorer, mask;
};

enum journal_kind {
	JOURNAL_SIGNAL_MASK,   /* value */
	JOURNAL_SIGNAL_ACTION, /* the subject is a signal; action */
	JOURNAL_TID_ADDRESS,   /* value */
	JOURNAL_ROBUST_LIST,   /* value */
	/* For the rest, the subject is an index in `files`. */
	JOURNAL_CLOSE,
	JOURNAL_CLOSE_ON_EXEC, /* value */
	JOURNAL_SEEK,	       /* range.start */
	JOURNAL_READ,	       /* range */
	JOURNAL_READ_AT,       /* range; the position stays */
	JOURNAL_WRITE,	       /* range.length */
	JOURNAL_WRITE_AT,      /* range */
	JOURNAL_LOCK,	       /* range, with its type; a length of 0 has no end */
};

struct journal_entry {
	uint32_t kind, subject;
	union {
		uint64_t value;
		struct copied_action action;
		struct {
			int64_t start, length, type;
		} range;
	};
};

/* The free addresses that mmap would choose from, highest first. Each is larger than the last. */
#define GUESSED_GAPS 4

struct shortcuts {
	/* Written by both sides. */
	uint32_t journal_state;	 /* the number of entries, and JOURNAL_CLOSED */
	uint32_t answered;	 /* calls, since the grant began */
	uint32_t bytes_deferred; /* by writes, since then */
	struct futex_wait futex_wait;

	uint32_t granted; /* enum shortcut */
	struct copied_identity {
		int32_t process, thread, parent;
		uint32_t uid, effective_uid, gid, effective_gid;
		struct rlimit stack_limit, descriptor_limit;
	} self;
	uint64_t signal_mask, known_action_flags;
	guest_addr program_break;
	struct futex_clocks futex_clocks;
	struct guessed_gap {
		guest_addr end;
		uint64_t size;
	} gaps[GUESSED_GAPS];
	struct delegated_file files[DELEGATED_FILES];
	struct delegated_contents contents;
	struct journal_entry journal[JOURNAL_ENTRIES];
	struct copied_action actions[LAST_SIGNAL];
};

/*
 * The name cache: what absolute paths have led to. All of a sandbox's stubs map it read-only.
 *
 * An entry never changes. It lists the counters in `versions` of each name that its walk passed,
 * and of the file that it reached, and holds for as long as their sum stays the same. The sentry
 * advances `generation` before it reuses the entries' memory, so a reader checks that last.
 */

#define NAME_CACHE_BYTES 0x200000
#define NAME_VERSIONS 2040
#define NAME_INDEX_SLOTS 4096
#define NAME_DEPENDENCIES 24
#define NAME_TEXT_BYTES 256 /* the most for a path, and for a link's target */
#define NAME_ENTRY_UNIT 32

struct name_entry {
	uint32_t version_sum;
	uint16_t dependencies[NAME_DEPENDENCIES];
	uint8_t dependency_count;
	uint8_t path_length;
	uint8_t link_length; /* 0 unless it is a symbolic link whose target follows the path */
	uint8_t access;	     /* those of R_OK and X_OK that are granted */
	bool followed;	     /* a link in the last component was followed */
	bool exists;	     /* if so, a struct file_status comes before the path */
	_Alignas(8) char rest[];
};

struct name_cache {
	uint32_t generation;
	_Alignas(32) uint32_t versions[NAME_VERSIONS];
	uint16_t
		index[NAME_INDEX_SLOTS]; /* offsets in the cache, in NAME_ENTRY_UNITs; 0 for none */
	char entries[];
};

_Static_assert(NAME_CACHE_BYTES / NAME_ENTRY_UNIT <= UINT16_MAX + 1, "the index reaches all");
_Static_assert(sizeof(struct name_cache) % PAGE_BYTES == 0, "the entries start on a page");

/* Not keyed: paths that collide only take each other's slot. */
static inline size_t name_index_slot(const char *path, size_t length, bool followed)
{
	uint32_t hash = followed;

	for (size_t i = 0; i < length; i++)
		hash = hash * 33 + (uint8_t)path[i];
	return (hash * 0x9e3779b1U >> 16) % NAME_INDEX_SLOTS;
}
