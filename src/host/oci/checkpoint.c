/* checkpoint. Its image is a snapshot (docs/snapshot-format.md). */
#include <string.h>

#include "base/host_fd.h"
#include "host/oci/command.h"
#include "host/oci/lifecycle.h"
#include "host/oci/monitor.h"
#include "host/oci/report.h"
#include "host/oci/sandbox_client.h"
#include "host/snapshot/take.h"
#include "host/state/files.h"

static int checkpoint(const struct oci_call *call, struct error *error)
{
	AUTO(container_state) struct container_state state = {0};
	AUTO(fd) int frozen = -1;
	const char *path = call_value(call, "image-path") ?: DEFAULT_IMAGE_PATH;
	bool ends = !call_switch(call, "leave-running");

	TRY(state_load(call->root, call->arguments.operands[0], true, &state, error));
	if (state.status != STATUS_RUNNING && state.status != STATUS_PAUSED)
		return error_set(error, -EINVAL, "cannot checkpoint %s: it is %s", state.id,
				 status_name(state.status));
	if (call_switch(call, "tcp-established"))
		report_warning("--tcp-established: only connections within the container are kept; "
			       "the others are reset");
	make_directories(path, 0700);

	AUTO(string) char *directory = container_sandbox_directory(&state);
	struct snapshot_order order = {directory, state.id, .path = path, .durable = ends,
				       .connection = ends ? &frozen : NULL};
	int result = snapshot_take(&order, error);
	if (result < 0)
		return error_prefix(error, result, "cannot checkpoint %s: ", state.id);
	return ends ? container_destroy(&state, error) : 0;
}

static const struct flag flags[] = {
	{"--image-path", "DIR", "where to save it; by default ./" DEFAULT_IMAGE_PATH},
	{"--leave-running", NULL, "do not end and delete it"},
	CRIU_FLAGS,
	{0},
};

const struct oci_command oci_checkpoint = {
	.name = "checkpoint",
	.operands = "ID",
	.help = "save a container, with its processes, to a directory",
	.run = checkpoint,
	.min_operands = 1,
	.max_operands = 1,
	.flags = flags,
};
