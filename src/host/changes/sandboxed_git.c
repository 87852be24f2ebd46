#include "host/changes/sandboxed_git.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/path_text.h"
#include "base/random.h"
#include "host/changes/git_runner.h"
#include "host/changes/host_file.h"
#include "host/changes/reftable.h"
#include "host/changes/scratch.h"
#include "host/changes/sparse.h"
#include "host/text/prefix.h"

#define HEX_DIGITS "0123456789abcdef"
#define SHA1_DIGITS 40
#define SHA256_DIGITS 64
#define MAX_CHANGED_REFS 1000
#define COMMIT_FIELDS 5

struct reading {
	const struct change_set *set;
	const char *repository;
	bool is_on_host;
	char *scratch; /* a repository with the guest's objects, and nothing else of the guest's */
	struct text revisions;
	size_t id_digits;
	struct string_list changed_refs;
	char boundary[40]; /* between the fields of the output; no guest can guess it */
};

static void reading_cleanup(struct reading *reading)
{
	scratch_cleanup(&reading->scratch);
	text_cleanup(&reading->revisions);
	string_list_cleanup(&reading->changed_refs);
}

void commit_list_cleanup(struct commit_list *list)
{
	for (struct commit *commit = list->commits; commit < list->commits + list->count;
	     commit++) {
		free(commit->id);
		free(commit->author);
		free(commit->date);
		free(commit->message);
		free(commit->patch);
	}
	free(list->commits);
	*list = (struct commit_list){0};
}

static bool is_id_length(size_t digits)
{
	return digits == SHA1_DIGITS || digits == SHA256_DIGITS;
}

bool git_is_object_path(const char *relative)
{
	static const char *const endings[] = {".pack", ".idx", ".rev", ".bitmap", ".mtimes"};
	const char *loose = after_prefix(relative, "objects/");
	const char *pack = after_prefix(loose, "pack/pack-");
	size_t digits = pack ? strspn(pack, HEX_DIGITS) : 0;

	for (size_t i = 0; is_id_length(digits) && i < ARRAY_SIZE(endings); i++) {
		if (strcmp(pack + digits, endings[i]) == 0)
			return true;
	}
	return loose && strspn(loose, HEX_DIGITS) == 2 && loose[2] == '/' &&
	       is_id_length(strlen(loose) - 1) && !loose[3 + strspn(loose + 3, HEX_DIGITS)];
}

/* Preparing. */

static void make_scratch_directory(const struct reading *reading, const char *name)
{
	AUTO(string) char *path = path_normalized(reading->scratch, name);

	mkdir(path, 0700);
}

static int add_object(const struct reading *reading, const char *relative,
		      const struct file_state *state)
{
	AUTO(string) char *path = path_normalized(reading->scratch, relative);
	AUTO(string) char *directory = path_normalized(path, "..");
	AUTO(fd) int from = content_open(reading->set->contents, state->content, O_RDONLY);

	make_scratch_directory(reading, directory);
	if (linkat(AT_FDCWD, descriptor_path(TRY(from)).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) ==
	    0)
		return 0;

	AUTO(fd)
	int to = (int)host_result(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	return sparse_copy(from, TRY(to), state->size, NULL);
}

/* In a branch's file, in HEAD, in packed-refs and in a list of refs alike, an id begins its line.
 */
static void add_revision(struct reading *reading, const char *line, const char *sign)
{
	size_t digits = strspn(line, HEX_DIGITS "ABCDEF");

	if (!is_id_length(digits))
		return;
	text_printf(&reading->revisions, "%s%.*s\n", sign, (int)digits, line);
	if (!*sign)
		reading->id_digits = digits;
}

static void add_revisions(struct reading *reading, const struct file_state *state, const char *sign)
{
	AUTO(fd) int fd = content_open(reading->set->contents, state->content, O_RDONLY);
	AUTO(text) struct text lines = {0};

	if (fd < 0 || host_read_all(fd, MAX_SHOWN_BYTES, &lines) < 0)
		return;
	for (char *rest = lines.data, *line; (line = strsep(&rest, "\n"));)
		add_revision(reading, line, sign);
}

/* The host has the guest's value of it once the changes are applied. */
static void add_changed_ref(struct reading *reading, const char *name)
{
	if (reading->changed_refs.count < MAX_CHANGED_REFS)
		string_list_add(&reading->changed_refs, string_format("--exclude=%s", name));
}

static bool names_commits(const char *relative)
{
	return after_prefix(relative, "refs/") || strcmp(relative, "packed-refs") == 0 ||
	       (strcmp(basename(relative), "HEAD") == 0 && !after_prefix(relative, "logs/") &&
		!strstr(relative, "/logs/"));
}

static const char *relative_path(const struct reading *reading, const struct change *change)
{
	return change->path + strlen(reading->repository) + 1;
}

static void take_ref(struct reading *reading, const struct change *change)
{
	const char *relative = relative_path(reading, change);

	if (!names_commits(relative))
		return;
	add_revisions(reading, &change->before, "^");
	add_revisions(reading, &change->after, "");
	if (change->after.content)
		add_changed_ref(reading, relative);
}

static int take_tables(struct reading *reading, const struct change *list, struct error *error)
{
	AUTO(string) char *directory = path_normalized(list->path, "..");
	AUTO(text) struct text before = {0}, after = {0};

	TRY(reftable_list_refs(reading->set, directory, true, &before, error));
	TRY(reftable_list_refs(reading->set, directory, false, &after, error));
	for (char *rest = after.data, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strchr(line, ' ');

		/* Of the names outside refs/, the others are notes such as ORIG_HEAD. */
		if (!name || !names_commits(name + 1))
			continue;

		AUTO(string) char *whole_line = string_format("%s\n", line);
		if (strstr(text_string(&before), whole_line))
			continue;
		add_revision(reading, line, "");
		add_changed_ref(reading, name + 1);
	}
	for (char *rest = before.data, *line; (line = strsep(&rest, "\n"));)
		add_revision(reading, line, "^");
	return 0;
}

static bool lists_tables(const struct change *change)
{
	return change->after.content && fnmatch("*/reftable/" REFTABLE_LIST, change->path, 0) == 0;
}

static int fill_scratch(const struct reading *reading, const struct change *first, size_t count)
{
	/* The host's repository takes its place, if there is one. */
	TRY(git_make_repository(reading->scratch, reading->id_digits == SHA256_DIGITS, false));
	for (const struct change *change = first; change < first + count; change++) {
		const char *relative = relative_path(reading, change);

		if (git_is_object_path(relative) && change->after.content)
			TRY(add_object(reading, relative, &change->after));
	}
	return 0;
}

/* Running. */

static void build_command(const struct reading *reading, struct string_list *arguments)
{
	const char *boundary = reading->boundary;

	git_add_words(arguments, "--env GIT_OBJECT_DIRECTORY=objects");
	if (reading->is_on_host) {
		string_list_add(arguments,
				string_format("--ro=%s:/repository", reading->repository));
		git_add_words(arguments,
			      "--env GIT_ALTERNATE_OBJECT_DIRECTORIES=/repository/objects");
	}
	git_add_words(arguments,
		      "-- git --no-replace-objects --work-tree=. -c core.commitGraph=false "
		      "-c core.quotePath=false");
	git_add_words(arguments, reading->is_on_host ? "--git-dir=/repository" : "--git-dir=.");
	git_add_words(arguments,
		      "log --patch --root --diff-merges=first-parent --no-color --no-ext-diff "
		      "--no-textconv --no-notes --no-show-signature --no-mailmap "
		      "--ignore-submodules=none --topo-order --stdin");
	string_list_add(arguments, string_format("--max-count=%d", MAX_COMMITS_SHOWN + 1));
	string_list_add(arguments, string_format("--format=%s%%H%s%%an <%%ae>%s%%aI%s%%B%s",
						 boundary, boundary, boundary, boundary, boundary));
	git_add_words(arguments, "--not");
	for (size_t i = 0; i < reading->changed_refs.count; i++)
		string_list_add(arguments, string_copy(reading->changed_refs.items[i]));
	git_add_words(arguments, "--glob=refs/* --");
}

/* Takes the text up to the next boundary, without the blank lines around it. NULL at the end. */
static char *take_field(const struct reading *reading, char **rest)
{
	if (!*rest)
		return NULL;

	char *start = *rest + strspn(*rest, "\n"), *end = strstr(start, reading->boundary);
	size_t length = end ? (size_t)(end - start) : strlen(start);

	*rest = end ? end + strlen(reading->boundary) : NULL;
	while (length > 0 && start[length - 1] == '\n')
		length--;
	return must_have(strndup(start, length));
}

static void parse_output(const struct reading *reading, struct text *output,
			 struct commit_list *list)
{
	char *rest = output->data;

	/* git looks for NULs only at the start of a file, and one further on must hide nothing. */
	for (size_t i = 0; i < output->length; i++)
		output->data[i] = output->data[i] ?: '\1';
	free(take_field(reading, &rest));
	while (rest && list->count < MAX_COMMITS_SHOWN) {
		char *fields[COMMIT_FIELDS];

		for (size_t i = 0; i < COMMIT_FIELDS; i++)
			fields[i] = take_field(reading, &rest) ?: string_copy("");
		list->commits = array_grown(list->commits, list->count, sizeof(*list->commits));
		memmove(list->commits + 1, list->commits, list->count++ * sizeof(*list->commits));
		list->commits[0] =
			(struct commit){fields[0], fields[1], fields[2], fields[3], fields[4]};
	}
	list->has_more = rest != NULL;
}

static bool is_on_host(const struct change_set *set, const char *repository)
{
	AUTO(string) char *path = path_normalized(repository, "HEAD");
	AUTO(host_file) struct host_file head = NO_HOST_FILE;
	const struct change *change = change_set_find(set, path);

	return (!change || change->before.mode) && host_file_examine(path, &head) == 0 &&
	       head.state.mode;
}

int git_read_commits(const struct change_set *set, const char *repository,
		     const struct change *first, size_t count, struct commit_list *list,
		     struct error *error)
{
	AUTO(reading) struct reading reading = {set, repository, is_on_host(set, repository)};
	AUTO(text) struct text output = {0};
	AUTO(string_list) struct string_list arguments = {0};

	for (size_t i = 0; i < count; i++) {
		if (lists_tables(&first[i]))
			TRY(take_tables(&reading, &first[i], error));
		take_ref(&reading, &first[i]);
	}
	if (!reading.id_digits)
		return 0;
	snprintf(reading.boundary, sizeof(reading.boundary), "=%016" PRIx64 "%016" PRIx64,
		 random_u64(), random_u64());
	TRY(scratch_create(getenv("TMPDIR") ?: "/tmp", &reading.scratch, error));

	int result = fill_scratch(&reading, first, count);
	if (result < 0)
		return error_set(error, result, "%s", errno_text(result));
	build_command(&reading, &arguments);
	TRY(git_run(reading.scratch, &arguments, &reading.revisions, &output, error));
	parse_output(&reading, &output, list);
	return 0;
}
