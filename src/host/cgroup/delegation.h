/* A sandbox's group inside the v2 group that its caller has been delegated. */
#pragma once

#include "host/cgroup/cgroup.h"

/*
 * As cgroup_open(), for a new group under the caller's own, if that is a v2 group delegated to it
 * with the controllers that `limits` needs. Otherwise returns false, having changed nothing. It may
 * move the caller to a leaf of its own, so call it before forking; cgroup_remove() undoes that.
 */
bool cgroup_open_delegated(struct cgroup *group, const char *root,
			   const struct cgroup_limits *limits);
/* The path that such a group would get, to be recorded before it is made; or NULL. Free it. */
char *cgroup_foresee_delegated_path(void);
/* Changes nothing, and says why that would fail for a caller that is this many processes. */
int cgroup_check_delegation(const char *root, const struct cgroup_limits *limits,
			    size_t own_processes, struct error *error);
/*
 * For a process that is to start many launchers. If it is alone in a scope that is delegated to it,
 * it moves to a leaf, and each launcher that starts there makes its group beside that leaf.
 */
void cgroup_share_delegated(const char *root);
/* For cgroup_remove(). */
void cgroup_step_out_of_leaf(const struct cgroup *group);
