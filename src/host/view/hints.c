#include "host/view/hints.h"

#include <fnmatch.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path_text.h"
#include "gofer/credentials.h"
#include "host/protection/git_config.h"
#include "host/state/home.h"
#include "host/text/host_users.h"
#include "host/text/patterns.h"
#include "host/view/system_view.h"

#define MAX_MISSES 512
#define MAX_HINTS 3
#define MAX_PORTS_TRIED 16
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@,:="

/* clang-format off */
/* A hostile program could fail on purpose, to have us advise showing one of these. */
static const char *const secret_places[] = {
	"*/.ssh", "*/.gnupg", "*/.aws", "*/.azure", "*/.kube", "*/.docker", "*/.password-store",
	"*/.config", "*/.local", "*/.local/share", "*/.cargo", "*/.m2", "*/.gradle", "/etc", "/var",
	"*/.ssh/*", "*/.gnupg/*", "*/.aws/*", "*/.azure/*", "*/.kube/*", "*/.docker/*",
	"*/.password-store/*", "*/.config/gh*", "*/.config/gcloud*", "*/.mozilla*", "*/keyrings*",
	"*/.*credential*", "*/.*secret*", "*/.*token*", "*/.*auth*", "*/.*history", "*/.pgpass",
	"/etc/*shadow*", "/etc/ssh*", "/etc/ssl/*", "/etc/pki/*", "/etc/apt/*", "/etc/environment",
	"*npmrc", "*.pypirc", "*condarc*", "*/.yarnrc*", "*/pip.conf", "*/uv.toml", "*/.cargo/config*",
	"*/settings*.xml", "*/gradle.properties", "*/.config/go/env", "*/.curlrc", "*wgetrc",
	NULL,
};

/* Many programs look for these at every start, and do well without them. */
static const char *const usual_probes[] = {
	"/etc/resolv.conf", "/etc/host.conf", "/etc/machine-id", "/etc/ld.so.*", "/etc/selinux*",
	"/etc/gitconfig", "/etc/profile.d*", "/etc/default/*", "/etc/xdg*", "/etc/gnutls*", "/etc/gss*",
	"/etc/ccache.conf", "/etc/debconf.conf", "/etc/login.defs", "/run/*", "/var/run/*",
	"/var/cache/*", "/var/lib/dbus/*", "*/.git", "*/.gitconfig", "*/.config/git/*", "*/.bashrc",
	"*/.bash_*", "*/.profile", "*/.inputrc", "*/.terminfo*", "*/.cache", "*/.npm/*", "*/.fonts*",
	"*/.cargo/.*", "*/toolchains.xml",
	NULL,
};
/* clang-format on */

void hints_take(struct string_list *misses, const char *lines)
{
	AUTO(string) char *copy = string_copy(lines);

	for (char *rest = copy, *line;
	     misses->count < MAX_MISSES && (line = strsep(&rest, "\n"));) {
		if (*line)
			string_list_add(misses, string_copy(line));
	}
}

static bool is_safe_to_show(const char *path, const struct host_users *users)
{
	AUTO(string) char *state = NULL;
	struct error error;
	struct stat status;

	for (size_t i = 0; i < users->homes.count; i++) {
		if (path_is_within(users->homes.items[i], path))
			return false;
	}
	if (state_home_find(".", &state, &error) == 0 &&
	    (path_is_within(path, state) || path_is_within(state, path)))
		return false;
	if (stat(path, &status) < 0 || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
		return false;

	/* Settings that their owner keeps from other users are likely to hold a secret. */
	bool is_setting = strstr(path, "/.") || path_is_within(path, "/etc");
	return (!is_setting || (status.st_mode & S_IROTH)) &&
	       !system_view_belongs_to_kernel(path) && !matches_any(path, secret_places) &&
	       credential_kind_of(strrchr(path, '/') + 1) == CREDENTIAL_NONE;
}

/* The advice may be pasted into a shell. */
static char *as_shell_word(const char *path)
{
	if (!path[strspn(path, PLAIN_CHARACTERS)])
		return string_copy(path);
	return strchr(path, '\'') ? NULL : string_format("'%s'", path);
}

static void hint_at_path(const char *missed, const struct host_users *users,
			 struct string_list *told)
{
	AUTO(string) char *path = path_normalized("/", missed);
	AUTO(string) char *real = access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
	AUTO(string) char *word = as_shell_word(path);

	if (!real || !word || matches_any(path, usual_probes) || !is_safe_to_show(path, users) ||
	    !is_safe_to_show(real, users))
		return;
	for (size_t i = 0; i < told->count; i++) {
		if (path_is_within(path, told->items[i]) || path_is_within(told->items[i], path))
			return;
	}
	log_message("the program looked for %s, which is outside the sandbox; show it with --ro %s",
		    path, word);
	string_list_add(told, TAKE(path));
}

/* Reads one of the kernel's tables of sockets, so that no server sees a connection. */
static bool has_listener(const char *table, unsigned long port)
{
	AUTO(stream) FILE *file = fopen(table, "re");
	AUTO(string) char *line = NULL;
	AUTO(string) char *wanted = string_format("*: *:%04lX *:0000 %02X *", port, TCP_LISTEN);
	size_t room = 0;

	while (file && getline(&line, &room, file) > 0) {
		if (fnmatch(wanted, line, 0) == 0)
			return true;
	}
	return false;
}

static bool hint_at_port(const char *digits)
{
	unsigned long port = strtoul(digits, NULL, 10);

	if (!has_listener("/proc/net/tcp", port) && !has_listener("/proc/net/tcp6", port))
		return false;
	log_message(
		"the program found no server at localhost:%lu, since the sandbox has a loopback "
		"of its own; allow the host's with --allow-host localhost:%lu",
		port, port);
	return true;
}

void hints_print(const struct string_list *misses)
{
	AUTO(host_users) struct host_users users = {0};
	AUTO(string_list) struct string_list told = {0};
	size_t ports = 0, ports_tried = 0;

	if (misses->count > 0)
		host_users_read(geteuid(), &users);
	for (size_t i = 0; i < misses->count; i++) {
		const char *missed = misses->items[i];

		if (missed[0] == '/' && told.count < MAX_HINTS)
			hint_at_path(missed, &users, &told);
		else if (missed[0] == ':' && ports < MAX_HINTS && ports_tried++ < MAX_PORTS_TRIED)
			ports += hint_at_port(missed + 1);
	}
}
