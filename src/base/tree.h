/* An intrusive AVL tree, ordered by a 64-bit key. Equal keys keep their order of insertion. */
#pragma once

#include "base/macros.h"

struct tree_node {
	struct tree_node *parent, *left, *right;
	uint64_t key;
	int height; /* 0 while the node is in no tree */
};

/* A zeroed tree is empty. */
struct tree {
	struct tree_node *root;
	size_t count;
	/* Optional: recomputes what a node caches about its subtree, from its children. */
	void (*summarize)(struct tree_node *node);
};

void tree_insert(struct tree *tree, struct tree_node *node, uint64_t key);
void tree_remove(struct tree *tree, struct tree_node *node);
/* Call after changing something in `node` that `summarize` reads. */
void tree_refresh(struct tree *tree, struct tree_node *node);

/* These return NULL if there is no such node. */
struct tree_node *tree_find(const struct tree *tree, uint64_t key);
struct tree_node *tree_at_or_after(const struct tree *tree, uint64_t key);
struct tree_node *tree_at_or_before(const struct tree *tree, uint64_t key);
struct tree_node *tree_first(const struct tree *tree);
struct tree_node *tree_last(const struct tree *tree);
struct tree_node *tree_next(const struct tree_node *node);
struct tree_node *tree_prev(const struct tree_node *node);

static inline bool tree_linked(const struct tree_node *node)
{
	return node->height != 0;
}

static inline void *tree_item_or_null(const struct tree_node *node, size_t offset)
{
	return node ? (char *)node - offset : NULL;
}

/* The item around a node, or NULL for NULL. */
#define TREE_ITEM(node, type, member) ((type *)tree_item_or_null(node, offsetof(type, member)))

/* Declares `item` and visits in key order. The body may remove or free `item`, and no other. */
#define TREE_EACH(item, tree, type, member)                                                        \
	for (type *item = TREE_ITEM(tree_first(tree), type, member), *item##_next;                 \
	     item && (item##_next = TREE_ITEM(tree_next(&item->member), type, member), true);      \
	     item = item##_next)
