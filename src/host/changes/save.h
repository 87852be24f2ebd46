/* The host's side of saving changes: from the sentry's notices to a directory. */
#pragma once

#include "host/changes/judge.h"

struct changes_saver;

/* Whether any of its mounts has changes to save. */
bool changes_can_be_saved(const struct sandbox_spec *spec);
/* It must be missing, or empty. */
int changes_check_directory(const char *path, struct error *error);
/* Makes the directory if it is missing. `spec` must outlive the saver. */
int changes_saver_create(const struct sandbox_spec *spec, const char *directory,
			 struct changes_saver **created, struct error *error);
void changes_saver_destroy(struct changes_saver *saver);
DEFINE_AUTO(changes_saver, struct changes_saver *, changes_saver_destroy);

/* Sets the report's `kept`. */
void changes_saver_keep_in(struct changes_saver *saver, int kept);
/* A NUL follows `data`. Returns 1 once the report is complete. */
int changes_saver_take(struct changes_saver *saver, const struct notice *notice, const char *data,
		       size_t length, struct error *error);
/* Compares the report with the host's files, and writes the list. The sentry may have gone. */
int changes_saver_write(struct changes_saver *saver, bool for_review, struct change_counts *counts,
			struct error *error);
const struct report *changes_saver_report(const struct changes_saver *saver);

/*
 * For the end of a sandbox: writes, tells the user what needs attention, and destroys `saver`.
 * Returns how many changes there are, or a negative errno if some are missing.
 */
long changes_saver_finish(struct changes_saver *saver, struct error *error);
