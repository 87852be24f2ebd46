#include "host/sandbox/named/attachment.h"

#include "host/sandbox/client.h"

void attachment_carry(struct parcel *parcel, struct attachment *attachment)
{
	command_spec_carry(parcel, &attachment->defaults);
	CARRY(parcel, attachment->has_host_users);
	CARRY(parcel, attachment->unfiltered_terminal);
	CARRY(parcel, attachment->holds_writes);
	carry_strings(parcel, &attachment->egress);
	CARRY(parcel, attachment->output.limit);
	if (attachment->output.limit) {
		carry_fd(parcel, &attachment->output.counter);
		carry_fd(parcel, &attachment->output.passed);
	}
}

int attachment_fetch(int link, struct parcel *parcel, struct attachment *attachment,
		     struct error *error)
{
	TRY(sandbox_call(link, request_for(REQUEST_ATTACH, ""), parcel, error));
	attachment_carry(parcel, attachment);
	if (parcel->failure)
		return error_set(error, parcel->failure, "cannot read the sandbox's answer: %s",
				 errno_text(parcel->failure));
	return 0;
}
