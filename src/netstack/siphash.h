/* SipHash-2-4: the keyed function behind sequence numbers, SYN cookies and ports. */
#pragma once

#include "base/macros.h"

struct siphash_key {
	uint64_t words[2];
};

/* Hashes a message of whole 64-bit words. */
uint64_t siphash(const struct siphash_key *key, const uint64_t *words, size_t count);
