#include "host/serve/guest/account_table.h"

#include <stdio.h>
#include <string.h>

#define MAX_TABLE_BYTES (256 * KIB)
#define FIELDS 7
#define NAME_FIELD 0
#define ID_FIELD 2
#define GROUP_FIELD 3
#define HOME_FIELD 5

void account_table_read(struct account_table *table, struct files *files, const char *path)
{
	off_t size;

	if (!table->is_read)
		files_read_part(files, path, 0, MAX_TABLE_BYTES, &table->lines, &size);
	table->is_read = true;
}

bool account_find(const struct account_table *table, const char *name, uint32_t id,
		  struct account *found)
{
	AUTO(string) char *copy = string_copy(text_string(&table->lines));

	for (char *lines = copy; lines;) {
		char *line = strsep(&lines, "\n"), *fields[FIELDS];

		for (size_t i = 0; i < FIELDS; i++)
			fields[i] = strsep(&line, ":");
		if (!fields[GROUP_FIELD])
			continue;
		found->id = strtoul(fields[ID_FIELD], NULL, 10);
		if (name ? strcmp(fields[NAME_FIELD], name) != 0 : found->id != id)
			continue;
		found->group = strtoul(fields[GROUP_FIELD], NULL, 10);
		snprintf(found->name, sizeof(found->name), "%s", fields[NAME_FIELD]);
		snprintf(found->home, sizeof(found->home), "%s", fields[HOME_FIELD] ?: "/");
		return true;
	}
	return false;
}
