/*
 * Saved changes, which are shown and then applied to a small project. An input that starts with "{"
 * is their list. Any other is the report of a hostile sentry, from which the list is made first.
 */
#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/path_text.h"
#include "gofer/guard.h"
#include "host/changes/apply.h"
#include "host/changes/judge.h"
#include "host/changes/review.h"
#include "support/input.h"
#include "wire/changes.h"

#define TOP "/tmp/changes"
#define PROJECT TOP "/p"
#define SAVED TOP "/saved"
#define CONTENTS SAVED "/" CHANGES_CONTENTS
#define LIST SAVED "/" CHANGES_LIST
#define MAX_NOTICES 32
#define MAX_FILE_BYTES MIB

/* The project has links to these, and no change may reach them. */
static const char *const outside[] = {TOP "/outside", TOP "/outside/f"};

static void write_file(const char *path, const void *bytes, size_t size)
{
	AUTO(fd) int fd = creat(path, 0644);

	ASSERT(host_write_all(fd, bytes, size) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	ASSERT(!(status->st_mode & (S_ISUID | S_ISGID)));
	return remove(path);
}

static void make_files(void)
{
	static const char *const directories[] = {TOP,		TOP "/outside", PROJECT,
						  PROJECT "/d", SAVED,		CONTENTS};
	static const char *const files[] = {TOP "/outside/f", PROJECT "/f", PROJECT "/d/f"};

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
		ASSERT(mkdir(directories[i], 0755) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		write_file(files[i], "old\n", 4);
	ASSERT(symlink(outside[0], PROJECT "/l") == 0 && symlink(outside[1], PROJECT "/k") == 0);
}

/* A former file is given as the host has it, or the judge would find only conflicts. */
static void append_file_report(struct input *input, bool is_former, struct text *data)
{
	static const mode_t types[] = {S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO};
	struct file_report facts = {.mode = types[input_byte(input) % ARRAY_SIZE(types)]};

	facts.mode |= input_number(input) & ALLPERMS;
	facts.flags = input_byte(input);
	facts.size = input_number(input) % MAX_FILE_BYTES;
	facts.link_to = input_byte(input);

	struct input strings = input_record(input);
	AUTO(string)
	char *path =
		string_format(PROJECT "/%.*s", (int)strings.length, (const char *)strings.bytes);
	struct stat status;
	if (is_former && facts.link_to == 0 && lstat(path, &status) == 0)
		facts = (struct file_report){status.st_mode,
					     facts.flags,
					     status.st_ino,
					     status.st_size,
					     nanos_from_timespec(status.st_mtim),
					     nanos_from_timespec(status.st_ctim),
					     status.st_nlink};
	text_append(data, &facts, sizeof(facts));
	text_append(data, strings.bytes, strings.length);
}

static int take_notice(struct report *report, struct input *input)
{
	struct notice notice = {.kind = NOTICE_CHANGED_TREE + input_byte(input) % 6};
	AUTO(text) struct text data = {0};

	if (notice.kind == NOTICE_FORMER_FILE || notice.kind == NOTICE_PRESENT_FILE) {
		append_file_report(input, notice.kind == NOTICE_FORMER_FILE, &data);
	} else {
		notice.amount = input_number(input);
		notice.number = (int32_t)notice.amount;

		struct input bytes = input_record(input);
		text_append(&data, bytes.bytes, bytes.length);
	}
	return report_take(report, &notice, text_string(&data), data.length);
}

static int save_report(struct input input)
{
	struct view_entry tree = {VIEW_COPY_ON_WRITE, PROJECT, PROJECT, "--cow",
				  .is_directory = true};
	struct sandbox_spec spec = {.view = &tree, .view_count = 1};
	AUTO(fd) int contents = open(CONTENTS, O_RDONLY);
	AUTO(report) struct report report;
	struct change_counts counts = {0};

	report_init(&report, &spec, contents);
	for (int i = 0; i < MAX_NOTICES && input.length > 0; i++)
		TRY(take_notice(&report, &input));
	TRY(report_take(&report, &(struct notice){NOTICE_CHANGES_DONE}, "", 0));

	FILE *list = fopen(LIST, "w");
	ASSERT(changes_write_header(list) == 0);
	ASSERT(report_judge(&report, &(struct guard){0}, true, list, &counts) == 0);
	ASSERT(changes_write_end(list, counts.lines) == 0 && fclose(list) == 0);
	return 0;
}

/* A name or a line of the guest's must not reach the terminal as a control. */
static void show(const struct change_set *set)
{
	AUTO(heap) bool *is_shown = memset(heap_alloc(set->count + 1), true, set->count);
	struct review review = {set, &(struct review_choices){PROJECT}, is_shown};
	AUTO(string) char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	struct error error;

	review_print(&review, REVIEW_CONTENTS, false, out, &error);
	review_print_json(&review, REVIEW_CONTENTS, out, &error);
	fclose(out);
	for (size_t i = 0; i < length; i++)
		ASSERT((uint8_t)text[i] >= ' ' || text[i] == '\n' || text[i] == '\t');
}

/* A list may name any path, and the user has read it. */
static bool keeps_to_project(const struct change_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		if (!path_is_within(set->changes[i].path, PROJECT))
			return false;
	}
	return true;
}

static void apply(struct change_set *set)
{
	struct stat before[ARRAY_SIZE(outside)], after;
	struct error error;
	size_t applied;

	for (size_t i = 0; i < ARRAY_SIZE(outside); i++)
		ASSERT(stat(outside[i], &before[i]) == 0);
	changes_apply(set, &(struct apply_choices){.runs_to_the_end = true}, &applied, &error);
	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		ASSERT(stat(outside[i], &after) == 0);
		after.st_atim = before[i].st_atim;
		ASSERT(memcmp(&after, &before[i], sizeof(after)) == 0);
	}
}

static void use_input(struct input input)
{
	bool is_list = input.length > 0 && input.bytes[0] == '{';
	AUTO(change_set) struct change_set set = NO_CHANGE_SET;
	struct error error = {""};

	if (is_list) {
		write_file(LIST, input.bytes, input.length);
		write_file(CONTENTS "/1", "old\n", 4);
		write_file(CONTENTS "/2", "new\033[m\n", 7);
	} else if (save_report(input) < 0) {
		return;
	}
	if (change_set_load(SAVED, &set, &error) < 0) {
		ASSERT(is_list && error.message[0]);
		return;
	}
	ASSERT(is_list || keeps_to_project(&set));
	if (!keeps_to_project(&set))
		return;
	show(&set);
	apply(&set);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static int null = -1;

	if (null < 0) {
		null = open("/dev/null", O_WRONLY);
		log_set_fd(null);
	}
	make_files();
	use_input((struct input){data, size});
	ASSERT(nftw(TOP, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
	return 0;
}
