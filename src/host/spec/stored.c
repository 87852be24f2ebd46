#include "host/spec/stored.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/saving/state.h"

#define SPEC_FILE "spec"
#define NEXT_SPEC_FILE "spec.new"
/* A link to its image, which may be replaced or removed while the sandbox is suspended. */
#define IMAGE_FILE "image"
#define MAX_SPEC_BYTES (256 * MIB)

_Static_assert(VIEW_IMAGE == 3 && VIEW_STANDARD_NODES == 19,
	       "kinds are stored by their numbers, so a new one goes at the end");

static size_t count_names(const void *entry)
{
	const char *const *names = ((const struct view_entry *)entry)->only_names;
	size_t count = 0;

	while (names && names[count])
		count++;
	return count;
}

LAYOUT(configured_mount, struct configured_mount, STRING(type), STRING(options),
       PLAIN(flags, copies_up, device, uid, gid));
LAYOUT(view_entry, struct view_entry, STRING(target, .required = true), STRING(source),
       STRING(origin), STRING(reason), STRING(caller_path),
       ARRAY(only_names, PART, OF(listed_string), .count = count_names),
       PART(configured, configured_mount),
       PLAIN(kind, noexec, is_directory, public_only, note_discarded_writes, is_kept_cache, volume,
	     keeps_set_id),
       PLAIN(mode, owned_by_guest), REBUILT(image));
LAYOUT(limits, struct limits, PLAIN(timeout), PLAIN(memory, disk, max_output, milli_cpus, pids));
LAYOUT(guard_mark, struct guard_mark, STRING(path, .required = true), PLAIN(zone));
LAYOUT(guard, struct guard, ARRAY(marks, PART, OF(guard_mark), COUNT(count)),
       ARRAY(files, PLAIN, COUNT(file_count)),
       PLAIN(count, file_count, has_relative_hooks, has_global_relative_hooks));
LAYOUT(mask_rules, struct mask_rules, PART(trees, string_list), PART(revealed, string_list),
       PART(aliases, string_list), PART(skipped, string_list), PART(excluded, string_list),
       REBUILT(git_file_bytes));
LAYOUT(rules, struct rules, PART(limits, limits), PART(allow_exec, string_list),
       PART(deny_syscall, string_list), PART(protect, string_list), PART(unprotect, string_list),
       PART(guard, guard), PART(masks, mask_rules), PART(repositories, string_list), STRING(audit),
       STRING(report), STRING(changes), PART(own_held_writes, string_list),
       PLAIN(has_safe_defaults, unfiltered_terminal, idle_timeout, time_used, output_used),
       REBUILT(held_layer));
LAYOUT(sandbox_spec, struct sandbox_spec, PART(image_environment, string_list),
       STRING(apparmor_profile), STRING(program), STRING(image_id),
       ARRAY(groups, PLAIN, COUNT(group_count)), PART(arguments, string_list),
       PART(environment, string_list), STRING(directory, .required = true),
       ARRAY(view, PART, OF(view_entry), COUNT(view_count)), PART(hidden, string_list),
       PART(hidden_reasons, string_list), PART(egress, string_list), STRING(netns), STRING(pcap),
       STRING(platform), STRING(uid_map), STRING(gid_map), PART(rules, rules),
       PLAIN(uid, gid, umask, capabilities, view_count, netns_dns, strace, is_named),
       PLAIN(group_count), REBUILT(name, snapshot, authority));

static struct view_entry *image_of(const struct sandbox_spec *spec)
{
	return spec->view_count > 0 && spec->view[0].kind == VIEW_IMAGE ? spec->view : NULL;
}

static int link_image(int directory, int image)
{
	AUTO(string) char *path = string_format("/proc/self/fd/%d", image);

	return linkat(AT_FDCWD, path, directory, IMAGE_FILE, AT_SYMLINK_FOLLOW);
}

int spec_store(int directory, const struct sandbox_spec *spec, struct error *error)
{
	AUTO(fd)
	int file =
		openat(directory, NEXT_SPEC_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (file < 0 || fchmod(file, 0600) < 0)
		return error_from_errno(error, "cannot store the sandbox's options");
	if (image_of(spec) && link_image(directory, image_of(spec)->image) < 0 && errno != EEXIST)
		return error_from_errno(error, "cannot keep the sandbox's image");
	TRY(state_write(file, "sandbox_spec", spec, error));
	if (renameat(directory, NEXT_SPEC_FILE, directory, SPEC_FILE) < 0)
		return error_from_errno(error, "cannot store the sandbox's options");
	return 0;
}

int spec_load(int directory, struct stored_spec *stored, struct error *error)
{
	AUTO(fd) int file = (int)host_result(openat(directory, SPEC_FILE, O_RDONLY | O_CLOEXEC));
	AUTO(text) struct text bytes = {0};
	int result = file < 0 ? file : host_read_all(file, MAX_SPEC_BYTES, &bytes);

	if (result < 0)
		return error_set(error, -EIO, "cannot read the sandbox's options: %s",
				 errno_text(result));
	result = state_read(text_string(&bytes), bytes.length, "sandbox_spec", &stored->state,
			    error);
	if (result < 0)
		return error_prefix(error, result, "cannot read the sandbox's options: ");
	stored->spec = state_root(stored->state);

	struct view_entry *image = image_of(stored->spec);
	if (!image)
		return 0;
	image->image = openat(directory, IMAGE_FILE, O_RDONLY | O_CLOEXEC);
	if (image->image < 0 || flock(image->image, LOCK_SH) < 0)
		return error_from_errno(error, "cannot open the sandbox's image");
	return 0;
}

void stored_spec_cleanup(struct stored_spec *stored)
{
	if (stored->spec && image_of(stored->spec))
		fd_cleanup(&image_of(stored->spec)->image);
	if (stored->state)
		state_discard(stored->state);
	*stored = (struct stored_spec){0};
}
