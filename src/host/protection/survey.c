/*
 * The walk of the survey. Whatever a finding depends on is marked too: the symlinks on its way, and
 * the file that names it. The gofer then keeps the directories above them in place and readable, so
 * a guest cannot prepare a tree in which the next survey finds less.
 */
#include <dirent.h>
#include <fcntl.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "base/text.h"
#include "gofer/credentials.h"
#include "host/protection/path_trace.h"
#include "host/protection/surveyor.h"
#include "host/view/system_view.h"

#define LISTING_BYTES (32 * KIB)

/* One that is still to be listed. */
struct directory {
	char *path;
	struct guard_place place;
	bool is_in_tree;	   /* the others are looked at only for what leads into a tree */
	bool is_beneath_protected; /* and not itself the protected name */
};

/* Makes room for one more. The array doubles at each power of two. */
static void *grown(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : must_have(reallocarray(array, 2 * count + 1, size));
}

void guard_mark(struct guard *guard, const char *path, enum guard_zone zone)
{
	guard->marks = grown(guard->marks, guard->count, sizeof(*guard->marks));
	guard->marks[guard->count++] = (struct guard_mark){string_copy(path), zone};
}

void guard_mark_all(struct guard *guard, const struct string_list *paths, enum guard_zone zone)
{
	for (size_t i = 0; i < paths->count; i++)
		guard_mark(guard, paths->items[i], zone);
}

void guard_pin(struct guard *guard, const char *path)
{
	AUTO(string) char *directory = path_normalized(path, "..");
	AUTO(string) char *beneath = string_format("%s/.", directory);

	/* As in survey_keep_in_place(), but --unprotect does not lift it. */
	if (strcmp(directory, "/") != 0)
		guard_mark(guard, beneath, ZONE_READ_ONLY);
}

static void guard_add_file(struct guard *guard, struct guard_file file)
{
	guard->files = grown(guard->files, guard->file_count, sizeof(file));
	guard->files[guard->file_count++] = file;
}

void guard_cleanup(struct guard *guard)
{
	for (size_t i = 0; i < guard->count; i++)
		free(guard->marks[i].path);
	free(guard->marks);
	free(guard->files);
	*guard = (struct guard){0};
}

static int compare_text(const void *first, const void *second)
{
	return strcmp(first, second);
}

bool survey_first_time(struct surveyor *surveyor, const char *kind, const char *path)
{
	char *key = string_format("%s %s", kind, path);
	char **kept = must_have(tsearch(key, &surveyor->seen, compare_text));

	if (*kept == key)
		return true;
	free(key);
	return false;
}

static bool is_in_tree(const struct surveyor *surveyor, const char *path)
{
	for (size_t i = 0; i < surveyor->trees->count; i++) {
		if (path_is_within(path, surveyor->trees->items[i]))
			return true;
	}
	return false;
}

static void note(struct surveyor *surveyor, const char *path, enum guard_zone zone)
{
	char kind[] = {(char)('a' + zone), '\0'};

	if (survey_first_time(surveyor, kind, path))
		guard_mark(&surveyor->found, path, zone);
}

static void add_pending(struct surveyor *surveyor, struct directory directory)
{
	directory.path = string_copy(directory.path);
	surveyor->pending = grown(surveyor->pending, surveyor->pending_count, sizeof(directory));
	surveyor->pending[surveyor->pending_count++] = directory;
}

void survey_keep_in_place(struct surveyor *surveyor, const char *directory)
{
	/* No file has this name, but a mark beneath a directory is what keeps it in its place. */
	AUTO(string) char *beneath = string_format("%s/.", directory);

	if (strcmp(directory, "/") != 0)
		note(surveyor, beneath, ZONE_PROTECTED);
}

char *survey_follow(struct surveyor *surveyor, const char *base, const char *path)
{
	AUTO(path_trace) struct path_trace trace;

	path_trace(base, path, &trace);
	for (size_t i = 0; i < trace.links.count; i++)
		note(surveyor, trace.links.items[i], ZONE_PROTECTED);
	for (size_t i = 0; i < trace.left.count; i++)
		survey_keep_in_place(surveyor, trace.left.items[i]);
	return TAKE(trace.path);
}

/* Looks at a protected path that is no symlink. */
static void examine_protected(struct surveyor *surveyor, const char *path, struct guard_place place)
{
	struct stat status;

	if (!survey_first_time(surveyor, "examined", path) || lstat(path, &status) < 0)
		return;
	if (S_ISREG(status.st_mode) && status.st_nlink > 1) {
		guard_add_file(&surveyor->found, (struct guard_file){status.st_dev, status.st_ino});
		note(surveyor, path, ZONE_PROTECTED);
	}
	if (S_ISDIR(status.st_mode))
		add_pending(surveyor,
			    (struct directory){(char *)path, place, is_in_tree(surveyor, path)});
}

void survey_protect(struct surveyor *surveyor, const char *base, const char *path)
{
	AUTO(string) char *target = survey_follow(surveyor, base, path);
	struct guard_place place = guard_root(surveyor->given, target);

	if (place.zone == ZONE_OPEN)
		return;
	place.zone = ZONE_PROTECTED;
	note(surveyor, target, ZONE_PROTECTED);
	examine_protected(surveyor, target, place);
}

void survey_as(struct surveyor *surveyor, const char *directory, enum guard_zone zone)
{
	struct guard_place place = guard_root(surveyor->given, directory);
	char kind[] = {'+', (char)('a' + zone), '\0'};

	if (place.zone == ZONE_OPEN || !survey_first_time(surveyor, kind, directory))
		return;
	if (place.zone == ZONE_PLAIN)
		place.zone = zone;
	note(surveyor, directory, zone);
	add_pending(surveyor, (struct directory){(char *)directory, place});
}

static void follow_protected_link(struct surveyor *surveyor, const struct directory *directory,
				  const char *name)
{
	AUTO(string) char *target = survey_follow(surveyor, directory->path, name);

	if (strcasecmp(name, "hooks") == 0)
		survey_hooks(surveyor, directory->path, target);
	else if (!path_is_within(directory->path, target))
		survey_protect(surveyor, "/", target);
	/* As in `.vscode -> .`, where any file may be a setting. Deeper down it is a way back. */
	else if (directory->is_in_tree && !guard_protects(directory->place))
		note(surveyor, target, ZONE_MARKED);
}

static bool has_own_rules(enum guard_zone zone)
{
	return zone == ZONE_CONFIG || zone == ZONE_MERCURIAL || zone == ZONE_GIT_TOP ||
	       zone == ZONE_GIT_STEPS;
}

static bool is_worth_listing(const struct directory *parent, struct guard_place place,
			     const char *name)
{
	if (place.zone == ZONE_OPEN)
		return place.marks_ahead && parent->is_in_tree;
	if (guard_protects(place))
		return (parent->is_in_tree || !parent->is_beneath_protected) &&
		       !guard_holds_packages(name);
	if (place.zone == ZONE_PACKAGES || place.zone == ZONE_GIT_REFS ||
	    (place.zone == ZONE_GIT && strcmp(name, "objects") == 0))
		return false;
	return parent->is_in_tree || has_own_rules(place.zone);
}

static void take_entry(struct surveyor *surveyor, const struct directory *directory,
		       const char *name, unsigned char type)
{
	struct guard_place place = guard_step(surveyor->given, directory->place, name);
	bool is_protected = guard_protects(place);

	if (type == DT_DIR ? !is_worth_listing(directory, place, name)
			   : !is_protected && !has_own_rules(place.zone))
		return;

	AUTO(string) char *path = path_normalized(directory->path, name);
	if (type == DT_DIR) {
		add_pending(surveyor, (struct directory){path, place, directory->is_in_tree,
							 guard_protects(directory->place)});
		return;
	}
	if (is_protected && (strcmp(name, ".hgrc") == 0 || has_prefix(name, "hgrc")))
		survey_mercurial_settings(surveyor, path);
	if (is_protected && type == DT_LNK) {
		follow_protected_link(surveyor, directory, name);
	} else if (is_protected) {
		if (directory->is_in_tree || !directory->is_beneath_protected)
			examine_protected(surveyor, path, place);
	} else if (type == DT_LNK && !place.is_git_link) {
		AUTO(string) char *target = survey_follow(surveyor, directory->path, name);

		survey_as(surveyor, target, place.zone);
	}
}

/* The entries of a directory that may matter: each is its DT_ type, then its name. */
struct listing {
	struct string_list entries;
	bool has_head, has_git;
};

static void listing_cleanup(struct listing *listing)
{
	string_list_cleanup(&listing->entries);
}

static unsigned char type_of(int directory, const struct dirent64 *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type;
	if (fstatat(directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return DT_REG;
	return IFTODT(status.st_mode);
}

/* Most entries of a project are ordinary files, and this is all that is spent on them. */
static bool may_matter(const struct directory *directory, const char *name, unsigned char type)
{
	if (name[0] == '.')
		return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
	if (directory->place.zone != ZONE_PLAIN || directory->place.marks_ahead)
		return true;
	return type == DT_DIR && directory->is_in_tree;
}

static bool is_worth_telling(const char *name, unsigned char type)
{
	if (strcmp(name, ".git") == 0)
		return true;
	return type == DT_DIR ? strcmp(name, "worktrees") == 0
			      : credential_kind_of(name) != CREDENTIAL_NONE;
}

static void list(const struct directory *directory, struct listing *listing,
		 struct string_list *sighted)
{
	UNZEROED _Alignas(struct dirent64) char chunk[LISTING_BYTES];
	AUTO(fd) int fd = open(directory->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	for (ssize_t length; fd >= 0 && (length = getdents64(fd, chunk, sizeof(chunk))) > 0;) {
		for (ssize_t at = 0; at < length;) {
			const struct dirent64 *entry = (const void *)(chunk + at);
			unsigned char type = type_of(fd, entry);

			at += entry->d_reclen;
			listing->has_head |= type != DT_DIR && strcmp(entry->d_name, "HEAD") == 0;
			listing->has_git |= strcmp(entry->d_name, ".git") == 0;
			if (sighted && is_worth_telling(entry->d_name, type))
				string_list_add(sighted,
						path_normalized(directory->path, entry->d_name));
			if (may_matter(directory, entry->d_name, type))
				string_list_add(&listing->entries,
						string_format("%c%s", type, entry->d_name));
		}
	}
}

static void take_listing(struct surveyor *surveyor, struct directory *directory,
			 const struct listing *listing)
{
	enum guard_zone zone = directory->place.zone;

	/* A checkout in a settings directory is a plugin or an agent's copy of the project. */
	if (directory->is_beneath_protected && zone == ZONE_PROTECTED && listing->has_git)
		return;
	if (listing->has_head && zone != ZONE_OPEN && survey_is_repository(directory->path)) {
		if (zone == ZONE_PLAIN)
			survey_as(surveyor, directory->path, ZONE_GIT_BARE);
		survey_repository(surveyor, directory->path, NULL);
	} else if (listing->has_git && (zone == ZONE_GIT_BARE || zone == ZONE_GIT)) {
		note(surveyor, directory->path, ZONE_PLAIN);
		directory->place.zone = ZONE_PLAIN;
	}
	if (listing->has_git && guard_step(surveyor->given, directory->place, ".git").zone)
		survey_work_tree(surveyor, directory->path);
	for (size_t i = 0; i < listing->entries.count; i++) {
		const char *entry = listing->entries.items[i];

		take_entry(surveyor, directory, entry + 1, entry[0]);
	}
}

static void list_pending(struct surveyor *surveyor)
{
	while (surveyor->pending_count > 0) {
		struct directory directory = surveyor->pending[--surveyor->pending_count];
		AUTO(listing) struct listing listing = {0};

		if (!system_view_belongs_to_kernel(directory.path))
			list(&directory, &listing, directory.is_in_tree ? surveyor->sighted : NULL);
		take_listing(surveyor, &directory, &listing);
		free(directory.path);
	}
}

/* The repository that a tree is part of, or the user's own settings, may lead into it. */
static void add_with_ancestors(struct surveyor *surveyor, const char *start)
{
	AUTO(string) char *path = string_copy(start);

	while (survey_first_time(surveyor, "above", path)) {
		char *parent = path_normalized(path, "..");

		add_pending(surveyor, (struct directory){path, guard_root(surveyor->given, path)});
		free(path);
		path = parent;
	}
}

static void add_starts(struct surveyor *surveyor)
{
	AUTO(string) char *home = getenv("HOME") ? realpath(getenv("HOME"), NULL) : NULL;

	for (size_t i = 0; i < surveyor->trees->count; i++) {
		char *tree = surveyor->trees->items[i];
		AUTO(string) char *parent = path_normalized(tree, "..");

		if (!survey_first_time(surveyor, "tree", tree))
			continue;
		add_pending(surveyor,
			    (struct directory){tree, guard_root(surveyor->given, tree), true});
		add_with_ancestors(surveyor, parent);
	}
	if (home)
		add_with_ancestors(surveyor, home);
	for (size_t i = 0; i < surveyor->given->count; i++) {
		const struct guard_mark *mark = &surveyor->given->marks[i];

		if (mark->zone == ZONE_MARKED && !is_in_tree(surveyor, mark->path))
			examine_protected(surveyor, mark->path, (struct guard_place){ZONE_MARKED});
	}
}

void guard_survey(struct guard *guard, const struct string_list *trees, struct string_list *sighted)
{
	struct surveyor surveyor = {.given = guard, .trees = trees, .sighted = sighted};

	guard_sort(guard);
	survey_global_settings(&surveyor);
	add_starts(&surveyor);
	list_pending(&surveyor);

	for (size_t i = 0; i < surveyor.found.count; i++)
		guard_mark(guard, surveyor.found.marks[i].path, surveyor.found.marks[i].zone);
	for (size_t i = 0; i < surveyor.found.file_count; i++)
		guard_add_file(guard, surveyor.found.files[i]);
	guard->has_relative_hooks = surveyor.found.has_relative_hooks;
	guard->has_global_relative_hooks = surveyor.found.has_global_relative_hooks;
	guard_sort(guard);

	guard_cleanup(&surveyor.found);
	git_settings_cleanup(&surveyor.global);
	tdestroy(surveyor.seen, free);
	free(surveyor.pending);
}
