/* Intrusive circular lists. A head and a link are the same type. */
#pragma once

#include "base/macros.h"

struct list {
	struct list *next, *prev;
};

static inline void list_init(struct list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

/* A link that is zeroed, initialised or removed is on no list. */
static inline bool list_linked(const struct list *link)
{
	return link->next && link->next != link;
}

static inline void list_insert_after(struct list *position, struct list *link)
{
	link->prev = position;
	link->next = position->next;
	position->next->prev = link;
	position->next = link;
}

static inline void list_prepend(struct list *head, struct list *link)
{
	list_insert_after(head, link);
}

static inline void list_append(struct list *head, struct list *link)
{
	list_insert_after(head->prev, link);
}

/* Does nothing to a link that is on no list. */
static inline void list_remove(struct list *link)
{
	if (link->next) {
		link->prev->next = link->next;
		link->next->prev = link->prev;
	}
	list_init(link);
}

/* The first item, or NULL. */
#define LIST_FIRST_ITEM(head, type, member)                                                        \
	(list_empty(head) ? NULL : CONTAINER_OF((head)->next, type, member))

static inline void *list_item_or_null(const struct list *head, struct list *link, size_t offset)
{
	return link == head ? NULL : (char *)link - offset;
}

#define LIST_ITEM_(head, link, type, member)                                                       \
	((type *)list_item_or_null(head, link, offsetof(type, member)))

/* Declares `item`, a `type *`, and points it at each element in turn. */
#define LIST_EACH(item, head, type, member)                                                        \
	for (type *item = LIST_ITEM_(head, (head)->next, type, member); item;                      \
	     item = LIST_ITEM_(head, item->member.next, type, member))

/* The same, but the body may remove or free `item` (and no other element). */
#define LIST_EACH_SAFE(item, head, type, member)                                                   \
	for (type *item = LIST_ITEM_(head, (head)->next, type, member), *item##_next;              \
	     item && (item##_next = LIST_ITEM_(head, item->member.next, type, member), true);      \
	     item = item##_next)
