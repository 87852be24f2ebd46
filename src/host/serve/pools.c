#include "host/serve/pools.h"

#include <sys/eventfd.h>

#include "base/audit.h"
#include "host/sandbox/kept/kept.h"
#include "host/serve/admission.h"
#include "host/serve/log.h"
#include "host/text/process_title.h"

#define POOL_CHECK_INTERVAL (10 * SECOND)

bool service_has_pools(const struct service *service)
{
	for (size_t i = 0; i < service->template_count; i++) {
		if (service->templates[i].pool > 0)
			return true;
	}
	return false;
}

/* Returns whether it has added a sandbox. */
static bool add_to_pool(const struct service *service, const struct template *template)
{
	struct error error;
	int result = template->pool ? sandbox_add_to_pool(service, template, &error) : 0;

	if (result < 0 && result != -EAGAIN)
		log_event("pool", json_pack("{so}", "error", json_from_bytes(error.message)));
	return result > 0;
}

void pools_keep_full(const struct service *service)
{
	set_process_title("sentry: pools");
	for (;;) {
		bool has_added = false;
		eventfd_t count;

		eventfd_read(service->pool_events, &count);
		for (size_t i = 0; i < service->template_count; i++)
			has_added |= add_to_pool(service, &service->templates[i]);
		if (!has_added)
			await_for_client(service->pool_events, POLLIN, -1,
					 clock_now() + POOL_CHECK_INTERVAL);
	}
}
