#include "host/changes/save.h"

#include <fcntl.h>
#include <string.h>

#include "base/host_fd.h"
#include "host/state/listing.h"
#include "host/view/view_guard.h"

struct changes_saver {
	char *directory;
	struct guard guard;
	struct report report;
};

int changes_check_directory(const char *path, struct error *error)
{
	int result = listing_check_empty(path);

	if (result == 0 || result == -ENOENT)
		return 0;
	return error_set(error, result, "--changes %s: %s%s", path, errno_text(result),
			 result == -ENOTEMPTY ? "; remove it, or name another" : "");
}

bool changes_can_be_saved(const struct sandbox_spec *spec)
{
	for (size_t i = 0; i < spec->view_count; i++) {
		if (view_has_changes_to_save(&spec->view[i]))
			return true;
	}
	return false;
}

int changes_saver_create(const struct sandbox_spec *spec, const char *directory,
			 struct changes_saver **created, struct error *error)
{
	if (spec->rules.changes && !changes_can_be_saved(spec))
		return error_set(error, -EINVAL,
				 "--changes %s: no mount is copy-on-write, so there would be none; "
				 "use --cow in place of --rw or --ro",
				 directory);
	if ((mkdir(directory, 0700) < 0 && errno != EEXIST) || access(directory, W_OK) < 0)
		return error_from_errno(error, "--changes %s", directory);

	struct changes_saver *saver = must_have(calloc(1, sizeof(*saver)));
	saver->directory = string_copy(directory);
	view_guard_for_changes(spec, &saver->guard);
	report_init(&saver->report, spec, -1);
	*created = saver;
	return 0;
}

void changes_saver_destroy(struct changes_saver *saver)
{
	fd_cleanup(&saver->report.contents);
	report_cleanup(&saver->report);
	guard_cleanup(&saver->guard);
	free(saver->directory);
	free(saver);
}

void changes_saver_keep_in(struct changes_saver *saver, int kept)
{
	saver->report.kept = kept;
}

static int explain(const struct changes_saver *saver, int code, struct error *error)
{
	return error_set(error, code, "cannot save the changes in %s: %s", saver->directory,
			 errno_text(code));
}

/* Not before the report begins, so that a run that cannot start leaves the directory empty. */
static int make_contents(struct changes_saver *saver)
{
	AUTO(string) char *path = string_format("%s/%s", saver->directory, CHANGES_CONTENTS);

	TRY((int)host_result(mkdir(path, 0700)));
	saver->report.contents = TRY((int)host_result(open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC)));
	return 0;
}

int changes_saver_take(struct changes_saver *saver, const struct notice *notice, const char *data,
		       size_t length, struct error *error)
{
	int result = saver->report.contents < 0 ? make_contents(saver) : 0;

	if (result == 0)
		result = report_take(&saver->report, notice, data, length);
	return result < 0 ? explain(saver, result, error) : saver->report.is_complete;
}

static int write_list(struct changes_saver *saver, bool for_review, FILE *list,
		      struct change_counts *counts)
{
	TRY(changes_write_header(list));
	TRY(report_judge(&saver->report, &saver->guard, for_review, list, counts));
	return changes_write_end(list, counts->lines);
}

int changes_saver_write(struct changes_saver *saver, bool for_review, struct change_counts *counts,
			struct error *error)
{
	AUTO(string) char *path = string_format("%s/%s", saver->directory, CHANGES_LIST);

	*counts = (struct change_counts){0};
	if (!saver->report.is_complete)
		return error_set(
			error, -EIO,
			"cannot save the changes in %s: the sandbox ended before they were "
			"all saved",
			saver->directory);

	FILE *list = fopen(path, "wxe");
	int result = list ? write_list(saver, for_review, list, counts) : -errno;
	if (list && fclose(list) != 0 && result == 0)
		result = -errno;
	return result < 0 ? explain(saver, result, error) : 0;
}

const struct report *changes_saver_report(const struct changes_saver *saver)
{
	return &saver->report;
}

long changes_saver_finish(struct changes_saver *saver, struct error *error)
{
	AUTO(changes_saver) struct changes_saver *owned = saver;
	struct change_counts counts;

	TRY(changes_saver_write(owned, true, &counts, error));
	if (counts.protected_changes > 0)
		log_message("%zu of the changes are to files that the host may run or obey; "
			    "see 'sentry diff %s'",
			    counts.protected_changes, saver->directory);
	if (counts.problems > 0)
		log_message("%zu of the changes cannot be applied; see 'sentry diff %s'",
			    counts.problems, saver->directory);
	return (long)counts.changes;
}
