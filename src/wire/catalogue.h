/* What the kernel offers, for the host's side to check flags and word reports. boot/ answers. */
#pragma once

#include "base/log.h"

/* Gives NULL for a number that no call has. */
const char *catalogue_call_name(long number);
/* Gives -1 for a name that no call has. */
int catalogue_call_number(const char *name);
/* Prints every call, and how far it is supported. */
void catalogue_print_calls(bool as_json);

#define PLATFORM_CHOICES "seccomp (the default), ptrace or kvm"
/* The first is the default. NULL past the last. */
const char *catalogue_platform(size_t index);
int catalogue_check_platform(const char *name, struct error *error);
/* Fails if the sentry would never see the call. `platform` is NULL for the default. */
int catalogue_check_deniable(const char *call, const char *platform, struct error *error);
