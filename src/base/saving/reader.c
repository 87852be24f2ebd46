/*
 * The bytes are hostile. Whatever they say, each pointer leads to an object of the right layout,
 * each array is as long as its count, and no link is on two lists. What the values mean together is
 * for the hooks of STAGE_LOADED to check.
 *
 * Objects are made in the order in which they come. When all exist, linking.c joins them.
 */
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/heap.h"
#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/list.h"
#include "base/saving/loading.h"

#define MAX_LAYOUTS 1024
#define MAX_NAME_BYTES 64
/* An array's zeros take no room in the state, so its size says nothing about theirs. */
#define MAX_ARRAY_BYTES GIB

struct stored_field {
	const struct field *field; /* NULL if it has been retired */
	uint8_t kind, place;
	bool is_optional;
};

/* A layout as the writer knew it. */
struct stored_layout {
	struct layout *layout;
	size_t first_field, field_count;
};

static void unknown(struct loaded_state *state, const char *first, const char *second)
{
	if (!state->failure)
		state->failure = error_set(state->error, -ENOTSUP,
					   "a later version of sentry made it: this one does not "
					   "know %s%s%s",
					   first, *second ? "." : "", second);
	state->next = state->end;
}

/* Input. */

static const uint8_t *take_bytes(struct loaded_state *state, size_t size)
{
	if (size > (size_t)(state->end - state->next))
		damaged(state);
	if (state->failure)
		return NULL;
	state->next += size;
	return state->next - size;
}

static void take_name(struct loaded_state *state, char name[MAX_NAME_BYTES])
{
	size_t length = take_number(state);
	const uint8_t *bytes = take_bytes(state, length);

	name[0] = '\0';
	if (!bytes || length >= MAX_NAME_BYTES) {
		damaged(state);
		return;
	}
	memcpy(name, bytes, length);
	name[length] = '\0';
}

static void *allocate(struct loaded_state *state, size_t size)
{
	AUTO(heap) void *address = state->failure ? NULL : present(state, heap_alloc(size));

	if (!address ||
	    !remember(state, address, state->note_depth ? BLOCK_OF_NOTE : BLOCK_OF_OBJECT))
		return NULL;
	return TAKE(address);
}

/* Layouts. */

static void match_field(struct loaded_state *state, const struct layout *layout,
			struct stored_field *stored, const char *name, const char *target)
{
	for (const struct field *field = layout->fields;
	     field < layout->fields + layout->field_count; field++) {
		if (!field->name || field->name[0] != name[0] || strcmp(field->name, name) != 0)
			continue;
		if (field->kind == FIELD_RETIRED && stored->kind != FIELD_PART &&
		    stored->kind < FIELD_MEMORY_FILE)
			return;
		if (field->kind == stored->kind && field->place == stored->place &&
		    field_is_stored(field) && strcmp(field->target_name ?: "", target) == 0) {
			stored->field = field;
			return;
		}
	}
	unknown(state, layout->name, name);
}

static void take_layout(struct loaded_state *state)
{
	struct stored_layout *stored =
		present(state, PILE_ADD(&state->layouts, struct stored_layout));
	char name[MAX_NAME_BYTES], target[MAX_NAME_BYTES];

	take_name(state, name);
	if (state->failure)
		return;
	*stored = (struct stored_layout){layout_named(name), state->fields.count};
	if (!stored->layout) {
		unknown(state, name, "");
		return;
	}
	stored->layout->number = state->layouts.count;
	for (uint8_t kind; (kind = take_number(state)); stored->field_count++) {
		struct stored_field *field =
			present(state, PILE_ADD(&state->fields, struct stored_field));

		if (!field)
			return;
		field->kind = kind;
		field->place = take_number(state);
		field->is_optional = take_number(state);
		take_name(state, name);
		take_name(state, target);
		match_field(state, stored->layout, field, name, target);
		for (const struct stored_field *other = field - stored->field_count; other < field;
		     other++) {
			if (field->field && other->field == field->field)
				damaged(state);
		}
	}
}

/* Fields. */

static void postpone(struct loaded_state *state, const struct field *field, char *object,
		     char *items, size_t count)
{
	struct postponed *later = present(state, PILE_ADD(&state->postponed, struct postponed));

	if (!later)
		return;
	later->field = field;
	later->object = object;
	later->items = items;
	later->count = count;
	later->numbers = state->next;
	later->is_in_note = state->note_depth > 0;
}

static void skip_members(struct loaded_state *state, bool has_keys)
{
	while (take_number(state)) {
		if (has_keys)
			take_number(state);
	}
}

static void skip_field(struct loaded_state *state, const struct stored_field *stored)
{
	if (stored->kind >= FIELD_LIST && stored->kind <= FIELD_HASH) {
		skip_members(state, stored->kind == FIELD_TREE);
		return;
	}

	uint64_t count = take_number(state);
	if (count > 0 && (stored->kind == FIELD_STRING || stored->place == PLACE_HEAP))
		count--;
	if (stored->kind == FIELD_PLAIN && stored->place != PLACE_INLINE)
		count = take_number(state);
	if (stored->kind != FIELD_POINTER)
		take_bytes(state, count);
	for (; stored->kind == FIELD_POINTER && count > 0 && !state->failure; count--)
		take_number(state);
}

static char *take_string(struct loaded_state *state)
{
	size_t size = take_number(state);
	const uint8_t *bytes = size ? take_bytes(state, size - 1) : NULL;
	char *text = bytes ? allocate(state, size) : NULL;

	return text ? memcpy(text, bytes, size - 1) : NULL;
}

static const void *take_symbol(struct loaded_state *state, const struct layout *owner,
			       const struct field *field)
{
	char name[MAX_NAME_BYTES];

	take_name(state, name);

	const struct saved_symbol *symbol = symbol_named(owner, field, name, strlen(name));
	if (!symbol && name[0])
		unknown(state, owner->name, name);
	return symbol ? symbol->address : NULL;
}

static bool take_piece(struct loaded_state *state, struct piece_of_file *piece)
{
	*piece = (struct piece_of_file){.length = take_number(state)};
	if (piece->length == 0)
		return false;
	piece->offset = take_number(state);
	piece->bytes = take_bytes(state, piece->length);
	if (piece->offset > INT64_MAX - piece->length)
		damaged(state);
	return !state->failure;
}

static struct saved_pieces skip_pieces(struct loaded_state *state)
{
	const uint8_t *first = state->next;
	struct piece_of_file piece;

	while (take_piece(state, &piece))
		continue;
	return (struct saved_pieces){first, state->next};
}

bool saved_pieces_take(struct saved_pieces *pieces, struct piece_of_file *piece)
{
	struct error unused;
	struct loaded_state rest = {pieces->next, pieces->end, &unused};
	bool is_taken = take_piece(&rest, piece);

	pieces->next = rest.next;
	return is_taken;
}

static struct host_fd *take_memory_file(struct loaded_state *state)
{
	uint64_t size = take_number(state);

	if (size-- == 0)
		return NULL;

	int number = memfd_create("restored", MFD_CLOEXEC);
	AUTO(host_fd)
	struct host_fd *file = present(state, number < 0 ? NULL : host_fd_adopt(number));
	if (!file || !remember(state, file, BLOCK_MEMORY_FILE))
		return NULL;
	if (size > INT64_MAX || ftruncate(number, (off_t)size) < 0)
		damaged(state);
	for (struct piece_of_file piece; take_piece(state, &piece);) {
		if (piece.offset + piece.length > size)
			damaged(state);
		else if (lseek(number, (off_t)piece.offset, SEEK_SET) < 0 ||
			 host_write_all(number, piece.bytes, piece.length) < 0)
			present(state, NULL);
	}
	return TAKE(file);
}

/* Finds or makes the room for a field's items, and says how many are stored. */
static char *take_room(struct loaded_state *state, const struct field *field, char *object,
		       size_t *count)
{
	size_t item_size = field_item_size(field);
	char *place = object + field->offset;

	*count =
		field->kind == FIELD_PLAIN && field->place == PLACE_INLINE ? 1 : take_number(state);
	if (field->place == PLACE_HEAP && (*count)-- == 0) {
		*count = 0;
		return NULL;
	}

	size_t room = field->place == PLACE_INLINE ? field->size
		      : field->place == PLACE_TAIL ? state->tail_bytes
						   : MAX_ARRAY_BYTES;
	if (*count > room / item_size ||
	    (field->kind != FIELD_PLAIN && *count > (size_t)(state->end - state->next)))
		damaged(state);
	/* One more item makes the end of a string or of a list of them. */
	if (field->place == PLACE_HEAP)
		place = *(char **)place = allocate(state, (*count + 1) * item_size);
	if (state->failure)
		*count = 0;
	return place;
}

static void take_instance(struct loaded_state *state, char *object, const struct layout *layout,
			  const struct layout *whole);

/* It recurses as deep as our own structures are nested. NOLINTBEGIN(misc-no-recursion) */

static void take_items(struct loaded_state *state, const struct layout *owner,
		       const struct field *field, char *object)
{
	size_t count, item_size = field_item_size(field);
	char *items = take_room(state, field, object, &count);

	if (field->kind == FIELD_POINTER || field->place != PLACE_INLINE)
		postpone(state, field, object, items, count);
	if (field->kind == FIELD_PLAIN) {
		size_t size = take_number(state);
		const uint8_t *bytes = take_bytes(state, size);

		if (size > count * item_size)
			damaged(state);
		else if (bytes && size > 0)
			memcpy(items, bytes, size);
		return;
	}
	for (size_t i = 0; i < count && !state->failure; i++) {
		if (field->kind == FIELD_PART)
			take_instance(state, items + i * item_size, field->target, owner);
		else
			take_number(state);
	}
}

static void *take_note(struct loaded_state *state, const struct layout *layout)
{
	state->note_depth++;

	char *note = allocate(state, layout->size);
	if (note)
		take_instance(state, note, layout, NULL);
	state->note_depth--;
	return note;
}

static void take_field(struct loaded_state *state, size_t owner, const struct field *field)
{
	const struct instance instance = *PILE_AT(&state->instances, struct instance, owner);
	void *place = instance.address + field->offset;

	switch (field->kind) {
	case FIELD_LIST:
	case FIELD_TREE:
	case FIELD_HASH:
		if (field->kind == FIELD_LIST)
			list_init(place);
		postpone(state, field, instance.address, place, 0);
		skip_members(state, field->kind == FIELD_TREE);
		break;
	case FIELD_STRING:
		*(char **)place = take_string(state);
		break;
	case FIELD_SYMBOL:
		*(const void **)place = take_symbol(state, instance.layout, field);
		break;
	case FIELD_MEMORY_FILE:
		*(struct host_fd **)place = take_memory_file(state);
		break;
	case FIELD_PIECES:
		PILE_AT(&state->instances, struct instance, owner)->pieces = skip_pieces(state);
		break;
	case FIELD_NOTE: {
		void *note = take_note(state, field->target);

		PILE_AT(&state->instances, struct instance, owner)->note = note;
		break;
	}
	default:
		take_items(state, instance.layout, field, instance.address);
	}
}

/* Also for the fields that the state does not have. */
static void start_lists(char *object, const struct layout *layout)
{
	for (const struct field *field = layout->fields;
	     field < layout->fields + layout->field_count; field++) {
		if (field->when)
			continue;
		if (field->kind == FIELD_LIST || field->kind == FIELD_EMPTY_LIST)
			list_init((struct list *)(object + field->offset));
		if (field->kind != FIELD_PART || field->place != PLACE_INLINE)
			continue;
		for (size_t at = 0; at < field->size; at += field->target->size)
			start_lists(object + field->offset + at, field->target);
	}
}

static void take_instance(struct loaded_state *state, char *object, const struct layout *layout,
			  const struct layout *whole)
{
	size_t index = state->instances.count;
	struct instance *instance = present(state, PILE_ADD(&state->instances, struct instance));

	if (!instance || layout->number == 0) {
		damaged(state);
		return;
	}
	instance->address = object;
	instance->layout = layout;
	instance->whole = whole;
	instance->tail_bytes = state->tail_bytes;
	start_lists(object, layout);

	const struct stored_layout *stored =
		PILE_AT(&state->layouts, struct stored_layout, layout->number - 1);
	for (size_t i = 0; i < stored->field_count && !state->failure; i++) {
		const struct stored_field *field =
			PILE_AT(&state->fields, struct stored_field, stored->first_field + i);

		if (field->is_optional && !take_number(state))
			continue;
		if (field->field)
			take_field(state, index, field->field);
		else
			skip_field(state, field);
	}
}

/* NOLINTEND(misc-no-recursion) */

static void take_objects(struct loaded_state *state)
{
	for (uint64_t number; (number = take_number(state));) {
		state->tail_bytes = take_number(state);
		if (number > state->layouts.count || state->tail_bytes > MAX_ARRAY_BYTES) {
			damaged(state);
			return;
		}

		const struct layout *layout =
			PILE_AT(&state->layouts, struct stored_layout, number - 1)->layout;
		char *object =
			allocate(state, layout->size + state->tail_bytes + (state->tail_bytes > 0));
		if (object)
			take_instance(state, object, layout, NULL);
	}
	if (state->next != state->end || state->instances.count == 0)
		damaged(state);
}

/* The whole. */

static void take_all(struct loaded_state *state, const char *root)
{
	const uint8_t *magic = take_bytes(state, strlen(STATE_MAGIC));

	if (!magic || memcmp(magic, STATE_MAGIC, strlen(STATE_MAGIC)) != 0)
		damaged(state);
	if (take_number(state) != STATE_FORMAT)
		unknown(state, "its format", "");

	uint64_t layout_count = take_number(state);
	if (layout_count > MAX_LAYOUTS)
		damaged(state);
	layouts_forget_numbers();
	while (state->layouts.count < layout_count && !state->failure)
		take_layout(state);
	take_objects(state);
	if (!state->failure &&
	    PILE_AT(&state->instances, struct instance, 0)->layout != layout_named(root))
		damaged(state);
	link_objects(state);
}

DEFINE_AUTO(discarded, struct loaded_state *, state_discard);

int state_read(const void *bytes, size_t size, const char *layout, struct loaded_state **loaded,
	       struct error *error)
{
	AUTO(discarded) struct loaded_state *state = NEW(struct loaded_state);

	if (!state)
		return error_set(error, -ENOMEM, "out of memory");
	state->next = bytes;
	state->end = state->next + size;
	state->error = error;
	take_all(state, layout);
	TRY(state->failure);
	TRY(state_run_stage(state, STAGE_LOADED, error));
	*loaded = TAKE(state);
	return 0;
}

void *state_root(const struct loaded_state *loaded)
{
	return PILE_AT(&loaded->instances, struct instance, 0)->address;
}

int state_run_stage(struct loaded_state *loaded, enum saving_stage stage, struct error *error)
{
	for (size_t i = 0; i < loaded->instances.count; i++) {
		const struct instance *instance = PILE_AT(&loaded->instances, struct instance, i);
		const struct layout *layout = instance->layout;
		struct saving_event event = {instance->address, instance->note, error,
					     instance->pieces};

		for (const struct field *field = layout->fields;
		     field < layout->fields + layout->field_count; field++) {
			if (field->kind != FIELD_HOOK || field->stage != stage)
				continue;
			error->message[0] = '\0';

			int result = field->hook(&event);
			if (result < 0 && !error->message[0])
				error_set(error, result, "%s (%s)",
					  result == -EBADMSG ? "its state is damaged"
							     : errno_text(result),
					  layout->name);
			TRY(result);
		}
	}
	return 0;
}

static void release(struct loaded_state *loaded, bool with_objects)
{
	/* Backwards, since a table lies in an earlier block. */
	for (size_t i = loaded->blocks.count; i-- > 0;) {
		const struct block *block = PILE_AT(&loaded->blocks, struct block, i);

		if (block->use == BLOCK_OF_NOTE || (with_objects && block->use == BLOCK_OF_OBJECT))
			heap_free(block->address);
		else if (with_objects && block->use == BLOCK_MEMORY_FILE)
			host_fd_put(block->address);
		else if (with_objects)
			heap_free(((struct hash_table *)block->address)->buckets);
	}
	heap_free(loaded->layouts.items);
	heap_free(loaded->fields.items);
	heap_free(loaded->instances.items);
	heap_free(loaded->postponed.items);
	heap_free(loaded->blocks.items);
	heap_free(loaded);
}

void state_keep(struct loaded_state *loaded)
{
	release(loaded, false);
}

void state_discard(struct loaded_state *loaded)
{
	release(loaded, true);
}
