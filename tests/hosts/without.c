/*
 * without RULE... -- PROGRAM [ARG...]
 *
 * Runs a program under a seccomp filter that takes features of the host away. A rule is
 *
 *	CALL=ERRNO			the call fails
 *	CALL:INDEX&MASK==VALUE=ERRNO	it fails if (argument INDEX & MASK) == VALUE
 *	'*'=ERRNO			every call that no rule names fails; this must come first
 *
 * All but CALL are numbers. An ERRNO of 0 allows the call.
 */
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_BAD_RULE 99

static uint32_t action_of(const char *rule)
{
	const char *equals = strrchr(rule, '=');
	long code = equals ? strtol(equals + 1, NULL, 10) : 0;

	return code ? SCMP_ACT_ERRNO(code) : SCMP_ACT_ALLOW;
}

static int add_rule(scmp_filter_ctx filter, char *rule)
{
	uint32_t action = action_of(rule);
	char *rest = rule + strcspn(rule, ":=");
	struct scmp_arg_cmp condition = {.op = SCMP_CMP_MASKED_EQ};
	unsigned conditions = *rest == ':';

	*rest = '\0';
	if (conditions) {
		condition.arg = strtoul(rest + 1, &rest, 0);
		condition.datum_a = strtoull(rest + strlen("&"), &rest, 0);
		condition.datum_b = strtoull(rest + strlen("=="), &rest, 0);
	}
	return seccomp_rule_add_array(filter, action, seccomp_syscall_resolve_name(rule),
				      conditions, &condition);
}

int main(int count, char **arguments)
{
	char **next = arguments + 1;
	uint32_t others = count > 1 && **next == '*' ? action_of(*next++) : SCMP_ACT_ALLOW;
	scmp_filter_ctx filter = seccomp_init(others);

	/* A 32-bit call of a guest is the sandbox's to catch. */
	seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
	for (; *next && strcmp(*next, "--") != 0; next++) {
		if (add_rule(filter, *next) < 0) {
			fprintf(stderr, "without: bad rule for %s\n", *next);
			return EXIT_BAD_RULE;
		}
	}
	if (*next && next[1] && seccomp_load(filter) == 0)
		execvp(next[1], next + 1);
	perror("without");
	return EXIT_BAD_RULE;
}
