#include "host/images/token_service.h"

#include <string.h>

#include "base/string_list.h"

#define PUBLIC_REGISTRIES "docker.io=auth.docker.io,registry.gitlab.com=gitlab.com"

static bool parse_pair(const char *pair, struct host *registry, struct host *service)
{
	const char *equals = strchr(pair, '=');

	return equals && host_parse(pair, equals - pair, registry) &&
	       host_parse(equals + 1, strlen(equals + 1), service);
}

int token_service_find(const char *registry, struct fetcher_settings *settings, struct error *error)
{
	AUTO(string)
	char *pairs = string_format(PUBLIC_REGISTRIES ",%s", getenv(TOKEN_SERVICES_VARIABLE) ?: "");
	struct host wanted = {0};
	/* The fetcher explains a name that is no host. */
	bool is_host = host_parse(registry, strlen(registry), &wanted);

	for (char *rest = pairs, *pair; (pair = strtok_r(rest, ", \t\r\n", &rest));) {
		struct host named = {0}, its_service = {0};

		if (!parse_pair(pair, &named, &its_service))
			return error_set(error, -EINVAL,
					 TOKEN_SERVICES_VARIABLE
					 ": expected REGISTRY=HOST, not \"%.300s\"",
					 pair);
		if (is_host && host_equal(&named, &wanted) && named.port == wanted.port) {
			settings->token_service = its_service;
			settings->has_token_service = true;
		}
	}
	return 0;
}
