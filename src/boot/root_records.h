#pragma once

struct filesystem;

/*
 * Sends a root as wire/tree_records.h describes, without what is mounted on it. Nothing else runs
 * meanwhile, so the files are those of one moment.
 */
void root_records_send(int channel, struct filesystem *fs);
