#include "host/options/arguments.h"

#include <stdio.h>
#include <string.h>

#include "base/string_list.h"
#include "base/text.h"

#define HELP_COLUMN 26

static const struct flag help_flag = {"--help", .letter = 'h'};

const struct flag *grammar_flag(const struct grammar *grammar, size_t index)
{
	for (const struct flag *flag = grammar->flags; flag && flag->name; flag++) {
		if (index-- == 0)
			return flag;
	}
	for (const struct flag_group *const *group = grammar->groups; group && *group; group++) {
		if (index < (*group)->count)
			return &(*group)->flags[index];
		index -= (*group)->count;
	}
	return NULL;
}

static bool has_key(const struct flag *flag, const char *key, size_t length)
{
	return strncmp(flag_key(flag), key, length) == 0 && !flag_key(flag)[length];
}

const struct flag *grammar_find(const struct grammar *grammar, const char *key, size_t length)
{
	const struct flag *flag;

	for (size_t i = 0; (flag = grammar_flag(grammar, i)); i++) {
		if (has_key(flag, key, length))
			return flag;
	}
	return has_key(&help_flag, key, length) ? &help_flag : NULL;
}

static const struct flag *find_letter(const struct grammar *grammar, char letter)
{
	const struct flag *flag;

	for (size_t i = 0; (flag = grammar_flag(grammar, i)); i++) {
		if (flag->letter == letter)
			return flag;
	}
	return letter == help_flag.letter ? &help_flag : NULL;
}

static const struct flag *find_word(const struct grammar *grammar, const char *word)
{
	bool is_long = word[1] == '-';
	const char *key = word + 1 + is_long;
	size_t length = strcspn(key, "=");

	if (length == 1 && (!is_long || grammar->follows_go))
		return find_letter(grammar, key[0]);
	return is_long || grammar->follows_go ? grammar_find(grammar, key, length) : NULL;
}

static int refuse_unknown(const struct grammar *grammar, const char *word, struct error *error)
{
	int length = (int)strcspn(word, "=");
	const struct flag *nearest = grammar_nearest(grammar, word, length);
	const char *noun = grammar->follows_go ? "flag" : "option";

	if (nearest && nearest->help)
		return error_set(error, -EINVAL, "unknown %s %.*s; did you mean %s?", noun, length,
				 word, nearest->name);
	return error_set(error, -EINVAL, "unknown %s %.*s; see '%s --help'", noun, length, word,
			 grammar->command);
}

static int read_switch(const struct grammar *grammar, struct given_flag *given, const char *value,
		       struct error *error)
{
	if (value && !grammar->follows_go)
		return error_set(error, -EINVAL, "%s takes no value", given->flag->name);
	if (!value || strcasecmp(value, "true") == 0 || strcmp(value, "1") == 0)
		return 0;
	if (strcasecmp(value, "false") != 0 && strcmp(value, "0") != 0)
		return error_set(error, -EINVAL, "%s: expected true or false, not \"%s\"",
				 given->flag->name, value);
	given->value = "false";
	return 0;
}

/* Engines pass some flags with a value that asks for nothing. */
static bool asks_for_anything(const struct given_flag *given)
{
	if (!given->flag->value)
		return !given->value;
	return *given->value && strcmp(given->value, "0") != 0;
}

static bool has_optional_value(const struct flag *flag)
{
	return flag->value && has_prefix(flag->value, "[=");
}

/* Returns how many words it has used. */
static int read_flag(const struct grammar *grammar, char *const *words, struct given_flag *given,
		     struct error *error)
{
	const struct flag *flag = find_word(grammar, words[0]);
	const char *attached = strchr(words[0], '=') ? strchr(words[0], '=') + 1 : NULL;

	if (!flag) {
		refuse_unknown(grammar, words[0], error);
		return -EINVAL;
	}
	if (has_optional_value(flag)) {
		*given = (struct given_flag){flag, attached};
		return 1;
	}
	*given = (struct given_flag){flag, flag->value ? attached ?: words[1] : NULL};
	if (!flag->value)
		TRY(read_switch(grammar, given, attached, error));
	else if (!given->value || (!*given->value && !grammar->follows_go))
		return error_set(error, -EINVAL, "%s needs a value: %s", flag->name, flag->value);
	if (flag->refusal && asks_for_anything(given))
		return error_set(error, -ENOTSUP, "%s is not supported: %s", flag->name,
				 flag->refusal);
	return flag->value && !attached ? 2 : 1;
}

int arguments_parse(struct arguments *arguments, const struct grammar *grammar, char *const *words,
		    struct error *error)
{
	size_t count = 0;
	bool in_flags = true;

	while (words[count])
		count++;

	/* `words` may be the earlier operands. */
	AUTO(string) char *earlier = (char *)arguments->operands;
	arguments->operands = must_have(calloc(count + 1, sizeof(char *)));
	arguments->operand_count = 0;
	arguments->flags = must_have(reallocarray(
		arguments->flags, arguments->flag_count + count + 1, sizeof(struct given_flag)));
	for (char *const *next = words; *next;) {
		if (in_flags && strcmp(*next, "--") == 0) {
			in_flags = false;
			next++;
		} else if (in_flags && (*next)[0] == '-' && (*next)[1]) {
			next += TRY(read_flag(grammar, next,
					      &arguments->flags[arguments->flag_count], error));
			arguments->flag_count++;
		} else {
			arguments->operands[arguments->operand_count++] = *next++;
			in_flags &= arguments->operand_count != grammar->program_operand;
		}
	}
	return 0;
}

void arguments_cleanup(struct arguments *arguments)
{
	free(arguments->flags);
	free(arguments->operands);
	*arguments = (struct arguments){0};
}

const struct given_flag *arguments_find(const struct arguments *arguments, const char *key)
{
	const struct given_flag *last = NULL;

	ARGUMENTS_EACH(given, arguments, key)
		last = given;
	return last;
}

bool arguments_switch(const struct arguments *arguments, const char *key)
{
	const struct given_flag *given = arguments_find(arguments, key);

	return given && !given->value;
}

const char *arguments_value(const struct arguments *arguments, const char *key)
{
	const struct given_flag *given = arguments_find(arguments, key);

	return given && given->value && *given->value ? given->value : NULL;
}

static void print_flag(const struct flag *flag)
{
	AUTO(string)
	char *letter = flag->letter ? string_format("-%c, ", flag->letter) : string_copy("");
	AUTO(string)
	char *synopsis = string_format("%s%s%s%s", letter, flag->name,
				       has_optional_value(flag) ? "" : " ", flag->value ?: "");

	if (flag->help)
		printf("  %-*s %s\n", HELP_COLUMN, synopsis, flag->help);
}

void grammar_print_flags(const struct grammar *grammar, const char *title)
{
	if (grammar->flags)
		printf("\n%s:\n", title);
	for (const struct flag *flag = grammar->flags; flag && flag->name; flag++)
		print_flag(flag);
	for (const struct flag_group *const *group = grammar->groups; group && *group; group++) {
		printf("\n%s:\n", (*group)->title);
		for (size_t i = 0; i < (*group)->count; i++)
			print_flag(&(*group)->flags[i]);
	}
}
