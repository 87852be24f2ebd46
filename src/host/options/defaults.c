#include "host/options/defaults.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/images/defaults.h"
#include "host/view/view.h"

#define DEFAULT_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static bool passes_by_default(const char *assignment, const struct run_options *options)
{
	static const char *const patterns[] = {"TERM=*", "LANG=*", "LANGUAGE=*", "LC_*=*"};

	/* An image has its own locales, or none. */
	if (options->image)
		return fnmatch("TERM=*", assignment, 0) == 0;
	/* The host's PATH says nothing about another root. */
	if (has_prefix(assignment, "PATH="))
		return !options->rootfs;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		if (fnmatch(patterns[i], assignment, 0) == 0)
			return true;
	}
	return false;
}

/* The flags come last, so they win. */
static int build_process(const struct run_options *options, const struct stored_image *image,
			 const char *home, struct sandbox_spec *spec, struct error *error)
{
	struct string_list *environment = &spec->environment;

	string_list_add(environment, string_copy(DEFAULT_PATH));
	string_list_add(environment, string_format("HOME=%s", home));
	for (char **variable = environ; *variable; variable++) {
		if (!options->is_for_others && passes_by_default(*variable, options))
			environment_set(environment, *variable);
	}
	if (options->image)
		TRY(image_describe_process(image, options, spec, error));
	for (size_t i = 0; i < options->given.environment.count; i++)
		environment_set(environment, options->given.environment.items[i]);
	return 0;
}

static gid_t guest_gid(const struct run_options *options, const struct host_users *users)
{
	if (options->has_gid)
		return options->given.gid;
	if (!options->has_uid)
		return getegid();
	return users->home && !options->rootfs ? users->gid : options->given.uid;
}

/* Moves over all that the flags settle alone. What is left has defaults to be merged with. */
static void move_settled(struct sandbox_spec *given, struct sandbox_spec *spec)
{
	*spec = *given;
	*given = (struct sandbox_spec){
		.view = TAKE(spec->view),
		.view_count = spec->view_count,
		.environment = spec->environment,
		.directory = TAKE(spec->directory),
		.uid = spec->uid,
		.gid = spec->gid,
	};
	spec->view_count = 0;
	spec->environment = (struct string_list){0};
}

int run_options_to_spec(struct run_options *options, struct sandbox_spec *spec, struct error *error)
{
	AUTO(host_users) struct host_users users = {0};
	AUTO(stored_image) struct stored_image image = {0};

	if (options->image)
		TRY(image_find_for_run(options, &image, error));
	else if (options->needs_program && !options->given.program)
		return error_set(error, -EINVAL, "no program to run; see 'sentry run --help'");
	move_settled(&options->given, spec);
	spec->uid = options->has_uid ? options->given.uid : geteuid();
	host_users_read(spec->uid, &users);
	spec->gid = guest_gid(options, &users);

	AUTO(string) char *home = home_choose(options, &users, options->image ? 0 : spec->uid);
	TRY(build_process(options, &image, home, spec, error));
	return run_view_build(options, &users, &image, home, spec, error);
}

int named_options_to_spec(struct run_options *options, struct sandbox_spec *spec,
			  struct error *error)
{
	options->given.is_named = true;
	return run_options_to_spec(options, spec, error);
}
