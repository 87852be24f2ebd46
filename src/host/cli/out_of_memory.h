/*
 * On the host's side a lack of memory ends the program, with a message. Anything else would pass
 * for an answer: a directory that cannot be opened has no keys to hide, and a path that cannot be
 * resolved has no credentials to mask.
 */
#pragma once

/* Makes that so for JSON, texts, and the calls of the C library that cmake/program.cmake wraps. */
void insist_on_memory(void);
