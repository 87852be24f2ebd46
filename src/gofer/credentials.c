#include "gofer/credentials.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/host_fd.h"

/* A private key has at least this much base64 in its first line. */
#define KEY_LINE_LENGTH 16

/* docs/credentials.md has the same lists. Case is ignored, as some filesystems ignore it. */
/* clang-format off */
static const char *const whole_files[] = {
	".netrc", "_netrc", ".git-credentials", ".pypirc", ".pgpass", ".dev.vars", "master.key",
	".condarc", "credentials.toml",
	"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", NULL,
};
static const char *const templates[] = {"example", "sample", "template", "dist", "schema", NULL};
static const char *const backups[] = {".bak", ".backup", ".old", ".orig", ".save", NULL};
static const char *const whole_endings[] = {".p12", ".pfx", PRIVATE_FILE_ENDING, NULL};
static const char *const key_endings[] = {
	".pem", ".key", ".der", ".p8", ".pk8", ".ppk", ".asc", ".priv", ".crt", NULL,
};
static const char *const text_endings[] = {".json", ".txt", NULL};
static const char *const key_words[] = {
	"key", "id_", "rsa", "dsa", "ed25519", "ssh", "deploy", "priv", "identity", "account",
	"credential", NULL,
};
static const char *const package_settings[] = {".npmrc", "pip.conf", NULL};
static const char *const git_configs[] = {
	"config", "config.lock", "config.worktree", ".gitconfig", NULL,
};
static const char *const secret_words[] = {
	"token", "password", "secret", "_auth", "extraheader", "smtppass", "apikey", "api-key", NULL,
};
/* clang-format on */

/* `name` is in lower case. Many of `names` start with a dot, so two letters are tried first. */
static bool is_among(const char *name, const char *const *names)
{
	for (; *names; names++) {
		if (name[0] == (*names)[0] && name[1] == (*names)[1] && strcmp(name, *names) == 0)
			return true;
	}
	return false;
}

static bool has_key_word(const char *name)
{
	for (const char *const *word = key_words; *word; word++) {
		if (strstr(name, *word))
			return true;
	}
	return false;
}

static bool has_any(const char *text, const char *const *words)
{
	for (; *words; words++) {
		if (strcasestr(text, *words))
			return true;
	}
	return false;
}

/* Whether the last word in the first `length` bytes is that of a template. */
static bool ends_as_template(const char *name, size_t length)
{
	size_t start = length;

	while (start > 0 && isalpha((unsigned char)name[start - 1]))
		start--;
	for (const char *const *word = templates; *word; word++) {
		if (strlen(*word) == length - start &&
		    !strncmp(name + start, *word, length - start))
			return true;
	}
	return false;
}

/* Go keeps its own defaults in go.env. */
static bool is_environment(const char *name, const char *ending)
{
	if (strcmp(ending, ".env") == 0)
		return !ends_as_template(name, ending - name) && strcmp(name, "go.env") != 0;
	return strncmp(name, ".env", 4) == 0 && !isalpha((unsigned char)name[4]) &&
	       !ends_as_template(name, strlen(name));
}

static bool is_snapshots_pages(const char *name)
{
	if (strncmp(name, PAGES_PREFIX, strlen(PAGES_PREFIX)) != 0)
		return false;

	const char *id = name + strlen(PAGES_PREFIX);
	return strlen(id) == SNAPSHOT_ID_DIGITS &&
	       strspn(id, "0123456789abcdef") == SNAPSHOT_ID_DIGITS;
}

static enum credential_kind kind_of_original(const char *name)
{
	const char *ending = strrchr(name, '.') ?: "";

	if (is_environment(name, ending) || is_among(name, whole_files) ||
	    is_among(ending, whole_endings) || is_snapshots_pages(name))
		return CREDENTIAL_WHOLE;
	if (strcmp(name, SAVED_STATE_FILE) == 0)
		return CREDENTIAL_SNAPSHOT;
	if (is_among(name, package_settings))
		return CREDENTIAL_NPMRC;
	if (is_among(name, git_configs))
		return CREDENTIAL_GIT_CONFIG;
	if (is_among(ending, key_endings))
		return CREDENTIAL_KEY;
	if ((!*ending || is_among(ending, text_endings)) && has_key_word(name))
		return CREDENTIAL_KEY;
	return CREDENTIAL_NONE;
}

/* A start asks this of each file in a project, so the name is brought to lower case only once. */
enum credential_kind credential_kind_of(const char *name)
{
	UNZEROED char lower[NAME_MAX + 1];
	size_t length = 0;

	for (; name[length] && length < NAME_MAX; length++)
		lower[length] = (char)tolower((unsigned char)name[length]);
	lower[length] = '\0';

	char *ending = strrchr(lower, '.');
	if (length > 0 && lower[length - 1] == '~')
		lower[length - 1] = '\0';
	else if (ending && is_among(ending, backups))
		*ending = '\0';
	return kind_of_original(lower);
}

/* Private keys. A NUL follows the text. */

/*
 * One whole SEQUENCE that starts with the INTEGER 0 or 1, the version of each format of private
 * key. Libraries keep the start of one as a template.
 */
static bool is_der_key(const uint8_t *bytes, size_t length)
{
	if (length < 32 || bytes[0] != 0x30 || bytes[1] > 0x82)
		return false;

	size_t start = 2 + (bytes[1] > 0x80 ? bytes[1] - 0x80 : 0);
	size_t size = start == 4 ? bytes[2] << 8 | bytes[3] : bytes[start - 1];
	return start + size == length && bytes[start] == 0x02 && bytes[start + 1] == 1 &&
	       bytes[start + 2] <= 1;
}

/* Code that handles keys has the marker too, but no key after it. */
static bool key_follows(const char *text)
{
	size_t length = 0;

	while (isspace((unsigned char)*text) || (text[0] == '\\' && text[1]))
		text += *text == '\\' ? 2 : 1;
	while (isalnum((unsigned char)text[length]) || text[length] == '+' || text[length] == '/')
		length++;
	return length >= KEY_LINE_LENGTH || strncmp(text, "Proc-Type:", 10) == 0;
}

/* PowerShell saves text as UTF-16. Without its zero bytes and its mark, a key in it is ASCII. */
static void narrow_if_utf16(char *text, size_t length)
{
	size_t kept = 0;

	if (strncmp(text, "\xff\xfe", 2) != 0 && strncmp(text, "\xfe\xff", 2) != 0)
		return;
	for (size_t i = 2; i < length; i++) {
		if (text[i])
			text[kept++] = text[i];
	}
	text[kept] = '\0';
}

static bool holds_private_key(const char *text, size_t length)
{
	static const char marker[] = "PRIVATE KEY-----";
	const char *start = strstr(text, "-----BEGIN ");

	if (is_der_key((const uint8_t *)text, length) || strncmp(text, "PuTTY-User-Key", 14) == 0)
		return true;
	for (const char *at = text; (at = strstr(at, marker)); at++) {
		if (key_follows(at + strlen(marker)))
			return true;
	}
	if (!start || start != text + strspn(text, " \t\r\n\xef\xbb\xbf"))
		return false;
	return strstr(text, marker) || strstr(text, "PRIVATE KEY BLOCK-----");
}

/* Settings, which lose whole lines and parts of URLs. Each line is a string while it is judged. */

/* Over HTTP a token often stands for the user's name, so there the name goes too. */
static void cut_users_from_urls(char *line)
{
	const char *rest = line;
	char *kept = line;

	for (const char *at; (at = strstr(rest, "://"));) {
		bool is_http = (at - rest >= 4 && strncasecmp(at - 4, "http", 4) == 0) ||
			       (at - rest >= 5 && strncasecmp(at - 5, "https", 5) == 0);
		const char *authority = at + strlen("://");
		const char *last = memrchr(authority, '@', strcspn(authority, "/ \t\r\n\""));
		bool is_secret = last && (is_http || memchr(authority, ':', last - authority));

		memmove(kept, rest, authority - rest);
		kept += authority - rest;
		rest = is_secret ? last + 1 : authority;
	}
	memmove(kept, rest, strlen(rest) + 1);
}

/* As in "${NPM_TOKEN}", which is how a secret that the guest cannot read gets in. */
static bool only_names_a_variable(const char *value)
{
	value += strspn(value, " \t\"'");
	if (strncmp(value, "${", 2) == 0 && strchr(value, '}'))
		value = strchr(value, '}') + 1;
	return strchr("\n", value[strspn(value, " \t\r\"'")]);
}

/* Each NAME= counts: also in a comment, behind a section's header, or in a helper's script. */
static bool is_secret_setting(char *line)
{
	bool is_secret = strstr(line, "PRIVATE KEY-----");

	for (char *rest = line, *equals; !is_secret && (equals = strchr(rest, '='));
	     rest = equals + 1) {
		char *name = equals;

		/* npm puts a registry's URL and a colon before the name. */
		while (name > rest && !strchr("]:\n", name[-1]))
			name--;
		*equals = '\0';
		is_secret = has_any(name, secret_words) && !only_names_a_variable(equals + 1);
		*equals = '=';
	}
	return is_secret;
}

/* With its newline, and with the lines that a backslash joins to it. */
static size_t line_length(const char *text)
{
	size_t length = 0;

	for (; text[length] && text[length] != '\n'; length++) {
		if (text[length] == '\\' && text[length + 1])
			length += strncmp(text + length + 1, "\r\n", 2) == 0 ? 2 : 1;
	}
	return length + (text[length] == '\n');
}

/* Keeps only the header of a section, if the line starts with one. */
static void cut_setting(char *line)
{
	char *bracket = memrchr(line, ']', strcspn(line, "="));

	if (bracket && line[strspn(line, " \t")] == '[')
		memcpy(bracket + 1, "\n", sizeof("\n"));
	else
		*line = '\0';
}

static size_t cut_secrets(char *text)
{
	size_t kept = 0;

	for (char *line = text; *line;) {
		char *next = line + line_length(line);
		char first_of_next = *next;

		*next = '\0';
		if (is_secret_setting(line))
			cut_setting(line);
		cut_users_from_urls(line);

		size_t length = strlen(line);
		memmove(text + kept, line, length);
		kept += length;
		*next = first_of_next;
		line = next;
	}
	return kept;
}

/* Other programs name their settings "config" too. */
static bool is_git_config(const char *text)
{
	static const char *const sections[] = {"[core]",   "[remote \"",  "[url \"", "[http]",
					       "[http \"", "[credential", "[user]",  NULL};

	return strchr("[#;", text[strspn(text, " \t\r\n\xef\xbb\xbf")]) && has_any(text, sections);
}

/* How much of a file it takes to judge it. */
static size_t bytes_to_judge(enum credential_kind kind)
{
	if (kind == CREDENTIAL_SNAPSHOT)
		return strlen(SAVED_STATE_START);
	return kind == CREDENTIAL_WHOLE ? 1 : CREDENTIAL_MAX_BYTES;
}

int credential_mask(enum credential_kind kind, int fd, struct masked_text *masked)
{
	static char text[CREDENTIAL_MAX_BYTES + 1];
	size_t wanted = bytes_to_judge(kind);
	size_t length = 0;

	for (long got = 1; got > 0 && length < wanted; length += got)
		got = TRY(host_result(read(fd, text + length, wanted - length)));
	text[length] = '\0';

	*masked = (struct masked_text){text, length};
	if (kind == CREDENTIAL_KEY)
		narrow_if_utf16(text, length);
	if (kind == CREDENTIAL_WHOLE ||
	    (kind == CREDENTIAL_KEY && holds_private_key(text, length)) ||
	    (kind == CREDENTIAL_SNAPSHOT && strcmp(text, SAVED_STATE_START) == 0))
		masked->length = 0;
	if (kind == CREDENTIAL_NPMRC || (kind == CREDENTIAL_GIT_CONFIG && is_git_config(text)))
		masked->length = length == CREDENTIAL_MAX_BYTES ? 0 : cut_secrets(text);
	masked->differs = masked->length != length;
	return 0;
}

size_t excludes_cut(char *text, size_t length, const char *lines)
{
	size_t count = strlen(lines);
	char *found = memmem(text, length, lines, count);

	if (!found)
		return length;
	/* Their first byte is a newline, which what follows them may need. */
	if (found > text && found[-1] != '\n' && found + count < text + length) {
		found++;
		count--;
	}
	memmove(found, found + count, text + length - found - count);
	return length - count;
}

void mask_rules_carry(struct parcel *parcel, struct mask_rules *rules)
{
	carry_strings(parcel, &rules->trees);
	carry_strings(parcel, &rules->revealed);
	carry_strings(parcel, &rules->aliases);
	carry_strings(parcel, &rules->skipped);
	carry_strings(parcel, &rules->excluded);
	CARRY(parcel, rules->git_file_bytes);
}

void mask_rules_cleanup(struct mask_rules *rules)
{
	string_list_cleanup(&rules->trees);
	string_list_cleanup(&rules->revealed);
	string_list_cleanup(&rules->aliases);
	string_list_cleanup(&rules->skipped);
	string_list_cleanup(&rules->excluded);
}
