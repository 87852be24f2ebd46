#include "unpacker/manifest.h"

#include <string.h>

#include "arch/unpacker/platform.h"
#include "base/string_list.h"
#include "unpacker/parent.h"

#define MAX_DOCUMENT_BYTES (4 * MIB)
#define MAX_NESTED_INDEXES 4
#define MAX_LAYERS 1024

/* Documents. */

/* `expected` may be empty. */
static int read_json(struct blob *blob, const char *expected, json_t **document,
		     struct digest *digest, struct error *error)
{
	AUTO(text) struct text text = {0};
	json_error_t fault;

	TRY(blob_read_whole(blob, MAX_DOCUMENT_BYTES, &text, error));
	*digest = digest_so_far(&blob->hash);
	if (*expected)
		TRY(digest_check(*digest, expected, error));
	*document = json_loadb(text_string(&text), text.length, 0, &fault);
	return *document ? 0 : error_set(error, -EBADMSG, "it is not JSON: %s", fault.text);
}

static int read_json_file(struct source *source, const char *path, const char *expected,
			  json_t **document, struct digest *digest, struct error *error)
{
	AUTO(blob) struct blob blob = {0};

	TRY(source_open_file(source, path, &blob, error));

	int result = read_json(&blob, expected, document, digest, error);
	return result < 0 ? error_prefix(error, result, "%.300s: ", path) : 0;
}

static int open_described(struct source *source, enum unpacker_message_kind kind,
			  const json_t *descriptor, struct blob *blob, struct error *error)
{
	const char *digest = json_string_at(descriptor, "digest");
	const json_t *size = json_object_get(descriptor, "size");

	if (!digest_is_valid(digest))
		return error_set(error, -EBADMSG, "\"%.80s\" is not a SHA-256 digest", digest);
	if (!json_is_integer(size) || json_integer_value(size) < 0)
		return error_set(error, -EBADMSG, "its size is not given");
	return source_open_digest(source, kind, digest, json_integer_value(size), blob, error);
}

static int read_described(struct source *source, enum unpacker_message_kind kind,
			  const json_t *descriptor, json_t **document, struct digest *digest,
			  struct error *error)
{
	AUTO(blob) struct blob blob = {0};
	int result = open_described(source, kind, descriptor, &blob, error)
			     ?: read_json(&blob, json_string_at(descriptor, "digest"), document,
					  digest, error);

	if (result < 0)
		return error_prefix(error, result, "the %s: ",
				    kind == UNPACKER_WANTS_BLOB ? "configuration" : "manifest");
	return 0;
}

int manifest_open_layer(struct source *source, const json_t *layer, struct blob *blob,
			const char **digest, struct error *error)
{
	*digest = json_is_string(layer) ? NULL : json_string_at(layer, "digest");
	if (*digest)
		return open_described(source, UNPACKER_WANTS_BLOB, layer, blob, error);
	return source_open_file(source, json_string_value(layer), blob, error);
}

/* Choosing among several images. */

static bool is_wanted_name(const struct unpacker_job *job, const char *name)
{
	return *name && (strcmp(name, job->name) == 0 || strcmp(name, job->short_name) == 0 ||
			 strcmp(name, job->tag) == 0);
}

static void list_choice(struct text *choices, const char *choice)
{
	text_printf(choices, "%s%.100s", choices->length ? ", " : "", choice);
}

static int refuse_several(const struct text *names, struct error *error)
{
	return error_set(error, -EINVAL,
			 "it holds several images (%.600s); import one by giving its name",
			 text_string(names));
}

/* An index may list other things too, such as signatures, and the spec has us pass over them. */
static bool describes_image(const json_t *descriptor)
{
	const char *type = json_string_at(descriptor, "mediaType");
	const char *artifact = json_string_at(descriptor, "artifactType");

	if (*artifact && strcmp(artifact, "application/vnd.oci.image.config.v1+json") != 0 &&
	    strcmp(artifact, "application/vnd.docker.container.image.v1+json") != 0)
		return false;
	return !*type || strcmp(type, "application/vnd.oci.image.manifest.v1+json") == 0 ||
	       strcmp(type, "application/vnd.oci.image.index.v1+json") == 0 ||
	       strstr(type, "application/vnd.docker.distribution.manifest.") == type;
}

static json_t *images_of(const json_t *index)
{
	json_t *images = must_have(json_array()), *descriptor;
	size_t i;

	json_array_foreach(json_object_get(index, "manifests"), i, descriptor) {
		if (describes_image(descriptor))
			json_array_append(images, descriptor);
	}
	return images;
}

static const char *name_in_index(const json_t *descriptor)
{
	const json_t *notes = json_object_get(descriptor, "annotations");
	const char *whole = json_string_at(notes, "io.containerd.image.name");

	return *whole ? whole : json_string_at(notes, "org.opencontainers.image.ref.name");
}

static bool is_for_this_machine(const json_t *platform)
{
	const char *system = json_string_at(platform, "os"),
		   *cpu = json_string_at(platform, "architecture");

	return (!*system || strcmp(system, "linux") == 0) &&
	       (!*cpu || strcmp(cpu, IMAGE_ARCHITECTURE) == 0);
}

static int refuse_platforms(const char *platforms, struct error *error)
{
	return error_set(error, -ENOEXEC,
			 "it is for %.600s, and this machine needs linux/" IMAGE_ARCHITECTURE,
			 *platforms ? platforms : "no platform");
}

/* A layout's index may name several images, and each of those have several platforms. */
static int choose_name(const struct unpacker_job *job, const json_t *descriptors,
		       const char **chosen, struct error *error)
{
	AUTO(text) struct text names = {0};
	const json_t *first = json_array_get(descriptors, 0), *descriptor;
	bool differ = false;
	size_t i;

	*chosen = NULL;
	json_array_foreach(descriptors, i, descriptor) {
		const char *name = name_in_index(descriptor);

		if (is_wanted_name(job, name)) {
			*chosen = name;
			return 0;
		}
		differ |= *name && strcmp(name, name_in_index(first)) != 0 &&
			  !json_equal(json_object_get(descriptor, "digest"),
				      json_object_get(first, "digest"));
		if (*name)
			list_choice(&names, name);
	}
	return differ ? refuse_several(&names, error) : 0;
}

static const char *variant_of(const json_t *descriptor)
{
	return json_string_at(json_object_get(descriptor, "platform"), "variant");
}

/* `name` may be NULL. A higher variant, such as v3, asks for more of the CPU, so the lowest wins.
 */
static int choose_platform(const json_t *descriptors, const char *name, const json_t **chosen,
			   struct error *error)
{
	AUTO(text) struct text others = {0};
	const json_t *descriptor;
	size_t i;

	*chosen = NULL;
	json_array_foreach(descriptors, i, descriptor) {
		const json_t *platform = json_object_get(descriptor, "platform");

		if (name && strcmp(name, name_in_index(descriptor)) != 0)
			continue;
		if (!is_for_this_machine(platform)) {
			list_choice(&others, json_string_at(platform, "os"));
			text_printf(&others, "/%.30s", json_string_at(platform, "architecture"));
		} else if (!*chosen || strcmp(variant_of(descriptor), variant_of(*chosen)) < 0) {
			*chosen = descriptor;
		}
	}
	return *chosen ? 0 : refuse_platforms(text_string(&others), error);
}

/* The formats. Their documents are small, and are kept until the process ends. */

static int follow_indexes(struct source *source, json_t *document, const char *name,
			  struct manifest *manifest, struct error *error)
{
	for (int depth = 0; json_object_get(document, "manifests"); depth++) {
		const json_t *chosen;

		if (depth == MAX_NESTED_INDEXES)
			return error_set(error, -ELOOP, "its indexes are nested too deeply");
		TRY(choose_platform(images_of(document), TAKE(name), &chosen, error));
		TRY(read_described(source, UNPACKER_WANTS_MANIFEST, chosen, &document,
				   &(struct digest){0}, error));
	}
	if (json_object_get(document, "fsLayers"))
		return error_set(error, -ENOTSUP,
				 "its manifest is of Docker's retired schema 1; push it again");
	manifest->layers = json_object_get(document, "layers");
	if (!json_is_array(manifest->layers))
		return error_set(error, -EBADMSG, "its manifest lists no layers");
	return read_described(source, UNPACKER_WANTS_BLOB, json_object_get(document, "config"),
			      &manifest->configuration, &manifest->id, error);
}

static int find_in_registry(struct source *source, struct manifest *manifest, struct error *error)
{
	AUTO(blob) struct blob blob = {0};
	json_t *document;

	TRY(source_open_digest(source, UNPACKER_WANTS_MANIFEST, "", UNKNOWN_SIZE, &blob, error));

	int result = read_json(&blob, source->job->digest, &document, &(struct digest){0}, error);
	if (result < 0)
		return error_prefix(error, result, "the manifest: ");
	return follow_indexes(source, document, NULL, manifest, error);
}

static int find_in_layout(struct source *source, struct manifest *manifest, struct error *error)
{
	const char *name;
	json_t *index;

	TRY(read_json_file(source, "index.json", "", &index, &(struct digest){0}, error));
	TRY(choose_name(source->job, images_of(index), &name, error));
	return follow_indexes(source, index, name, manifest, error);
}

static int choose_saved(const struct unpacker_job *job, const json_t *list, const json_t **chosen,
			struct error *error)
{
	AUTO(text) struct text names = {0};
	const json_t *tag;
	size_t i, j;

	json_array_foreach(list, i, *chosen) {
		json_array_foreach(json_object_get(*chosen, "RepoTags"), j, tag) {
			if (is_wanted_name(job, json_string_value(tag) ?: ""))
				return 0;
			list_choice(&names, json_string_value(tag) ?: "");
		}
	}
	*chosen = json_array_get(list, 0);
	return json_array_size(list) > 1 ? refuse_several(&names, error) : 0;
}

/* The configuration's file is named by its digest, and it gives those of the layers. */
static int find_in_saved(struct source *source, const json_t *list, struct manifest *manifest,
			 struct error *error)
{
	const json_t *image;

	TRY(choose_saved(source->job, list, &image, error));
	manifest->layers = json_object_get(image, "Layers") ?: json_null();

	const char *path = json_string_at(image, "Config");
	const char *name = strchr(basename(path), ':') ? strrchr(path, ':') + 1 : basename(path);
	AUTO(string) char *digest = string_format(DIGEST_PREFIX "%.*s", DIGEST_DIGITS, name);
	return read_json_file(source, path, digest_is_valid(digest) ? digest : "",
			      &manifest->configuration, &manifest->id, error);
}

static int find_in_files(struct source *source, struct manifest *manifest, struct error *error)
{
	AUTO(blob) struct blob marker = {0};
	json_t *list = NULL;

	if (source_open_file(source, "oci-layout", &marker, error) == 0)
		return find_in_layout(source, manifest, error);

	/* A root may have a file of this name too. */
	read_json_file(source, "manifest.json", "", &list, &(struct digest){0}, error);
	if (json_object_get(json_array_get(list, 0), "Config"))
		return find_in_saved(source, list, manifest, error);
	if (source->job->task == UNPACK_DIRECTORY)
		return error_set(error, -EINVAL,
				 "it is no OCI layout; to import a root, pack it with tar, or use "
				 "it as it is with --rootfs");
	if (json_object_get(source->members, "/index.json") &&
	    json_object_get(source->members, "/blobs"))
		return find_in_layout(source, manifest, error);
	if (json_object_get(source->members, "/repositories") &&
	    json_object_get(source->members, "/manifest.json"))
		return error_set(error, -EBADMSG, "its manifest.json lists no image");
	return 0;
}

int manifest_find(struct source *source, struct manifest *manifest, struct error *error)
{
	*manifest = (struct manifest){0};
	TRY(source->job->task == UNPACK_REGISTRY ? find_in_registry(source, manifest, error)
						 : find_in_files(source, manifest, error));
	if (!manifest->layers)
		return 0;
	if (json_array_size(manifest->layers) > MAX_LAYERS)
		return error_set(error, -E2BIG, "it has more than %d layers", MAX_LAYERS);
	if (is_for_this_machine(manifest->configuration))
		return 0;

	AUTO(string)
	char *platform = string_format("%s/%s", json_string_at(manifest->configuration, "os"),
				       json_string_at(manifest->configuration, "architecture"));
	return refuse_platforms(platform, error);
}
