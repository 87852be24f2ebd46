/* Adds to what the user gave all that they left to the defaults. */
#pragma once

#include "host/options/options.h"

/* Moves the contents of `options` into `spec`, which starts zeroed. Clean up both either way. */
int run_options_to_spec(struct run_options *options, struct sandbox_spec *spec,
			struct error *error);
/* The same for a named sandbox, whose view is planned for changes that can always be applied. */
int named_options_to_spec(struct run_options *options, struct sandbox_spec *spec,
			  struct error *error);
