/* What many behaviour tests need. A helper that fails fails the test. */
#pragma once

#include "check.h"

#define ORDINARY_UID 65534
#define ORDINARY_GID 65534

/* An address that is never mapped. The compiler cannot see its value, so it does not object. */
extern void *const bad_address;

/* Skips the test unless it runs as root, with this capability (a CAP_ constant). */
void require_capability(int capability);
/* As root, gives the test's directory to an ordinary user and becomes that user for good. */
void become_ordinary_user(void);

/* Waits for the child to end, and returns its wait status. */
int wait_for(pid_t child);
/* Returns once the process or thread is blocked in an interruptible call. */
void wait_until_asleep(pid_t id);

/* Replaces this process with a HELPER. Further arguments end with NULL. */
_Noreturn void exec_helper(const char *id, ...);

/* Creates the file with mode 0644, or replaces its contents. */
void write_file(const char *path, const char *contents);
/* The whole file, NUL-terminated. It lasts as long as the test. */
char *read_file(const char *path);

void sleep_ms(long milliseconds);
/* On CLOCK_MONOTONIC. */
long now_ms(void);
