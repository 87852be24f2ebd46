#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/heap.h"
#include "base/list.h"
#include "base/text.h"
#include "base/timer.h"

enum {
	ITEMS = 500
};

struct item {
	struct tree_node node;
	struct hash_node hash_node;
	struct list link;
	int value;
};

static struct item items[ITEMS];

static void check_tree_against_items(const struct tree *tree, uint64_t key)
{
	uint64_t below = 0, above = UINT64_MAX, last = 0;
	size_t count = 0;

	for (int i = 0; i < ITEMS; i++) {
		if (tree_linked(&items[i].node) && items[i].node.key <= key)
			below = MAX(below, items[i].node.key);
		if (tree_linked(&items[i].node) && items[i].node.key >= key)
			above = MIN(above, items[i].node.key);
	}
	TREE_EACH(item, tree, struct item, node) {
		if (item->node.key < last)
			cr_assert_fail("keys are out of order");
		last = item->node.key;
		count++;
	}
	const struct tree_node *before = tree_at_or_before(tree, key);
	const struct tree_node *after = tree_at_or_after(tree, key);
	cr_assert(count == tree->count && (before ? before->key : 0) == below &&
		  (after ? after->key : UINT64_MAX) == above);
}

Test(tree, agrees_with_a_plain_search_under_random_changes)
{
	struct tree tree = {0};
	unsigned seed = 1;

	for (int step = 0; step < 5000; step++) {
		struct tree_node *node = &items[rand_r(&seed) % ITEMS].node;

		if (tree_linked(node))
			tree_remove(&tree, node);
		else
			tree_insert(&tree, node, 1 + rand_r(&seed) % 1000);
		check_tree_against_items(&tree, 1 + rand_r(&seed) % 1000);
	}
}

Test(tree, stays_shallow_when_keys_come_in_order)
{
	struct tree tree = {0};

	for (int i = 0; i < ITEMS; i++)
		tree_insert(&tree, &items[i].node, i);
	cr_assert_leq(tree.root->height, 10);
	cr_assert_eq(tree_prev(tree_last(&tree)), &items[ITEMS - 2].node);
}

Test(hash, finds_every_match_and_gives_its_memory_back)
{
	struct hash_table table = {0};
	int matches = 0;

	for (int i = 0; i < ITEMS; i++)
		hash_insert(&table, &items[i].hash_node, hash_pair(i % 100, 0));
	HASH_EACH_MATCH(item, &table, hash_pair(7, 0), struct item, hash_node)
		matches += (item - items) % 100 == 7 ? 1 : ITEMS;
	cr_assert_eq(matches, ITEMS / 100);
	for (int i = 0; i < ITEMS; i++)
		hash_remove(&table, &items[i].hash_node);
	cr_assert_eq(heap_in_use(), 0);
}

Test(hash, works_without_memory_to_grow)
{
	struct hash_table table = {0};

	heap_set_limit(0);
	for (int i = 0; i < ITEMS; i++)
		hash_insert(&table, &items[i].hash_node, i);
	cr_assert_eq(hash_first_match(&table, 123), &items[123].hash_node);
}

Test(list, can_lose_the_current_item_during_a_safe_walk)
{
	struct list head;
	int sum = 0;

	list_init(&head);
	for (int i = 0; i < 5; i++) {
		items[i].value = i;
		list_append(&head, &items[i].link);
	}
	LIST_EACH_SAFE(item, &head, struct item, link) {
		if (item->value % 2 == 0)
			list_remove(&item->link);
	}
	LIST_EACH(item, &head, struct item, link)
		sum = sum * 10 + item->value;
	cr_assert_eq(sum, 13);
}

Test(heap, refuses_past_its_limit_and_on_overflow)
{
	heap_set_limit(MIB);
	void *block = heap_alloc(MIB / 2);

	cr_assert(block && !heap_alloc(MIB / 2 + 1) && !heap_resize(block, 2 * MIB));
	cr_assert_eq(heap_charge(MIB), -ENOMEM);
	cr_assert_null(heap_alloc_array(SIZE_MAX / 2 + 2, 2));
	heap_free(block);
	cr_assert_eq(heap_in_use(), 0);
}

Test(text, quotes_what_a_terminal_would_act_on)
{
	AUTO(text) struct text text = {0};

	text_append_quoted(&text, "a\"\n\033\0\xff", 6);
	cr_assert_str_eq(text_string(&text), "\"a\\\"\\n\\x1b\\x00\\xff\"");
}

Test(text, remembers_running_out_of_memory)
{
	AUTO(text) struct text text = {0};

	heap_set_limit(KIB);
	text_puts(&text, "kept");
	text_printf(&text, "%5000d", 1);
	text_puts(&text, "dropped");
	cr_assert(text.failed);
	cr_assert_str_eq(text_string(&text), "kept");
}

static struct timer_queue queue;
static int firings;

static void restart_in_the_past(struct timer *timer)
{
	firings++;
	timer_start(&queue, timer, 0);
}

Test(timer, fires_when_due_and_cannot_hold_the_queue)
{
	struct timer timer = {.fire = restart_in_the_past};

	timer_start(&queue, &timer, 10);
	timer_queue_run(&queue, 9);
	cr_assert(firings == 0 && timer_queue_next(&queue) == 10);
	timer_queue_run(&queue, 10);
	cr_assert_eq(firings, 1);
	timer_cancel(&timer);
	cr_assert_eq(timer_queue_next(&queue), NO_DEADLINE);
}
