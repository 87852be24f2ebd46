#include "tree_fixture.h"

#include "base/heap.h"

struct tree_fixture fixture;

static struct filesystem *create_tmpfs(struct tmpfs_budget *budget)
{
	struct tmpfs_options options = {.mode = 0755, .budget = budget};
	struct filesystem *fs = NULL;

	cr_assert_eq(tmpfs_create(fixture.vfs, &options, &fs), 0);
	return fs;
}

void tree_begin(void)
{
	cr_assert_eq(vfs_create(&fixture.vfs), 0);
	AUTO(filesystem) struct filesystem *fs = create_tmpfs(NULL);
	AUTO(mount) struct mount *root = NULL;

	cr_assert_eq(mount_create(fs->root, "root", 0, &root), 0);
	AUTO(fs_context) struct fs_context *context = fs_context_create(root);
	cr_assert_eq(setup_caller_init(&fixture.caller, context, 0, 0), 0);
}

void tree_end(void)
{
	setup_caller_cleanup(&fixture.caller);
	vfs_destroy(fixture.vfs);
	cr_assert_eq(heap_in_use(), 0);
}

void tree_mount_tmpfs(const char *path, unsigned long flags, struct tmpfs_budget *budget)
{
	AUTO(filesystem) struct filesystem *fs = create_tmpfs(budget);

	cr_assert_eq(setup_mount(&fixture.caller, path, fs->root, "tmpfs", flags), 0);
}

struct path tree_lookup(const char *path)
{
	struct path found = {0};

	cr_assert_eq(path_lookup(&fixture.caller, NULL, path, 0, &found), 0, "%s", path);
	return found;
}

struct file *tree_open(const char *path, int flags)
{
	struct open_request request = {.flags = flags, .mode = 0644};
	struct file *file = NULL;

	cr_assert_eq(vfs_open(&fixture.caller, NULL, path, &request, &file), 0, "%s", path);
	return file;
}

int tree_probe(const struct path *start, const char *path)
{
	AUTO(path) struct path found = {0};

	return path_lookup(&fixture.caller, start, path, 0, &found);
}
