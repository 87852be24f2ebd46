#include "host/changes/sources.h"

#include <fcntl.h>
#include <fts.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "host/changes/host_file.h"
#include "host/changes/ignored.h"

/* Past this, a project is taken to have an edit. That costs no more than a build. */
#define MAX_SURVEYED_FILES 1000000
#define SNIFFED_BYTES 4096

struct project {
	char *top;
	nanos last_edit; /* of a source, by the host */
};

struct source_survey {
	const struct change_set *set;
	char *here;
	struct ignore_walk *ignores;
	nanos earliest; /* among the guest's times: no older file can matter */
	struct project *projects;
	size_t count;
};

struct source_survey *source_survey_create(const struct change_set *set)
{
	struct source_survey *survey = must_have(calloc(1, sizeof(*survey)));

	*survey = (struct source_survey){set, getcwd(NULL, 0), .earliest = INT64_MAX};
	survey->ignores = ignore_walk_create(set, survey->here);
	for (size_t i = 0; i < set->count; i++) {
		if (S_ISREG(set->changes[i].after.mode))
			survey->earliest = MIN(survey->earliest, set->changes[i].after.modified);
	}
	return survey;
}

void source_survey_destroy(struct source_survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		free(survey->projects[i].top);
	free(survey->projects);
	ignore_walk_destroy(survey->ignores);
	free(survey->here);
	free(survey);
}

static bool is_binary(const char *path)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;
	char start[SNIFFED_BYTES];

	if (host_file_examine(path, &file) < 0 || !S_ISREG(file.state.mode))
		return false;

	AUTO(fd) int fd = host_file_open(&file, O_RDONLY);
	ssize_t length = read(fd, start, sizeof(start));
	return length > 0 && memchr(start, '\0', length);
}

static bool is_ignored(struct source_survey *survey, char *path, mode_t mode)
{
	return ignore_walk_judge(survey->ignores, &(struct change){path, .after.mode = mode}) > 0;
}

static bool is_built(struct source_survey *survey, char *path)
{
	return is_ignored(survey, path, S_IFREG) ||
	       (!ignore_walk_repository(survey->ignores) && is_binary(path));
}

static bool is_hosts_source(struct source_survey *survey, char *path)
{
	const struct change *change = change_set_find(survey->set, path);

	return !(change && change->is_made) && !is_built(survey, path);
}

static nanos find_last_edit(struct source_survey *survey, char *top)
{
	FTS *tree = must_have(fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
	nanos last = survey->earliest;
	size_t count = 0;

	for (FTSENT *entry; count < MAX_SURVEYED_FILES && (entry = fts_read(tree)); count++) {
		if (entry->fts_info == FTS_D && entry->fts_level > 0 &&
		    (strcmp(entry->fts_name, ".git") == 0 ||
		     is_ignored(survey, entry->fts_path, S_IFDIR)))
			fts_set(tree, entry, FTS_SKIP);
		if (entry->fts_info != FTS_F)
			continue;

		nanos modified = nanos_from_timespec(entry->fts_statp->st_mtim);
		if (modified > last && is_hosts_source(survey, entry->fts_path))
			last = modified;
	}
	fts_close(tree);
	return count < MAX_SURVEYED_FILES ? last : INT64_MAX;
}

/* Its repository; or else the current directory, if that holds it; or else its own. */
static char *top_for(const struct source_survey *survey, const char *path)
{
	const char *repository = ignore_walk_repository(survey->ignores);

	if (repository)
		return string_copy(repository);
	if (survey->here && survey->here[1] && path_is_within(path, survey->here))
		return string_copy(survey->here);
	return path_normalized(path, "..");
}

static nanos last_edit_within(struct source_survey *survey, char *top)
{
	for (size_t i = survey->count; i-- > 0;) {
		if (strcmp(survey->projects[i].top, top) == 0)
			return survey->projects[i].last_edit;
	}

	struct project project = {string_copy(top), find_last_edit(survey, top)};
	survey->projects = array_grown(survey->projects, survey->count, sizeof(project));
	survey->projects[survey->count++] = project;
	return project.last_edit;
}

bool source_survey_outdates(struct source_survey *survey, const struct change *change)
{
	if (!is_built(survey, change->path))
		return false;

	AUTO(string) char *top = top_for(survey, change->path);
	return last_edit_within(survey, top) > change->after.modified;
}
