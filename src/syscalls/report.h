/* The system call table as `sentry syscalls` prints it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* The caller checks the stream for errors. */
void syscall_report(FILE *stream, bool json);
