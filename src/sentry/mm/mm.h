/* A guest address space: the table of its mappings, over a platform's space. */
#pragma once

#include <elf.h>

#include "base/host_figures.h"
#include "base/tree.h"
#include "base/wait.h"
#include "platform/platform.h"

struct file;
struct kernel;
struct task;

#define MIN_MAP_ADDRESS 0x10000ULL
#define AUXV_ENTRIES 24

/* Gives shared anonymous memory an identity, and lets a System V segment count its attachments. */
struct shared_memory {
	struct ref ref;
	/* Optional. Told +1 and -1 as mappings of it come and go. */
	void (*count_mappings)(struct shared_memory *memory, int change);
	void (*release)(struct shared_memory *memory);
};

enum vma_flag {
	VMA_SHARED = 1 << 0,
	VMA_WRITES_THROUGH = 1 << 1, /* shared on the host too */
	VMA_NO_RESERVE = 1 << 2,
	VMA_LOCKED = 1 << 3,
	VMA_DONT_FORK = 1 << 4,
	VMA_WIPE_ON_FORK = 1 << 5,
	VMA_GROWS_DOWN = 1 << 6,
	VMA_SEALED = 1 << 7,   /* the vDSO and the patch areas: the guest cannot change them */
	VMA_MAY_MOVE = 1 << 8, /* shared, of a file whose data may move: see moved_files.c */
	VMA_DONT_DUMP = 1 << 9,
	VMA_SMALL_PAGES = 1 << 10, /* the host has been told to give it no huge pages */
	VMA_FILE_PART = 1 << 15,   /* see file_parts.h */
};

/* The labels of mappings. Each is known by its address. */
extern const char stack_label[], heap_label[], vdso_label[], vvar_label[], patches_label[],
	aio_label[];

/* One mapping. */
struct vma {
	struct tree_node node;
	guest_addr start, end;
	int prot, max_prot;
	unsigned flags;
	int memory_policy;	      /* an MPOL_ mode, with its flags */
	struct file *file;	      /* or NULL */
	struct shared_memory *memory; /* or NULL */
	uint64_t offset;
	const char *label; /* such as "[stack]", or NULL */
	/* Of the subtree under `node`, for the search for free space. */
	struct {
		guest_addr start, end;
		uint64_t largest_gap;
	} subtree;
};

struct mm {
	struct ref ref;
	struct kernel *kernel;
	uint64_t serial; /* unique for all time, unlike the struct's address */
	struct space *space;
	struct mutex lock;	   /* held while mappings change, which blocks */
	struct mutex watched_step; /* see debug_registers_step() */
	struct tree vmas;
	struct tree pieces;	    /* see pieces.h */
	struct saved_memory *saved; /* while a snapshot is made or loaded */
	size_t max_mappings;
	uint64_t mapped_bytes, peak_mapped_bytes, locked_bytes;
	uint64_t data_bytes;	 /* private and writable, stacks aside */
	bool lock_future;	 /* mlockall(MCL_FUTURE) */
	uint64_t moves_followed; /* of vfs->moved_backings */
	bool lock_on_fault;	 /* with MCL_ONFAULT */
	guest_addr mmap_base;
	guest_addr brk_start, brk;
	guest_addr patch_areas[PATCH_AREAS]; /* where they go when they are needed */
	/* What to undo if a change that was deferred until the guest resumes fails. */
	struct {
		struct address_range mapped;
		guest_addr brk;
	} unconfirmed;

	/* What measure_own_process() last heard, and when it may ask again. */
	struct {
		struct host_counts counts;
		uint64_t peak_resident;
		nanos fresh_after;
		bool knows_machine; /* it has called sysinfo(2) */
	} measured;

	/* What /proc shows of the program. */
	struct file *executable;
	struct address_range code, data, arguments, environment;
	guest_addr stack_start;
	Elf64_auxv_t auxv[AUXV_ENTRIES];
};

struct mm *mm_get(struct mm *mm);
void mm_put(struct mm *mm);
DEFINE_AUTO(mm, struct mm *, mm_put);

/* The mapping that holds `address`, or the first that ends after it. Valid until the next block. */
struct vma *mm_find(const struct mm *mm, guest_addr address);
struct vma *mm_find_from(const struct mm *mm, guest_addr address);
struct vma *vma_next(const struct vma *vma);

/* Copies that act at once, on any address space. They return the bytes copied before a fault. */
size_t mm_read(struct mm *mm, void *to, guest_addr from, size_t size);
size_t mm_write(struct mm *mm, guest_addr to, const void *from, size_t size);
/* Atomic, on the task's own memory. *expected receives what was found. Returns 0 or -EFAULT. */
MAY_BLOCK int mm_compare_exchange(struct task *task, guest_addr address, uint32_t *expected,
				  uint32_t desired);
/* Writes to the task's own private memory even where it is read-only, as a debugger does. */
MAY_BLOCK int mm_force_write(struct task *task, guest_addr to, const void *from, size_t size);

/* The arguments of mmap(2), with the descriptor looked up. */
struct map_request {
	guest_addr address;
	uint64_t length;
	int prot;
	int flags; /* MAP_ bits */
	struct file *file;
	uint64_t offset;
	struct shared_memory *memory; /* optional; the mapping takes its own reference */
	const char *label;
	/* The system call ends here, so the host's mmap may be deferred until the guest resumes. */
	bool ends_call;
};

/* Returns the address, or a negative errno. */
MAY_BLOCK long mm_map(struct task *task, const struct map_request *request);
MAY_BLOCK int mm_unmap(struct task *task, guest_addr address, uint64_t length);
