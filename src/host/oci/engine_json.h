/* JSON files as container engines write them. */
#pragma once

#include "host/text/json_reader.h"

/*
 * Reads a file that an engine wrote. Go writes unsigned 64-bit numbers, which jansson cannot hold:
 * those above INT64_MAX come out as the negative number with the same bits.
 */
int oci_read_json(const char *path, json_t **root, struct error *error);
int oci_read_json_fd(int fd, const char *name, json_t **root, struct error *error);
