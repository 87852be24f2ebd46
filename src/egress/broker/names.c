#include "egress/broker/names.h"

#include "base/heap.h"
#include "egress/protocol.h"

#define FAILURE_LIFETIME (2 * SECOND)

struct name *names_enter(struct names *names, const char *text)
{
	size_t size = strlen(text) + 1;
	uint64_t hash = hash_bytes(text, size);

	HASH_EACH_MATCH(known, &names->by_text, hash, struct name, node) {
		if (strcmp(known->text, text) == 0)
			return known;
	}
	struct name *name = names->count < MAX_NAMES ? heap_alloc(sizeof(*name) + size) : NULL;
	if (!name)
		return NULL;
	memcpy(name->text, text, size);
	name->stand_in = ip_from_v4(htobe32(be32toh(ip_to_v4(FIRST_NAME_ADDRESS)) + names->count));
	names->by_number[names->count++] = name;
	hash_insert(&names->by_text, &name->node, hash);
	return name;
}

struct name *names_find(struct names *names, struct ip_address stand_in)
{
	uint32_t number = be32toh(ip_to_v4(stand_in)) - be32toh(ip_to_v4(FIRST_NAME_ADDRESS));

	return ip_is_v4(stand_in) && number < names->count ? names->by_number[number] : NULL;
}

int names_resolve(struct names *names, struct name *name, struct addresses *found)
{
	*found = (struct addresses){0};
	addresses_add_matches(found, name->text, names->policy->pins.items,
			      names->policy->pins.count);
	if (found->count > 0)
		return 0;

	AUTO(mutex) struct mutex *held = mutex_lock(&name->lookup);
	if (clock_now() >= name->real.expiry) {
		name->lookup_result = resolver_look_up(names->resolver, name->text, &name->real);
		if (name->lookup_result < 0)
			name->real.expiry = clock_now() + FAILURE_LIFETIME;
	}
	*found = name->real;
	return name->lookup_result;
}
