#include "host/view/explain.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/quantity.h"
#include "host/launch/spill_supply.h"
#include "host/text/capability_names.h"

#define SUBJECT_WIDTH 36
#define STATE_WIDTH 14

/* The log escapes what a terminal would act on, and a project may have chosen these names. */
static void print_row(const char *subject, const char *state, const char *reason)
{
	AUTO(string)
	char *line =
		string_format("  %-*s %-*s %s", SUBJECT_WIDTH, subject, STATE_WIDTH, state, reason);

	log_line(line);
}

static void print_rows(const struct string_list *subjects, const char *state, const char *reason)
{
	for (size_t i = 0; i < subjects->count; i++)
		print_row(subjects->items[i], state, reason);
}

static void print_heading(const char *heading)
{
	log_line("");
	log_line(heading);
}

static const char *state_of(const struct view_entry *entry)
{
	switch (entry->kind) {
	case VIEW_READ_ONLY:
		return "read-only";
	case VIEW_READ_WRITE:
		return "writable";
	case VIEW_COPY_ON_WRITE:
	case VIEW_IMAGE:
		return "copy-on-write";
	case VIEW_TMPFS:
	case VIEW_DIRECTORY:
		return entry->origin ? "in memory" : "private";
	case VIEW_SYMLINK:
		return "symlink";
	default:
		return "generated";
	}
}

static void describe_entry(const struct view_entry *entry, FILE *text)
{
	fputs(entry->reason ?: entry->origin ?: "the sandbox's own", text);
	if (entry->reason && entry->origin)
		fprintf(text, "; mounted as %s mounts the project", entry->origin);
	if (entry->kind == VIEW_IMAGE)
		fprintf(text, " %s", entry->source);
	if (entry->kind == VIEW_SYMLINK)
		fprintf(text, "; to %s", entry->source);
	if (view_is_host_tree(entry) && strcmp(entry->source, entry->target) != 0)
		fprintf(text, "; the host's %s", entry->source);
	if (entry->noexec)
		fputs("; noexec", text);
	if (entry->public_only)
		fputs("; what any user may read", text);
	for (const char *const *name = entry->only_names; name && *name; name++)
		fprintf(text, "%s%s", name == entry->only_names ? "; only " : " ", *name);
}

static void explain_files(const struct sandbox_spec *spec)
{
	log_line("Files");
	for (size_t i = 0; i < spec->view_count; i++) {
		AUTO(string) char *reason = NULL;
		size_t length;
		FILE *text = must_have(open_memstream(&reason, &length));

		describe_entry(&spec->view[i], text);
		fclose(text);
		print_row(spec->view[i].target, state_of(&spec->view[i]), must_have(reason));
	}
}

static void explain_guarded_files(const struct sandbox_spec *spec)
{
	const struct rules *rules = &spec->rules;

	print_heading("Host files that are kept from the guest");
	for (size_t i = 0; i < spec->hidden.count; i++)
		print_row(spec->hidden.items[i], "hidden", spec->hidden_reasons.items[i]);
	print_rows(&rules->masks.trees, "masked", "credentials in it, such as .env, read as empty");
	print_rows(&rules->masks.revealed, "not masked", "--reveal, or git tracks it");
	for (size_t i = 0; i < spec->view_count; i++) {
		if (view_is_guarded(&spec->view[i]))
			print_row(spec->view[i].source, "protected",
				  "the files in it that the host would run, such as git's hooks");
	}
	print_rows(&rules->protect, "protected", "--protect, or another flag depends on it");
	for (size_t i = 0; i < rules->guard.count; i++) {
		if (rules->guard.marks[i].zone == ZONE_PROTECTED)
			print_row(rules->guard.marks[i].path, "protected",
				  "the host's settings or symlinks lead to it");
	}
	print_rows(&rules->unprotect, "not protected", "--unprotect");
}

static void explain_process(const struct sandbox_spec *spec)
{
	AUTO(string) char *ids = string_format("%u:%u", spec->uid, spec->gid);
	bool is_callers = spec->uid == geteuid() && spec->gid == getegid();

	print_heading("Process");
	print_row("user", ids,
		  spec->view[0].kind == VIEW_IMAGE ? "the image's, or --user"
		  : is_callers			   ? "your own"
						   : "--user");
	print_row(spec->directory, "directory", "where it starts");
	for (size_t i = 0; i < spec->environment.count; i++) {
		const char *assignment = spec->environment.items[i];
		AUTO(string) char *name = must_have(strndup(assignment, strcspn(assignment, "=")));
		const char *callers = getenv(name);
		bool same = callers && strcmp(callers, assignment + strlen(name) + 1) == 0;

		print_row(name, "variable", same ? "as you have it" : "set for the guest");
	}
	for (size_t i = 0; capability_name(i); i++) {
		bool held = spec->capabilities & CAPABILITY_BIT(i);

		if (held != !!(DEFAULT_CAPABILITIES & CAPABILITY_BIT(i)))
			print_row(capability_name(i), held ? "added" : "dropped",
				  held ? "--cap-add" : "--cap-drop");
	}
	print_rows(&spec->rules.allow_exec, "may be run", "--allow-exec; nothing else may");
	print_rows(&spec->rules.deny_syscall, "denied", "--deny-syscall");
	print_row("terminal", spec->rules.unfiltered_terminal ? "unfiltered" : "filtered",
		  spec->rules.unfiltered_terminal ? "--unfiltered-terminal" : "by default");
}

static void explain_network(const struct sandbox_spec *spec)
{
	print_heading("Network");
	print_row("loopback", "its own", "always");
	if (spec->netns)
		print_row(spec->netns, "taken over", "--netns");
	for (size_t i = 0; i < spec->egress.count; i++) {
		AUTO(string) char *flag = string_copy(spec->egress.items[i]);
		char *value = strchrnul(flag, '=');

		if (*value)
			*value++ = '\0';
		print_row(value, "granted", flag);
	}
	if (!spec->netns)
		print_row("anything else", "blocked", "by default");
}

static void print_limit(const char *name, bool is_given, const char *value, const char *otherwise)
{
	AUTO(string) char *flag = string_format("--%s", name);

	print_row(name, is_given || !otherwise ? value : otherwise, is_given ? flag : "by default");
}

static void explain_limits(const struct limits *limits)
{
	AUTO(string) char *cpus = string_format("%g", (double)limits->milli_cpus / MILLI_PER_CPU);
	AUTO(string) char *pids = string_format("%lu", limits->pids ?: DEFAULT_PIDS);
	uint64_t host_memory = host_memory_bytes(), room = 0;
	AUTO(string) char *spill = spill_find_directory(&room);
	uint64_t disk = spill ? limits->disk ?: room : limits_file_memory(limits, host_memory);

	print_heading("Limits");
	print_limit("timeout", limits->timeout, format_duration(limits->timeout).text, "none");
	print_limit("memory", limits->memory, format_size(limits_memory(limits, host_memory)).text,
		    NULL);
	print_limit("disk", limits->disk, format_size(disk).text, NULL);
	print_row("written files", spill ? "spill" : "in memory",
		  spill ?: "no local disk can be written to");
	print_limit("cpus", limits->milli_cpus, cpus, "all");
	print_limit("pids", limits->pids, pids, NULL);
	print_limit("max-output", limits->max_output, format_size(limits->max_output).text, "none");
}

static void explain_records(const struct sandbox_spec *spec)
{
	const struct {
		const char *flag, *path;
	} records[] = {{"--changes", spec->rules.changes},
		       {"--audit", spec->rules.audit},
		       {"--report", spec->rules.report},
		       {"--pcap", spec->pcap}};

	print_heading("Records");
	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		if (records[i].path)
			print_row(records[i].path, "written", records[i].flag);
	}
	if (!spec->rules.changes)
		print_row("writes to copy-on-write mounts",
			  spec->is_named ? "kept to apply" : "thrown away", "by default");
}

void explain_sandbox(const struct sandbox_spec *spec)
{
	log_set_fd(STDOUT_FILENO);
	explain_files(spec);
	explain_guarded_files(spec);
	explain_process(spec);
	explain_network(spec);
	explain_limits(&spec->rules.limits);
	explain_records(spec);
	log_set_fd(STDERR_FILENO);
}
