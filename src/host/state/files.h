/* Making and removing our own files on the host: state, pid files and logs. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

/* As mkdir -p. `path` ends with a slash. */
int make_directories(const char *path, mode_t mode);
/* Replaces the file whole. A relative `path` starts at `directory`. */
int write_file_atomically(int directory, const char *path, const char *content, mode_t mode);
/* The same, for a file that only its owner may read. */
int write_json_atomically(int directory, const char *path, const json_t *value);
/* Removes all that is in a directory of ours, but for the name `kept`. It follows no symlink. */
int remove_contents(int directory, const char *kept);
/* The same, and then the directory itself. It need not exist. */
void remove_own_directory(const char *path);
