/* Finding layouts and symbols by their names. */
#include <string.h>

#include "base/heap.h"
#include "base/saving/internal.h"

/* The linker defines these around the sections that hold every row. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
extern struct layout *const __start_saved_layouts[], *const __stop_saved_layouts[];
extern const struct saved_symbol *const __start_saved_symbols[], *const __stop_saved_symbols[];
/* NOLINTEND(bugprone-reserved-identifier) */

/* `path` leads through PARTs to one of the LINKS, as in "job.group_link". */
static uint32_t link_offset(const struct layout *layout, const char *path)
{
	for (uint32_t offset = 0;;) {
		const struct field *found = NULL;

		for (const struct field *field = layout->fields;
		     field < layout->fields + layout->field_count; field++) {
			size_t length = field->name ? strlen(field->name) : 0;

			if (field->kind == FIELD_LINK && strcmp(field->name, path) == 0)
				return offset + field->offset;
			if (field->kind == FIELD_PART && strncmp(field->name, path, length) == 0 &&
			    path[length] == '.')
				found = field;
		}
		ASSERT(found);
		offset += found->offset;
		path += strlen(found->name) + 1;
		layout = layout_named(found->target_name);
	}
}

/* It recurses no deeper than there are layouts. */
// NOLINTNEXTLINE(misc-no-recursion)
static void resolve(struct layout *layout)
{
	layout->resolved = true;
	layout->describe(layout);
	for (struct field *field = layout->fields; field < layout->fields + layout->field_count;
	     field++) {
		if (field->target_name) {
			field->target = layout_named(field->target_name);
			ASSERT(field->target);
		}
		if (field->link_name)
			field->link_offset = link_offset(field->target, field->link_name);
		if (field->kind == FIELD_RECOUNTED)
			layout->counter_place = field->offset + 1;
		if (field->kind == FIELD_CONTAINER || field->picks_container)
			layout->container = field;
		if (field->kind == FIELD_NOTE)
			layout->note = field;
	}
}

// NOLINTNEXTLINE(misc-no-recursion)
struct layout *layout_named(const char *name)
{
	for (struct layout *const *row = __start_saved_layouts; row != __stop_saved_layouts;
	     row++) {
		if ((*row)->name[0] != name[0] || strcmp((*row)->name, name) != 0)
			continue;
		if (!(*row)->resolved)
			resolve(*row);
		return *row;
	}
	return NULL;
}

void layouts_forget_numbers(void)
{
	for (struct layout *const *row = __start_saved_layouts; row != __stop_saved_layouts; row++)
		(*row)->number = 0;
}

#define SYMBOLS_EACH(row)                                                                          \
	for (const struct saved_symbol *const *row = __start_saved_symbols;                        \
	     (row) != __stop_saved_symbols; (row)++)

static bool suits(const struct saved_symbol *symbol, const struct layout *owner,
		  const struct field *field)
{
	return strcmp(symbol->owner, owner->name) == 0 && strcmp(symbol->field, field->name) == 0;
}

const struct saved_symbol *symbol_at(const struct layout *owner, const struct field *field,
				     const void *address)
{
	SYMBOLS_EACH(row) {
		if ((*row)->address == address && suits(*row, owner, field))
			return *row;
	}
	return NULL;
}

const struct saved_symbol *symbol_named(const struct layout *owner, const struct field *field,
					const char *name, size_t length)
{
	SYMBOLS_EACH(row) {
		if (length > 0 && (*row)->name[0] == name[0] && strlen((*row)->name) == length &&
		    memcmp((*row)->name, name, length) == 0 && suits(*row, owner, field))
			return *row;
	}
	return NULL;
}

const char *saved_symbol_layout(const void *address)
{
	SYMBOLS_EACH(row) {
		if ((*row)->address == address)
			return (*row)->layout_name;
	}
	return "";
}

const char *container_name(const struct layout *layout, const char *address)
{
	const struct field *field = layout->container;

	if (!field)
		return "";
	if (field->picks_container)
		return saved_symbol_layout(*(const void *const *)(address + field->offset));
	return field->container ? field->container(address) : NULL;
}

size_t field_item_size(const struct field *field)
{
	if (field->kind == FIELD_PART)
		return field->target->size;
	return field->kind == FIELD_POINTER ? sizeof(void *) : field->size;
}

size_t field_item_count(const struct field *field, const void *object)
{
	uint64_t count = 0;

	if (field->place == PLACE_INLINE)
		return field->size / field_item_size(field);
	if (!field->count_size)
		return field->count(object);
	/* This relies on the CPU being little-endian, as the whole format does. */
	memcpy(&count, (const char *)object + field->count_offset, field->count_size);
	return count;
}

void *pile_add(struct pile *pile, size_t item_size)
{
	if (pile->count == pile->capacity) {
		size_t capacity = MAX(2 * pile->capacity, 256);
		void *items = heap_resize(pile->items, capacity * item_size);

		if (!items)
			return NULL;
		pile->items = items;
		pile->capacity = capacity;
	}
	return memset((char *)pile->items + pile->count++ * item_size, 0, item_size);
}
