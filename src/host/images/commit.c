#include "host/images/commit.h"

#include <string.h>

#include "base/host_fd.h"
#include "host/changes/live.h"
#include "host/images/store.h"
#include "host/images/unpacker_process.h"
#include "host/sandbox/client.h"
#include "host/sandbox/named/visit.h"

/* Leaves `base` empty for a sandbox of --rootfs. */
static int find_base(struct visit *visit, struct stored_image *base, struct error *error)
{
	AUTO(fd) int link = TRY(sandbox_dial(visit->state.path, CONTROL_SOCKET, error));
	AUTO(parcel) struct parcel parcel = {0};
	struct sandbox_spec spec = {0};

	TRY(sandbox_call(link, request_for(REQUEST_SAVED_VIEW, ""), &parcel, error));
	saved_view_carry(&parcel, &spec);
	if (parcel.failure || spec.view_count == 0)
		return error_set(error, -EPROTO, "cannot learn its mounts");
	if (spec.view[0].kind == VIEW_IMAGE)
		return image_reopen(spec.view[0].image, spec.view[0].source, base, error);
	if (spec.view[0].origin && strcmp(spec.view[0].origin, "--rootfs") == 0)
		return 0;
	return error_set(
		error, -EINVAL,
		"its system is the host's; only a sandbox that was created with --image or "
		"--rootfs can become an image");
}

/* Returns the channel on which they come. */
static int ask_for_files(struct visit *visit, struct error *error)
{
	AUTO(fd) int connection = TRY(visit_connect(visit, error));
	AUTO(parcel) struct parcel parcel = {0};
	int ends[2];

	TRY(channel_open(ends, error));

	AUTO(fd) int ours = ends[0], its = ends[1];
	carry_fd(&parcel, &its);
	TRY(sandbox_send(connection, request_for(REQUEST_SEND_ROOT, MAIN_CONTAINER), &parcel,
			 error));
	TRY(sandbox_await_reply(connection, NULL, error));
	return fd_take(&ours);
}

static int commit(const char *sandbox, const struct reference *reference, struct error *error)
{
	AUTO(visit) struct visit visit = NO_VISIT;
	AUTO(stored_image) struct stored_image base = {0};
	AUTO(new_image) struct new_image image = NO_NEW_IMAGE;

	TRY(visit_begin(&visit, sandbox, error));
	TRY(find_base(&visit, &base, error));
	TRY(new_image_begin(&image, reference, error));

	AUTO(fd) int configuration = TRY(image_copy_configuration(&base, error));
	AUTO(fd) int files = TRY(ask_for_files(&visit, error));
	struct unpacking unpacking = {
		.job = unpacker_job_for(UNPACK_SANDBOX, reference, image.room),
		.output = image.file,
		.input = files,
		.scratch = configuration,
	};
	TRY(unpacker_run(&unpacking, error));
	return new_image_keep(&image, unpacking.filesystem_size, false, error);
}

int image_commit(const char *sandbox, const struct reference *reference, struct error *error)
{
	int result = commit(sandbox, reference, error);

	return result < 0 ? error_prefix(error, result, "cannot commit %.100s: ", sandbox) : 0;
}
