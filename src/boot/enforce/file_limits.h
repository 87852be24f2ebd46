/*
 * How much a guest may write. Files in memory, spilled ones and those in --rw mounts share the
 * budget of --disk. These steps come in this order.
 */
#pragma once

#include "boot/guest_tree.h"
#include "wire/settings.h"

struct vfs;

void file_limits_begin(const struct sentry_settings *settings, uint64_t host_memory);
/* If the launcher supplies files on the disk. It takes over the channel. */
int file_limits_allow_spilling(struct vfs *vfs, int channel, size_t descriptor_limit);
/* For a restored sandbox: the bytes of --disk that its --rw mounts had taken. */
void file_limits_set_host_growth(uint64_t bytes);
/* Once the first tree is built, so that its own files are not refused. Returns 0 or -ENOMEM. */
int file_limits_apply(struct vfs *vfs);
/* For each container: counts what is written to its --rw mounts. */
void file_limits_add_tree(const struct guest_tree *tree);
uint64_t file_limits_host_growth(void);
