/*
 * The judge of a guest's changes to git's settings. After a byte that says whether the repository
 * is new, the input is what guests leave there in one run after another, with a NUL between.
 */
#include "host/held/harmless.h"
#include "support/input.h"

#define MAX_RUNS 4

static const char hosts_text[] = "# a comment\n[core]\n\tbare = false\n\thooksPath = hooks\n"
				 "[remote \"origin\"]\n\turl = https://a.test/r\n"
				 "[branch \"main\"] remote = origin\n[user]\n\tname = a";

/* docs/held.md lists them. None names a program, or a file to include. */
static bool may_land(const struct setting *key, bool is_new_repository)
{
	static const char in_any[] =
		" user.name user.email remote.*.url remote.*.fetch remote.*.tagopt branch.*.remote"
		" branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base"
		" submodule.*.url submodule.*.active ";
	static const char in_new[] =
		" core.repositoryformatversion core.filemode core.bare core.logallrefupdates"
		" core.symlinks core.ignorecase core.precomposeunicode core.worktree"
		" extensions.objectformat extensions.refstorage submodule.active ";
	AUTO(string)
	char *word =
		string_format(" %s%s.%s ", key->section, *key->subsection ? ".*" : "", key->name);

	return strstr(in_any, word) || (is_new_repository && strstr(in_new, word));
}

static struct values values_in(const struct settings *settings, const struct setting *key)
{
	return settings_find(settings, key->section, key->subsection, key->name);
}

static bool are_equal(struct values a, struct values b)
{
	for (size_t i = 0; i < MIN(a.count, b.count); i++) {
		if (strcmp(a.items[i]->value ?: "\1", b.items[i]->value ?: "\1") != 0)
			return false;
	}
	return a.count == b.count;
}

/* Each key of `keys` is in the result as the host had it, or as the guest wrote it and may. */
static void check_keys(const struct settings_merge *merge, const struct settings *merged,
		       const struct settings *keys)
{
	for (size_t i = 0; i < keys->count; i++) {
		const struct setting *key = &keys->items[i];
		struct values old = values_in(merge->target, key), new = values_in(merged, key);

		if (!*key->name || are_equal(old, new))
			continue;
		ASSERT(may_land(key, merge->target->count == 0));
		ASSERT(are_equal(new, values_in(merge->changed, key)));
		ASSERT(strcmp(key->name, "url") != 0 || old.count == 0);
	}
}

static void settle(struct settings *hosts, struct input text)
{
	static char *trees[] = {"/project"};
	static const struct manifest manifest = {{trees, ARRAY_SIZE(trees)}};
	AUTO(settings) struct settings changed = {0};
	struct settings merged = {0};
	struct settings_merge merge = {hosts, hosts, &changed, setting_is_harmless,
				       &(struct settings_place){&manifest, "/project/.git/config"}};

	if (!settings_parse(&changed, (const char *)text.bytes, text.length))
		return;
	ASSERT(settings_merge(&merge, &merged) == 0);
	check_keys(&merge, &merged, &merged);
	check_keys(&merge, &merged, hosts);
	settings_cleanup(hosts);
	*hosts = merged;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	AUTO(settings) struct settings hosts = {0};

	ASSERT(settings_parse(&hosts, hosts_text, input_byte(&input) % 2 ? 0 : strlen(hosts_text)));
	for (int run = 0; run < MAX_RUNS && input.length > 0; run++) {
		settle(&hosts,
		       input_take(&input, strnlen((const char *)input.bytes, input.length)));
		input_byte(&input);
	}
	return 0;
}
