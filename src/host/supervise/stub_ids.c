#include "host/supervise/stub_ids.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/string_list.h"
#include "host/state/listing.h"
#include "host/supervise/proc_text.h"
#include "host/supervise/stub_list.h"

static pid_t *slot(pid_t *cache, pid_t number)
{
	return &cache[(unsigned)number % REMEMBERED_IDS];
}

/* NSpid ends with the number in the innermost namespace. */
static pid_t read_inner(pid_t outer)
{
	char text[PROC_FILE_BYTES];
	char *line = proc_read(outer, "status", text) ? strstr(text, "\nNSpid:") : NULL;

	if (!line)
		return 0;
	*strchrnul(line + 1, '\n') = '\0';

	const char *last = strrchr(line, '\t');
	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

static pid_t search(struct stub_ids *ids, const struct stub_list *candidates, pid_t wanted,
		    bool only_unseen)
{
	for (size_t i = 0; i < candidates->count; i++) {
		pid_t outer = candidates->pids[i];

		if (only_unseen && *slot(ids->outer_of, *slot(ids->inner_of, outer)) == outer)
			continue;

		pid_t inner = read_inner(outer);
		*slot(ids->inner_of, outer) = inner;
		*slot(ids->outer_of, inner) = outer;
		if (inner == wanted)
			return outer;
	}
	return 0;
}

/* `threads` is the directory that lists the threads of a process, or NULL to find a process. */
static pid_t find(struct stub_ids *ids, const char *threads, pid_t sentry, pid_t inner)
{
	AUTO(stub_list) struct stub_list candidates = {0};
	pid_t known = *slot(ids->outer_of, inner);

	if (inner <= 0)
		return 0;
	if (is_stub(sentry, known) && read_inner(known) == inner)
		return known;
	if (threads)
		stub_list_read_directory(&candidates, sentry, threads);
	else
		stub_list_find(&candidates, sentry);

	pid_t found = search(ids, &candidates, inner, true);
	if (found)
		return found;
	/* The list may have missed it, or the host may have used a number of ours again. */
	if (!threads)
		stub_list_find(&candidates, sentry);
	return search(ids, &candidates, inner, false);
}

/* No other child of a launcher has further processes in its session. */
pid_t stub_ids_find_sentry(pid_t launcher)
{
	AUTO(listing) DIR *listing = opendir("/proc");
	pid_t found = 0;

	if (!listing)
		return 0;
	for (const struct dirent *entry; !found && (entry = readdir(listing));) {
		pid_t outer = (pid_t)strtol(entry->d_name, NULL, 10), leader = getsid(outer);
		char status[PROC_FILE_BYTES];

		if (is_stub(leader, outer) && proc_read(leader, "status", status) &&
		    proc_labelled(status, "\nPPid:") == (uint64_t)launcher)
			found = leader;
	}
	return found;
}

pid_t stub_ids_find_process(struct stub_ids *ids, pid_t sentry, pid_t inner)
{
	return find(ids, NULL, sentry, inner);
}

pid_t stub_ids_find_thread(struct stub_ids *ids, pid_t sentry, pid_t process, pid_t inner)
{
	AUTO(string) char *directory = string_format("/proc/%d/task", process);

	return find(ids, directory, sentry, inner);
}
