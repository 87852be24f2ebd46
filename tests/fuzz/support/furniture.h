/* What a scripted guest finds in its sandbox at the start. */
#pragma once

#include "support/input.h"

struct caller;
struct kernel;

#define WORK "/tmp"

/* The smallest that loads. */
struct input minimal_program(void);
/* The programs in /, among them this one as /program, and the files that the phrases name. */
void furniture_make_files(struct caller *root, struct input program);
/* Returns a new descriptor of a small stored image, with some of the same names. */
int furniture_open_image(void);
/* An eth0 with addresses and routes. What is sent on it is dropped. */
void furniture_attach_link(struct kernel *kernel);
