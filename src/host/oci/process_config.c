#include "host/oci/process_config.h"

#include <limits.h>
#include <string.h>

#include "host/oci/report.h"
#include "host/oci/schema.h"
#include "host/options/options.h"
#include "host/text/capability_names.h"

#define DEFAULT_UMASK 022
#define OOM_ADJUSTMENT_BOUND 1000

#define LIMIT(name) [name] = #name

static const char *const limit_names[RLIM_NLIMITS] = {
	LIMIT(RLIMIT_AS),      LIMIT(RLIMIT_CORE),     LIMIT(RLIMIT_CPU),
	LIMIT(RLIMIT_DATA),    LIMIT(RLIMIT_FSIZE),    LIMIT(RLIMIT_LOCKS),
	LIMIT(RLIMIT_MEMLOCK), LIMIT(RLIMIT_MSGQUEUE), LIMIT(RLIMIT_NICE),
	LIMIT(RLIMIT_NOFILE),  LIMIT(RLIMIT_NPROC),    LIMIT(RLIMIT_RSS),
	LIMIT(RLIMIT_RTPRIO),  LIMIT(RLIMIT_RTTIME),   LIMIT(RLIMIT_SIGPENDING),
	LIMIT(RLIMIT_STACK),
};

static json_int_t number_at(const json_t *object, const char *path)
{
	return json_integer_value(json_at(object, path));
}

static int read_program(const json_t *process, struct process_config *config, struct error *error)
{
	JSON_EACH(argument, index, json_at(process, "args"))
		string_list_add(&config->command.arguments,
				string_copy(json_string_value(argument)));
	if (config->command.arguments.count == 0 || !config->command.arguments.items[0][0])
		return error_set(error, -EINVAL, "process.args: it must name a program");

	JSON_EACH(variable, index, json_at(process, "env")) {
		const char *text = json_string_value(variable);

		/* The text may be a secret, so the message leaves it out. */
		if (text[0] == '=' || !strchr(text, '='))
			return error_set(error, -EINVAL, "process.env[%zu]: expected NAME=VALUE",
					 index);
		environment_set(&config->command.environment, text);
	}
	config->command.program = config->command.arguments.items[0];
	config->command.directory = json_text_at(process, "cwd");
	return 0;
}

static int read_user(const json_t *process, struct process_config *config, struct error *error)
{
	struct command_identity *identity = &config->command.identity;
	const json_t *groups = json_at(process, "user.additionalGids");
	const json_t *umask = json_at(process, "user.umask");

	identity->uid = number_at(process, "user.uid");
	identity->gid = number_at(process, "user.gid");
	config->command.umask = umask ? json_integer_value(umask) : DEFAULT_UMASK;
	if (config->command.umask > 0777)
		return error_set(error, -EINVAL, "process.user.umask: expected at most 511 (0777)");
	identity->group_count = json_array_size(groups);
	if (identity->group_count > NGROUPS_MAX)
		return error_set(error, -E2BIG, "process.user.additionalGids: the limit is %d",
				 NGROUPS_MAX);
	identity->groups = must_have(calloc(identity->group_count + 1, sizeof(gid_t)));
	JSON_EACH(group, index, groups)
		identity->groups[index] = json_integer_value(group);
	return 0;
}

/* The specification asks for no more than a warning: an engine may know a later Linux. */
static uint64_t read_capabilities(const json_t *process, const char *set, json_t *warned_of)
{
	uint64_t bits = 0;

	JSON_EACH(item, index, json_at(json_at(process, "capabilities"), set)) {
		const char *name = json_string_value(item);

		bits |= capabilities_named(name);
		if (capabilities_named(name) || json_object_get(warned_of, name))
			continue;
		json_object_set_new(warned_of, name, json_true());
		report_warning("process.capabilities.%s[%zu]: there is no capability %s, so it is "
			       "not granted",
			       set, index, name);
	}
	return bits;
}

/* Linux grants no more than is `allowed`, and configurations that ask for more are common. */
static void narrow(uint64_t *bits, uint64_t allowed, const char *set, const char *needed)
{
	AUTO(text) struct text names = {0};

	for (int number = 0; capability_name(number); number++) {
		if (*bits & ~allowed & 1ULL << number)
			text_printf(&names, "%sCAP_%s", names.length ? ", " : "",
				    capability_name(number));
	}
	if (*bits & ~allowed)
		report_warning("process.capabilities.%s: what is not also in %s is not granted: %s",
			       set, needed, text_string(&names));
	*bits &= allowed;
}

static void read_privileges(const json_t *process, struct process_config *config)
{
	struct command_identity *identity = &config->command.identity;
	AUTO(json) json_t *warned_of = json_object();

	identity->bounding = read_capabilities(process, "bounding", warned_of);
	identity->effective = read_capabilities(process, "effective", warned_of);
	identity->inheritable = read_capabilities(process, "inheritable", warned_of);
	identity->permitted = read_capabilities(process, "permitted", warned_of);
	identity->ambient = read_capabilities(process, "ambient", warned_of);
	narrow(&identity->effective, identity->permitted, "effective", "permitted");
	narrow(&identity->inheritable, identity->bounding, "inheritable", "bounding");
	narrow(&identity->ambient, identity->permitted & identity->inheritable, "ambient",
	       "permitted and inheritable");
	identity->has_all_sets = true;
	identity->no_new_privileges = json_is_true(json_at(process, "noNewPrivileges"));
}

static int read_limits(const json_t *process, struct process_config *config, struct error *error)
{
	JSON_EACH(entry, index, json_at(process, "rlimits")) {
		const char *type = json_string_value(json_at(entry, "type"));
		struct rlimit limit = {number_at(entry, "soft"), number_at(entry, "hard")};
		size_t resource = 0;

		while (resource < RLIM_NLIMITS && strcmp(limit_names[resource], type) != 0)
			resource++;
		if (resource == RLIM_NLIMITS)
			return error_set(error, -EINVAL,
					 "process.rlimits[%zu].type: there is no limit %s", index,
					 type);
		if (config->command.limits_given & 1U << resource)
			return error_set(error, -EINVAL,
					 "process.rlimits[%zu].type: %s stands twice", index, type);
		if (limit.rlim_cur > limit.rlim_max)
			return error_set(error, -EINVAL,
					 "process.rlimits[%zu].soft: it is above the hard limit",
					 index);
		config->command.limits_given |= 1U << resource;
		config->command.limits[resource] = limit;
	}
	return 0;
}

int process_config_read(const json_t *process, struct process_config *config, struct error *error)
{
	json_int_t adjustment = number_at(process, "oomScoreAdj");

	if (adjustment < -OOM_ADJUSTMENT_BOUND || adjustment > OOM_ADJUSTMENT_BOUND)
		return error_set(error, -EINVAL, "process.oomScoreAdj: expected -%d to %d",
				 OOM_ADJUSTMENT_BOUND, OOM_ADJUSTMENT_BOUND);
	config->has_oom_adjustment = json_at(process, "oomScoreAdj");
	config->command.oom_adjustment = (int)adjustment;
	config->terminal = json_is_true(json_at(process, "terminal"));
	config->terminal_size.ws_row = MIN(number_at(process, "consoleSize.height"), USHRT_MAX);
	config->terminal_size.ws_col = MIN(number_at(process, "consoleSize.width"), USHRT_MAX);
	TRY(read_program(process, config, error));
	TRY(read_user(process, config, error));
	read_privileges(process, config);
	return read_limits(process, config, error);
}

void process_config_cleanup(struct process_config *config)
{
	string_list_cleanup(&config->command.arguments);
	string_list_cleanup(&config->command.environment);
	free(config->command.identity.groups);
	*config = (struct process_config){0};
}
