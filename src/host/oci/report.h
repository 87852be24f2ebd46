/* Messages of runsc-c: on standard error, and in the log from which an engine takes its errors. */
#pragma once

#include "base/log.h"

/* `path` may be NULL. */
int report_open_log(const char *path, bool as_json, struct error *error);
int report_open_debug_log(const char *path, struct error *error);
/* The descriptor of --debug-log, or -1. */
int report_debug_fd(void);
#define REPORT_FDS 2
/* For a process that closes what it has inherited. -1 stands for a log that is not open. */
void report_list_fds(int fds[REPORT_FDS]);

void report_error(const char *message);
/* With a log, it goes only there: the standard error of `create` is the container's. */
PRINTF_LIKE(1) void report_warning(const char *format, ...);
/* Only with --debug. */
PRINTF_LIKE(1) void report_debug(const char *format, ...);
void report_enable_debug(void);
