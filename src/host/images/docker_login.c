#include "host/images/docker_login.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "host/images/reference.h"
#include "host/text/json_reader.h"
#include "host/view/wildcards.h"

/* Docker keeps the login to its own registry under this name. */
#define DEFAULT_REGISTRY_KEY "https://index.docker.io/v1/"
#define TOKEN_USER "<token>"
#define MAX_AUTHORITIES 64

/* NULL if there is no home. */
static char *settings_directory(void)
{
	const char *named = getenv("DOCKER_CONFIG"), *home = getenv("HOME");

	if (named && *named)
		return string_copy(named);
	return home && *home ? string_format("%s/.docker", home) : NULL;
}

/* A key may be a whole URL. */
static bool names_registry(const char *key, const char *registry)
{
	const char *host = strstr(key, "://") ? strstr(key, "://") + strlen("://") : key;
	AUTO(string) char *name = must_have(strndup(host, strcspn(host, "/")));

	return strcasecmp(name, registry) == 0 || (strcmp(registry, DEFAULT_REGISTRY) == 0 &&
						   strcmp(name, "index." DEFAULT_REGISTRY) == 0);
}

static json_t *entry_for(json_t *table, const char *registry)
{
	const char *key;
	json_t *entry;

	json_object_foreach(table, key, entry) {
		if (names_registry(key, registry))
			return entry;
	}
	return NULL;
}

/* `user` may be NULL. */
static int keep(struct fetcher_settings *settings, enum credential_kind kind, const char *user,
		const char *secret, struct error *error)
{
	if (snprintf(settings->credential, sizeof(settings->credential), "%s%s%s", user ?: "",
		     user ? ":" : "", secret) >= (int)sizeof(settings->credential))
		return error_set(error, -E2BIG,
				 "the credentials that Docker has stored are too long");
	settings->credential_kind = kind;
	return 0;
}

static int run_helper(char *program, const char *question, struct text *answer)
{
	posix_spawn_file_actions_t actions;
	int input[2], output[2];
	pid_t pid;

	TRY(host_result(pipe2(input, O_CLOEXEC)));
	AUTO(fd) int its_input = input[0], to_it = input[1];
	TRY(host_result(pipe2(output, O_CLOEXEC)));
	AUTO(fd) int from_it = output[0], its_output = output[1];
	TRY(host_write_all(to_it, question, strlen(question)));
	fd_drop(&to_it);

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, its_input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, its_output, STDOUT_FILENO);
	/* Not in the project, where a relative entry of PATH would find the project's own. */
	posix_spawn_file_actions_addchdir_np(&actions, "/");
	int failure = posix_spawnp(&pid, program, &actions, NULL, (char *[]){program, "get", NULL},
				   environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		return -failure;
	fd_drop(&its_output);

	int result = host_read_all(from_it, JSON_MAX_FILE_BYTES, answer);
	fd_drop(&from_it);
	waitpid(pid, NULL, 0);
	return result;
}

/* One that has no credentials says so in prose, and a public image needs none. */
static int ask_helper(const char *helper, const char *registry, struct fetcher_settings *settings,
		      struct error *error)
{
	AUTO(string) char *program = string_format("docker-credential-%s", helper);
	AUTO(text) struct text answer = {0};
	bool is_default = strcmp(registry, DEFAULT_REGISTRY) == 0;
	int result = strchr(helper, '/')
			     ? -EINVAL
			     : run_helper(program, is_default ? DEFAULT_REGISTRY_KEY : registry,
					  &answer);

	if (result < 0)
		log_message("going on without credentials, since %s cannot be run: %s", program,
			    errno_text(result));

	AUTO(json) json_t *found = json_loads(text_string(&answer), 0, NULL);
	const char *user = json_string_at(found, "Username"),
		   *secret = json_string_at(found, "Secret");
	if (!*secret)
		return 0;
	if (strcmp(user, TOKEN_USER) == 0)
		return keep(settings, CREDENTIAL_REFRESH_TOKEN, NULL, secret, error);
	return keep(settings, CREDENTIAL_PASSWORD, user, secret, error);
}

static int take_entry(const json_t *entry, struct fetcher_settings *settings, struct error *error)
{
	if (*json_string_at(entry, "identitytoken"))
		return keep(settings, CREDENTIAL_REFRESH_TOKEN, NULL,
			    json_string_at(entry, "identitytoken"), error);
	if (*json_string_at(entry, "auth"))
		return keep(settings, CREDENTIAL_ENCODED_PASSWORD, NULL,
			    json_string_at(entry, "auth"), error);
	if (*json_string_at(entry, "password"))
		return keep(settings, CREDENTIAL_PASSWORD, json_string_at(entry, "username"),
			    json_string_at(entry, "password"), error);
	return 0;
}

int docker_login_find(const char *registry, struct fetcher_settings *settings, struct error *error)
{
	AUTO(string) char *directory = settings_directory();
	AUTO(string) char *path = directory ? string_format("%s/config.json", directory) : NULL;
	AUTO(json) json_t *stored = NULL;

	if (!path || access(path, F_OK) < 0)
		return 0;
	/* The parser's own message would quote the file, which holds passwords. */
	if (json_read_file(path, &stored, error) < 0)
		return error_set(error, -EINVAL, "%.500s cannot be read, or is not a JSON object",
				 path);

	const char *helper =
		json_string_value(entry_for(json_object_get(stored, "credHelpers"), registry))
			?: json_string_at(stored, "credsStore");
	if (*helper)
		TRY(ask_helper(helper, registry, settings, error));
	if (settings->credential_kind != CREDENTIAL_NONE)
		return 0;
	return take_entry(entry_for(json_object_get(stored, "auths"), registry), settings, error);
}

void docker_list_authorities(const char *registry, struct string_list *files)
{
	AUTO(string) char *own = settings_directory();
	const char *const directories[] = {"/etc/docker", own};

	for (size_t i = 0; i < ARRAY_SIZE(directories) && directories[i]; i++) {
		AUTO(string) char *path = string_format("%s/certs.d/%s", directories[i], registry);

		wildcards_expand(path, "*.crt", MAX_AUTHORITIES, files);
	}
}
