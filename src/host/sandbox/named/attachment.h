/* What the launcher of a named sandbox tells `sentry exec`, in answer to REQUEST_ATTACH. */
#pragma once

#include "host/supervise/output_limit.h"
#include "wire/command.h"

struct attachment {
	struct command_spec defaults; /* without a program */
	bool has_host_users;	      /* the guest's /etc/passwd is the host's */
	bool unfiltered_terminal;
	bool holds_writes;
	struct string_list egress;
	struct output_budget output;
};

void attachment_carry(struct parcel *parcel, struct attachment *attachment);
/* Asks the launcher at the other end of `link`. `attachment` borrows from `parcel`. */
int attachment_fetch(int link, struct parcel *parcel, struct attachment *attachment,
		     struct error *error);
