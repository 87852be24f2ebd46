#include "host/oci/seccomp_profile.h"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/base/seccomp.h"
#include "base/confine.h"
#include "base/host_fd.h"
#include "base/string_list.h"
#include "host/text/json_reader.h"
#include "wire/catalogue.h"

#define CALL_ARGUMENTS 6

#define SORT_INTO_A_TREE 2 /* a level of SCMP_FLTATR_CTL_OPTIMIZE */
#define MAX_ERRNO 4095

struct named {
	const char *name;
	uint32_t value;
};

/* SCMP_ACT_NOTIFY is missing: it would let a process of the host act for the guest. */
static const struct named actions[] = {
	{"SCMP_ACT_ALLOW", SCMP_ACT_ALLOW},
	{"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0)},
	{"SCMP_ACT_KILL", SCMP_ACT_KILL},
	{"SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS},
	{"SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD},
	{"SCMP_ACT_LOG", SCMP_ACT_LOG},
	{"SCMP_ACT_TRACE", SCMP_ACT_TRACE(0)},
	{"SCMP_ACT_TRAP", SCMP_ACT_TRAP},
	{0},
};

static const struct named operators[] = {
	{"SCMP_CMP_EQ", SCMP_CMP_EQ}, {"SCMP_CMP_GE", SCMP_CMP_GE},
	{"SCMP_CMP_GT", SCMP_CMP_GT}, {"SCMP_CMP_LE", SCMP_CMP_LE},
	{"SCMP_CMP_LT", SCMP_CMP_LT}, {"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ},
	{"SCMP_CMP_NE", SCMP_CMP_NE}, {0},
};

/* Neither changes what a filter allows. */
static const struct named flags[] = {
	{"SECCOMP_FILTER_FLAG_SPEC_ALLOW"},
	{"SECCOMP_FILTER_FLAG_TSYNC"},
	{0},
};

struct compiler {
	scmp_filter_ctx filter;
	uint32_t default_action;
	int highest_call; /* of those that the profile names */
};

static int within(const char *list, size_t index, int result, struct error *error)
{
	struct error cause = *error;

	return error_set(error, result, "%s[%zu].%s", list, index, cause.message);
}

static int look_up(const struct named *table, const json_t *name, const char *field,
		   uint32_t *value, struct error *error)
{
	TRY(json_expect(name, field, JSON_STRING, error));
	for (; table->name; table++) {
		if (strcmp(table->name, json_string_value(name)) == 0) {
			*value = table->value;
			return 0;
		}
	}
	return error_set(error, -EINVAL, "%s: \"%s\" is not supported", field,
			 json_string_value(name));
}

static int read_action(const json_t *object, const char *field, const char *errno_field,
		       uint32_t *action, struct error *error)
{
	json_t *name, *number;

	TRY(json_require(object, field, JSON_STRING, &name, error));
	TRY(look_up(actions, name, field, action, error));
	TRY(json_find(object, errno_field, JSON_INTEGER, &number, error));

	json_int_t code = number ? json_integer_value(number) : EPERM;
	if (code < 0 || code > MAX_ERRNO)
		return error_set(error, -EINVAL, "%s: expected 0 to %d", errno_field, MAX_ERRNO);
	if (*action == SCMP_ACT_ERRNO(0) || *action == SCMP_ACT_TRACE(0))
		*action |= code;
	else if (number)
		return error_set(error, -EINVAL, "%s: %s gives no errno", errno_field,
				 json_string_value(name));
	return 0;
}

static int read_condition(const json_t *object, struct scmp_arg_cmp *condition, struct error *error)
{
	json_t *index, *name, *first, *second;
	uint32_t operation = 0;

	TRY(json_require(object, "index", JSON_INTEGER, &index, error));
	if ((uint64_t)json_integer_value(index) >= CALL_ARGUMENTS)
		return error_set(error, -EINVAL, "index: expected 0 to %d", CALL_ARGUMENTS - 1);
	TRY(json_require(object, "op", JSON_STRING, &name, error));
	TRY(look_up(operators, name, "op", &operation, error));
	TRY(json_require(object, "value", JSON_INTEGER, &first, error));
	TRY(json_find(object, "valueTwo", JSON_INTEGER, &second, error));
	*condition = (struct scmp_arg_cmp){json_integer_value(index), operation,
					   json_integer_value(first), json_integer_value(second)};
	return 0;
}

/* Negative for a call of another architecture. Our table may know calls newer than libseccomp. */
static int call_number(const char *name)
{
	int number = seccomp_syscall_resolve_name(name);

	return number >= 0 ? number : catalogue_call_number(name);
}

static bool repeats_an_argument(const struct scmp_arg_cmp *conditions, size_t count)
{
	unsigned seen = 0;

	for (size_t i = 0; i < count; i++) {
		if (seen & 1U << conditions[i].arg)
			return true;
		seen |= 1U << conditions[i].arg;
	}
	return false;
}

static int add_call(struct compiler *compiler, int number, uint32_t action,
		    const struct scmp_arg_cmp *conditions, size_t count)
{
	compiler->highest_call = MAX(compiler->highest_call, number);
	if (number < 0 || action == compiler->default_action)
		return 0;
	if (!repeats_an_argument(conditions, count))
		return WHOLE_OR_ENOMEM(seccomp_rule_add_array(compiler->filter, action, number,
							      count, conditions));

	/* Profiles are written for runc, which then takes any one condition as enough. */
	for (size_t i = 0; i < count; i++)
		TRY(WHOLE_OR_ENOMEM(seccomp_rule_add_array(compiler->filter, action, number, 1,
							   &conditions[i])));
	return 0;
}

static void conditions_cleanup(struct scmp_arg_cmp **conditions)
{
	free(*conditions);
}

static int add_rule(struct compiler *compiler, const json_t *rule, struct error *error)
{
	json_t *names, *arguments, *item;
	uint32_t action = 0;
	size_t i;

	TRY(json_require(rule, "names", JSON_ARRAY, &names, error));
	if (json_array_size(names) == 0)
		return error_set(error, -EINVAL, "names: it must name a call");
	TRY(read_action(rule, "action", "errnoRet", &action, error));
	TRY(json_find(rule, "args", JSON_ARRAY, &arguments, error));

	size_t count = json_array_size(arguments);
	AUTO(conditions)
	struct scmp_arg_cmp *conditions = must_have(calloc(count + 1, sizeof(*conditions)));
	json_array_foreach(arguments, i, item) {
		if (read_condition(item, &conditions[i], error) < 0)
			return within("args", i, -EINVAL, error);
	}
	json_array_foreach(names, i, item) {
		TRY(json_expect(item, "names", JSON_STRING, error));

		const char *name = json_string_value(item);
		int result = add_call(compiler, call_number(name), action, conditions, count);
		if (result < 0)
			return error_set(error, result, "names: cannot add the rule for %s: %s",
					 name,
					 result == -EEXIST ? "an earlier one contradicts it"
							   : errno_text(result));
	}
	return 0;
}

/*
 * A call newer than the whole profile gets ENOSYS where the default would refuse it, as under runc.
 * The C library falls back to an older call on ENOSYS, and gives up on EPERM.
 */
static int export_program(const struct compiler *compiler, struct seccomp_profile *profile,
			  struct error *error)
{
	const struct sock_filter newer_calls[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, compiler->highest_call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ERRNO(ENOSYS)),
	};
	bool refuses = (compiler->default_action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;
	AUTO(fd) int file = memfd_create("seccomp", MFD_CLOEXEC);

	if (file < 0 || (refuses && write(file, newer_calls, sizeof(newer_calls)) < 0))
		return error_from_errno(error, "syscalls: cannot compile the rules");

	int result = WHOLE_OR_ENOMEM(seccomp_export_bpf(compiler->filter, file));
	if (result < 0)
		return error_set(error, result, "syscalls: cannot compile the rules: %s",
				 errno_text(result));

	off_t size = lseek(file, 0, SEEK_CUR);
	profile->length = size / sizeof(struct sock_filter);
	if (profile->length > BPF_MAXINSNS)
		return error_set(error, -E2BIG,
				 "syscalls: the rules need more than %d instructions",
				 BPF_MAXINSNS);
	profile->program = must_have(malloc(size));
	if (pread(file, profile->program, size, 0) != size)
		return error_from_errno(error, "syscalls: cannot compile the rules");
	return 0;
}

/* The sentry serves only the native calls, so `architectures` cannot add or take away any. */
static int compile(struct compiler *compiler, const json_t *seccomp,
		   struct seccomp_profile *profile, struct error *error)
{
	json_t *list, *item;
	uint32_t unused;
	size_t i;

	TRY(json_find(seccomp, "architectures", JSON_ARRAY, &list, error));
	TRY(json_find(seccomp, "flags", JSON_ARRAY, &list, error));
	json_array_foreach(list, i, item)
		TRY(look_up(flags, item, "flags", &unused, error));
	TRY(read_action(seccomp, "defaultAction", "defaultErrnoRet", &compiler->default_action,
			error));

	compiler->filter = must_have(seccomp_init(compiler->default_action));
	seccomp_attr_set(compiler->filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
	seccomp_attr_set(compiler->filter, SCMP_FLTATR_CTL_OPTIMIZE, SORT_INTO_A_TREE);
	TRY(json_find(seccomp, "syscalls", JSON_ARRAY, &list, error));
	json_array_foreach(list, i, item) {
		int result = add_rule(compiler, item, error);

		if (result < 0)
			return within("syscalls", i, result, error);
	}
	return export_program(compiler, profile, error);
}

int seccomp_profile_compile(const json_t *seccomp, struct seccomp_profile *profile,
			    struct error *error)
{
	struct compiler compiler = {0};
	struct error cause;

	*profile = (struct seccomp_profile){0};
	if (!seccomp || json_is_null(seccomp))
		return 0;
	TRY(json_expect(seccomp, "linux.seccomp", JSON_OBJECT, error));

	int result = compile(&compiler, seccomp, profile, &cause);
	if (compiler.filter)
		seccomp_release(compiler.filter);
	return result < 0 ? error_set(error, result, "linux.seccomp.%s", cause.message) : 0;
}

void seccomp_profile_cleanup(struct seccomp_profile *profile)
{
	free(profile->program);
	*profile = (struct seccomp_profile){0};
}

static json_t *names_of(const struct named *table)
{
	json_t *names = json_array();

	for (; table->name; table++)
		json_array_append_new(names, json_string(table->name));
	return names;
}

json_t *seccomp_profile_features(void)
{
	return json_pack("{sb so so s[s] so so}", "enabled", true, "actions", names_of(actions),
			 "operators", names_of(operators), "archs", ARCH_SECCOMP_NAME, "knownFlags",
			 names_of(flags), "supportedFlags", names_of(flags));
}
