/*
 * How a structure is saved in a snapshot. One table serves both directions:
 *
 *	LAYOUT(eventfd, struct event_counter,
 *	       PLAIN(count, semaphore),
 *	       PART(events, wait_queue));
 *	SAVED_SYMBOL(file, ops, eventfd, &eventfd_ops, eventfd);
 *
 * The writer starts at one object and follows its pointers. The reader makes each object anew,
 * zeroed, and puts the pointers, lists and tables back. Layouts and fields are stored by name, so
 * a field may be added at any time: it is zero when an earlier snapshot is loaded. A layout names
 * others by their names alone, and so needs none of their headers.
 *
 * Every field of the structure must be named once, if only by REBUILT; `./dev lint` checks that.
 * docs/snapshot-format.md has the format, and what to do about a field that goes or changes.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/log.h"
#include "base/macros.h"

/* The numbers are part of the format. */
enum field_kind {
	FIELD_PLAIN = 1,
	FIELD_PART,
	FIELD_POINTER,
	FIELD_LIST,
	FIELD_TREE,
	FIELD_HASH,
	FIELD_STRING,
	FIELD_SYMBOL,
	FIELD_MEMORY_FILE,
	FIELD_NOTE,
	FIELD_PIECES,
	/* The rest are not stored. */
	FIELD_EMPTY_LIST,
	FIELD_LINK,
	FIELD_RECOUNTED,
	FIELD_REBUILT,
	FIELD_RETIRED,
	FIELD_HOOK,
	FIELD_CONTAINER,
};

enum field_place {
	PLACE_INLINE,
	PLACE_TAIL,
	PLACE_HEAP,
};

/* When a hook runs. Each stage is over for all objects before the next begins. */
enum saving_stage {
	STAGE_SAVING,	/* in the original, to refuse what cannot be saved */
	STAGE_CHECKING, /* pointers are set, and lists and tables are still empty */
	STAGE_LOADED,	/* all is linked, and the hook may use nothing but the objects */
	STAGE_FILES,	/* the host's files are within reach again */
	STAGE_MEMORY,	/* the processes are about to get their memory */
	STAGE_RUNNING,	/* the guests are about to run */
	STAGE_RESTORED, /* and their timers have been started */
};

/* A stretch of a file. It is in memory, or else at `fd_offset` of a host file. */
struct piece_of_file {
	uint64_t offset, length;
	const void *bytes;
	int fd;
	uint64_t fd_offset;
};

struct writer;

/* For the function that PIECES() names. The second saves all but the holes. */
void save_piece(struct writer *writer, struct piece_of_file piece);
void save_host_file(struct writer *writer, int fd);

struct saved_pieces {
	const uint8_t *next, *end;
};

/* Gives the next one, in memory, or returns false. */
bool saved_pieces_take(struct saved_pieces *pieces, struct piece_of_file *piece);

/* What a hook is told. */
struct saving_event {
	void *object;
	const void *note; /* as NOTE() took it. NULL while saving, or if none was stored */
	struct error *error;
	struct saved_pieces pieces; /* up to STAGE_FILES */
};

struct field {
	const char *name;
	const char *target_name;
	const char *link_name;
	/* Optional: the field is saved only while this holds, as for the member of a union. */
	bool (*when)(const void *object);
	union {
		size_t (*count)(const void *object);
		uint64_t (*hash)(const void *item);
		bool (*keeps)(const void *item); /* optional, of a LIST */
		int (*hook)(const struct saving_event *event);
		void (*take_note)(const void *object, void *note);
		void (*save_pieces)(const void *object, struct writer *writer);
		const char *(*container)(const void *part);
		const char *(*type_of)(const void *object);
	};
	uint32_t offset, size; /* of one item, for a field that is not inline */
	uint16_t count_offset;
	uint8_t count_size;
	uint8_t kind, place, stage;
	/* The target is not saved for this field's sake. If nothing else saves it, it is left out.
	 */
	bool weak;
	/* It is never NULL. Say so if a hash function, or a hook up to STAGE_LOADED, relies on
	 * that. */
	bool required;
	bool picks_container;

	/* Filled in at the first use. */
	uint32_t link_offset;
	struct layout *target;
};

struct layout {
	const char *name;
	size_t size;
	void (*describe)(struct layout *layout);

	/* Filled in at the first use. */
	struct field *fields;
	size_t field_count;
	bool resolved;
	uint32_t counter_place; /* one more than the offset of a RECOUNTED field, or 0 */
	const struct field *container, *note;
	uint32_t number; /* the writer's, from 1 */
};

struct saved_symbol {
	const char *owner, *field, *name;
	const void *address;
	const char *layout_name;
};

/* clang-format off */
#define GATHERED_(list) __attribute__((used, section(list)))

/*
 * The fields are made at first use. As static data they would hold pointers, which every process
 * would relocate at its start, into pages of its own.
 */
#define LAYOUT(layout_name, type, ...)                                                             \
	static void describe_##layout_name(struct layout *layout)                                  \
	{                                                                                          \
		typedef type described __attribute__((unused));                                    \
		struct field made[] = {__VA_ARGS__};                                               \
		static struct field fields[ARRAY_SIZE(made)];                                      \
		layout->fields = __builtin_memcpy(fields, made, sizeof(made));                     \
		layout->field_count = ARRAY_SIZE(made);                                            \
	}                                                                                          \
	static struct layout layout_of_##layout_name = {#layout_name, sizeof(type),                \
							describe_##layout_name};                   \
	GATHERED_("saved_layouts") static struct layout *const row_of_layout_##layout_name =       \
		&layout_of_##layout_name

/*
 * Gives a name to a function or a constant table that `field` of the layout `owner` may point to.
 * An optional last argument names the layout that goes with it: see VARIANT and STATE.
 */
#define SAVED_SYMBOL(owner, field, name, address, ...)                                             \
	static const struct saved_symbol symbol_##owner##_##field##_##name = {                     \
		#owner, #field, #name, (const void *)(address), "" #__VA_ARGS__};                  \
	GATHERED_("saved_symbols") static const struct saved_symbol                                \
		*const row_##owner##_##field##_##name = &symbol_##owner##_##field##_##name

#define MEMBER_(member) (((described *)0)->member)
#define AT_(member, field_kind)                                                                    \
	.name = #member, .kind = (field_kind), .offset = offsetof(described, member)
/* NOLINTBEGIN(bugprone-sizeof-expression) */
#define INLINE_(member, field_kind) AT_(member, field_kind), .size = sizeof(MEMBER_(member))
#define ITEMS_(member, field_kind, where)                                                          \
	AT_(member, field_kind), .place = (where), .size = sizeof(MEMBER_(member)[0])
/* NOLINTEND(bugprone-sizeof-expression) */

#define EACH_1_(DO, a) DO(a)
#define EACH_2_(DO, a, ...) DO(a), EACH_1_(DO, __VA_ARGS__)
#define EACH_3_(DO, a, ...) DO(a), EACH_2_(DO, __VA_ARGS__)
#define EACH_4_(DO, a, ...) DO(a), EACH_3_(DO, __VA_ARGS__)
#define EACH_5_(DO, a, ...) DO(a), EACH_4_(DO, __VA_ARGS__)
#define EACH_6_(DO, a, ...) DO(a), EACH_5_(DO, __VA_ARGS__)
#define EACH_7_(DO, a, ...) DO(a), EACH_6_(DO, __VA_ARGS__)
#define EACH_8_(DO, a, ...) DO(a), EACH_7_(DO, __VA_ARGS__)
#define PICK_(a, b, c, d, e, f, g, h, chosen, ...) chosen
#define EACH_(DO, ...)                                                                             \
	PICK_(__VA_ARGS__, EACH_8_, EACH_7_, EACH_6_, EACH_5_, EACH_4_, EACH_3_, EACH_2_, EACH_1_) \
	(DO, __VA_ARGS__)
#define ONE_PLAIN_(member) {INLINE_(member, FIELD_PLAIN)}
#define ONE_LINK_(member) {AT_(member, FIELD_LINK)}
#define ONE_EMPTY_LIST_(member) {AT_(member, FIELD_EMPTY_LIST)}

/* These four take up to eight fields. */

/* Numbers, and arrays and structures of them. One may grow at its end, and change in no other way. */
#define PLAIN(...) EACH_(ONE_PLAIN_, __VA_ARGS__)
/* A list link, tree node or hash node. The LIST, TREE or HASH that has the object sets it. */
#define LINKS(...) EACH_(ONE_LINK_, __VA_ARGS__)
/* The head of a list that starts empty in a copy. */
#define EMPTY_LIST(...) EACH_(ONE_EMPTY_LIST_, __VA_ARGS__)
/* Not saved: a cache, a thing of the host's, or what a hook works out. It is loaded as zero. */
#define REBUILT(...) {.kind = FIELD_REBUILT}

/* The rest take one field. Options may follow: `.weak = true`, `.when = function` and so on. */

#define PLAIN_IF(member, function) {INLINE_(member, FIELD_PLAIN), .when = (function)}
/* A structure inside this one, or an array of them. */
#define PART(member, layout, ...) {INLINE_(member, FIELD_PART), .target_name = #layout, __VA_ARGS__}
/* A pointer, or an array of them. It may lead to a PART of another object. */
#define POINTER(member, layout, ...)                                                               \
	{INLINE_(member, FIELD_POINTER), .target_name = #layout, __VA_ARGS__}
/* A `void *` whose layout is named by a function, which gives "" for none. */
#define STATE(member, function, ...)                                                               \
	{INLINE_(member, FIELD_POINTER), .type_of = (function), __VA_ARGS__}
/* A string on the heap, or NULL. */
#define STRING(member, ...) {INLINE_(member, FIELD_STRING), __VA_ARGS__}
/* A pointer to something that has a SAVED_SYMBOL, or NULL. */
#define SYMBOL(member, ...) {INLINE_(member, FIELD_SYMBOL), __VA_ARGS__}
/* The same, and the symbol's layout is of the object that this structure is a PART of. */
#define VARIANT(member, ...) SYMBOL(member, .picks_container = true, __VA_ARGS__)
/* A `struct host_fd *` of a memfd, or NULL. A copy gets a memfd of its own. */
#define MEMORY_FILE(member, ...) {INLINE_(member, FIELD_MEMORY_FILE), __VA_ARGS__}

/* Each has objects of a layout, by the one of their LINKS that is named. */
#define CONTAINER_(member, field_kind, layout, link)                                               \
	AT_(member, field_kind), .target_name = #layout, .link_name = #link
#define LIST(member, layout, link, ...) {CONTAINER_(member, FIELD_LIST, layout, link), __VA_ARGS__}
#define TREE(member, layout, link, ...) {CONTAINER_(member, FIELD_TREE, layout, link), __VA_ARGS__}
/* Hashes are keyed anew in each process, so `function` gives an item's. It is always weak. */
#define HASH(member, layout, link, function)                                                       \
	{CONTAINER_(member, FIELD_HASH, layout, link), .hash = (function), .weak = true}

/*
 * A flexible array at the end, and an array on the heap. The kind is PLAIN, PART or POINTER, and
 * the last two need OF(layout). Each needs COUNT(field), or `.count = function`.
 */
#define TAIL(member, item_kind, ...) {ITEMS_(member, FIELD_##item_kind, PLACE_TAIL), __VA_ARGS__}
#define ARRAY(member, item_kind, ...) {ITEMS_(member, FIELD_##item_kind, PLACE_HEAP), __VA_ARGS__}
#define OF(layout) .target_name = #layout
#define COUNT(member)                                                                              \
	.count_offset = offsetof(described, member), .count_size = sizeof(MEMBER_(member))

/*
 * A reference count, where things that are not saved hold references too. It is loaded as the
 * number of POINTERs, LISTs and TREEs that have the object and are not weak. Other counts are PLAIN.
 */
#define RECOUNTED(member) {AT_(member, FIELD_RECOUNTED)}

/* These describe no field of the structure. */

/* More to save: `function` fills in a zeroed structure of that layout, which the hooks get back. */
#define NOTE(layout, function)                                                                     \
	{.name = "note", .kind = FIELD_NOTE, .target_name = #layout, .take_note = (function)}
/* The bytes of a file, which may be more than memory holds. A hook puts them back. */
#define PIECES(function) {.name = "pieces", .kind = FIELD_PIECES, .save_pieces = (function)}
/* `function` returns 0 or a negative errno, and may explain that. It must not block. */
#define HOOK(when_to_run, function)                                                                \
	{.kind = FIELD_HOOK, .stage = STAGE_##when_to_run, .hook = (function)}
/*
 * This structure is always a PART of another. `function` names that one's layout. With NULL a
 * pointer to it saves nothing, so something else must lead to the whole.
 */
#define EMBEDDED(function) {.kind = FIELD_CONTAINER, .container = (function)}
/* A field that earlier snapshots have and the structure has lost. It cannot have been a PART. */
#define RETIRED(member) {.name = #member, .kind = FIELD_RETIRED}
/* clang-format on */

/* The layout that goes with a symbol, or "" if it has none or there is no such symbol. */
const char *saved_symbol_layout(const void *address);

/* For a hook that finds a loaded object to be impossible unless `holds`. */
static inline int saved_require(bool holds)
{
	return holds ? 0 : -EBADMSG;
}
