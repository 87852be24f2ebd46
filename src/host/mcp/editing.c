/* The tools that read and write files, and show what has changed. */
#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "base/text.h"
#include "host/credentials/plan.h"
#include "host/mcp/excerpt.h"
#include "host/mcp/tools.h"
#include "host/sandbox/files/trees.h"
#include "host/sandbox/files/writer.h"
#include "host/spec/stored.h"
#include "host/text/encodings.h"
#include "host/view/view_lookup.h"

#define READ_BYTES (32 * KIB)
#define MAX_EDITED_BYTES (16 * MIB)
#define PNG_MAGIC "\x89PNG\r\n"
#define JPEG_MAGIC "\xff\xd8\xff"
#define PATH_PARAMETER                                                                             \
	{                                                                                          \
		"path", JSON_STRING, true, "Absolute, or from ~ or the sandbox's directory."       \
	}

struct target {
	struct files files;
	char *path;
};

static void target_cleanup(struct target *target)
{
	files_cleanup(&target->files);
	free(target->path);
}

static int open_target(struct tool_use *use, struct target *target)
{
	struct command_spec user = use->visit.attachment.defaults;

	/* Clients send several edits of one file at once. The lock ends with the visit. */
	if (flock(use->visit.state.directory, LOCK_EX) < 0)
		return error_from_errno(use->error, "cannot lock %s", use->visit.state.path);
	target->path = tool_path(use, tool_text(use, "path"));
	user.directory = "/";
	return visit_files(&use->visit, &user, &target->files, use->error);
}

static int read_part(struct tool_use *use, struct target *target, off_t offset, size_t limit,
		     struct text *content, off_t *size)
{
	return files_explain(
		files_read_part(&target->files, target->path, offset, limit, content, size), "read",
		target->path, use->error);
}

static const char *image_type(const char *start)
{
	if (has_prefix(start, PNG_MAGIC))
		return "image/png";
	return has_prefix(start, JPEG_MAGIC) ? "image/jpeg" : NULL;
}

static int show_image(struct tool_use *use, struct target *target, const char *type)
{
	AUTO(text) struct text content = {0};
	off_t size;

	TRY(read_part(use, target, 0, MAX_IMAGE_BYTES + 1, &content, &size));

	AUTO(string) char *encoded = base64_of(content.data, content.length);
	text_printf(&use->text, "[an image of %" PRId64 " bytes]\n", size);
	tool_add_image(use, type, encoded);
	return 0;
}

/* Or the model would take the user's credentials to be missing. */
static bool is_masked(const struct tool_use *use, const char *path)
{
	AUTO(stored_spec) struct stored_spec stored = {0};

	if (spec_load(use->visit.state.directory, &stored, &(struct error){0}) < 0)
		return false;

	AUTO(string) char *on_host = view_resolve(stored.spec, path);
	return on_host && credentials_are_masked(&stored.spec->rules.masks, on_host);
}

static int read_file(struct tool_use *use)
{
	off_t size, offset = json_integer_value(json_object_get(use->arguments, "offset"));
	AUTO(target) struct target target = {NO_FILES};
	AUTO(text) struct text content = {0};

	if (offset < 0 || offset > INT64_MAX / 2)
		return error_set(use->error, -EINVAL, "offset: it is out of range");
	TRY(open_target(use, &target));
	TRY(read_part(use, &target, offset, READ_BYTES, &content, &size));
	if (size == 0 && is_masked(use, target.path))
		text_puts(&use->text,
			  "[the user's file may hold credentials, so the sandbox shows it empty]");
	if (offset == 0 && image_type(text_string(&content)))
		return show_image(use, &target, image_type(content.data));
	if (strlen(text_string(&content)) < content.length)
		return error_set(use->error, -EINVAL,
				 "%.800s is not UTF-8 text; look at it with a command",
				 target.path);

	bool is_cut = offset + (off_t)content.length < size;
	size_t length = is_cut ? utf8_whole_length(content.data, content.length) : content.length;
	text_append(&use->text, text_string(&content), length);
	if (is_cut)
		text_printf(&use->text,
			    "\n[cut: the file has %" PRId64 " bytes; go on with offset %" PRId64
			    "]",
			    size, offset + (off_t)length);
	return 0;
}

const struct tool read_file_tool = {
	"read_file",
	"Reads a text file of the sandbox, 32 KiB at a time, or a PNG or JPEG image.",
	read_file,
	true,
	{PATH_PARAMETER, {"offset", JSON_INTEGER, false, "The byte to start at."}},
};

static int write_target(struct tool_use *use, struct target *target, const char *bytes,
			size_t length)
{
	TRY(files_explain(files_write_whole(&target->files, target->path, bytes, length), "write",
			  target->path, use->error));
	text_printf(&use->text, "%s now has %zu bytes.", target->path, length);
	return 0;
}

static int write_file(struct tool_use *use)
{
	AUTO(target) struct target target = {NO_FILES};
	const char *content = tool_text(use, "content");

	TRY(open_target(use, &target));
	return write_target(use, &target, content, strlen(content));
}

const struct tool write_file_tool = {
	"write_file",
	"Writes a file of the sandbox anew, and makes the directories above it.",
	write_file,
	.parameters = {PATH_PARAMETER, {"content", JSON_STRING, true, "All of its text."}},
};

static int edit_file(struct tool_use *use)
{
	const char *old = tool_text(use, "old_text");
	AUTO(target) struct target target = {NO_FILES};
	AUTO(text) struct text before = {0}, after = {0};
	off_t size;

	if (!*old)
		return error_set(use->error, -EINVAL, "old_text: it is empty");
	TRY(open_target(use, &target));
	TRY(read_part(use, &target, 0, MAX_EDITED_BYTES + 1, &before, &size));
	if (before.length > MAX_EDITED_BYTES)
		return error_set(use->error, -E2BIG,
				 "the file is larger than 16 MiB; edit it with a command");

	const char *start = text_string(&before), *end = start + before.length;
	const char *found = memmem(start, before.length, old, strlen(old));
	if (!found)
		return error_set(use->error, -EINVAL, "old_text is not in %.800s%s", target.path,
				 strstr(start, "\r\n") ? ", whose lines end in CRLF" : "");
	if (memmem(found + 1, end - found - 1, old, strlen(old)))
		return error_set(use->error, -EINVAL,
				 "old_text is in %.800s more than once; give more of it",
				 target.path);
	text_append(&after, start, found - start);
	text_puts(&after, tool_text(use, "new_text"));
	text_append(&after, found + strlen(old), end - found - strlen(old));
	if (after.failed)
		return error_set(use->error, -ENOMEM, "out of memory");
	return write_target(use, &target, after.data, after.length);
}

const struct tool edit_file_tool = {
	"edit_file",
	"Replaces one piece of text in a file of the sandbox.",
	edit_file,
	.parameters =
		{
			PATH_PARAMETER,
			{"old_text", JSON_STRING, true, "It must stand in the file exactly once."},
			{"new_text", JSON_STRING, true, "What takes its place."},
		},
};

/* It is the user's own `sentry diff`, so the model sees just what they will be asked to apply. */
static pid_t spawn_diff(struct tool_use *use, int output)
{
	AUTO(string)
	char *path = tool_path(use, tool_text(use, "path") ?: "/");
	const char *words[] = {
		"sentry",    "diff",	   tool_switch(use, "summary") ? "--stat" : "--no-pager",
		"--sandbox", use->sandbox, tool_text(use, "path") ? path : NULL,
		NULL};
	posix_spawn_file_actions_t actions;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	errno = posix_spawn(&child, "/proc/self/exe", &actions, NULL, (char **)words, environ);

	pid_t result = errno ? error_from_errno(use->error, "cannot run 'sentry diff'") : child;
	posix_spawn_file_actions_destroy(&actions);
	return result;
}

static int diff(struct tool_use *use)
{
	AUTO(excerpt) struct excerpt output = {0};
	char block[16 * KIB];
	int ends[2], status = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(use->error, "cannot make a pipe");

	AUTO(fd) int ours = ends[0], its = ends[1];
	pid_t child = TRY(spawn_diff(use, its));
	fd_drop(&its);
	for (ssize_t length; (length = read(ours, block, sizeof(block))) > 0;)
		excerpt_add(&output, block, length);
	waitpid(child, &status, 0);
	use->has_failed = status != 0;
	excerpt_format(&output, &use->text);
	if (status == 0 && output.length == 0)
		text_puts(&use->text, "[no changes]");
	return 0;
}

const struct tool diff_tool = {
	"diff",
	"Shows how the sandbox's copy of the project differs from the user's. Only the user can "
	"apply "
	"these changes.",
	diff,
	true,
	{
		{"path", JSON_STRING, false, "Show only this file or directory."},
		{"summary", JSON_TRUE, false, "One line for each file, without the contents."},
	},
};
