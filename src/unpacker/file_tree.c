#include "unpacker/file_tree.h"

#include <linux/limits.h>
#include <string.h>

#include "base/erofs.h"
#include "base/heap.h"
#include "base/quantity.h"
#include "base/string_list.h"
#include "unpacker/output.h"
#include "wire/unpacker.h"

#define MAX_LINKS 40
#define OPAQUE_MARKER ".wh..wh..opq"

static const struct file_attributes implied_directory = {.mode = S_IFDIR | 0755};

int file_tree_too_large(struct error *error)
{
	return error_set(error, -ENOMEM, "the image's names and attributes take more than %s",
			 format_size(heap_limit()).text);
}

void file_tree_init(struct file_tree *tree)
{
	*tree = (struct file_tree){.root = {implied_directory, .names = 1}, .layer = 1};
	list_init(&tree->root.entries);
}

/* Entries. */

static bool is_directory(const struct node *node)
{
	return S_ISDIR(node->attributes.mode);
}

static uint64_t hash_of(const struct node *directory, const char *name)
{
	return hash_bytes_in((uintptr_t)directory, name, strlen(name));
}

static struct entry *find_entry(struct file_tree *tree, const struct node *directory,
				const char *name)
{
	HASH_EACH_MATCH(entry, &tree->entries, hash_of(directory, name), struct entry, by_name) {
		if (entry->directory == directory && strcmp(entry->name, name) == 0)
			return entry;
	}
	return NULL;
}

/* Its recursion is bounded by MAX_TREE_DEPTH, like that of remove_lower(). */
static void remove_entry(struct file_tree *tree, struct entry *entry)
{
	struct node *node = entry->node;

	hash_remove(&tree->entries, &entry->by_name);
	list_remove(&entry->link);
	heap_free(entry);
	if (--node->names > 0)
		return;
	LIST_EACH_SAFE(inner, &node->entries, struct entry, link)
		remove_entry(tree, inner);
	output_erase(node->start, node->size);
	text_cleanup(&node->xattrs);
	heap_free(node->link_target);
	heap_free(node);
}

static int add_entry(struct file_tree *tree, struct node *directory, const char *name,
		     struct node *node, struct error *error)
{
	struct entry *old = find_entry(tree, directory, name);
	struct entry *entry = heap_alloc(sizeof(*entry) + strlen(name) + 1);

	if (!entry)
		return file_tree_too_large(error);
	/* First, since the old name may hold the node's only other one. */
	node->names++;
	if (old)
		remove_entry(tree, old);
	*entry = (struct entry){.directory = directory, .node = node, .layer = tree->layer};
	memcpy(entry->name, name, strlen(name) + 1);
	hash_insert(&tree->entries, &entry->by_name, hash_of(directory, name));
	list_append(&directory->entries, &entry->link);
	return 0;
}

static int add_node(struct file_tree *tree, struct node *directory, const char *name,
		    const struct file_attributes *attributes, struct node **added,
		    struct error *error)
{
	if (directory->depth >= MAX_TREE_DEPTH)
		return error_set(error, -ELOOP, "it lies more than %d directories deep",
				 MAX_TREE_DEPTH);

	struct node *node = *added = NEW(struct node);
	if (!node)
		return file_tree_too_large(error);
	node->attributes = *attributes;
	node->parent = directory;
	node->depth = directory->depth + 1;
	list_init(&node->entries);
	return add_entry(tree, directory, name, node, error);
}

/* Paths. */

struct walk {
	struct file_tree *tree;
	struct node *at;
	bool adds; /* the layer is putting something beneath this path */
	unsigned links;
};

static int walk_path(struct walk *walk, const char *path, bool is_link, struct error *error);

static int step(struct walk *walk, const char *name, bool in_link, struct error *error)
{
	struct node *directory = walk->at;

	if (!is_directory(directory))
		return error_set(error, -ENOTDIR, "its path leads through a file");
	if (!*name || strcmp(name, ".") == 0)
		return 0;
	if (strcmp(name, "..") == 0) {
		walk->at = directory->parent;
		return walk->at ? 0
				: error_set(error, -EPERM,
					    "its path leads through a link out of the image");
	}

	struct entry *entry = find_entry(walk->tree, directory, name);
	if (!entry && in_link)
		return error_set(error, -ENOENT,
				 "its path leads through a link to a place outside the image");
	if (!entry && !walk->adds)
		return error_set(error, -ENOENT, "it is not in the image");
	if (!entry)
		return add_node(walk->tree, directory, name, &implied_directory, &walk->at, error);
	if (walk->adds)
		entry->layer = walk->tree->layer;
	if (!entry->node->link_target) {
		walk->at = entry->node;
		return 0;
	}
	if (++walk->links > MAX_LINKS)
		return error_set(error, -ELOOP, "its path leads through a loop of links");
	return walk_path(walk, entry->node->link_target, true, error);
}

static int walk_path(struct walk *walk, const char *path, bool is_link, struct error *error)
{
	AUTO(string) char *copy = string_copy(path);

	if (path[0] == '/')
		walk->at = &walk->tree->root;
	for (char *rest = copy; rest;)
		TRY(step(walk, strsep(&rest, "/"), is_link, error));
	return 0;
}

static int check_path(const char *path, struct error *error)
{
	if (path[0] == '/' && path[1])
		return error_set(error, -EPERM, "its name is absolute");
	if (strlen(path) >= PATH_MAX)
		return error_set(error, -ENAMETOOLONG, "its name is too long");
	for (const char *part = path; *part; part += strspn(part, "/")) {
		size_t length = strcspn(part, "/");

		if (length == 2 && strncmp(part, "..", 2) == 0)
			return error_set(error, -EPERM, "its name has \"..\" in it");
		if (length > NAME_MAX)
			return error_set(error, -ENAMETOOLONG, "a part of its name is too long");
		part += length;
	}
	return 0;
}

/* A path, as its directory and its last name. That is "" or "." for the directory itself. */
struct place {
	struct node *directory;
	const char *name;
	char path[PATH_MAX];
};

static int find_place(struct file_tree *tree, const char *path, bool adds, struct place *place,
		      struct error *error)
{
	struct walk walk = {tree, &tree->root, adds};
	size_t length = strlen(path);

	TRY(check_path(path, error));
	while (length > 0 && path[length - 1] == '/')
		length--;
	memcpy(place->path, path, length);
	place->path[length] = '\0';

	char *slash = strrchr(place->path, '/');
	place->name = slash ? slash + 1 : place->path;
	if (slash) {
		*slash = '\0';
		TRY(walk_path(&walk, place->path, false, error));
	}
	TRY(step(&walk, ".", false, error));
	place->directory = walk.at;
	return 0;
}

static bool names_its_directory(const struct place *place)
{
	return !*place->name || strcmp(place->name, ".") == 0;
}

struct node *file_tree_find(struct file_tree *tree, const char *path)
{
	struct walk walk = {tree, &tree->root};

	return walk_path(&walk, path, false, &(struct error){0}) < 0 ? NULL : walk.at;
}

/* What a layer does. */

int file_tree_add(struct file_tree *tree, const char *path,
		  const struct file_attributes *attributes, struct node **added,
		  struct error *error)
{
	struct place place UNZEROED;

	TRY(find_place(tree, path, true, &place, error));

	struct entry *old = find_entry(tree, place.directory, place.name);
	if (names_its_directory(&place)) {
		if (!S_ISDIR(attributes->mode))
			return error_set(error, -EISDIR, "a file cannot have that name");
		*added = place.directory;
	} else if (old && is_directory(old->node) && S_ISDIR(attributes->mode)) {
		old->layer = tree->layer;
		*added = old->node;
	} else {
		return add_node(tree, place.directory, place.name, attributes, added, error);
	}
	(*added)->attributes = *attributes;
	text_cleanup(&(*added)->xattrs);
	return 0;
}

static int find_link_source(struct file_tree *tree, const char *target, struct node **found,
			    struct error *error)
{
	struct place place UNZEROED;

	TRY(find_place(tree, target, false, &place, error));

	struct entry *entry = find_entry(tree, place.directory, place.name);
	if (!entry || is_directory(entry->node))
		return error_set(error, -ENOENT, "it is no file of the image");
	*found = entry->node;
	return 0;
}

int file_tree_add_hard_link(struct file_tree *tree, const char *path, const char *target,
			    struct error *error)
{
	struct place place UNZEROED;
	struct node *node = NULL;
	int result = find_link_source(tree, target, &node, error);

	if (result < 0)
		return error_prefix(error, result, "a hard link to %.200s: ", target);
	TRY(find_place(tree, path, true, &place, error));
	if (names_its_directory(&place))
		return error_set(error, -EISDIR, "a file cannot have that name");
	return add_entry(tree, place.directory, place.name, node, error);
}

static void remove_lower(struct file_tree *tree, struct entry *entry);

static void make_opaque(struct file_tree *tree, struct node *directory)
{
	if (directory->opaque_in == tree->layer)
		return;
	directory->opaque_in = tree->layer;
	LIST_EACH_SAFE(entry, &directory->entries, struct entry, link)
		remove_lower(tree, entry);
}

/* A whiteout hides nothing of its own layer, wherever it stands in the archive. */
static void remove_lower(struct file_tree *tree, struct entry *entry)
{
	if (entry->layer < tree->layer)
		remove_entry(tree, entry);
	else
		make_opaque(tree, entry->node);
}

int file_tree_apply_whiteout(struct file_tree *tree, const char *path, struct error *error)
{
	struct place place UNZEROED;

	if (!strstr(path, WHITEOUT_PREFIX))
		return 0;
	TRY(find_place(tree, path, true, &place, error));
	if (strncmp(place.name, WHITEOUT_PREFIX, strlen(WHITEOUT_PREFIX)) != 0)
		return 0;
	if (strcmp(place.name, WHITEOUT_PREFIX) == 0)
		return error_set(error, -EINVAL, "it is a whiteout that names no file");

	struct entry *hidden =
		find_entry(tree, place.directory, place.name + strlen(WHITEOUT_PREFIX));
	if (strcmp(place.name, OPAQUE_MARKER) == 0)
		make_opaque(tree, place.directory);
	else if (hidden)
		remove_lower(tree, hidden);
	return 1;
}

/* Nodes. */

int node_set_link_target(struct node *node, const char *target, struct error *error)
{
	size_t length = strlen(target);

	if (length == 0 || length >= PATH_MAX)
		return error_set(error, -EINVAL, "it is a link whose target is empty or too long");
	node->link_target = heap_strdup(target);
	if (!node->link_target)
		return file_tree_too_large(error);
	TRY(output_reserve(length, &node->start, error));
	node->size = length;
	return output_write(UNPACKER_OUTPUT_FD, node->start, target, length, error);
}

static size_t stored_size(const struct erofs_xattr *xattr)
{
	return sizeof(*xattr) + xattr->name_length + xattr->value_size;
}

static bool has_xattr(const struct node *node, const struct erofs_xattr *wanted, const char *rest)
{
	for (size_t at = 0; at < node->xattrs.length;) {
		const struct erofs_xattr *xattr = (struct erofs_xattr *)(node->xattrs.data + at);

		if (xattr->prefix == wanted->prefix && xattr->name_length == wanted->name_length &&
		    memcmp(xattr + 1, rest, xattr->name_length) == 0)
			return true;
		at += ALIGN_UP(stored_size(xattr), EROFS_XATTR_UNIT);
	}
	return false;
}

int node_add_xattr(struct node *node, const char *name, const void *value, size_t size,
		   struct error *error)
{
	static const char padding[EROFS_XATTR_UNIT];
	const char *rest = "";
	struct erofs_xattr xattr = {.prefix = erofs_xattr_prefix_of(name, &rest),
				    .value_size = size};

	xattr.name_length = strlen(rest);
	if (!*rest || has_xattr(node, &xattr, rest))
		return 0;
	if (strlen(name) > XATTR_NAME_MAX || size > UINT16_MAX ||
	    node->xattrs.length + stored_size(&xattr) > EROFS_MAX_XATTR_BYTES)
		return error_set(error, -E2BIG, "its extended attributes are too large");
	text_append(&node->xattrs, &xattr, sizeof(xattr));
	text_append(&node->xattrs, rest, xattr.name_length);
	text_append(&node->xattrs, size ? value : "", size);
	text_append(&node->xattrs, padding, -stored_size(&xattr) % EROFS_XATTR_UNIT);
	return node->xattrs.failed ? file_tree_too_large(error) : 0;
}
