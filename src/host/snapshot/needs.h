/*
 * What a snapshot's sandbox had been granted. The snapshot grants none of it: this only lets a
 * restore say at once which flag is missing.
 */
#pragma once

#include <jansson.h>

#include "host/spec/spec.h"

/* Adds "image", "mounts" and "network" to a manifest. */
void needs_describe(const struct sandbox_spec *spec, json_t *manifest);

enum needs_scope {
	NEEDS_NOTHING,
	NEEDS_CHANGED_MOUNTS, /* those whose changes `diff` shows */
	NEEDS_ALL,
};

int needs_check(const json_t *manifest, const struct sandbox_spec *spec, enum needs_scope scope,
		struct error *error);

/* The name of its image, or NULL. */
const char *needs_image(const json_t *manifest);
