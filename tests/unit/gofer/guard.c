/* Protected files, against a client that speaks the protocol itself. */
#include <stdlib.h>

#include "rig.h"

#define HELD 1

static void start(void)
{
	static const struct guard guard;

	rig_prepare();
	make_directory("rw/.git", 0755);
	make_directory("rw/.git/hooks", 0755);
	make_file("rw/.git/config", 0644);
	make_file("rw/file", 0644);

	char *path = realpath("rw", NULL);
	rig_spawn(&(struct gofer_config){
		.exports = &(struct gofer_export){path, .writable = true, .guard = &guard},
		.export_count = 1,
		.maps_all_ids = geteuid() == 0,
	});
	free(path);
	cr_assert_eq(rig_connect(), 0, "%s", rig.error.message);
}

TestSuite(guard, .init = start, .fini = rig_finish, .timeout = 20);

Test(guard, a_handle_remembers_that_its_file_is_protected)
{
	static const enum gofer_operation changes[] = {GOFER_OPEN_FOR_WRITING, GOFER_SET_ATTRIBUTES,
						       GOFER_SET_XATTR, GOFER_REMOVE_XATTR};

	hold(0, ".git config", HELD);
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		struct gofer_request *request = prepare(changes[i], HELD, "", "");

		if (changes[i] == GOFER_SET_XATTR || changes[i] == GOFER_REMOVE_XATTR) {
			rig.call.data = "user.a";
			request->data_length = sizeof("user.a");
		}
		cr_expect_eq(send_call(), -GOFER_EPROTECTED, "operation %d", changes[i]);
	}
	prepare(GOFER_LINK, 0, "", "alias")->other = HELD;
	cr_expect_eq(send_call(), -EXDEV);
	cr_expect_eq(ask(GOFER_OPEN, HELD, "", ""), 0);
	cr_expect_eq(ask(GOFER_OPEN_FOR_WRITING, 0, "file", ""), 0);
}

Test(guard, nothing_enters_a_protected_directory_that_is_held)
{
	hold(0, ".git hooks", HELD);
	cr_expect_eq(create(HELD, "pre-commit", S_IFREG | 0755), -GOFER_EPROTECTED);
	prepare(GOFER_RENAME, 0, "", "file pre-commit")->other = HELD;
	cr_expect_eq(send_call(), -GOFER_EPROTECTED_TARGET);
	hold(0, "file", HELD + 1);
	prepare(GOFER_LINK, HELD, "", "pre-commit")->other = HELD + 1;
	cr_expect_eq(send_call(), -GOFER_EPROTECTED);
	cr_expect_str_eq(list(HELD, ""), "");
}

Test(guard, an_exchange_is_checked_both_ways)
{
	make_directory("rw/node_modules", 0755);
	make_directory("rw/plain", 0755);

	struct gofer_request *request = prepare(GOFER_RENAME, 0, "", "plain node_modules");
	request->other = 0;
	request->flags = GOFER_EXCHANGE;
	cr_expect_eq(send_call(), -EXDEV);
}
