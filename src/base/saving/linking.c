/*
 * Joins the objects of a state, whose bytes are hostile. Pointers are set first, and then the lists
 * and tables are filled, since a hash may follow pointers.
 */
#include "base/hash.h"
#include "base/list.h"
#include "base/saving/loading.h"
#include "base/tree.h"

static size_t *counter_of(char *object, const struct layout *layout)
{
	while (layout && !layout->counter_place) {
		const struct field *first = layout->fields;

		/* A structure starts with the one that it extends. */
		object += first->offset;
		layout = first->kind == FIELD_PART && first->place == PLACE_INLINE ? first->target
										   : NULL;
	}
	return layout ? (size_t *)(object + layout->counter_place - 1) : NULL;
}

/* NULL for the number 0. */
static char *take_target(struct loaded_state *state, const struct postponed *from,
			 const struct layout *layout)
{
	uint64_t number = take_number(state);

	if (number == 0)
		return NULL;

	const struct instance *target =
		number <= state->instances.count
			? PILE_AT(&state->instances, struct instance, number - 1)
			: NULL;
	if (!target || target->layout != layout) {
		damaged(state);
		return NULL;
	}

	size_t *counter = counter_of(target->address, layout);
	if (counter && !from->field->weak && !from->is_in_note)
		++*counter;
	return target->address;
}

static void set_pointers(struct loaded_state *state, const struct postponed *later)
{
	const struct field *field = later->field;

	if (field->kind != FIELD_POINTER)
		return;

	const struct layout *target = field->target ?: layout_named(field->type_of(later->object));
	for (size_t i = 0; i < later->count; i++)
		((void **)later->items)[i] = take_target(state, later, target);
}

static void fill_container(struct loaded_state *state, const struct postponed *later)
{
	const struct field *field = later->field;
	void *container = later->items;

	if (field->kind < FIELD_LIST)
		return;
	if (field->kind == FIELD_HASH && !remember(state, container, BLOCK_HASH_TABLE))
		return;
	for (char *item; (item = take_target(state, later, field->target));) {
		void *link = item + field->link_offset;

		if (field->kind == FIELD_LIST && !list_linked(link))
			list_append(container, link);
		else if (field->kind == FIELD_TREE && !tree_linked(link))
			tree_insert(container, link, take_number(state));
		else if (field->kind == FIELD_HASH && !((struct hash_node *)link)->hash)
			hash_insert(container, link, field->hash(item));
		else
			damaged(state);
	}
}

/* A count may follow pointers too. */
static void check_count(struct loaded_state *state, const struct postponed *later)
{
	if (later->field->place != PLACE_INLINE && later->items &&
	    field_item_count(later->field, later->object) != later->count)
		damaged(state);
}

static void finish_fields(struct loaded_state *state,
			  void (*finish)(struct loaded_state *state, const struct postponed *later))
{
	for (size_t i = 0; i < state->postponed.count && !state->failure; i++) {
		const struct postponed *later = PILE_AT(&state->postponed, struct postponed, i);

		state->next = later->numbers;
		finish(state, later);
	}
}

/* The state may have left the field out, or have put the object where it does not belong. */
static bool is_in_order(const struct instance *instance, const struct field *field)
{
	const char *object = instance->address;
	const void *place = object + field->offset;

	if (field == instance->layout->container) {
		const char *name = container_name(instance->layout, object);

		if (name ? *name && instance->whole != layout_named(name) : !instance->whole)
			return false;
	}
	if (!field_is_stored(field) || (field->when && !field->when(object)))
		return true;
	if (field->place == PLACE_TAIL)
		return field_item_count(field, object) <=
		       instance->tail_bytes / field_item_size(field);
	if (field->place == PLACE_HEAP && !*(const void *const *)place)
		return field_item_count(field, object) == 0;
	return !field->required || *(const void *const *)place;
}

static void check_objects(struct loaded_state *state)
{
	for (size_t i = 0; i < state->instances.count && !state->failure; i++) {
		const struct instance *instance = PILE_AT(&state->instances, struct instance, i);

		for (size_t k = 0; k < instance->layout->field_count; k++) {
			if (!is_in_order(instance, &instance->layout->fields[k]))
				damaged(state);
		}
	}
	if (!state->failure)
		state->failure = state_run_stage(state, STAGE_CHECKING, state->error);
}

void link_objects(struct loaded_state *state)
{
	finish_fields(state, set_pointers);
	finish_fields(state, check_count);
	check_objects(state);
	finish_fields(state, fill_container);
}
