#include "host/changes/ignore_rules.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void ignore_rules_add(struct string_list *rules, const char *text)
{
	if (has_prefix(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	for (const char *end; *text; text = end + (*end != '\0')) {
		end = strchrnul(text, '\n');

		size_t length = end - text;
		length -= length > 0 && text[length - 1] == '\r';
		while (length > 0 && text[length - 1] == ' ' &&
		       (length == 1 || text[length - 2] != '\\'))
			length--;
		if (length > 0 && length < PATH_MAX && text[0] != '#')
			string_list_add(rules, must_have(strndup(text, length)));
	}
}

/* These two take texts in which a slash or a NUL ends a name. */

static const char *next_name(const char *text)
{
	text = strchrnul(text, '/');
	return text + (*text == '/');
}

static bool name_matches(const char *pattern, const char *name)
{
	UNZEROED char own_pattern[PATH_MAX], own_name[PATH_MAX];

	*(char *)mempcpy(own_pattern, pattern, strcspn(pattern, "/")) = '\0';
	*(char *)mempcpy(own_name, name, strcspn(name, "/")) = '\0';
	return fnmatch(own_pattern, own_name, 0) == 0;
}

/* Two stars stand for any number of names, but at the end for at least one. */
static bool path_matches(const char *pattern, const char *path)
{
	const char *after_stars = NULL, *retry = NULL;

	while (*path) {
		if (strcspn(pattern, "/") == 2 && has_prefix(pattern, "**")) {
			pattern = after_stars = next_name(pattern);
			retry = path;
			if (!*pattern)
				return true;
		} else if (*pattern && name_matches(pattern, path)) {
			pattern = next_name(pattern);
			path = next_name(path);
		} else if (after_stars) {
			pattern = after_stars;
			path = retry = next_name(retry);
		} else {
			return false;
		}
	}
	return !*pattern;
}

static bool rule_matches(const char *pattern, const char *path, bool is_directory)
{
	const char *slash = strchr(pattern, '/');

	if (!*pattern || (pattern[strlen(pattern) - 1] == '/' && !is_directory))
		return false;
	if (!slash || !slash[1])
		return name_matches(pattern, basename(path));
	return path_matches(pattern + (slash == pattern), path);
}

enum ignore_verdict ignore_rules_judge(const struct string_list *rules, const char *path,
				       bool is_directory)
{
	for (size_t i = rules->count; i-- > 0;) {
		const char *rule = rules->items[i];
		bool negates = rule[0] == '!';

		if (rule_matches(rule + negates, path, is_directory))
			return negates ? INCLUDED_AGAIN : IGNORED;
	}
	return NO_RULE;
}
