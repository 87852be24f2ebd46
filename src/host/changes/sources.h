/*
 * Which changed files were built from sources that the host may have edited since.
 *
 * Times cannot tell a source from what is built, and we cannot read the project's build rules. So a
 * file counts as built if git ignores it. Outside a repository, a binary file does too.
 */
#pragma once

#include "host/changes/change.h"

struct source_survey;

struct source_survey *source_survey_create(const struct change_set *set);
void source_survey_destroy(struct source_survey *survey);
DEFINE_AUTO(source_survey, struct source_survey *, source_survey_destroy);

/*
 * Whether the file of a change that has been made is a built one, and its project has a source of
 * the host's that is newer than the guest's time for it. It is fastest for changes in their order.
 */
bool source_survey_outdates(struct source_survey *survey, const struct change *change);
