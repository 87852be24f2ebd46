#include "host/oci/report.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/string_list.h"
#include "host/text/json_reader.h"
#include "host/text/timestamp.h"

static struct {
	int log, debug_log;
	bool as_json, debug;
} report = {.log = -1, .debug_log = -1};

static int open_log(const char *flag, const char *path, int *fd, struct error *error)
{
	if (!path)
		return 0;
	*fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0644);
	return *fd < 0 ? error_from_errno(error, "%s %s", flag, path) : 0;
}

int report_open_log(const char *path, bool as_json, struct error *error)
{
	report.as_json = as_json;
	return open_log("--log", path, &report.log, error);
}

int report_open_debug_log(const char *path, struct error *error)
{
	return open_log("--debug-log", path, &report.debug_log, error);
}

int report_debug_fd(void)
{
	return report.debug_log;
}

void report_list_fds(int fds[REPORT_FDS])
{
	fds[0] = report.log;
	fds[1] = report.debug_log;
}

void report_enable_debug(void)
{
	report.debug = true;
}

/* A JSON string, with bytes that are not UTF-8 replaced. */
static json_t *json_from_untrusted(const char *text)
{
	json_t *string = json_string(text);

	if (string)
		return string;

	AUTO(string) char *plain = string_copy(text);
	for (char *next = plain; *next; next++) {
		if ((unsigned char)*next >= 0x80)
			*next = '?';
	}
	return json_string(plain);
}

static void write_entry(int fd, bool as_json, const char *level, const char *message)
{
	if (fd < 0)
		return;

	AUTO(string) char *time = timestamp_now();
	AUTO(json) json_t *text = json_from_untrusted(message);
	AUTO(string) char *quoted = must_have(json_dumps(text, JSON_ENCODE_ANY));
	if (as_json)
		dprintf(fd, "{\"level\":\"%s\",\"msg\":%s,\"time\":\"%s\"}\n", level, quoted, time);
	else
		dprintf(fd, "time=\"%s\" level=%s msg=%s\n", time, level, quoted);
}

static void print(const char *prefix, const char *message)
{
	AUTO(string) char *line = string_format("runsc-c: %s%s", prefix, message);

	log_line(line);
}

static void record(const char *level, const char *message)
{
	write_entry(report.log, report.as_json, level, message);
	write_entry(report.debug_log, false, level, message);
}

void report_error(const char *message)
{
	record("error", message);
	print("", message);
}

void report_warning(const char *format, ...)
{
	struct error text;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text.message, sizeof(text.message), format, arguments);
	va_end(arguments);
	record("warning", text.message);
	if (report.log < 0)
		print("warning: ", text.message);
}

void report_debug(const char *format, ...)
{
	struct error text;
	va_list arguments;

	if (!report.debug)
		return;
	va_start(arguments, format);
	vsnprintf(text.message, sizeof(text.message), format, arguments);
	va_end(arguments);
	record("debug", text.message);
	if (report.log < 0 && report.debug_log < 0)
		print("debug: ", text.message);
}
