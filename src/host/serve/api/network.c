#include "host/serve/api/network.h"

#include "base/heap.h"
#include "base/host_fd.h"
#include "base/text.h"
#include "egress/inspect/secrets.h"
#include "host/sandbox/named/control.h"
#include "host/serve/api/ceiling.h"
#include "host/serve/locks.h"
#include "host/serve/templates.h"

#define ALL_TRAFFIC "0.0.0.0/0"
#define ALLOW_HOST "--allow-host="
#define HTTP_PORT 80
#define HTTPS_PORT 443
#define MAX_HOSTS 256
#define MAX_HOST_LENGTH 300

/*
 * An address must stand in the ceiling as it is: to name a private one is what grants it. A name
 * never leads to a private address unless the ceiling pins it.
 */
static bool is_under_ceiling(const struct string_list *ceiling, const char *host)
{
	AUTO(egress_policy) struct egress_policy policy = {0};
	struct host_rule rule;
	struct error error;

	for (size_t i = 0; i < ceiling->count; i++) {
		if (has_prefix(ceiling->items[i], ALLOW_HOST) &&
		    strcmp(ceiling->items[i] + strlen(ALLOW_HOST), host) == 0)
			return true;
	}
	if (ceiling->count == 0 || egress_policy_build(&policy, ceiling->items, &error) < 0 ||
	    host_rule_parse(host, &rule, &error) < 0 || !rule.host.name[0] ||
	    (rule.subdomains && !policy.all_public))
		return false;

	/* With a pin or a range beside it, a name and such a port could lead to a private address.
	 */
	if (rule.host.port && !is_web_port(rule.host.port) &&
	    policy.pins.count + policy.allowed.count > 0)
		policy.all_public = false;

	const uint16_t ports[] = {rule.host.port ?: HTTP_PORT, rule.host.port ?: HTTPS_PORT};
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		rule.host.port = ports[i];
		if (policy_grant_unresolved(&policy, &rule.host) < GRANT_NAME)
			return false;
	}
	return true;
}

static bool lists_host(const json_t *hosts, const char *host)
{
	for (size_t i = 0; i < json_array_size(hosts); i++) {
		if (strcmp(json_string_value(json_array_get(hosts, i)) ?: "", host) == 0)
			return true;
	}
	return false;
}

/* Whether a setting of the ceiling has a use among these rules. Such a setting grants no host. */
static bool goes_with(const struct egress_policy *rules, const char *setting)
{
	AUTO(egress_policy) struct egress_policy alone = {0};

	if (egress_policy_set(&alone, setting, &(struct error){0}) < 0)
		return false;
	if (alone.pins.count > 0)
		return policy_allows_name(rules, alone.pins.items[0].name);
	if (alone.secrets.count > 0) {
		struct host host = alone.secrets.items[0].rule.host;

		host.port = host.port ?: HTTPS_PORT;
		return policy_grant_unresolved(rules, &host) >= GRANT_NAME;
	}
	return alone.ca_files.count > 0;
}

static void narrow_to(const struct string_list *ceiling, const json_t *hosts,
		      struct narrowing *narrowing)
{
	AUTO(egress_policy) struct egress_policy rules = {0};

	narrowing->has_own_egress = true;
	for (size_t i = 0; i < json_array_size(hosts); i++) {
		char *setting =
			string_format(ALLOW_HOST "%s", json_string_value(json_array_get(hosts, i)));

		string_list_add(&narrowing->egress, setting);
		egress_policy_set(&rules, setting, &(struct error){0});
	}
	for (size_t i = 0; i < ceiling->count && json_array_size(hosts) > 0; i++) {
		if (goes_with(&rules, ceiling->items[i]))
			string_list_add(&narrowing->egress, string_copy(ceiling->items[i]));
	}
}

/* They are recorded, and a record must stay small. */
static int check_host(const char *host, const char *key, struct error *error)
{
	if (strlen(host) > MAX_HOST_LENGTH)
		return error_set(error, -EINVAL, "%s: %.100s... is too long for a host", key, host);
	return 0;
}

static int check_hosts(const json_t *hosts, const char *key, struct error *error)
{
	if (json_array_size(hosts) > MAX_HOSTS)
		return error_set(error, -E2BIG, "%s has more than %d hosts", key, MAX_HOSTS);
	for (size_t i = 0; i < json_array_size(hosts); i++) {
		TRY(json_expect(json_array_get(hosts, i), key, JSON_STRING, error));
		TRY(check_host(json_string_value(json_array_get(hosts, i)), key, error));
	}
	return 0;
}

static int read_hosts(const struct string_list *ceiling, const json_t *network, bool denies_all,
		      struct narrowing *narrowing, struct error *error)
{
	json_t *allowed, *denied, *item;
	size_t i;

	TRY(json_find(network, "allowOut", JSON_ARRAY, &allowed, error));
	TRY(json_find(network, "denyOut", JSON_ARRAY, &denied, error));
	TRY(check_hosts(allowed, "allowOut", error));
	TRY(check_hosts(denied, "denyOut", error));
	json_array_foreach(allowed, i, item) {
		if (!is_under_ceiling(ceiling, json_string_value(item)))
			return error_set(error, -EACCES,
					 "the service's policy does not allow %.200s; its operator "
					 "can add --allow-host %.200s",
					 json_string_value(item), json_string_value(item));
	}
	if (ceiling->count == 0)
		return 0;
	if (denies_all || lists_host(denied, ALL_TRAFFIC))
		narrow_to(ceiling, allowed, narrowing);
	else if (json_array_size(denied) > 0)
		return error_set(error, -EOPNOTSUPP,
				 "denyOut cannot take out single hosts; deny " ALL_TRAFFIC
				 ", and list the hosts that are needed in allowOut");
	/* In the API an allowed host wins over a denied one, so the other denials change nothing.
	 */
	return 0;
}

/* Rules that add headers. */

static const struct string_list *settings_of(const struct template *template,
					     const struct narrowing *narrowing)
{
	return narrowing->has_own_egress ? &narrowing->egress : &template->options.given.egress;
}

static int add_header(const char *host, const char *name, const json_t *value,
		      struct narrowing *narrowing, struct error *error)
{
	AUTO(string) char *variable = string_format("SENTRY_HEADER_%zu", narrowing->secrets.count);
	AUTO(egress_policy) struct egress_policy policy = {0};
	AUTO(heap) struct secrets *trial = must_have(NEW(struct secrets));

	TRY(json_expect(value, "a header", JSON_STRING, error));
	if (strchr(name, ':') || strchr(host, '/'))
		return error_set(error, -EINVAL,
				 "it needs the name of a host and that of a header");
	string_list_add(&narrowing->egress,
			string_format("--secret-header=%s:%s=%s", name, variable, host));
	string_list_add(&narrowing->secrets,
			string_format("%s=%s", variable, json_string_value(value)));
	TRY(egress_policy_build(&policy, narrowing->egress.items, error));

	int result = secrets_add(trial, &policy.secrets.items[policy.secrets.count - 1],
				 json_string_value(value), error);
	secrets_cleanup(trial);
	return result;
}

static int read_rule(const char *host, json_t *rule, struct narrowing *narrowing,
		     struct error *error)
{
	json_t *headers, *value;
	const char *name;

	TRY(json_expect(rule, "a rule", JSON_OBJECT, error));
	TRY(refuse_unknown_keys(rule, (const char *[]){"transform", NULL}, error));
	TRY(refuse_unknown_keys(json_object_get(rule, "transform"),
				(const char *[]){"headers", NULL}, error));
	TRY(json_find(rule, "transform.headers", JSON_OBJECT, &headers, error));
	json_object_foreach(headers, name, value) {
		if (add_header(host, name, value, narrowing, error) < 0)
			return error_prefix(error, -EINVAL, "the rule for %.100s on %.200s: ", name,
					    host);
	}
	return 0;
}

int network_read(const struct template *template, json_t *network, bool denies_all,
		 struct narrowing *narrowing, struct error *error)
{
	const struct string_list *ceiling = &template->options.given.egress;
	json_t *hosts, *rules, *rule;
	const char *host;
	size_t i;

	TRY(read_hosts(ceiling, network, denies_all, narrowing, error));
	TRY(json_find(network, "rules", JSON_OBJECT, &hosts, error));
	if (json_object_size(hosts) == 0)
		return 0;
	if (json_object_size(hosts) > MAX_HOSTS)
		return error_set(error, -E2BIG, "rules has more than %d hosts", MAX_HOSTS);
	for (i = 0; !narrowing->has_own_egress && i < ceiling->count; i++)
		string_list_add(&narrowing->egress, string_copy(ceiling->items[i]));
	narrowing->has_own_egress = true;
	json_object_foreach(hosts, host, rules) {
		TRY(check_host(host, "rules", error));
		TRY(json_expect(rules, "a host's rules", JSON_ARRAY, error));
		json_array_foreach(rules, i, rule)
			TRY(read_rule(host, rule, narrowing, error));
	}
	return 0;
}

json_t *network_as_shown(json_t *network)
{
	json_t *hosts = json_object_get(network, "rules"), *rules;
	json_t *shown = json_is_object(hosts) ? json_object() : NULL;
	json_t *allowed = json_object_get(network, "allowOut");
	json_t *denied = json_object_get(network, "denyOut");
	const char *host;

	/* E2B too leaves out a header whose value is a secret, and here each is one. */
	json_object_foreach(hosts, host, rules) {
		json_object_set_new(shown, host,
				    json_array_size(rules) > 0
					    ? json_pack("[{s{s{}}}]", "transform", "headers")
					    : json_array());
	}
	return json_pack("{sO* sO* so*}", "allowOut", json_is_array(allowed) ? allowed : NULL,
			 "denyOut", json_is_array(denied) ? denied : NULL, "rules", shown);
}

/* Changes. */

static bool holds(const struct string_list *settings, const char *setting)
{
	for (size_t i = 0; i < settings->count; i++) {
		if (strcmp(settings->items[i], setting) == 0)
			return true;
	}
	return false;
}

/* A host that is taken away could still have connections open, so the broker only ever adds. */
static int widen(struct call *call, const struct string_list *wanted)
{
	const struct string_list *present = &call->visit.attachment.egress;
	AUTO(string_list) struct string_list added = {0};

	for (size_t i = 0; i < present->count; i++) {
		const char *setting = present->items[i];
		bool stays = holds(wanted, setting) ||
			     (has_prefix(setting, ALLOW_HOST) &&
			      is_under_ceiling(wanted, setting + strlen(ALLOW_HOST)));

		if (!stays || call->record.has_own_secrets)
			return error_set(
				call->error, -EOPNOTSUPP,
				"this service can only add hosts to a sandbox that runs, and "
				"cannot take any away or change its rules");
	}
	for (size_t i = 0; i < wanted->count; i++) {
		if (!holds(present, wanted->items[i]))
			string_list_add(&added, string_copy(wanted->items[i]));
	}
	if (added.count == 0)
		return 0;
	TRY(named_allow(call->record.id, &added, call->error));
	call->record.has_network = true;
	return 0;
}

int network_update(struct call *call)
{
	static const char *const known[] = {"allowOut", "denyOut", "allow_internet_access", NULL};
	AUTO(fd) int lock = TRY(lock_record(call->service, call->operand, true, call->error));
	AUTO(narrowing) struct narrowing narrowing = {0};
	json_t *internet;

	TRY(refuse_unknown_keys(call->body, known, call->error));
	TRY(json_find(call->body, "allow_internet_access", JSON_TRUE, &internet, call->error));
	TRY(record_load_running(call->service, call->operand, &call->record, call->error));

	const struct template *template = template_find(call->service, call->record.template);
	if (!template)
		return error_set(call->error, -EACCES,
				 "the sandbox's template is no longer served");
	TRY(network_read(template, call->body, json_is_false(internet), &narrowing, call->error));
	TRY(visit_begin(&call->visit, call->record.id, call->error));
	TRY(widen(call, settings_of(template, &narrowing)));

	AUTO(json) json_t *shown = network_as_shown(call->body);
	struct record changed = call->record;
	changed.network = shown;
	TRY(record_save(call->service, &changed, call->error));
	return exchange_reply(&call->http, HTTP_STATUS_NO_CONTENT, NULL);
}
