/* An image's layers, one in each record. What the unpacker accepts must read back as its tree. */
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/erofs.h"
#include "base/heap.h"
#include "base/host_fd.h"
#include "base/host_io.h"
#include "support/input.h"
#include "unpacker/erofs_writer.h"
#include "unpacker/layer.h"
#include "unpacker/output.h"
#include "wire/unpacker.h"

#define MAX_LAYERS 4
#define TAR_BLOCK_BYTES 512
#define CHECKSUM_OFFSET 148
#define CHECKSUM_BYTES 8
#define MAGIC_OFFSET 257

void __wrap_progress_add(uint64_t bytes);

/* There is no parent to tell. */
void __wrap_progress_add(uint64_t bytes)
{
}

/* Or nearly every change to a header would only get it refused. */
static void correct_checksum(uint8_t *header)
{
	unsigned sum = 0;

	memset(header + CHECKSUM_OFFSET, ' ', CHECKSUM_BYTES);
	for (size_t i = 0; i < TAR_BLOCK_BYTES; i++)
		sum += header[i];
	snprintf((char *)header + CHECKSUM_OFFSET, CHECKSUM_BYTES, "%06o", sum);
}

static int apply(struct file_tree *tree, struct input layer, struct error *error)
{
	AUTO(heap) uint8_t *bytes = heap_alloc(layer.length + 1);
	AUTO(fd) int fd = memfd_create("layer", 0);
	AUTO(blob) struct blob blob = {0};

	memcpy(bytes, layer.bytes, layer.length);
	for (size_t at = 0; at + TAR_BLOCK_BYTES <= layer.length; at += TAR_BLOCK_BYTES) {
		if (memcmp(bytes + at + MAGIC_OFFSET, "ustar", strlen("ustar")) == 0)
			correct_checksum(bytes + at);
	}
	ASSERT(host_write_all(fd, bytes, layer.length) == 0);
	blob_from_range(&blob, fd, 0, layer.length);
	return layer_apply(tree, &blob, true, error);
}

static int count_entry(void *count, const struct erofs_entry *entry)
{
	++*(size_t *)count;
	return 0;
}

static int accept_attribute(void *context, const char *name, const void *value, size_t size)
{
	return 0;
}

/* These recurse no deeper than MAX_TREE_DEPTH. NOLINTBEGIN(misc-no-recursion) */

static void check_stored(const struct erofs *image, uint64_t number, const struct node *node)
{
	static char target[PATH_MAX];
	struct erofs_file file;
	size_t listed = 0;

	ASSERT(erofs_read_file(image, number, &file) == 0 && file.size == node->size);
	ASSERT(file.mode == node->attributes.mode && file.uid == node->attributes.uid);
	ASSERT(erofs_list_xattrs(image, &file, accept_attribute, NULL) == 0);
	if (S_ISLNK(file.mode))
		ASSERT(erofs_read_link(image, &file, target) == 0 &&
		       !strcmp(target, node->link_target));
	if (!S_ISDIR(file.mode))
		return;
	ASSERT(erofs_list(image, &file, 0, count_entry, &listed) == 0);
	LIST_EACH(entry, &node->entries, struct entry, link) {
		ASSERT(erofs_find(image, &file, entry->name, strlen(entry->name), &number) == 1);
		check_stored(image, number, entry->node);
		listed--;
	}
	ASSERT(listed == 0);
}

/* The writer has put a directory's count of links there. */
static void give_directories_one_name(struct node *node)
{
	if (S_ISDIR(node->attributes.mode))
		node->names = 1;
	LIST_EACH(entry, &node->entries, struct entry, link)
		give_directories_one_name(entry->node);
}

/* NOLINTEND(misc-no-recursion) */

/* The unpacker exits instead. One more layer that hides everything frees it all. */
static void file_tree_cleanup(struct file_tree *tree)
{
	struct error error;

	give_directories_one_name(&tree->root);
	tree->layer++;
	ASSERT(file_tree_apply_whiteout(tree, ".wh..wh..opq", &error) == 1);
	text_cleanup(&tree->root.xattrs);
}

static int unpack(struct input input, struct error *error)
{
	AUTO(file_tree) struct file_tree tree;
	struct erofs image;

	file_tree_init(&tree);
	for (int i = 0; i < MAX_LAYERS && input.length > 0; i++)
		TRY(apply(&tree, input_record(&input), error));
	TRY(erofs_write(&tree, error));
	ASSERT(ftruncate(UNPACKER_OUTPUT_FD, (off_t)output_size()) == 0);
	ASSERT(erofs_open(&image, UNPACKER_OUTPUT_FD) == 0);
	check_stored(&image, image.root, &tree.root);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int output = memfd_create("image", 0);
	struct error error = {""};

	if (output != UNPACKER_OUTPUT_FD)
		ASSERT(dup2(output, UNPACKER_OUTPUT_FD) >= 0 && close(output) == 0);
	output_init(16 * MIB);
	ASSERT(unpack((struct input){data, size}, &error) == 0 || error.message[0]);
	ASSERT(heap_in_use() == 0);
	return 0;
}
