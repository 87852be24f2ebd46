#include "runtime/run_options.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/capability_names.h"
#include "runtime/path_text.h"

struct flag {
	const char *name;
	const char *value; /* what the help calls its value; NULL if it takes none */
	const char *help;
	/* Its message need not name the flag or the value. */
	int (*take)(struct run_options *options, const struct flag *flag, const char *value,
		    struct error *error);
	enum view_kind kind;
};

static int fail_with_errno(struct error *error)
{
	return error_set(error, -errno, "%s", errno_text(errno));
}

/* A path may hold colons too, so the split falls where the part before it exists. */
static const char *find_guest_part(const char *value)
{
	const char *last = NULL;

	if (access(value, F_OK) == 0)
		return NULL;
	for (const char *colon = value + strlen(value); colon-- > value;) {
		if (*colon != ':')
			continue;
		AUTO(string) char *host = must_have(strndup(value, colon - value));
		if (access(host, F_OK) == 0)
			return colon;
		if (!last && colon[1] == '/')
			last = colon;
	}
	return last;
}

static int check_guest_path(const char *path, struct error *error)
{
	if (path[0] != '/')
		return error_set(error, -EINVAL, "the guest's path must be absolute");
	return 0;
}

/* The name that the user knows a host path by, unless only the filesystem can tell. */
static char *own_path(const struct run_options *options, const char *path, const char *resolved)
{
	if (strstr(path, "..") || !options->host_directory)
		return string_copy(resolved);
	return path_normalized(options->host_directory, path);
}

static int take_host_tree(struct run_options *options, const struct flag *flag, const char *value,
			  struct error *error)
{
	const char *colon = find_guest_part(value);
	AUTO(string) char *host = must_have(strndup(value, colon ? colon - value : PTRDIFF_MAX));
	AUTO(string) char *source = realpath(host, NULL);
	struct stat status;

	if (!source || stat(source, &status) < 0)
		return fail_with_errno(error);
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL, "only a directory or a regular file can be shown");
	if (colon)
		TRY(check_guest_path(colon + 1, error));

	AUTO(string)
	char *target = colon ? path_normalized("/", colon + 1) : own_path(options, host, source);
	spec_add_view(&options->given, &(struct view_entry){
					       .kind = flag->kind,
					       .target = target,
					       .source = source,
					       .origin = flag->name,
					       .is_directory = S_ISDIR(status.st_mode),
				       });
	return 0;
}

static int take_tmpfs(struct run_options *options, const struct flag *flag, const char *value,
		      struct error *error)
{
	TRY(check_guest_path(value, error));

	AUTO(string) char *target = path_normalized("/", value);
	struct view_entry entry = {
		.kind = VIEW_TMPFS, .target = target, .origin = flag->name, .mode = S_ISVTX | 0777};
	spec_add_view(&options->given, &entry);
	return 0;
}

static int take_hide(struct run_options *options, const struct flag *flag, const char *value,
		     struct error *error)
{
	string_list_add(&options->hide, string_copy(value));
	return 0;
}

static int take_rootfs(struct run_options *options, const struct flag *flag, const char *value,
		       struct error *error)
{
	struct stat status;

	free(options->rootfs);
	options->rootfs = realpath(value, NULL);
	if (!options->rootfs || stat(options->rootfs, &status) < 0)
		return fail_with_errno(error);
	if (!S_ISDIR(status.st_mode))
		return error_set(error, -ENOTDIR, "%s", errno_text(ENOTDIR));
	return 0;
}

void environment_set(struct string_list *environment, const char *assignment)
{
	size_t prefix_length = strcspn(assignment, "=") + 1;

	for (size_t i = 0; i < environment->count; i++) {
		if (strncmp(environment->items[i], assignment, prefix_length) == 0) {
			free(environment->items[i]);
			environment->items[i] = string_copy(assignment);
			return;
		}
	}
	string_list_add(environment, string_copy(assignment));
}

static int take_env(struct run_options *options, const struct flag *flag, const char *value,
		    struct error *error)
{
	if (value[0] == '=')
		return error_set(error, -EINVAL, "the name is empty");
	if (strchr(value, '=')) {
		environment_set(&options->given.environment, value);
		return 0;
	}

	const char *inherited = getenv(value);
	if (inherited) {
		AUTO(string) char *assignment = string_format("%s=%s", value, inherited);
		environment_set(&options->given.environment, assignment);
	}
	return 0;
}

static int take_cwd(struct run_options *options, const struct flag *flag, const char *value,
		    struct error *error)
{
	free(options->given.directory);
	options->given.directory = string_copy(value);
	return 0;
}

/* Returns the text after the id, or NULL. The highest number means "no id" to Linux. */
static const char *parse_id(const char *text, uint32_t *id)
{
	char *end = NULL;
	unsigned long long number = strtoull(text, &end, 10);

	*id = number;
	return isdigit((unsigned char)text[0]) && number < UINT32_MAX ? end : NULL;
}

static int take_user(struct run_options *options, const struct flag *flag, const char *value,
		     struct error *error)
{
	const char *rest = parse_id(value, &options->given.uid);

	options->has_uid = true;
	options->has_gid = rest && *rest == ':';
	if (options->has_gid)
		rest = parse_id(rest + 1, &options->given.gid);
	if (!rest || *rest)
		return error_set(error, -EINVAL, "expected UID or UID:GID, as numbers below %u",
				 UINT32_MAX);
	return 0;
}

static int parse_capability(const char *name, uint64_t *bits, struct error *error)
{
	*bits = capabilities_named(name);
	if (!*bits)
		return error_set(error, -EINVAL, "no such capability; see capabilities(7)");
	return 0;
}

static int take_cap_add(struct run_options *options, const struct flag *flag, const char *value,
			struct error *error)
{
	uint64_t bits;

	TRY(parse_capability(value, &bits, error));
	options->given.capabilities |= bits;
	return 0;
}

static int take_cap_drop(struct run_options *options, const struct flag *flag, const char *value,
			 struct error *error)
{
	uint64_t bits;

	TRY(parse_capability(value, &bits, error));
	options->given.capabilities &= ~bits;
	return 0;
}

static int take_netns(struct run_options *options, const struct flag *flag, const char *value,
		      struct error *error)
{
	free(options->given.netns);
	options->given.netns = string_copy(value);
	return 0;
}

static int take_pcap(struct run_options *options, const struct flag *flag, const char *value,
		     struct error *error)
{
	free(options->given.pcap);
	options->given.pcap = string_copy(value);
	return 0;
}

static int take_strace(struct run_options *options, const struct flag *flag, const char *value,
		       struct error *error)
{
	options->given.strace = true;
	return 0;
}

static int take_help(struct run_options *options, const struct flag *flag, const char *value,
		     struct error *error)
{
	options->wants_help = true;
	return 0;
}

static int take_version(struct run_options *options, const struct flag *flag, const char *value,
			struct error *error)
{
	options->wants_version = true;
	return 0;
}

static const struct flag flags[] = {
	{"--ro", "PATH[:GUEST]", "show a host path, read-only", take_host_tree, VIEW_READ_ONLY},
	{"--rw", "PATH[:GUEST]", "show a host path; writes reach the host", take_host_tree,
	 VIEW_READ_WRITE},
	{"--cow", "PATH[:GUEST]", "show a host path; writes are thrown away", take_host_tree,
	 VIEW_COPY_ON_WRITE},
	{"--tmpfs", "GUEST", "add an empty directory in memory", take_tmpfs},
	{"--hide", "PATH", "keep a path out of the sandbox", take_hide},
	{"--rootfs", "DIR", "use DIR in place of the host's system directories", take_rootfs},
	{"--env", "NAME[=VALUE]", "set a variable, or pass on the host's", take_env},
	{"--cwd", "DIR", "start in this directory of the guest", take_cwd},
	{"--user", "UID[:GID]", "run as this user (default: yourself)", take_user},
	{"--cap-add", "NAME", "give the guest's root a capability, or ALL", take_cap_add},
	{"--cap-drop", "NAME", "take a capability, or ALL, from the guest's root", take_cap_drop},
	{"--netns", "PATH", "take over the interfaces of a network namespace", take_netns},
	{"--pcap", "FILE", "record the sandbox's traffic, for Wireshark", take_pcap},
	{"--strace", NULL, "print each system call on standard error", take_strace},
	{"--help", NULL, "print this help", take_help},
	{"--version", NULL, "print the version", take_version},
};

static const struct flag *find_flag(const char *argument)
{
	if (strcmp(argument, "-h") == 0)
		argument = "--help";

	size_t length = strcspn(argument, "=");
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		if (strncmp(flags[i].name, argument, length) == 0 && !flags[i].name[length])
			return &flags[i];
	}
	return NULL;
}

/* Returns how many arguments the flag used. */
static int take_flag(struct run_options *options, char *const *arguments, struct error *error)
{
	const struct flag *flag = find_flag(arguments[0]);
	const char *equals = strchr(arguments[0], '=');

	if (!flag)
		return error_set(error, -EINVAL, "unknown option %s; see 'sentry run --help'",
				 arguments[0]);
	if (!flag->value) {
		if (equals)
			return error_set(error, -EINVAL, "%s takes no value", flag->name);
		TRY(flag->take(options, flag, NULL, error));
		return 1;
	}

	const char *value = equals ? equals + 1 : arguments[1];
	if (!value || !value[0])
		return error_set(error, -EINVAL, "%s needs a value: %s", flag->name, flag->value);

	struct error cause;
	int result = flag->take(options, flag, value, &cause);
	if (result < 0)
		return error_set(error, result, "%s %.512s: %s", flag->name, value, cause.message);
	return equals ? 1 : 2;
}

int run_options_parse(struct run_options *options, char *const *arguments, struct error *error)
{
	options->given.capabilities = DEFAULT_CAPABILITIES;
	options->host_directory = getcwd(NULL, 0);

	while (*arguments && arguments[0][0] == '-' && strcmp(*arguments, "--") != 0)
		arguments += TRY(take_flag(options, arguments, error));
	if (*arguments && strcmp(*arguments, "--") == 0)
		arguments++;
	if (options->wants_help || options->wants_version)
		return 0;
	if (!*arguments)
		return error_set(error, -EINVAL, "no program to run; see 'sentry run --help'");

	options->given.program = string_copy(*arguments);
	for (; *arguments; arguments++)
		string_list_add(&options->given.arguments, string_copy(*arguments));
	return 0;
}

void run_options_cleanup(struct run_options *options)
{
	spec_cleanup(&options->given);
	string_list_cleanup(&options->hide);
	free(options->host_directory);
	free(options->rootfs);
}

void run_options_print_help(void)
{
	printf("Usage: sentry run [OPTION...] [--] PROGRAM [ARG...]\n\n"
	       "Runs PROGRAM in a sandbox. It sees the host's system directories and the current\n"
	       "directory, and what it writes is thrown away. It has no access to the host's\n"
	       "network, processes, home directories or environment.\n\n"
	       "Options:\n");
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		const struct flag *flag = &flags[i];
		AUTO(string)
		char *synopsis = string_format("%s %s", flag->name, flag->value ? flag->value : "");

		printf("  %-20s %s\n", synopsis, flag->help);
	}
	printf("\nThe exit status is PROGRAM's, or 128+N if signal N ended it, 127 if it was not\n"
	       "found, 126 if it cannot be run, and 125 if the sandbox itself failed.\n");
}
