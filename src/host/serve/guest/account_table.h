/* Looking up a guest's users and groups in its own files. */
#pragma once

#include "host/sandbox/files/trees.h"

/* The guest's /etc/passwd or /etc/group. A zeroed one has not been read. */
struct account_table {
	bool is_read;
	struct text lines;
};

struct account {
	char name[64], home[256];
	uint32_t id, group; /* the last and `home` are only of a user */
};

/* Reads it once. One that is missing is empty. */
void account_table_read(struct account_table *table, struct files *files, const char *path);
/* By `name`, or by `id` if that is NULL. */
bool account_find(const struct account_table *table, const char *name, uint32_t id,
		  struct account *found);
