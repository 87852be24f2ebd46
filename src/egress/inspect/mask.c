/*
 * A guest can see how much is held back. If that were just what matches the start of a secret, it
 * could have a server repeat guesses, and learn the secret a character at a time. So the choice
 * looks at no more than the first two characters of each spelling.
 */
#include "egress/inspect/mask.h"

#include <ctype.h>

#define REVEALED_PREFIX 2

static bool is_key_character(char character)
{
	return isalnum((unsigned char)character) || (character && strchr("-._~+/=%\\", character));
}

static bool is_printable(char character)
{
	return character >= ' ' && character <= '~';
}

static bool is_like_a_key(const struct text *spelling)
{
	for (size_t i = 0; i < spelling->length; i++) {
		if (!is_key_character(spelling->data[i]))
			return false;
	}
	return true;
}

/* How many of the last bytes may be the start of `spelling`. A line's end is never held. */
static size_t unsettled(const struct text *seen, const struct text *spelling)
{
	bool (*may_hold)(char) = is_like_a_key(spelling) ? is_key_character : is_printable;
	size_t longest = 0;

	for (size_t length = 1; length < spelling->length && length <= seen->length; length++) {
		const char *start = seen->data + seen->length - length;

		if (!may_hold(*start))
			break;
		if (memcmp(start, spelling->data, MIN(length, REVEALED_PREFIX)) == 0)
			longest = length;
	}
	return longest;
}

static void cover(struct mask *mask, const struct text *spelling)
{
	const char *end = mask->held.data + mask->held.length;

	for (const char *next = mask->held.data;
	     (next = memmem(next, end - next, spelling->data, spelling->length)); next++)
		memset(mask->shown.data + (next - mask->held.data), '*', spelling->length);
}

static void advance(struct text *text, size_t dropped, const void *bytes, size_t length)
{
	if (dropped > 0) {
		text->length -= dropped;
		memmove(text->data, text->data + dropped, text->length);
	}
	text_append(text, length ? bytes : "", length);
}

int mask_feed(struct mask *mask, const void *bytes, size_t length, bool last, struct piece *ready)
{
	size_t kept = 0;

	advance(&mask->held, mask->released, bytes, length);
	advance(&mask->shown, mask->released, bytes, length);
	mask->released = 0;
	if (mask->held.failed || mask->shown.failed)
		return -ENOMEM;
	lower_case(mask->held.data + mask->held.length - length, length);
	for (size_t i = 0; mask->held.length > 0 && i < mask->secrets->spelling_count; i++) {
		const struct text *spelling = &mask->secrets->spellings[i];
		size_t needed = last ? 0 : unsettled(&mask->held, spelling);

		cover(mask, spelling);
		kept = MAX(kept, needed);
	}
	mask->released = mask->held.length - kept;
	*ready = (struct piece){text_string(&mask->shown), mask->released};
	return 0;
}

void mask_cleanup(struct mask *mask)
{
	text_cleanup(&mask->held);
	text_cleanup(&mask->shown);
}

int mask_append(const struct secrets *secrets, const void *bytes, size_t length, struct text *out)
{
	AUTO(mask) struct mask mask = {secrets};
	struct piece ready;

	TRY(mask_feed(&mask, bytes, length, true, &ready));
	text_append(out, ready.bytes, ready.length);
	return 0;
}
