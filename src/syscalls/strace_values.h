/* Numbers, flags and commands as a trace shows them. */
#pragma once

#include "base/text.h"
#include "syscalls/table.h"

/* A pointer of any kind is shown as an address. */
void show_value(struct text *text, enum argument_kind kind, uint64_t value);

void show_poll_events(struct text *text, uint32_t events);
void show_action_flags(struct text *text, uint64_t flags);
