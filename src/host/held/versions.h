/*
 * Lists of versions of waiting changes. Any sandbox may replace the change that waits at a path, so
 * the path alone does not say whose it is. A list is sorted.
 */
#pragma once

#include "base/string_list.h"
#include "host/changes/change.h"

/* Call versions_sort() after the last one. */
void versions_add(struct string_list *versions, const struct change *change);
void versions_sort(struct string_list *versions);
bool versions_have(const struct string_list *versions, const struct change *change);
/* Drops those that are not in the set. */
void versions_keep_only(struct string_list *versions, const struct change_set *set);
