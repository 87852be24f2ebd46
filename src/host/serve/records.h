/*
 * What the service knows of each of its sandboxes, in the state directory's serve/:
 *
 *   key      the API key, unless SENTRY_API_KEY gives one
 *   lock     see locks.h
 *   ID.json  a record, only ever replaced whole. The sandbox is the named one ID.
 *
 * A record is written before its sandbox starts and removed after that ends, so none is forgotten.
 */
#pragma once

#include "host/serve/service.h"
#include "host/state/host_process.h"
#include "host/text/json_reader.h"

/* The random part of an id. */
#define ID_BYTES 10UL

/* In the sandbox's directory, from before it is suspended until its commands are reclaimed. */
#define INVENTORY_FILE "kept.json"

enum record_stage {
	STAGE_STARTING,
	STAGE_POOLED, /* it runs, and is nobody's yet */
	STAGE_GIVEN,
};

/* A zeroed one is empty. It borrows all that it points to from `root`, or from whoever fills it. */
struct record {
	json_t *root;
	const char *id, *template;
	const char *token, *traffic_token;
	const char *pool_of; /* the service's `instance`, until it is given; then NULL */
	const char *idempotency_key;
	enum record_stage stage;
	struct host_process starter; /* the one of the service's that has added it */
	nanos started, end; /* of CLOCK_REALTIME. The end does not hold while it is paused. */
	nanos lifetime;	    /* as it was last asked for */
	uint64_t memory, milli_cpus, disk;
	bool has_network, has_own_secrets, has_fixed_user, has_public_ports, pauses_at_end,
		resumes_on_use;
	bool is_stowed; /* it is paused on the disk, and holds no memory */
	json_t *metadata, *environment;
	json_t *network; /* as network_as_shown() gives it */

	/* Not stored: what the sandbox itself was doing when the record was loaded. */
	bool is_alive, is_paused;
};

/* For a sandbox or a snapshot. Free it. */
char *service_new_id(const struct service *service);
bool is_sandbox_id(const char *text);
/* Never 0, and the same in every process. Ids are random, so no client can make two collide. */
uint32_t sandbox_id_digest(const char *id);
/* Free it. */
char *record_path(const struct service *service, const char *id);
/* -ENOENT if there is none. */
int record_load(const struct service *service, const char *id, struct record *record,
		struct error *error);
int record_save(const struct service *service, const struct record *record, struct error *error);
void record_cleanup(struct record *record);
/* Removes the sandbox, and then its record. */
int record_destroy(const struct service *service, const char *id, struct error *error);
/* Whether its owner can use it: it is given, lives, and has time left. */
bool record_is_in_use(const struct record *record);
/* record_load(), and -ENOENT unless it is in use. */
int record_load_in_use(const struct service *service, const char *id, struct record *record,
		       struct error *error);
/* The same, and -EEXIST if it is paused. */
int record_load_running(const struct service *service, const char *id, struct record *record,
			struct error *error);
/* Whether it is starting, and the process that was to finish that has died. */
bool record_is_abandoned(const struct record *record);

struct record_list {
	struct record *items;
	size_t count;
};

/* All that can be read. */
void records_load(const struct service *service, struct record_list *list);
void record_list_cleanup(struct record_list *list);
/* Removes what was written of a record by a process that was killed before it had saved it. */
void records_remove_drafts(const struct service *service);
