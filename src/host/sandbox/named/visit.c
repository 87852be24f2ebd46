#include "host/sandbox/named/visit.h"

#include "base/host_fd.h"
#include "host/sandbox/client.h"
#include "host/sandbox/named/suspension.h"

static int attach(struct visit *visit, struct error *error)
{
	visit->link = TRY(sandbox_dial(visit->state.path, CONTROL_SOCKET, error));
	return attachment_fetch(visit->link, &visit->parcel, &visit->attachment, error);
}

int visit_begin(struct visit *visit, const char *name, struct error *error)
{
	TRY(named_wake(name, error));
	TRY(named_state_find(name, &visit->state, error));
	return named_state_explain(&visit->state, attach(visit, error), error);
}

void visit_cleanup(struct visit *visit)
{
	named_state_cleanup(&visit->state);
	fd_drop(&visit->link);
	parcel_cleanup(&visit->parcel);
}

int visit_connect(struct visit *visit, struct error *error)
{
	/* Not through `link`, on which the launcher's notes may be waiting. */
	return named_state_explain(&visit->state, sandbox_connect(visit->state.path, error), error);
}

int visit_files(struct visit *visit, const struct command_spec *user, struct files *files,
		struct error *error)
{
	int connection = TRY(visit_connect(visit, error));

	return named_state_explain(&visit->state, files_of_sandbox(files, connection, user, error),
				   error);
}
