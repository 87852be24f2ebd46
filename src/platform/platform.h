/*
 * A platform catches a guest's calls and holds its address spaces. The host manages the pages; the
 * sentry decides every mapping. Each function that takes a thread is called by the fiber that owns
 * the thread, between two runs, unless it says "from anywhere": then any fiber or callback may call
 * it.
 */
#pragma once

#include <sched.h>

#include "arch/platform/fpu.h"
#include "arch/platform/registers.h"
#include "base/clock.h"
#include "base/confine.h"
#include "base/fiber.h"
#include "base/host_fd.h"
#include "base/log.h"
#include "platform/shortcuts.h"

struct template_set;
struct platform;
struct rusage;
struct space;  /* an address space */
struct thread; /* one flow of control in a space */

struct address_range {
	guest_addr start, end;
};

/* Guest memory that a call will probably read, so that a platform can send it with the call. */
struct input_hint {
	enum __attribute__((packed)) {
		HINT_NONE,
		HINT_STRING,
		HINT_FIXED, /* `size` bytes */
		HINT_ARRAY, /* `size` bytes times the next argument */
	} kind;
	uint8_t argument;
	uint16_t size;
};

#define HINTED_CALLS 512
#define HINTS_PER_CALL 2

/* The names, with the default first; NULL after the last. */
const char *platform_name(size_t index);
/* Every other function takes only a name that has passed this, or NULL for the default. */
/* What the platform adds to the sentry's seccomp policy. */
const struct seccomp_policy *platform_host_calls(const char *name);
/* Call while the host's files are in reach. Gives -1 if the platform needs no device. */
int platform_open_device(const char *name, int *device, struct error *error);

#define VDSO_MAX_BYTES (32 * KIB)
#define VDSO_MAX_FUNCTIONS 8

/* What guests hold pointers to, and so must find in the same places when they are restored. */
struct platform_places {
	guest_addr limit, vvar, vdso;
	uint64_t vdso_bytes;
	struct {
		uint32_t offset; /* 0 after the last */
		uint32_t call;	 /* the system call that does the same */
	} functions[VDSO_MAX_FUNCTIONS];
	uint8_t vdso_image[VDSO_MAX_BYTES];
};

struct platform_options {
	/* Optional. They may be anything, and must outlive the platform. */
	const struct platform_places *places;
	bool vdso_must_call; /* with `places`: the host's clocks are not the guest's */
	const char *name;
	int device;	    /* from platform_open_device(); the platform will close it */
	size_t max_threads; /* on the host, in all spaces together */
	struct input_hint hints[HINTED_CALLS][HINTS_PER_CALL];
};

/* What is the same in every address space of a platform. */
struct platform_layout {
	guest_addr limit;	   /* guest mappings end below this */
	struct address_range vdso; /* the code; empty if the host has none */
	struct address_range vvar; /* its data, which lies just below */
	/* The vDSO would give wrong times: it stays mapped, but programs are not told of it. */
	bool vdso_is_wrong;
};

/*
 * Call while single-threaded, once the process has its namespaces and has dropped its privileges,
 * and before its seccomp filter goes on: stubs inherit all but the filter. After loop_init().
 */
int platform_create(const struct platform_options *options, struct platform **created,
		    struct error *error);
/*
 * Call just before the seccomp filter is installed. The threads inherit whatever confines the
 * caller at that point.
 */
int platform_start_threads(struct platform *platform, struct error *error);
/* Also collects the stubs, which is what counts their CPU time as this process's children's. */
void platform_destroy(struct platform *platform);
const struct platform_layout *platform_layout(const struct platform *platform);
/* `places` is zeroed. -ENOTSUP if the host's vDSO cannot be described so. */
int platform_get_places(const struct platform *platform, struct platform_places *places);

/* For the worker: wakes the fibers whose threads have stopped, and dispatches host events. */
void platform_wait(struct platform *platform, nanos deadline);

/*
 * A template set is a set of host processes from which a container's spaces are forked. So moving
 * these processes into a cgroup also places every later space of the container there.
 */
#define TEMPLATE_SET_PROCESSES 8

MAY_BLOCK int template_set_create(struct platform *platform, struct template_set **created);
/* Accepts NULL. Spaces outlive their template set. */
void template_set_put(struct template_set *template_set);
DEFINE_AUTO(template_set, struct template_set *, template_set_put);
/*
 * Lists its host processes, followed by zeros. The list is complete only until it creates a second
 * space.
 */
void template_set_list_processes(const struct template_set *template_set,
				 pid_t pids[TEMPLATE_SET_PROCESSES]);

/* Spaces and threads. A new thread has its creator's vector state; in a new space, a clean one. */

/* `template_set` may be NULL. */
MAY_BLOCK int space_create(struct platform *platform, struct template_set *template_set,
			   struct space **space, struct thread **first);
MAY_BLOCK int space_fork(struct thread *parent, struct space **space, struct thread **first);
/* Call once all its threads are released. */
void space_destroy(struct space *space);
/* From anywhere: ends the space at once. Its threads' runs give STOP_DEAD. */
void space_kill(struct space *space);
/* `died` is called, from anywhere, if the space is killed before space_destroy(). */
void space_on_death(struct space *space, void (*died)(void *context), void *context);
/* The same for the processes that all new spaces are forked from, which nothing can replace. */
void platform_on_template_death(struct platform *platform, void (*died)(void *context));
size_t space_thread_count(const struct space *space);
MAY_BLOCK int thread_create(struct thread *creator, struct thread **created);
/* The first thing to do with a thread from space_fork() or thread_create(). */
MAY_BLOCK void thread_await_start(struct thread *thread);
void thread_release(struct thread *thread);
/* From anywhere: keeps it on these of the host's CPUs. */
void thread_pin(struct thread *thread, const cpu_set_t *cpus);

enum stop_reason {
	STOP_CALL,	   /* `number` and the registers describe a call */
	STOP_FOREIGN_CALL, /* a call by the 32-bit ABI */
	STOP_FAULT,
	STOP_INTERRUPT,	    /* may come unasked */
	STOP_COMMIT_FAILED, /* a queued change failed with `number`; the guest has not run */
	STOP_DEAD,	    /* the space was killed: by the host, or for breaking the protocol */
};

/* What a CPU exception means, in the terms of siginfo_t and the signal context. */
struct fault {
	int signal, code;
	guest_addr address;
	uint64_t trap_number, error_code;
};

struct stop {
	enum stop_reason reason;
	long number;
	struct fault fault;
	bool hot; /* this call site is worth thread_patch_call() */
	/*
	 * The fault was an instruction fetch. If the mapping is executable, call
	 * thread_allow_execution() instead of raising a signal.
	 */
	bool asks_to_execute;
};

/* Commits queued changes, runs the guest from `regs` until it stops, and updates them. */
MAY_BLOCK void thread_run(struct thread *thread, struct registers *regs, struct stop *stop);
/* From anywhere: makes a thread_run() in progress return soon. */
void thread_interrupt(struct thread *thread);

/* Answers `asks_to_execute`: `range`, the mapping around `address`, is executable. */
void thread_allow_execution(struct thread *thread, guest_addr address, struct address_range range);

MAY_BLOCK int thread_get_fpu(struct thread *thread, struct fpu_state *state);
/* `state` has passed fpu_valid(). */
void thread_set_fpu(struct thread *thread, const struct fpu_state *state);

/* Mappings. The caller has checked that the range is its own. They return 0 or the host's errno. */

struct host_mapping {
	guest_addr address;
	uint64_t length;
	int prot;
	bool shared;
	bool no_reserve;
	struct host_fd *file; /* NULL for anonymous memory */
	uint64_t offset;
};

/* These only queue a change; thread_commit() carries out the queue up to the first failure. */
MAY_BLOCK void thread_map(struct thread *thread, const struct host_mapping *mapping);
MAY_BLOCK void thread_unmap(struct thread *thread, guest_addr address, uint64_t length);
MAY_BLOCK void thread_protect(struct thread *thread, guest_addr address, uint64_t length, int prot);
MAY_BLOCK void thread_advise(struct thread *thread, guest_addr address, uint64_t length,
			     int advice);
/* `to` may equal `from`. With `keep_old`, the old range stays mapped, and empty. */
MAY_BLOCK void thread_remap(struct thread *thread, struct address_range from,
			    struct address_range to, bool keep_old);
MAY_BLOCK int thread_commit(struct thread *thread);

/* Copies. They return the bytes moved before a fault, and never block. */

/* From anywhere. They act at once. */
size_t space_read(struct space *space, void *to, guest_addr from, size_t size);
size_t space_write(struct space *space, guest_addr to, const void *from, size_t size);
/* May give the memory as it was when the call was made. */
size_t thread_read(struct thread *thread, void *to, guest_addr from, size_t size);
/*
 * As thread_read(), but only for memory that the stub sent with the call, which needs no host call.
 */
size_t thread_read_sent(struct thread *thread, void *to, guest_addr from, size_t size);
/*
 * With `cannot_fault`, the write may be deferred until the thread's next run. It still takes effect
 * before any queued change of mappings.
 */
size_t thread_write(struct thread *thread, guest_addr to, const void *from, size_t size,
		    bool cannot_fault);
/* Makes earlier thread_write()s take effect now. */
void thread_flush_writes(struct thread *thread);
/* Atomic. On return *expected holds what was found. Returns 0 or -EFAULT. */
MAY_BLOCK int thread_compare_exchange(struct thread *thread, guest_addr address, uint32_t *expected,
				      uint32_t desired);

#define PATCH_AREA_BYTES (64 * KIB)
#define PATCH_AREAS 2	/* per space */
#define PATCH_REACH GIB /* how far a call site may be from its area */

/*
 * Tries to rewrite the site of the call just made, so that it reaches the sentry without a trap.
 * `text` is a private mapping around the site, with protection `prot`. `area` is an executable
 * mapping of PATCH_AREA_BYTES that is the platform's to fill.
 */
MAY_BLOCK void thread_patch_call(struct thread *thread, const struct registers *regs, long number,
				 struct address_range text, int prot, guest_addr area);

/* Shortcuts. All are from anywhere. The first three give NULL on a platform that has none. */

struct shortcuts *thread_shortcuts(struct thread *thread);
uint8_t *thread_deferred_writes(struct thread *thread);
struct name_cache *platform_name_cache(struct platform *platform);
struct futex_board *space_futex_board(struct space *space);
/* Wakes the stub that sleeps there. */
void platform_wake_futex_place(struct futex_place *place);
/* Zeroes the name cache's entries, and frees their memory. */
void platform_erase_names(struct platform *platform);

/* Memory that the stub can read from the thread's next run until the call after that. */
struct spare_room {
	void *bytes;
	uint32_t offset, size;
};

/* May give less than `wanted`. Call it last before thread_run(). */
struct spare_room thread_spare_room(struct thread *thread, size_t wanted);
/* How often a stub has had to wait for the sentry: for an answer, or for an approval. */
uint64_t platform_trips(const struct platform *platform);

/* How far each area is filled. A space that has a copy of the areas' memory needs this too. */
struct patch_area {
	guest_addr start;
	size_t used;
};

struct patch_area *space_patch_areas(struct space *space);

/* CPU time. */

struct cpu_time {
	nanos user, system;
};

/* From anywhere: all that the space's threads have used. */
struct cpu_time space_cpu_time(struct space *space);
MAY_BLOCK nanos thread_cpu_time(struct thread *thread);

/* What else the host has counted. All are from anywhere. */

struct space_on_host {
	pid_t process; /* in the sentry's PID namespace, or 0 */
	struct address_range
		mailboxes; /* shared memory of that process's that is not the guest's */
};

struct thread_on_host {
	pid_t id;
	nanos cpu_clock_start; /* what earlier users of the host thread used, as the stub tells it
				*/
};

struct space_on_host space_on_host(const struct space *space);
/* Sets the command line that the host's `ps` shows for that process. The guest can change it. */
void space_set_title(struct space *space, const char *title);
struct thread_on_host thread_on_host(const struct thread *thread);
/*
 * `reaped` is called once, when the space's host process has been reaped, which may be at once or
 * after space_destroy(). Until then, another call with NULL cancels it.
 */
void space_on_reaped(struct space *space, void (*reaped)(void *context, const struct rusage *usage),
		     void *context);
