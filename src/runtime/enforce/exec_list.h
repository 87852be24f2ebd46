/* --allow-exec. Paths are resolved once, so that no later link or rename can change the list. */
#pragma once

#include "runtime/guest_tree.h"

int exec_list_attach(struct kernel *kernel, const struct sandbox_spec *spec,
		     const struct guest_tree *tree, struct error *error);
void exec_list_release(void);
