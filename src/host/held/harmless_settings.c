#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/path_text.h"
#include "host/held/harmless.h"
#include "host/protection/git_config.h"
#include "host/text/prefix.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* One key that has changed. */
struct question {
	const struct settings_merge *merge;
	const struct settings_place *place;
	const char *subsection, *name;
	bool is_new;	   /* the host lacks the key */
	const char *value; /* the only new one; NULL if the key is removed */
};

static bool is_one_of(const char *word, const char *const *words)
{
	for (; word && *words; words++) {
		if (strcmp(word, *words) == 0)
			return true;
	}
	return false;
}

#define IS_ONE_OF(word, ...) is_one_of(word, (const char *const[]){__VA_ARGS__, NULL})

static bool is_made_of(const char *text, const char *characters)
{
	return text && isalnum((unsigned char)*text) && !text[strspn(text, characters)] &&
	       !strstr(text, "..");
}

static bool is_printable(const char *text)
{
	for (size_t length; text && *text; text += length) {
		length = printable_length((const uint8_t *)text);
		if (length == 0)
			return false;
	}
	return true;
}

/* https://HOST/PATH, ssh://HOST/PATH or HOST:PATH, with nothing that could pass for an option. */
static bool is_harmless_url(const char *url)
{
	const char *rest = after_prefix(url, "https://") ?: after_prefix(url, "ssh://");
	const char *colon = url ? strchr(url, ':') : NULL;

	if (!rest && colon && !memchr(url, '/', colon - url) && !after_prefix(colon, "://"))
		rest = url;
	return is_made_of(rest, ALPHANUMERIC "@:/._~+%-") && !strstr(url, "::") &&
	       !strstr(url, "@-") && !strstr(url, ":-") && !memchr(rest, '%', strcspn(rest, "/"));
}

static const char *only_value(struct values values)
{
	return values.count == 1 ? values.items[0]->value : NULL;
}

/* A name with a colon or a slash would take the place of a URL on git's command line. */
static bool is_harmless_new_remote(const struct settings_merge *merge, const char *remote)
{
	return is_made_of(remote, ALPHANUMERIC "._-") &&
	       !settings_have_section(merge->target, "remote", remote) &&
	       is_harmless_url(only_value(settings_find(merge->changed, "remote", remote, "url")));
}

static bool remote_will_exist(const struct settings_merge *merge, const char *remote)
{
	return remote && (settings_find(merge->target, "remote", remote, "url").count > 0 ||
			  is_harmless_new_remote(merge, remote));
}

/* It may write only the remote's own branches. */
static bool is_harmless_refspec(const char *refspec, const char *remote)
{
	AUTO(string) char *own = string_format(":refs/remotes/%s/", remote);
	const char *source = after_prefix(after_prefix(refspec, "+") ?: refspec, "refs/heads/");

	return source && after_prefix(strchr(source, ':'), own) && is_printable(refspec) &&
	       !strstr(refspec, "..");
}

static bool is_harmless_in_remote(const struct question *question)
{
	const char *remote = question->subsection;

	if (!is_harmless_new_remote(question->merge, remote))
		return false;
	if (strcmp(question->name, "fetch") == 0)
		return is_harmless_refspec(question->value, remote);
	if (strcmp(question->name, "tagopt") == 0)
		return IS_ONE_OF(question->value, "--no-tags");
	return strcmp(question->name, "url") == 0;
}

/* True also where that cannot be told. */
static bool branch_exists(const char *config_path, const char *branch)
{
	AUTO(string) char *repository = path_normalized(config_path, "..");
	AUTO(string) char *loose = string_format("%s/refs/heads/%s", repository, branch);
	AUTO(string) char *table = string_format("%s/reftable", repository);
	AUTO(string) char *packed_path = string_format("%s/packed-refs", repository);
	AUTO(string) char *ending = string_format(" refs/heads/%s\n", branch);
	AUTO(stream) FILE *packed = open_regular_file(packed_path);
	char line[PATH_MAX];
	struct stat status;

	while (packed && fgets(line, sizeof(line), packed) && *line) {
		if (strstr(line, ending))
			return true;
	}
	return (lstat(loose, &status) == 0 && !S_ISDIR(status.st_mode)) ||
	       lstat(table, &status) == 0;
}

static bool is_harmless_in_branch(const struct question *question)
{
	const struct settings_merge *merge = question->merge;
	const char *branch = question->subsection, *name = question->name;
	const char *remote = only_value(settings_find(merge->changed, "branch", branch, "remote"));

	if (!is_printable(branch) || !is_printable(question->value) ||
	    !IS_ONE_OF(name, "remote", "merge", "rebase", "description", "vscode-merge-base"))
		return false;
	/* Else a guest could remove a branch's tracking in one run, and set it anew in the next. */
	if (!question->value)
		return !branch_exists(question->place->path, branch);
	if (!question->is_new)
		return false;
	if (strcmp(name, "rebase") == 0)
		return IS_ONE_OF(question->value, "true", "false");
	if (!IS_ONE_OF(name, "remote", "merge"))
		return true;
	return (IS_ONE_OF(remote, ".") || remote_will_exist(merge, remote)) &&
	       (strcmp(name, "remote") == 0 || after_prefix(question->value, "refs/heads/"));
}

static bool is_harmless_in_submodule(const struct question *question)
{
	const struct settings_merge *merge = question->merge;
	const char *submodule = question->subsection;
	struct values url = settings_find(merge->changed, "submodule", submodule, "url");

	if (!is_printable(submodule) || !is_harmless_url(only_value(url)) ||
	    settings_have_section(merge->target, "submodule", submodule))
		return false;
	return strcmp(question->name, "url") == 0 ||
	       (strcmp(question->name, "active") == 0 && IS_ONE_OF(question->value, "true"));
}

/* Git fills that directory with whatever the repository holds. */
static bool is_harmless_work_tree(const struct settings_place *place, const char *named)
{
	AUTO(string) char *repository = path_normalized(place->path, "..");
	AUTO(string) char *tree = resolve_in_project(place->manifest, repository, named);
	enum guard_zone zone = tree ? manifest_place(place->manifest, tree).zone : ZONE_PROTECTED;

	return zone <= ZONE_PACKAGES && !place->manifest->guard.has_relative_hooks;
}

/* In a repository that exists, these would change how git reads what it has, or what it checks. */
static bool is_format_of_new_repository(const struct question *question, const char *section)
{
	const char *name = question->name, *value = question->value;

	if (question->merge->target->count > 0 || !value)
		return false;
	if (strcmp(section, "extensions") == 0)
		return IS_ONE_OF(name, "objectformat", "refstorage") &&
		       IS_ONE_OF(value, "sha1", "sha256", "files", "reftable");
	if (strcmp(section, "submodule") == 0)
		return strcmp(name, "active") == 0 && strcmp(value, ".") == 0;
	if (strcmp(name, "worktree") == 0)
		return is_harmless_work_tree(question->place, value);
	if (strcmp(name, "repositoryformatversion") == 0)
		return IS_ONE_OF(value, "0", "1");
	return IS_ONE_OF(name, "filemode", "bare", "logallrefupdates", "symlinks", "ignorecase",
			 "precomposeunicode") &&
	       IS_ONE_OF(value, "true", "false");
}

bool setting_is_harmless(const struct settings_merge *merge, const struct setting *key,
			 struct values old, struct values new)
{
	const struct settings_place *place = merge->context;
	struct question question = {merge,     place,	       key->subsection,
				    key->name, old.count == 0, only_value(new)};
	AUTO(string) char *repository = path_normalized(place->path, "..");
	struct guard_place guarded = manifest_place(place->manifest, place->path);

	if (!guard_protects(guarded))
		return true;
	if (guarded.zone != ZONE_PROTECTED || !is_in_repository(place->manifest, repository) ||
	    (new.count > 0 && !question.value))
		return false;
	if (!*key->subsection && strcmp(key->section, "user") == 0)
		return IS_ONE_OF(key->name, "name", "email") && is_printable(question.value);
	if (!*key->subsection)
		return IS_ONE_OF(key->section, "core", "extensions", "submodule") &&
		       is_format_of_new_repository(&question, key->section);
	if (strcmp(key->section, "remote") == 0)
		return is_harmless_in_remote(&question);
	if (strcmp(key->section, "branch") == 0)
		return is_harmless_in_branch(&question);
	return strcmp(key->section, "submodule") == 0 && is_harmless_in_submodule(&question);
}
