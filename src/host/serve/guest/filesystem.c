/* filesystem.Filesystem, but for its watches. */
#include "base/audit.h"
#include "base/path_text.h"
#include "host/sandbox/files/copy.h"
#include "host/serve/api/describe.h"
#include "host/serve/call.h"

/* For the paths of some 100,000 entries, each an object in memory until the reply is sent. */
#define LISTING_BUDGET (12 * MIB)

static json_t *account_name(struct call *call, struct account_table *table, const char *path,
			    uint32_t id)
{
	struct account account;

	account_table_read(table, &call->files, path);
	return account_find(table, NULL, id, &account) ? json_from_bytes(account.name)
						       : json_sprintf("%u", id);
}

static json_t *permissions_of(mode_t mode)
{
	char text[] = "-rwxrwxrwx";

	for (int i = 1; text[i]; i++) {
		if (!(mode & (S_IRUSR >> (i - 1))))
			text[i] = '-';
	}
	if (S_ISDIR(mode) || S_ISLNK(mode))
		text[0] = S_ISDIR(mode) ? 'd' : 'L';
	return json_string(text);
}

static const char *type_of(mode_t mode)
{
	if (S_ISLNK(mode))
		return "FILE_TYPE_SYMLINK";
	return S_ISDIR(mode) ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE";
}

/* A symlink has the type of what it leads to, if anything. Returns the file's own mode. */
static int describe_entry(struct call *call, const char *path, json_t **entry)
{
	AUTO(string) char *target = NULL;
	struct stat status, followed;

	TRY(files_stat(&call->files, NO_HANDLE, path, AT_SYMLINK_NOFOLLOW, &status));
	followed = status;
	if (S_ISLNK(status.st_mode) && files_read_link(&call->files, NO_HANDLE, path, &target) == 0)
		files_stat(&call->files, NO_HANDLE, path, 0, &followed);
	/* clang-format off */
	*entry = json_pack("{so ss so sI si so so so so so* sb}",
		"name", json_from_bytes(path[1] ? strrchr(path, '/') + 1 : path),
		"type", type_of(followed.st_mode),
		"path", json_from_bytes(path),
		"size", (json_int_t)status.st_size,
		"mode", followed.st_mode & ACCESSPERMS,
		"permissions", permissions_of(status.st_mode),
		"owner", account_name(call, &call->users, "/etc/passwd", status.st_uid),
		"group", account_name(call, &call->groups, "/etc/group", status.st_gid),
		"modifiedTime", json_timestamp(nanos_from_timespec(status.st_mtim)),
		"symlinkTarget", target ? json_from_bytes(target) : NULL,
		"isSymlink", S_ISLNK(status.st_mode));
	/* clang-format on */
	return (int)(status.st_mode & S_IFMT);
}

static int reply_with_entry(struct call *call, const char *path)
{
	json_t *entry = NULL;

	TRY(files_explain(describe_entry(call, path, &entry), "find", path, call->error));
	return exchange_reply(&call->http, HTTP_STATUS_OK, json_pack("{so}", "entry", entry));
}

static int open_at_path(struct call *call, char **path)
{
	TRY(call_open_files(call));
	return call_path(call, "path", path);
}

static int stat_file(struct call *call)
{
	AUTO(string) char *path = NULL;
	struct stat status;

	TRY(open_at_path(call, &path));
	/* To the SDKs' exists(), any other failure than this one is an error. */
	if (files_stat(&call->files, NO_HANDLE, path, AT_SYMLINK_NOFOLLOW, &status) == -ENOTDIR)
		return files_explain(-ENOENT, "find", path, call->error);
	return reply_with_entry(call, path);
}

static int make_directory(struct call *call)
{
	AUTO(string) char *path = NULL;
	struct stat status;

	TRY(open_at_path(call, &path));

	int result = files_make_parents(&call->files, path);
	if (result == 0)
		result = files_make_directory(&call->files, NO_HANDLE, path, ACCESSPERMS);
	if (result == -EEXIST &&
	    (files_stat(&call->files, NO_HANDLE, path, 0, &status) < 0 || !S_ISDIR(status.st_mode)))
		result = -ENOTDIR;
	TRY(files_explain(result, "make", path, call->error));
	return reply_with_entry(call, path);
}

/* As mv(1). The home and /tmp are separate mounts here, which the SDKs' users do not expect. */
static int move_across_mounts(struct call *call, const char *source, const char *destination)
{
	AUTO(files) struct files second = NO_FILES;
	struct command_spec user = call->user;
	struct stat status;

	/* The copy would be removed along with the source. */
	if (path_is_within(destination, source))
		return error_set(call->error, -EINVAL, "cannot move %.800s into itself", source);
	if (files_stat(&call->files, NO_HANDLE, destination, AT_SYMLINK_NOFOLLOW, &status) == 0 &&
	    S_ISDIR(status.st_mode))
		return files_explain(-EISDIR, "move to", destination, call->error);
	user.directory = "/";
	TRY(visit_files(&call->visit, &user, &second, call->error));
	TRY(files_copy((struct copy_end){&call->files, source, ""},
		       (struct copy_end){&second, destination, ""},
		       COPY_ALL_OR_FAIL | COPY_REPLACES_TARGET, call->error));
	return files_explain(files_remove_tree(&call->files, source), "remove", source,
			     call->error);
}

static int move(struct call *call)
{
	AUTO(string) char *source = NULL, *destination = NULL;
	struct files *files = &call->files;
	struct stat status;

	TRY(call_open_files(call));
	TRY(call_path(call, "source", &source));
	TRY(call_path(call, "destination", &destination));
	TRY(files_explain(files_stat(files, NO_HANDLE, source, AT_SYMLINK_NOFOLLOW, &status),
			  "find", source, call->error));
	TRY(files_explain(files_make_parents(files, destination), "make", destination,
			  call->error));

	int result = files_rename(files, NO_HANDLE, source, destination);
	if (result == -EXDEV)
		result = move_across_mounts(call, source, destination);
	else
		files_explain(result, "move", source, call->error);
	TRY(result);
	return reply_with_entry(call, destination);
}

static int remove_tree(struct call *call)
{
	AUTO(string) char *path = NULL;

	TRY(open_at_path(call, &path));

	int result = files_remove_tree(&call->files, path);
	if (result != -ENOENT)
		TRY(files_explain(result, "remove", path, call->error));
	return exchange_reply(&call->http, HTTP_STATUS_OK, json_object());
}

static int add_entries(struct call *call, const char *directory, json_int_t depth, json_t *entries,
		       size_t *budget)
{
	AUTO(string_list) struct string_list names = {0};

	TRY(files_explain(files_list_path(&call->files, directory, &names, budget), "list",
			  directory, call->error));
	for (size_t i = 0; i < names.count; i++) {
		AUTO(string) char *path = path_normalized(directory, entry_name(names.items[i]));
		json_t *entry = NULL;
		int type = describe_entry(call, path, &entry);

		if (type == -ENOENT)
			continue;
		TRY(files_explain(type, "find", path, call->error));
		json_array_append_new(entries, entry);
		*budget -= MIN(*budget, strlen(directory));
		if (type == S_IFDIR && depth > 1)
			TRY(add_entries(call, path, depth - 1, entries, budget));
	}
	return 0;
}

static int list_directory(struct call *call)
{
	AUTO(json) json_t *entries = json_array();
	AUTO(string) char *path = NULL;
	size_t budget = LISTING_BUDGET;
	json_t *depth;

	TRY(open_at_path(call, &path));
	TRY(json_find(call->body, "depth", JSON_INTEGER, &depth, call->error));
	TRY(add_entries(call, path, json_integer_value(depth), entries, &budget));
	return exchange_reply(&call->http, HTTP_STATUS_OK, json_pack("{sO}", "entries", entries));
}

const struct route filesystem_routes[] = {
	{"POST", "/filesystem.Filesystem/Stat", stat_file, BODY_JSON},
	{"POST", "/filesystem.Filesystem/MakeDir", make_directory, BODY_JSON},
	{"POST", "/filesystem.Filesystem/Move", move, BODY_JSON},
	{"POST", "/filesystem.Filesystem/Remove", remove_tree, BODY_JSON},
	{"POST", "/filesystem.Filesystem/ListDir", list_directory, BODY_JSON},
	{0},
};
