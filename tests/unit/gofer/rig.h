/* A real gofer on a scratch directory, and a client that can say anything to it. */
#pragma once

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gofer/client.h"

/* The exports, each a directory of that name in the test's working directory. */
enum {
	RO,
	RW,
	PUBLIC,
	CHOSEN,
	EXPORT_COUNT
};
#define SLOT EXPORT_COUNT /* the first handle that a client may fill */

/* Whoever runs the tests is shown so, unless that is root. */
#define GUEST_ID 4242
#define ORDINARY_SECOND_GROUP 54322

extern struct rig {
	char directory[64];
	pid_t gofer;
	int socket;
	struct gofer_client *client;
	struct gofer_call call; /* the last one */
	struct error error;
} rig;

/* Makes and enters the scratch directory. */
void rig_prepare(void);
void rig_finish(void);
/* Does nothing unless the tests run as root. Call it before making any file. */
void rig_become_ordinary_user(void);

/* CHOSEN shows only "shown", "link" and "absent". `hidden` is relative, and ends in NULL. */
void rig_start(const char *const *hidden);
/* Starts a gofer, and leaves the greeting unread. */
void rig_spawn(const struct gofer_config *config);
int rig_connect(void);

void make_file(const char *path, mode_t mode);
void make_directory(const char *path, mode_t mode);
bool exists(const char *path);

/* Starts rig.call. In `path` and `names`, a space separates one name from the next. */
struct gofer_request *prepare(enum gofer_operation operation, uint32_t handle, const char *path,
			      const char *names);
int send_call(void);
int ask(enum gofer_operation operation, uint32_t handle, const char *path, const char *names);
int create(uint32_t handle, const char *name, mode_t mode);
/* Puts what `path` leads to in a slot. */
void hold(uint32_t handle, const char *path, uint32_t slot);
/* The sorted names, separated by spaces. */
const char *list(uint32_t handle, const char *path);
