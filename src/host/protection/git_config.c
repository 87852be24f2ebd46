#include "host/protection/git_config.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_NAME 64
#define PREFIX "%(prefix)/"

FILE *open_regular_file(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;

	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? NULL : must_have(fdopen(fd, "r"));
}

char *read_first_line(const char *path)
{
	AUTO(stream) FILE *file = open_regular_file(path);
	char line[PATH_MAX + MAX_NAME];

	if (!file || !fgets(line, sizeof(line), file))
		return NULL;
	return must_have(strndup(line, strcspn(line, "\r\n")));
}

struct reader {
	FILE *file;
	int next; /* '\n' at the end of the file too */
	bool at_end;
	size_t position; /* just after `next` */
};

/* A NUL ends the text, so that a huge sparse file takes no time. */
static void advance(struct reader *reader)
{
	int next = reader->at_end ? EOF : getc(reader->file);

	if (next == '\r') {
		int after = getc(reader->file);

		reader->position += after == '\n';
		if (after == '\n')
			next = after;
		else
			ungetc(after, reader->file);
	}
	reader->position += next != EOF && next != '\0';
	reader->at_end = next == EOF || next == '\0';
	reader->next = reader->at_end ? '\n' : next;
}

static void skip_line(struct reader *reader)
{
	while (reader->next != '\n')
		advance(reader);
}

static void read_name(struct reader *reader, char name[MAX_NAME])
{
	size_t length = 0;

	for (; isalnum(reader->next) || reader->next == '-'; advance(reader)) {
		if (length < MAX_NAME - 1)
			name[length++] = (char)tolower(reader->next);
	}
	name[length] = '\0';
}

static void read_section(struct reader *reader, char name[MAX_NAME], char subsection[PATH_MAX])
{
	size_t length = 0;
	bool quoted = false;

	advance(reader);
	read_name(reader, name);
	/* The old form, [section.subsection], ignores case. */
	if (reader->next == '.')
		advance(reader);
	for (; reader->next != '\n' && (quoted || reader->next != ']'); advance(reader)) {
		if (reader->next == '"') {
			quoted = !quoted;
			continue;
		}
		if (reader->next == '\\')
			advance(reader);
		if ((quoted || !isblank(reader->next)) && length < PATH_MAX - 1)
			subsection[length++] =
				(char)(quoted ? reader->next : tolower(reader->next));
	}
	subsection[length] = '\0';
}

static int unescape(int letter)
{
	switch (letter) {
	case 'n':
		return '\n';
	case 't':
		return '\t';
	case 'b':
		return '\b';
	default:
		return letter;
	}
}

/* Starts at the "=". Returns whether the value fits. */
static bool read_value(struct reader *reader, char value[PATH_MAX])
{
	size_t length = 0, without_last_spaces = 0;
	bool quoted = false;

	for (advance(reader); reader->next != '\n'; advance(reader)) {
		int next = reader->next;
		bool is_space = !quoted && isspace(next);

		if (!quoted && (next == '#' || next == ';'))
			break;
		if (next == '"') {
			quoted = !quoted;
			without_last_spaces = length;
			continue;
		}
		if (next == '\\') {
			advance(reader);
			if (reader->next == '\n')
				continue;
			next = unescape(reader->next);
		}
		if (is_space && length == 0)
			continue;
		if (length < PATH_MAX)
			value[length++] = (char)next;
		if (!is_space)
			without_last_spaces = length;
	}
	if (without_last_spaces == PATH_MAX)
		return false;
	value[without_last_spaces] = '\0';
	return true;
}

void git_config_scan(FILE *file, void (*visit)(void *context, const struct git_config_item *item),
		     void *context)
{
	struct reader reader = {file, '\n'};
	char section[MAX_NAME] = "", subsection[PATH_MAX] = "", name[MAX_NAME], value[PATH_MAX];

	for (; !reader.at_end; advance(&reader)) {
		if (reader.next == '#' || reader.next == ';')
			skip_line(&reader);
		/* This passes over spaces, and a byte order mark. */
		if (reader.next != '[' && !isalpha(reader.next))
			continue;

		struct git_config_item item = {section, subsection, "",
					       .start = reader.position - 1};
		if (reader.next == '[') {
			read_section(&reader, section, subsection);
		} else {
			read_name(&reader, name);
			item.name = name;
			while (isblank(reader.next))
				advance(&reader);
			if (reader.next == '=') {
				item.is_too_long = !read_value(&reader, value);
				item.value = item.is_too_long ? NULL : value;
			}
			skip_line(&reader);
		}
		item.end = reader.position;
		visit(context, &item);
	}
}

struct keyed_visit {
	git_config_subsection_visitor *visit;
	void *context;
};

static void visit_by_key(void *context, const struct git_config_item *item)
{
	const struct keyed_visit *keyed = context;
	AUTO(string) char *key = string_format("%s.%s", item->section, item->name);

	if (item->value)
		keyed->visit(keyed->context, key, item->subsection, item->value);
}

void git_config_read_subsections(const char *path, git_config_subsection_visitor *visit,
				 void *context)
{
	AUTO(stream) FILE *file = open_regular_file(path);

	if (file)
		git_config_scan(file, visit_by_key, &(struct keyed_visit){visit, context});
}

struct plain_visit {
	git_config_visitor *visit;
	void *context;
};

static void visit_plainly(void *context, const char *key, const char *subsection, const char *value)
{
	const struct plain_visit *plain = context;

	plain->visit(plain->context, key, value);
}

void git_config_read(const char *path, git_config_visitor *visit, void *context)
{
	git_config_read_subsections(path, visit_plainly, &(struct plain_visit){visit, context});
}

/* Not getpwnam(), which would load the system's name services into a static program. */
static char *home_of(const char *name, size_t length)
{
	if (length == 0)
		return getenv("HOME") ? string_copy(getenv("HOME")) : NULL;

	AUTO(stream) FILE *users = fopen("/etc/passwd", "re");
	for (const struct passwd *user; users && (user = fgetpwent(users));) {
		if (strncmp(user->pw_name, name, length) == 0 && !user->pw_name[length])
			return string_copy(user->pw_dir);
	}
	return NULL;
}

char *git_config_expand(const char *path)
{
	size_t length = strcspn(path, "/");
	AUTO(string) char *home = path[0] == '~' ? home_of(path + 1, length - 1) : NULL;

	if (home)
		return string_format("%s%s", home, path + length);
	if (has_prefix(path, PREFIX))
		return string_format("/usr%s", path + length);
	return string_copy(path);
}
