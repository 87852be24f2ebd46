/* How much of one resource each user holds. */
#pragma once

#include "base/tree.h"

/* A zeroed tally is empty, and an empty one holds no memory. */
struct user_tally {
	struct tree users;
};

size_t user_tally_of(const struct user_tally *tally, uid_t user);
/* Returns 0 or -ENOMEM. It cannot fail for a user who already holds some. */
int user_tally_add(struct user_tally *tally, uid_t user, size_t amount);
void user_tally_subtract(struct user_tally *tally, uid_t user, size_t amount);
