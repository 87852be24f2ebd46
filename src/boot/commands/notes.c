#include "boot/commands/notes.h"

#include <poll.h>

#include "base/log_output.h"
#include "boot/commands/command.h"

static struct {
	uint64_t addressee; /* while a note is written for another command than the current one */
	struct refusals_shown refusals_shown;
	unsigned limits_told, limits_recorded; /* a bit for each enum limit_kind */
} notes;

uint64_t notes_current_command(void)
{
	return task_current() ? task_current()->process->command : 0;
}

static struct command *listening(uint64_t id)
{
	struct command *command = id ? command_find(id) : NULL;

	return command && command->notes_fd >= 0 ? command : NULL;
}

/* One command's stalled reader must not hold up the others, so this never waits for it. */
static void route(void *unused, const char *line, size_t length)
{
	const struct command *command = listening(notes.addressee ?: notes_current_command());
	struct pollfd room = {command ? command->notes_fd : -1, POLLOUT};

	if (!command || ppoll(&room, 1, &(struct timespec){0}, NULL) <= 0 ||
	    write(room.fd, line, length) < 0)
		log_write(line, length);
}

void notes_attach(void)
{
	log_divert(route, NULL);
}

void notes_show_refusal(const struct refusal *refusal, uint64_t command)
{
	struct command *listener = listening(command);

	notes.addressee = command;
	refusal_show(refusal, listener ? &listener->refusals_shown : &notes.refusals_shown);
	notes.addressee = 0;
}

bool notes_report_limit(enum limit_kind kind)
{
	struct command *command = listening(notes_current_command());
	unsigned *told = command ? &command->limits_told : &notes.limits_told;
	bool is_news = !(*told & 1U << kind);

	if (!(notes.limits_recorded & 1U << kind))
		notice_send((struct notice){NOTICE_LIMIT, kind}, NULL, 0);
	notes.limits_recorded |= 1U << kind;
	*told |= 1U << kind;
	return is_news;
}
