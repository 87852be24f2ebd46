/*
 * Who is told what the sentry has to say. A line that is logged for a guest process goes to the
 * command that the process belongs to, if someone waits for that, and else to the sandbox's log.
 */
#pragma once

#include "base/audit.h"
#include "wire/notice.h"

void notes_attach(void);

/* The command that the current fiber works for, or 0. */
uint64_t notes_current_command(void);
/* Tells that command, or else the log, unless it has been told of this target before. */
void notes_show_refusal(const struct refusal *refusal, uint64_t command);
/* Records that a limit was hit. Returns whether the current command, or else the log, has yet to be
 * told. */
bool notes_report_limit(enum limit_kind kind);
