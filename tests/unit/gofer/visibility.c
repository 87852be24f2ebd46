/* What the gofer shows, and whose it says that it is. */
#include <stdio.h>
#include <string.h>

#include "rig.h"

TestSuite(visibility, .init = rig_prepare, .fini = rig_finish, .timeout = 20);

/* As the host sees it, under the gofer's root. Only root may look. */
static bool in_reach(const char *path, mode_t type)
{
	char full[128];
	struct stat status;

	snprintf(full, sizeof(full), "/proc/%d/root/%s", rig.gofer, path);
	return lstat(full, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static void check_public_export(void)
{
	make_file("public/open", 0644);
	make_file("public/private", 0640);
	make_directory("public/closed", 0750);
	make_file("public/closed/file", 0644);
	make_directory("public/unlisted", 0711);
	make_file("public/unlisted/file", 0644);
	rig_start(NULL);

	cr_assert_str_eq(list(PUBLIC, ""), "open unlisted");
	cr_assert_eq(ask(GOFER_OPEN, PUBLIC, "private", ""), -ENOENT);
	cr_assert_eq(ask(GOFER_OPEN_MANY, PUBLIC, "", "private"), -ENOENT);
	cr_assert_eq(ask(GOFER_OPEN, PUBLIC, "closed file", ""), -ENOENT);
	cr_assert_eq(ask(GOFER_LIST, PUBLIC, "unlisted", ""), -EACCES);
	cr_assert_eq(ask(GOFER_OPEN, PUBLIC, "unlisted file", ""), 0);

	hold(PUBLIC, "open", SLOT);
	cr_assert_eq(chmod("public/open", 0600), 0);
	cr_assert_eq(ask(GOFER_OPEN, SLOT, "", ""), -ENOENT);
}

Test(visibility, a_public_export_shows_only_what_any_user_may_read)
{
	check_public_export();
}

Test(visibility, a_public_export_withholds_an_ordinary_users_own_files_too)
{
	rig_become_ordinary_user();
	check_public_export();
}

Test(visibility, names_that_were_not_chosen_are_out_of_reach)
{
	make_directory("chosen/shown", 0755);
	make_file("chosen/shown/file", 0644);
	make_file("chosen/other", 0644);
	cr_assert_eq(symlink("other", "chosen/link"), 0);
	rig_start(NULL);

	cr_assert_str_eq(list(CHOSEN, ""), "link shown");
	cr_assert_eq(ask(GOFER_OPEN, CHOSEN, "shown file", ""), 0);
	cr_assert_eq(ask(GOFER_OPEN, CHOSEN, "other", ""), -ENOENT);
	cr_assert_eq(ask(GOFER_OPEN, CHOSEN, "link", ""), -EINVAL);
	cr_assert_not(in_reach("3/other", S_IFREG));
}

Test(visibility, hidden_paths_are_covered_in_the_gofers_own_tree)
{
	rig_become_ordinary_user();
	make_file("ro/key", 0644);
	make_file("ro/plain", 0644);
	make_directory("ro/keys", 0755);
	make_file("ro/keys/file", 0644);
	rig_start((const char *[]){"ro/key", "ro/keys", "no/such/path", NULL});

	cr_assert_str_eq(list(RO, ""), "plain");
	cr_assert_eq(ask(GOFER_OPEN, RO, "key", ""), -ENOENT);
	cr_assert_eq(ask(GOFER_OPEN, RO, "keys file", ""), -ENOENT);
	cr_assert(in_reach("0/plain", S_IFREG));
	cr_assert_not(in_reach("0/key", S_IFREG));
	cr_assert_not(in_reach("0/keys/file", S_IFREG));
	cr_assert_not(in_reach("usr", S_IFDIR));
}

Test(visibility, a_hidden_file_is_hidden_under_its_other_names)
{
	make_file("key", 0644);
	cr_assert_eq(link("key", "ro/alias"), 0);
	make_file("rw/target", 0644);
	cr_assert_eq(symlink("rw/target", "pointer"), 0);
	rig_start((const char *[]){"key", "pointer", NULL});

	cr_assert_str_eq(list(RO, ""), "");
	cr_assert_str_eq(list(RW, ""), "");
}

Test(visibility, a_hidden_path_stays_hidden_when_the_host_makes_or_replaces_it)
{
	make_file("rw/replaced", 0644);
	rig_start((const char *[]){"rw/replaced", "rw/later", NULL});
	make_file("rw/later", 0644);
	make_file("new", 0644);
	cr_assert_eq(rename("new", "rw/replaced"), 0);

	cr_assert_str_eq(list(RW, ""), "");
	cr_assert_eq(ask(GOFER_OPEN, RW, "later", ""), -ENOENT);
	cr_assert_eq(ask(GOFER_OPEN, RW, "replaced", ""), -ENOENT);
}

Test(visibility, a_hidden_path_cannot_be_made_replaced_or_moved)
{
	make_directory("rw/parent", 0755);
	make_file("rw/parent/key", 0644);
	make_file("rw/file", 0644);
	rig_start((const char *[]){"rw/parent/key", "rw/absent", NULL});
	hold(RW, "parent", SLOT);

	cr_assert_eq(create(RW, "absent", S_IFREG | 0644), -EACCES);
	cr_assert_eq(ask(GOFER_REMOVE, SLOT, "", "key"), -ENOENT);
	prepare(GOFER_RENAME, SLOT, "", "key out")->other = RW;
	cr_assert_eq(send_call(), -ENOENT);
	prepare(GOFER_RENAME, RW, "", "file key")->other = SLOT;
	cr_assert_eq(send_call(), -EACCES);
	prepare(GOFER_RENAME, RW, "", "parent moved")->other = RW;
	cr_assert_eq(send_call(), -EBUSY);
	prepare(GOFER_RENAME, RW, "", "file parent")->other = RW;
	rig.call.request.flags = GOFER_EXCHANGE;
	cr_assert_eq(send_call(), -EBUSY);
}

static int start_with(const char *path, const char *hidden)
{
	struct gofer_config config = {
		.exports = &(struct gofer_export){path},
		.export_count = 1,
		.hidden = &hidden,
		.hidden_count = hidden != NULL,
		.maps_all_ids = geteuid() == 0,
	};

	rig_spawn(&config);
	return rig_connect();
}

Test(visibility, an_export_that_cannot_be_shared_is_named)
{
	cr_assert_eq(start_with("/no/such/path", NULL), -ENOENT);
	cr_assert_str_eq(rig.error.message,
			 "cannot share /no/such/path: No such file or directory");
	cr_assert_eq(start_with("/usr/bin", "/usr"), -EACCES);
	cr_assert_str_eq(rig.error.message, "cannot share /usr/bin, since /usr is hidden");
	cr_assert_eq(start_with("/dev/null", NULL), -EINVAL);
	cr_assert_eq(start_with("/proc", NULL), -EINVAL);
	cr_assert(strstr(rig.error.message, "controls of the host's kernel"));
}

Test(visibility, the_hosts_proc_is_missing_from_an_export_of_the_root)
{
	cr_assert_eq(start_with("/", NULL), 0, "%s", rig.error.message);
	cr_assert_eq(ask(GOFER_WALK, 0, "usr", ""), 0);
	cr_assert_eq(ask(GOFER_WALK, 0, "proc", ""), -ENOENT);
	cr_assert_not(strstr(list(0, ""), " proc "));
}

Test(visibility, a_single_file_can_be_an_export)
{
	char path[128];

	make_file("file", 0644);
	snprintf(path, sizeof(path), "%s/file", rig.directory);
	cr_assert_eq(start_with(path, NULL), 0, "%s", rig.error.message);
	cr_assert_eq(ask(GOFER_OPEN, 0, "", ""), 0);
	cr_assert_eq(ask(GOFER_WALK, 0, "", "ro"), -ENOTDIR);
}

Test(visibility, root_reaches_files_whoever_owns_them)
{
	struct stat status;

	if (geteuid() != 0)
		cr_skip_test("needs root");
	make_directory("rw/theirs", 0700);
	make_file("rw/theirs/file", 0600);
	cr_assert_eq(chown("rw/theirs", 7, 8), 0);
	cr_assert_eq(chown("rw/theirs/file", 7, 8), 0);
	rig_start(NULL);

	cr_assert_eq(ask(GOFER_OPEN_FOR_WRITING, RW, "theirs file", ""), 0);
	cr_assert(rig.call.reply.subject.uid == 7 && rig.call.reply.subject.gid == 8);
	prepare(GOFER_CREATE, RW, "theirs", "new")->mode = S_IFREG | 0600;
	rig.call.request.gid = 9;
	cr_assert_eq(send_call(), 0);
	cr_assert_eq(stat("rw/theirs/new", &status), 0);
	cr_assert(status.st_uid == 0 && status.st_gid == 9);
}

static const struct gofer_attributes *attributes_of(const char *name)
{
	cr_assert_eq(ask(GOFER_WALK, RO, name, ""), 0);
	return &rig.call.reply.subject;
}

Test(visibility, an_ordinary_user_sees_its_own_files_as_the_guests_and_others_as_roots)
{
	if (geteuid() != 0)
		cr_skip_test("making other users' files needs root");
	make_file("ro/foreign", 0640);
	make_file("ro/shared", 0660);
	cr_assert_eq(chown("ro/foreign", 7, 8), 0);
	cr_assert_eq(chown("ro/shared", 7, ORDINARY_SECOND_GROUP), 0);
	rig_become_ordinary_user();
	make_file("ro/own", 0600);
	rig_start(NULL);

	cr_assert(attributes_of("own")->uid == GUEST_ID && attributes_of("own")->gid == GUEST_ID);
	cr_assert(attributes_of("foreign")->uid == 0 && attributes_of("foreign")->gid == 0);
	cr_assert(attributes_of("shared")->uid == 0 && attributes_of("shared")->gid == GUEST_ID);
	cr_assert_eq(ask(GOFER_OPEN, RO, "shared", ""), 0);
	cr_assert_eq(ask(GOFER_OPEN, RO, "foreign", ""), -EACCES);
}
