#include "host/serve/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

#define NOBODY 65534

static bool is_of_the_system(const char *name, uint32_t id)
{
	return (id < DEFAULT_USER_ID || id == NOBODY) && strcmp(name, DEFAULT_USER) != 0;
}

static void add_users(const struct sandbox_spec *spec, FILE *host, struct text *text)
{
	if (spec->uid != 0)
		text_printf(text, DEFAULT_USER ":x:%u:%u::/home/user:/bin/bash\n", spec->uid,
			    spec->gid);
	for (const struct passwd *user; (user = fgetpwent(host));) {
		if (is_of_the_system(user->pw_name, user->pw_uid))
			text_printf(text, "%s:x:%u:%u::%s:%s\n", user->pw_name, user->pw_uid,
				    user->pw_gid, user->pw_dir ?: "", user->pw_shell ?: "");
	}
}

static void add_groups(const struct sandbox_spec *spec, FILE *host, struct text *text)
{
	if (spec->gid != 0)
		text_printf(text, DEFAULT_USER ":x:%u:\n", spec->gid);
	for (const struct group *group; (group = fgetgrent(host));) {
		if (is_of_the_system(group->gr_name, group->gr_gid))
			text_printf(text, "%s:x:%u:\n", group->gr_name, group->gr_gid);
	}
}

static int replace(struct sandbox_spec *spec, const char *path,
		   void (*add)(const struct sandbox_spec *spec, FILE *host, struct text *text),
		   struct error *error)
{
	const struct view_entry *there = spec_view_at(spec, path);
	AUTO(text) struct text text = {0};

	if (!there || there->origin)
		return 0;

	FILE *host = fopen(path, "re");
	/* A guest could not read it either. */
	if (!host && (errno == ENOENT || errno == EACCES))
		return 0;
	if (host)
		add(spec, host, &text);

	int result = host && feof(host) ? 0 : error_from_errno(error, "cannot read %s", path);
	if (host)
		fclose(host);
	TRY(result);
	spec_add_view(spec,
		      &(struct view_entry){VIEW_TEXT, (char *)path, (char *)text_string(&text),
					   .reason = "the system's accounts, and the guest's"});
	return 0;
}

int accounts_replace(struct sandbox_spec *spec, struct error *error)
{
	TRY(replace(spec, "/etc/passwd", add_users, error));
	TRY(replace(spec, "/etc/group", add_groups, error));

	const struct view_entry *at_home = spec_view_at(spec, "/root");
	if (at_home && !at_home->origin && strcmp(at_home->target, "/") == 0)
		spec_add_view(spec, &(struct view_entry){VIEW_DIRECTORY, "/root", .mode = S_IRWXU,
							 .reason = "root's home"});
	spec_order_view(spec);
	return 0;
}
