/* Unpredictable bytes, from the host's generator. */
#pragma once

#include "base/macros.h"

void random_fill(void *buffer, size_t size);
uint64_t random_u64(void);
