#include "host/protection/work_tree.h"

#include <fcntl.h>
#include <sha1.h>
#include <sha2.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "base/text.h"
#include "host/protection/git_config.h"
#include "host/protection/whole_index.h"

#define POINTER_PREFIX "gitdir: "

char *work_tree_top(const char *path)
{
	AUTO(string) char *directory = string_copy(path);

	for (;;) {
		AUTO(string) char *git = path_normalized(directory, ".git");
		struct stat status;

		if (lstat(git, &status) == 0)
			return TAKE(directory);
		if (strcmp(directory, "/") == 0)
			return NULL;
		free(directory);
		directory = path_normalized(git, "../..");
	}
}

char *read_whole_file(const char *path, size_t limit, size_t *length)
{
	AUTO(stream) FILE *file = open_regular_file(path);
	struct stat status;

	if (!file || fstat(fileno(file), &status) < 0 || (uint64_t)status.st_size > limit)
		return NULL;

	AUTO(string) char *bytes = must_have(malloc(status.st_size + 1));
	*length = fread(bytes, 1, status.st_size, file);
	bytes[*length] = '\0';
	return ferror(file) ? NULL : TAKE(bytes);
}

char *work_tree_repository(const char *top)
{
	AUTO(string) char *git = path_normalized(top, ".git");
	AUTO(string) char *line = read_first_line(git);
	bool points = line && has_prefix(line, POINTER_PREFIX);
	const char *named = points ? line + strlen(POINTER_PREFIX) : ".git";
	AUTO(string) char *directory = string_format("%s/%s", named[0] == '/' ? "" : top, named);

	return realpath(directory, NULL);
}

static char *find_index(const char *top)
{
	AUTO(string) char *repository = work_tree_repository(top);
	AUTO(string) char *index = repository ? path_normalized(repository, "index") : NULL;

	return index ? realpath(index, NULL) : NULL;
}

char *work_tree_of_repository(const char *repository)
{
	if (strcmp(basename(repository), ".git") == 0)
		return path_normalized(repository, "..");

	AUTO(string) char *pointer = path_normalized(repository, "gitdir");
	AUTO(string) char *named = read_first_line(pointer);
	AUTO(string) char *dot_git = named ? path_normalized(repository, named) : NULL;

	return dot_git ? path_normalized(dot_git, "..") : NULL;
}

bool work_tree_open(struct work_tree *tree, const char *top)
{
	tree->index_path = find_index(top);
	if (!tree->index_path)
		return false;

	AUTO(string) char *repository = path_normalized(tree->index_path, "..");
	AUTO(fd) int directory = open(repository, O_PATH | O_CLOEXEC);
	AUTO(stream) FILE *file = open_regular_file(tree->index_path);

	return file && whole_index_read(fileno(file), directory, &tree->bytes) &&
	       git_index_open(&tree->index, tree->bytes.data, tree->bytes.length);
}

void work_tree_cleanup(struct work_tree *tree)
{
	free(tree->index_path);
	text_cleanup(&tree->bytes);
}

static bool has_hash_of(const struct git_index *index, const char *bytes, size_t length)
{
	AUTO(string) char *header = string_format("blob %zu", length);
	uint8_t hash[SHA256_DIGEST_LENGTH];
	SHA1_CTX sha1;
	SHA2_CTX sha256;

	if (index->hash_length == SHA1_DIGEST_LENGTH) {
		SHA1Init(&sha1);
		SHA1Update(&sha1, (const uint8_t *)header, strlen(header) + 1);
		SHA1Update(&sha1, (const uint8_t *)bytes, length);
		SHA1Final(hash, &sha1);
	} else {
		SHA256Init(&sha256);
		SHA256Update(&sha256, (const uint8_t *)header, strlen(header) + 1);
		SHA256Update(&sha256, (const uint8_t *)bytes, length);
		SHA256Final(hash, &sha256);
	}
	return memcmp(hash, index->hash, index->hash_length) == 0;
}

bool git_entry_has_contents(const struct git_index *index, const char *bytes, size_t length)
{
	if (has_hash_of(index, bytes, length))
		return true;

	AUTO(string) char *converted = must_have(malloc(length + 1));
	size_t kept = 0;
	for (size_t i = 0; i < length; i++) {
		if (bytes[i] != '\r' || i + 1 == length || bytes[i + 1] != '\n')
			converted[kept++] = bytes[i];
	}
	return kept < length && has_hash_of(index, converted, kept);
}
