#include "support/script.h"

/* Faults, interrupts and failed commits. */
#define OTHER_STOPS 20

bool script_has_phrase_next(struct input script)
{
	return !dialect.has_plain_steps || (script.bytes[0] & PHRASE_BIT);
}

static void take_plain_step(struct input *script, struct step *step)
{
	step->number = (long)(input_number(script) % (SYSCALL_LIMIT + OTHER_STOPS));

	size_t count = step->number < SYSCALL_LIMIT ? script_argument_count(step->number) : 2;
	for (size_t i = 0; i < count; i++)
		step->arguments[i] = input_number(script);
	step->record_count = input_byte(script) & SCRIPT_MAX_RECORDS;
	for (size_t i = 0; i < step->record_count; i++)
		step->records[i] = input_record(script);
}

static void pick_arguments(struct step *step, uint64_t result)
{
	uint64_t length = 0;

	step->number = step->phrase->number;
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++) {
		const struct choices *choices = &step->phrase->arguments[i];
		size_t pick = choices->count ? step->picks[i] % choices->count : 0;
		const uint8_t *items = choices->items;
		uint64_t *argument = &step->arguments[i];

		step->pointed_to[i] = (struct input){0};
		if (choices->kind == CHOICE_OF_NUMBERS) {
			*argument = items ? ((const int64_t *)items)[pick] : 0;
		} else if (choices->kind == CHOICE_OF_RANGE) {
			*argument = pick;
		} else if (choices->kind == CHOICE_OF_TEXTS) {
			const char *text = ((const char *const *)items)[pick];

			length = strlen(text);
			step->pointed_to[i] = (struct input){(const uint8_t *)text, length + 1};
			*argument = (uintptr_t)text;
		} else if (choices->kind == CHOICE_OF_OBJECTS) {
			length = choices->item_size;
			step->pointed_to[i] = (struct input){items, choices->count * length};
			*argument = (uintptr_t)(items + pick * length);
		} else {
			*argument = choices->kind == CHOICE_IS_LENGTH ? length : result;
		}
	}
}

void script_take_step(struct input *script, uint64_t result, struct step *step)
{
	bool is_phrase = script_has_phrase_next(*script);

	*step = (struct step){0};
	input_byte(script);
	if (!is_phrase) {
		take_plain_step(script, step);
		return;
	}

	const struct vocabulary *vocabulary =
		dialect.vocabularies[input_byte(script) % dialect.vocabulary_count];
	step->phrase = &vocabulary->phrases[input_byte(script) % vocabulary->count];
	/* Phrases that go together are said from the first. */
	while (step->phrase > vocabulary->phrases && step->phrase[-1].continues)
		step->phrase--;
	input_fill(script, step->picks, sizeof(step->picks));
	pick_arguments(step, result);
}

/* The picks move on by one place, so that two phrases do not choose in step. */
void script_continue(struct step *step, uint64_t result)
{
	uint8_t last = step->picks[SYSCALL_ARGUMENTS - 1];

	memmove(step->picks + 1, step->picks, SYSCALL_ARGUMENTS - 1);
	step->picks[0] = last;
	step->phrase++;
	pick_arguments(step, result);
}
