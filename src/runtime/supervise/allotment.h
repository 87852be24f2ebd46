/* What the host's kernel enforces: the CPUs to run on, and a cgroup where one is delegated. */
#pragma once

#include "runtime/cgroup/cgroup.h"
#include "runtime/rules.h"

struct allotment {
	bool in_cgroup;
	struct cgroup group;
	struct cgroup_limits limits;
	int oom_events; /* readable when the host may have killed; or -1 */
	uint64_t kills_seen;
	int oom_score; /* the sentry's oom_score_adj, while that is raised; or -1 */
	char usual_oom_score[8];
};

void allotment_init(struct allotment *allotment);
/* Before the first fork. */
int allotment_prepare(struct allotment *allotment, const struct rules *rules, struct error *error);
/* Before the sentry has any child. */
int allotment_admit(struct allotment *allotment, pid_t sentry, struct error *error);
/* Once it has its template: makes the host kill any guest process before the sentry. */
void allotment_spare_sentry(struct allotment *allotment);

/* Both are 0 without a cgroup. */
uint64_t allotment_new_kills(struct allotment *allotment);
uint64_t allotment_peak_memory(const struct allotment *allotment);

void allotment_release(struct allotment *allotment);
