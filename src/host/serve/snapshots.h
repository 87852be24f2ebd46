/*
 * The service's snapshots, in its directory:
 *
 *   snapshots/ID/  one that a client has asked for, which serves as a template
 *   models/NAME/   a template's sandbox just after its preload, from which the others are copied
 */
#pragma once

#include "host/serve/records.h"

/* Where a sandbox comes from. */
struct ancestor {
	const struct template *template; /* the ceiling */
	char *saved;			 /* the directory of a client's snapshot, or NULL */
	json_t *about;			 /* of that */
};

/* By a template's name, or a snapshot's id or name. `ancestor` starts zeroed. */
int ancestor_find(const struct service *service, const char *name, struct ancestor *ancestor,
		  struct error *error);
void ancestor_cleanup(struct ancestor *ancestor);

/* What each says about itself, in the order of their ids. */
json_t *snapshots_load(const struct service *service);
/* Among those, by id or name. Borrowed, or NULL. */
json_t *snapshots_find(const json_t *all, const char *name);

/* Free these. */
char *snapshot_path(const struct service *service, const char *id);
char *model_path(const struct service *service, const struct template *template);
/* Those of this run of the service, or else those of all others. */
void models_remove(const struct service *service, bool own);
/* Those that were being made or deleted by a process that was killed. */
void snapshots_remove_drafts(const struct service *service);
