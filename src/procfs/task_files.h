/* The files of /proc/PID, for the table in process.c. */
#pragma once

#include "procfs/entry.h"

/* task_status.c */
char proc_task_state(const struct task *task);
/* A leader that has exited counts until the process is reaped. */
size_t proc_thread_count(const struct process *process);
int proc_show_stat(const struct proc_view *view, struct text *text);
int proc_show_status(const struct proc_view *view, struct text *text);
int proc_show_schedstat(const struct proc_view *view, struct text *text);
int proc_show_limits(const struct proc_view *view, struct text *text);

/* task_memory.c */

/* In bytes. The host manages the pages, so the resident sizes are upper bounds. */
struct memory_use {
	uint64_t mapped, locked, data, stack, code, libraries;
	uint64_t resident_anonymous, resident_file, resident_shared;
};

static inline uint64_t memory_use_resident(const struct memory_use *use)
{
	return use->resident_anonymous + use->resident_file + use->resident_shared;
}

/* All zero for a task without an address space. */
struct memory_use proc_memory_use(const struct task *task);
int proc_show_statm(const struct proc_view *view, struct text *text);
int proc_show_maps(const struct proc_view *view, struct text *text);
int proc_show_smaps(const struct proc_view *view, struct text *text);
int proc_show_smaps_rollup(const struct proc_view *view, struct text *text);
int proc_show_cmdline(const struct proc_view *view, struct text *text);
int proc_show_environ(const struct proc_view *view, struct text *text);
int proc_show_auxv(const struct proc_view *view, struct text *text);

/* task_mem_file.c */
int proc_open_mem(const struct proc_view *view, struct file *file);

/* task_descriptors.c */
extern const struct proc_series proc_descriptor_links, proc_descriptor_infos;

/* task_namespaces.c */
extern const struct proc_entry proc_namespace_entries[];
