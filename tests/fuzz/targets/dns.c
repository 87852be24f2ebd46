/* A guest's question to the gateway's name server, and the name in it as the broker reads that. */
#include "egress/dns.h"

#include "support/input.h"

/* Rules see only the canonical form, so there must be just one. */
static void check_canonical(const char *text)
{
	char name[HOST_NAME_BYTES], again[HOST_NAME_BYTES];
	struct ip_address address;

	if (!host_name_parse(text, strlen(text), name))
		return;
	ASSERT(host_name_parse(name, strlen(name), again) && strcmp(name, again) == 0);
	ASSERT(!address_parse(name, strlen(name), &address));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct dns_question question;
	uint8_t answer[DNS_MESSAGE_BYTES];

	if (!dns_parse_question(data, size, &question))
		return 0;
	check_canonical(question.name);
	ASSERT(dns_build_answer(&question, DNS_OK, &IPV4_LOOPBACK, answer) <= sizeof(answer));
	ASSERT(dns_build_answer(&question, DNS_NO_SUCH_NAME, NULL, answer) <= sizeof(answer));
	return 0;
}
