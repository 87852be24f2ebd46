#include "unpacker/import.h"

#include <string.h>

#include "arch/unpacker/platform.h"
#include "unpacker/description.h"
#include "unpacker/erofs_writer.h"
#include "unpacker/layer.h"
#include "unpacker/manifest.h"
#include "unpacker/parent.h"
#include "unpacker/records.h"

static int import_root(struct file_tree *tree, struct source *source, struct manifest *manifest,
		       struct error *error)
{
	AUTO(blob) struct blob blob = {0};

	progress_expect(source->tar_size);
	blob_from_range(&blob, source->tar, 0, source->tar_size);
	TRY(layer_apply(tree, &blob, false, error));
	manifest->configuration =
		json_pack("{ss ss}", "os", "linux", "architecture", IMAGE_ARCHITECTURE);
	return blob_finish(&blob, &(struct digest){0}, &manifest->id, error);
}

static int import_layer(struct file_tree *tree, struct source *source, const json_t *layer,
			const char *unpacked_digest, struct error *error)
{
	AUTO(blob) struct blob blob = {0};
	struct digest packed, unpacked;
	const char *digest;

	TRY(manifest_open_layer(source, layer, &blob, &digest, error));

	int result = layer_apply(tree, &blob, true, error)
			     ?: blob_finish(&blob, &packed, &unpacked, error);
	/* Damage on the way shows first as a bad archive, but the digest names the cause. */
	if (result == -EBADMSG && digest && blob_finish_packed(&blob, &packed, error) == 0)
		TRY(digest_check(packed, digest, error));
	TRY(result);
	if (digest)
		TRY(digest_check(packed, digest, error));
	return digest_check(unpacked, unpacked_digest, error);
}

static int import_layers(struct file_tree *tree, struct source *source,
			 const struct manifest *manifest, struct error *error)
{
	const json_t *root = json_object_get(manifest->configuration, "rootfs");
	const json_t *digests = json_object_get(root, "diff_ids");
	const char *type = json_string_value(json_object_get(root, "type"));
	size_t count = json_array_size(manifest->layers);
	uint64_t total = 0;

	if (!json_is_object(manifest->configuration) || json_array_size(digests) != count)
		return error_set(error, -EBADMSG,
				 "its configuration does not list its %zu layers; it may be an "
				 "artifact, and no image",
				 count);
	if (type && strcmp(type, "layers") != 0)
		return error_set(error, -ENOTSUP, "its rootfs has the unknown type \"%.100s\"",
				 type);
	for (size_t i = 0; i < count; i++)
		total += json_integer_value(
			json_object_get(json_array_get(manifest->layers, i), "size"));
	progress_expect(total ?: source->tar_size);
	for (size_t i = 0; i < count; i++) {
		int result =
			import_layer(tree, source, json_array_get(manifest->layers, i),
				     json_string_value(json_array_get(digests, i)) ?: "", error);

		if (result < 0)
			return error_prefix(error, result, "layer %zu of %zu: ", i + 1, count);
	}
	return 0;
}

int import_image(const struct unpacker_job *job, struct error *error)
{
	struct manifest manifest;
	struct file_tree tree;
	struct source source;

	file_tree_init(&tree);
	TRY(source_open(&source, job, error));
	TRY(manifest_find(&source, &manifest, error));
	if (manifest.layers && strcmp(manifest.id.text, job->stored_id) == 0)
		return 1;
	TRY(manifest.layers ? import_layers(&tree, &source, &manifest, error)
			    : import_root(&tree, &source, &manifest, error));
	/* As under Docker. A tar often has the mode of the temporary directory that it was made in.
	 */
	tree.root.attributes =
		(struct file_attributes){S_IFDIR | 0755, .mtime = tree.root.attributes.mtime};
	TRY(erofs_write(&tree, error));
	return description_write(&tree, manifest.id.text, manifest.configuration, error);
}

int import_sandbox(json_t *configuration, struct error *error)
{
	struct file_tree tree;
	struct digest id;

	file_tree_init(&tree);
	TRY(records_apply(&tree, UNPACKER_INPUT_FD, &id, error));
	TRY(erofs_write(&tree, error));
	/* These describe the layers of the image that the sandbox began with. */
	json_object_del(configuration, "rootfs");
	json_object_del(configuration, "history");
	return description_write(&tree, id.text, configuration, error);
}
