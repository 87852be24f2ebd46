/* A private directory for the length of a command. `AUTO(scratch) char *directory = NULL;` */
#pragma once

#include "base/log.h"

int scratch_create(const char *parent, char **directory, struct error *error);
/* Removes it, with all that it holds. */
void scratch_cleanup(char **directory);

/*
 * For one that must not pile up when commands are killed: makes PREFIX and six more characters, and
 * returns a descriptor of it that holds a lock. First it removes each such directory of ours that
 * nobody has locked. `prefix` is an absolute path.
 */
int scratch_create_locked(const char *prefix, char **directory);
