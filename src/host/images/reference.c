#include "host/images/reference.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "base/string_list.h"

/* The whole name must fit in a file's, with what is added to it. */
#define MAX_NAME_LENGTH 240
#define MAX_TAG_LENGTH 128
#define OFFICIAL "library/"

#define WORD "[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*"
#define REPOSITORY_PATTERN "^" WORD "(/" WORD ")*$"
#define REGISTRY_PATTERN "^([A-Za-z0-9][A-Za-z0-9.-]*|\\[[0-9A-Fa-f:]+])(:[0-9]+)?$"
#define TAG_PATTERN "^[A-Za-z0-9_][A-Za-z0-9_.-]*$"

static bool matches(const char *text, const char *pattern)
{
	regex_t compiled;

	if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
		must_have(NULL);

	bool result = regexec(&compiled, text, 0, NULL, 0) == 0;
	regfree(&compiled);
	return result;
}

/* Ends `text` at `mark`, and returns what follows it; or NULL if `mark` is. */
static const char *cut_at(char *mark)
{
	if (!mark)
		return NULL;
	*mark = '\0';
	return mark + 1;
}

static bool starts_with_registry(const char *text)
{
	size_t length = strcspn(text, "/");

	return text[length] && (strcspn(text, ".:") < length ||
				strncmp(text, "localhost/", strlen("localhost/")) == 0);
}

static int refuse(const char *text, const char *rule, struct error *error)
{
	return error_set(error, -EINVAL, "\"%.300s\" is no name for an image: %s", text, rule);
}

static void keep(char field[IMAGE_NAME_BYTES], const char *text)
{
	snprintf(field, IMAGE_NAME_BYTES, "%s", text);
}

int reference_parse(const char *text, struct reference *reference, struct error *error)
{
	AUTO(string) char *copy = string_copy(text);
	const char *digest = cut_at(strchr(copy, '@'));
	const char *tag = cut_at(strchr(basename(copy), ':')) ?: "latest";
	bool has_registry = starts_with_registry(copy);
	const char *path = has_registry ? cut_at(strchr(copy, '/')) : copy;
	bool is_default = !has_registry || strcmp(copy, DEFAULT_REGISTRY) == 0 ||
			  strcmp(copy, "index." DEFAULT_REGISTRY) == 0;
	const char *registry = is_default ? DEFAULT_REGISTRY : copy;

	AUTO(string)
	char *repository =
		string_format("%s%s", is_default && !strchr(path, '/') ? OFFICIAL : "", path);
	AUTO(string) char *version = string_format("%c%s", digest ? '@' : ':', digest ?: tag);
	AUTO(string) char *name = string_format("%s/%s%s", registry, repository, version);
	if (strlen(name) > MAX_NAME_LENGTH)
		return refuse(text, "it is too long", error);
	if (strlen(tag) > MAX_TAG_LENGTH)
		return refuse(text, "its tag has more than 128 characters", error);
	if (!matches(registry, REGISTRY_PATTERN) || !matches(path, REPOSITORY_PATTERN) ||
	    !matches(tag, TAG_PATTERN))
		return refuse(text, "expected [REGISTRY/]NAME[:TAG], with NAME in lower case",
			      error);
	if (digest && !digest_is_valid(digest))
		return refuse(text, "expected @" DIGEST_PREFIX " and 64 hex digits", error);

	const char *brief = is_default ? name + strlen(DEFAULT_REGISTRY "/") : name;
	if (is_default && strncmp(brief, OFFICIAL, strlen(OFFICIAL)) == 0 &&
	    !strchr(brief + strlen(OFFICIAL), '/'))
		brief += strlen(OFFICIAL);
	keep(reference->name, name);
	keep(reference->short_name, brief);
	keep(reference->registry, registry);
	keep(reference->repository, repository);
	keep(reference->tag, digest ? "" : tag);
	snprintf(reference->digest, sizeof(reference->digest), "%s", digest ?: "");
	return 0;
}
