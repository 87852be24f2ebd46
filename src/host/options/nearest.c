/* Guesses the flag that a mistyped name was meant to be. */
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "host/options/arguments.h"

#define MAX_NAME 32

/* Makes "max-output", "max_output" and "maxOutput" equal. */
static void keep_letters(const char *name, size_t length, char letters[MAX_NAME])
{
	size_t count = 0;

	for (size_t i = 0; i < length && count < MAX_NAME - 1; i++) {
		if (isalnum((unsigned char)name[i]))
			letters[count++] = (char)tolower((unsigned char)name[i]);
	}
	letters[count] = '\0';
}

/* Counts letters added, dropped, changed, or swapped with their neighbour. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strlen(a), b_length = strlen(b);
	size_t cost[MAX_NAME][MAX_NAME] = {0};

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = i + j;
				continue;
			}
			size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

const struct flag *grammar_nearest(const struct grammar *grammar, const char *name, size_t length)
{
	const struct flag *nearest = NULL, *flag;
	char typed[MAX_NAME], known[MAX_NAME];

	keep_letters(name, length, typed);
	size_t bound = (strlen(typed) + 1) / 3 + 1;
	for (size_t i = 0; (flag = grammar_flag(grammar, i)); i++) {
		keep_letters(flag->name, strlen(flag->name), known);
		size_t distance = edit_distance(typed, known);
		if (strlen(typed) >= 3 && has_prefix(known, typed))
			distance = MIN(distance, 1);
		if (distance < bound) {
			bound = distance;
			nearest = flag;
		}
	}
	return nearest;
}
