/* Replaces each spelling of a secret in a stream by as many asterisks, however the stream is cut.
 */
#pragma once

#include "egress/inspect/secrets.h"

/* Zero it, and set `secrets`. */
struct mask {
	const struct secrets *secrets;
	struct text held;  /* the end of what has come, where a secret may begin; in lower case */
	struct text shown; /* the same as it came, masked */
	size_t released;   /* how much of both the last call gave out */
};

struct piece {
	const char *bytes;
	size_t length;
};

/*
 * Takes the next bytes, and gives what can be passed on, which is valid until the next call. With
 * `last`, that is everything, and a new stream may follow. Returns 0 or -ENOMEM.
 */
int mask_feed(struct mask *mask, const void *bytes, size_t length, bool last, struct piece *ready);
void mask_cleanup(struct mask *mask);
/* For a text that is whole. */
int mask_append(const struct secrets *secrets, const void *bytes, size_t length, struct text *out);
