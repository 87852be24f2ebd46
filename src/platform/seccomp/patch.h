/* Hot call sites. */
#pragma once

#include "platform/spaces/internal.h"

bool patch_count_trap(struct space *space, guest_addr site);
/* Moves a thread that was interrupted inside a trampoline back to its call site. */
void patch_leave_trampoline(struct space *space, struct registers *regs);
