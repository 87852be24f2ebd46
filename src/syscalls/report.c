#include "syscalls/report.h"

#include <string.h>

#include "syscalls/table.h"

#define JSON_VERSION 1

static const char *const support_names[] = {
	[SUPPORT_FULL] = "full",
	[SUPPORT_PARTIAL] = "partial",
	[SUPPORT_REFUSED] = "refused",
};

static void print_table(FILE *stream)
{
	size_t totals[ARRAY_SIZE(support_names)] = {0};

	for (long number = 0; number < SYSCALL_LIMIT; number++) {
		const struct syscall *row = syscall_find(number);

		if (!row)
			continue;
		totals[row->support]++;
		fprintf(stream, "%3d  %-24s %s", row->number, row->name,
			support_names[row->support]);
		if (row->support == SUPPORT_REFUSED)
			fprintf(stream, "  %s: %s", strerrorname_np(row->refusal), row->note);
		else if (row->note)
			fprintf(stream, "  %s", row->note);
		fputc('\n', stream);
	}
	fprintf(stream, "\n%zu full, %zu partial, %zu refused\n", totals[SUPPORT_FULL],
		totals[SUPPORT_PARTIAL], totals[SUPPORT_REFUSED]);
}

/* Notes are our own printable text, so only two characters need an escape. */
static void print_json_note(FILE *stream, const char *note)
{
	fputs(", \"note\": \"", stream);
	for (; *note; note++)
		fprintf(stream, "%s%c", *note == '"' || *note == '\\' ? "\\" : "", *note);
	fputc('"', stream);
}

static void print_json(FILE *stream)
{
	const char *separator = "";

	fprintf(stream, "{\"version\": %d, \"syscalls\": [", JSON_VERSION);
	for (long number = 0; number < SYSCALL_LIMIT; number++) {
		const struct syscall *row = syscall_find(number);

		if (!row)
			continue;
		fprintf(stream, "%s\n  {\"number\": %d, \"name\": \"%s\", \"support\": \"%s\"",
			separator, row->number, row->name, support_names[row->support]);
		if (row->support == SUPPORT_REFUSED)
			fprintf(stream, ", \"errno\": \"%s\"", strerrorname_np(row->refusal));
		if (row->note)
			print_json_note(stream, row->note);
		fputc('}', stream);
		separator = ",";
	}
	fputs("\n]}\n", stream);
}

void syscall_report(FILE *stream, bool json)
{
	if (json)
		print_json(stream);
	else
		print_table(stream);
}
