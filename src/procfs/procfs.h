/* /proc and /sys. Both show the sandbox alone. */
#pragma once

struct filesystem;
struct kernel;

/* These give a new reference, which must be released before the kernel is destroyed. */
int procfs_create(struct kernel *kernel, struct filesystem **created);
int sysfs_create(struct kernel *kernel, struct filesystem **created);

/* Lets a guest mount "proc" and "sysfs". */
int procfs_register_types(struct kernel *kernel);
