/* Carries out a plan, in passes over all its steps. */
#include "host/changes/apply.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <string.h>

#include "base/host_fd.h"
#include "gofer/credentials.h"
#include "host/changes/install.h"
#include "host/changes/plan.h"
#include "host/changes/sparse.h"
#include "host/changes/times.h"

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};

struct maker {
	struct plan plan;
	bool (*should_stop)(void);     /* or NULL */
	struct inheritance *inherited; /* by change, for directories that are renamed */
	void *installed;	       /* a tsearch() tree of changes, by new content */
};

static void keep_item(void *item)
{
}

static void maker_cleanup(struct maker *maker)
{
	for (size_t i = 0; maker->inherited && i < maker->plan.set->count; i++)
		inheritance_cleanup(&maker->inherited[i]);
	free(maker->inherited);
	tdestroy(maker->installed, keep_item);
	plan_cleanup(&maker->plan);
}

void changes_hold_signals(sigset_t *previous)
{
	sigset_t held;

	sigemptyset(&held);
	sigaddset(&held, SIGTSTP);
	for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++) {
		struct sigaction action;

		sigaction(ending_signals[i], NULL, &action);
		if (action.sa_handler != SIG_IGN)
			sigaddset(&held, ending_signals[i]);
	}
	sigprocmask(SIG_BLOCK, &held, previous);
}

bool changes_are_interrupted(void)
{
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++) {
		if (sigismember(&pending, ending_signals[i]))
			return true;
	}
	return false;
}

/* The check may be a while ago. A directory is safe anyway: only an empty one can be removed. */
static int examine_again(const struct change *change, const struct step *step,
			 struct host_file *file)
{
	TRY(host_file_examine(change->path, file));
	if (file->directory < 0)
		return -ESTALE;
	if (!step->found.mode)
		return file->state.mode ? -ESTALE : 0;
	if (S_ISDIR(step->found.mode) && S_ISDIR(file->state.mode))
		return 0;
	return host_file_is(file, &step->found) ? 0 : -ESTALE;
}

static int examine_anew(const struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	TRY(host_file_examine(change->path, &file));
	step->found = file.state;
	step->found.target = NULL;
	return 0;
}

static int set_directory_mode(const struct host_file *file, mode_t mode)
{
	AUTO(fd) int fd = host_file_open(file, O_PATH);
	mode_t kept = file->status.st_mode & (S_ISGID | S_ISVTX);

	return (int)host_result(chmod(descriptor_path(TRY(fd)).text, kept | (mode & ACCESSPERMS)));
}

/* The old bytes of large files. */

static bool loses_unsaved_bytes(const struct change *change, const struct step *step)
{
	const struct change *heir = change->destination ?: change;

	if (!S_ISREG(step->found.mode) || step->moving == ARRIVED || change->before.content)
		return false;
	if (heir->after.content)
		return true;
	return !change->destination && (change->source || !S_ISREG(change->after.mode));
}

static int open_replaced(const struct maker *maker)
{
	int directory = maker->plan.set->directory;

	if (mkdirat(directory, CHANGES_REPLACED, 0700) < 0 && errno != EEXIST)
		return -errno;
	return (int)host_result(
		openat(directory, CHANGES_REPLACED, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/* A link costs nothing, but cannot cross filesystems. */
static int keep_old_file(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (!maker->plan.choices->keeps_old_files || !loses_unsaved_bytes(change, step))
		return 0;
	TRY(examine_again(change, step, &file));

	AUTO(fd) int replaced = open_replaced(maker);
	AUTO(string)
	char *name = string_format("%" PRIu64 "%s", change->before.inode,
				   content_is_private(change->path) ? PRIVATE_FILE_ENDING : "");
	unlinkat(TRY(replaced), name, 0);
	if (linkat(file.directory, file.name, replaced, name, 0) == 0)
		return 0;

	AUTO(fd) int from = host_file_open(&file, O_RDONLY);
	AUTO(fd)
	int to = (int)host_result(
		openat(replaced, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	return sparse_copy(TRY(from), TRY(to), file.state.size, maker->should_stop);
}

/* Rearranging the tree. */

static struct inheritance *inherited_by(const struct maker *maker, const struct change *change)
{
	return &maker->inherited[change - maker->plan.set->changes];
}

/* A directory stays open to its owner until what it holds is in place. */
static int open_up(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (!S_ISDIR(step->found.mode))
		return 0;
	TRY(examine_again(change, step, &file));
	if (change->destination)
		TRY(inheritance_read(&file, inherited_by(maker, change->destination)));
	if ((file.state.mode & S_IRWXU) == S_IRWXU)
		return 0;
	return set_directory_mode(&file, file.state.mode | S_IRWXU);
}

static int set_aside(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;
	AUTO(host_file) struct host_file place = NO_HOST_FILE;

	if (step->moving != AT_SOURCE)
		return 0;

	struct step *source_step = plan_step(&maker->plan, change->source);
	AUTO(string) char *path = plan_waiting_place(&maker->plan, change->source);
	TRY(examine_again(change->source, source_step, &file));
	TRY(host_file_examine(path, &place));
	if (place.directory < 0 || place.state.mode)
		return -EEXIST;
	TRY(install_rename(file.directory, file.name, &place));
	step->moving = WAITING;
	source_step->found.mode = 0;
	return 0;
}

static int remove_old(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (!step->found.mode || (step->found.mode & S_IFMT) == (change->after.mode & S_IFMT))
		return 0;
	TRY(examine_again(change, step, &file));
	TRY((int)host_result(
		unlinkat(file.directory, file.name, S_ISDIR(file.state.mode) ? AT_REMOVEDIR : 0)));
	step->found.mode = 0;
	return 0;
}

static int make_directory(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;
	struct inheritance *inheritance = inherited_by(maker, change);
	struct file_state open_state = change->after;

	if (!S_ISDIR(change->after.mode))
		return 0;
	open_state.mode |= S_IRWXU;
	if (!step->found.mode) {
		AUTO(host_file) struct host_file place = NO_HOST_FILE;

		TRY(examine_again(change, step, &place));
		TRY((int)host_result(mkdirat(place.directory, place.name, open_state.mode)));
		step->found.mode = S_IFDIR;
	}
	TRY(examine_again(change, step, &file));
	if (!inheritance->exists)
		inheritance->special_bits = file.status.st_mode & (S_ISGID | S_ISVTX);

	AUTO(fd) int fd = host_file_open(&file, O_PATH);
	return install_metadata(TRY(fd), change->path, &open_state, inheritance);
}

/* Makes a regular file with the bytes of `from`. `old` is the file that it is to succeed, if any.
 */
static int write_file(const struct change *change, const struct step *step, int from,
		      const struct host_file *old, bool (*should_stop)(void))
{
	AUTO(host_file) struct host_file place = NO_HOST_FILE;
	AUTO(host_file) struct host_file meanwhile = NO_HOST_FILE;
	AUTO(inheritance) struct inheritance inheritance = {0};
	AUTO(draft) struct draft draft = NO_DRAFT;

	TRY(examine_again(change, step, &place));
	if (S_ISREG(old->state.mode))
		TRY(inheritance_read(old, &inheritance));
	TRY(draft_file(&draft, &place));
	TRY(sparse_copy(from, draft.fd, change->after.size, should_stop));
	TRY(install_time(draft.fd, &change->after));
	TRY(install_metadata(draft.fd, change->path, &change->after, &inheritance));
	TRY(examine_again(change, step, &meanwhile));
	return draft_publish(&draft);
}

/* One mount of the guest's may span several filesystems of the host's. */
static int move_by_copying(const struct change *change, const struct step *step,
			   const struct host_file *waiting)
{
	AUTO(fd) int from = host_file_open(waiting, O_RDONLY);
	struct change same_bytes = *change;

	same_bytes.after.size = waiting->state.size;
	TRY(write_file(&same_bytes, step, TRY(from), waiting, NULL));
	return (int)host_result(unlinkat(waiting->directory, waiting->name, 0));
}

static int bring_renamed_file(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file waiting = NO_HOST_FILE;
	AUTO(host_file) struct host_file place = NO_HOST_FILE;

	if (step->moving != WAITING)
		return 0;

	AUTO(string) char *path = plan_waiting_place(&maker->plan, change->source);
	TRY(host_file_examine(path, &waiting));
	TRY(examine_again(change, step, &place));

	int result = install_rename(waiting.directory, waiting.name, &place);
	TRY(result == -EXDEV ? move_by_copying(change, step, &waiting) : result);
	/* To rename a file over another link to itself leaves both. */
	if (place.state.mode && place.state.inode == waiting.state.inode)
		unlinkat(waiting.directory, waiting.name, 0);
	step->moving = ARRIVED;
	return examine_anew(change, step);
}

/* After a failure. If its old directory has gone, it waits for the next apply. */
static int return_renamed_file(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file waiting = NO_HOST_FILE;
	AUTO(host_file) struct host_file place = NO_HOST_FILE;

	if (step->moving != WAITING)
		return 0;

	AUTO(string) char *path = plan_waiting_place(&maker->plan, change->source);
	if (host_file_examine(path, &waiting) < 0 || host_file_examine(change->from, &place) < 0 ||
	    place.state.mode || install_rename(waiting.directory, waiting.name, &place) < 0)
		log_message("%s is at %s until you apply again", change->from, path);
	return 0;
}

/* The new files. */

static int compare_contents(const void *first, const void *second)
{
	uint64_t a = ((const struct change *)first)->after.content;
	uint64_t b = ((const struct change *)second)->after.content;

	return (a > b) - (a < b);
}

/* The other names of a file that an interrupted apply has made must still be linked to it. */
static void note_installed(struct maker *maker)
{
	for (size_t i = 0; i < maker->plan.set->count; i++) {
		struct change *change = &maker->plan.set->changes[i];

		if (change->is_made && change->after.content && !change->is_protected)
			must_have(tsearch(change, &maker->installed, compare_contents));
	}
}

/* Returns 1 if it is now a hard link to a file that has been put in place already. */
static int link_to_twin(struct maker *maker, struct change *change, const struct host_file *place)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;
	AUTO(draft) struct draft draft = NO_DRAFT;

	/* A protected file must have no name by which it could be written. */
	if (change->is_protected)
		return 0;

	struct change **twin = must_have(tsearch(change, &maker->installed, compare_contents));
	if (*twin == change || (*twin)->after.mode != change->after.mode ||
	    examine_again(*twin, plan_step(&maker->plan, *twin), &file) < 0 ||
	    draft_link(&draft, place, &file) < 0)
		return 0;
	TRY(draft_publish(&draft));
	return 1;
}

static int put_content(struct maker *maker, struct change *change, struct step *step,
		       const struct host_file *place)
{
	if (TRY(link_to_twin(maker, change, place)))
		return 0;

	AUTO(fd)
	int from = content_open(maker->plan.set->contents, change->after.content, O_RDONLY);
	TRY(write_file(change, step, TRY(from), place, maker->should_stop));
	return examine_anew(change, step);
}

static int put_metadata(const struct change *change, const struct host_file *file)
{
	AUTO(fd) int fd = host_file_open(file, O_PATH);

	TRY(fd);
	if (file->state.mode != change->after.mode || change->after.attributes)
		TRY(install_metadata(fd, change->path, &change->after, &(struct inheritance){0}));
	if (file->state.modified == change->after.modified)
		return 0;

	/* Whoever may write to a file may touch it, but only its owner may choose the time. */
	int result = install_time(fd, &change->after);
	return result == -EPERM ? 0 : result;
}

/* All that takes no copying, so that the tree has its new shape even if the disk is full. */
static int finish_unwritten(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file place = NO_HOST_FILE;
	AUTO(draft) struct draft draft = NO_DRAFT;
	const struct file_state *after = &change->after;

	if (S_ISLNK(after->mode)) {
		TRY(examine_again(change, step, &place));
		TRY(draft_symlink(&draft, &place, after));
		TRY(draft_publish(&draft));
	}
	change->is_made = !S_ISREG(after->mode) || (!after->content && !after->attributes &&
						    after->mode == step->found.mode &&
						    after->modified == step->found.modified);
	return 0;
}

static int finish_written(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file place = NO_HOST_FILE;

	if (!change->after.content)
		return 0;
	if (maker->should_stop && maker->should_stop())
		return -EINTR;
	TRY(examine_again(change, step, &place));
	TRY(put_content(maker, change, step, &place));
	change->is_made = true;
	return 0;
}

/* After the other files, since it shows in every link to this one, and would look like an edit. */
static int finish_metadata(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (change->is_made)
		return 0;
	TRY(host_file_examine(change->path, &file));
	if (!host_file_is(&file, &step->found) && !(file.state.inode == step->found.inode &&
						    file.state.modified == change->after.modified))
		return -ESTALE;
	TRY(put_metadata(change, &file));
	change->is_made = true;
	return 0;
}

static int close_up(struct maker *maker, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;
	const struct file_state *state =
		S_ISDIR(change->after.mode) ? &change->after : &change->before;

	if (!S_ISDIR(step->found.mode))
		return 0;
	TRY(examine_again(change, step, &file));
	if (!S_ISDIR(change->before.mode)) {
		AUTO(fd) int fd = host_file_open(&file, O_PATH);

		TRY(install_time(TRY(fd), state));
	}
	return file.state.mode == state->mode ? 0 : set_directory_mode(&file, state->mode);
}

struct pass {
	int (*run)(struct maker *maker, struct change *change, struct step *step);
	bool deepest_first;
	bool tidies_up; /* it runs after a failure too */
};

/* Only the first and `finish_written` heed a signal, so none leaves a renamed file waiting. */
static const struct pass passes[] = {
	{keep_old_file},
	{open_up},
	{set_aside},
	{remove_old, .deepest_first = true},
	{make_directory},
	{bring_renamed_file},
	{finish_unwritten},
	{finish_written},
	{finish_metadata},
	{return_renamed_file, .tidies_up = true},
	{close_up, .deepest_first = true, .tidies_up = true},
};

static int explain(const struct change *change, int code, struct error *error)
{
	return error_set(error, code,
			 "%.*s: %s; some changes are made, and applying again makes the rest",
			 MAX_PATH_SHOWN, change->path,
			 code == -ESTALE ? "the host is changing it" : errno_text(code));
}

static int carry_out(struct maker *maker, struct error *error)
{
	size_t count = maker->plan.set->count;
	int failure = 0;

	maker->inherited = must_have(calloc(count + 1, sizeof(*maker->inherited)));
	note_installed(maker);
	for (const struct pass *pass = passes; pass < passes + ARRAY_SIZE(passes); pass++) {
		for (size_t turn = 0; turn < count && (!failure || pass->tidies_up); turn++) {
			size_t i = pass->deepest_first ? count - 1 - turn : turn;
			struct change *change = &maker->plan.set->changes[i];
			struct step *step = &maker->plan.steps[i];
			int result = step->pending ? pass->run(maker, change, step) : 0;

			if (result < 0 && !failure)
				failure = explain(change, result, error);
		}
	}
	return failure;
}

long changes_apply(struct change_set *set, const struct apply_choices *choices, size_t *applied,
		   struct error *error)
{
	AUTO(maker)
	struct maker maker = {{set, choices},
			      choices->runs_to_the_end ? NULL : changes_are_interrupted};

	plan_make(&maker.plan);
	*applied = 0;
	for (size_t i = 0; i < set->count; i++)
		*applied += maker.plan.steps[i].pending && change_is_counted(&set->changes[i]);
	if (maker.plan.conflicts > 0 || choices->dry_run)
		return maker.plan.conflicts;
	if (choices->before_writing && *applied > 0)
		TRY(choices->before_writing(choices->context, error));

	/* The modes have been through the guest's umask already. */
	mode_t mask = umask(0);
	int result = carry_out(&maker, error);
	umask(mask);
	times_bring_forward(&maker.plan);
	return result;
}
