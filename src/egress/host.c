#include "egress/host.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#define MAX_NAME_LENGTH 253
#define MAX_LABEL_LENGTH 63

/* As URL parsers tell an IPv4 address from a name: by its last label. */
static bool is_number(const char *label)
{
	if (strncmp(label, "0x", 2) == 0)
		return !label[2 + strspn(label + 2, "0123456789abcdef")];
	return !label[strspn(label, "0123456789")];
}

bool host_name_parse(const char *text, size_t length, char name[HOST_NAME_BYTES])
{
	size_t label = 0;

	if (length > 0 && text[length - 1] == '.')
		length--;
	if (length > MAX_NAME_LENGTH)
		return false;
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = text[i];

		if (byte == '.' && i > label)
			label = i + 1;
		else if (!(isalnum(byte) || byte == '-' || byte == '_') ||
			 i - label == MAX_LABEL_LENGTH)
			return false;
		name[i] = (char)tolower(byte);
	}
	name[length] = '\0';
	return !is_number(name + label);
}

bool address_parse(const char *text, size_t length, struct ip_address *address)
{
	bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
	char bare[INET6_ADDRSTRLEN] = "";
	struct in_addr v4;

	if (length >= sizeof(bare) || memchr(text, '\0', length))
		return false;
	memcpy(bare, text + bracketed, length - 2 * bracketed);
	if (bracketed || inet_pton(AF_INET, bare, &v4) != 1)
		return inet_pton(AF_INET6, bare, address->bytes) == 1;
	*address = ip_from_v4(v4.s_addr);
	return true;
}

bool port_parse(const char *text, size_t length, uint16_t *port)
{
	unsigned number = 0;

	for (size_t i = 0; i < length; i++) {
		number = number * 10 + (text[i] - '0');
		if (!isdigit((unsigned char)text[i]) || number > UINT16_MAX)
			return false;
	}
	*port = number;
	return number != 0;
}

size_t host_length_before_port(const char *text, size_t length)
{
	const char *colon = memrchr(text, ':', length);

	if (!colon || (memchr(text, ':', length) != colon && !memchr(text, ']', colon - text)))
		return length;
	return colon - text;
}

bool host_parse(const char *text, size_t length, struct host *host)
{
	size_t end = host_length_before_port(text, length);

	*host = (struct host){0};
	if (end < length && !port_parse(text + end + 1, length - end - 1, &host->port))
		return false;
	return address_parse(text, end, &host->address) || host_name_parse(text, end, host->name);
}

bool host_equal(const struct host *a, const struct host *b)
{
	return strcmp(a->name, b->name) == 0 && (a->name[0] || ip_equal(a->address, b->address));
}

bool host_name_is_below(const char *name, const char *domain)
{
	size_t length = strlen(name), tail = strlen(domain);

	return length > tail && name[length - tail - 1] == '.' &&
	       strcmp(name + length - tail, domain) == 0;
}

bool host_name_is_reverse(const char *name)
{
	return host_name_is_below(name, "in-addr.arpa") || host_name_is_below(name, "ip6.arpa");
}

struct host_text address_text(struct ip_address address)
{
	struct host_text result;

	if (ip_is_v4(address))
		inet_ntop(AF_INET, &address.words[3], result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, address.bytes, result.text, sizeof(result.text));
	return result;
}

struct host_text host_text(const struct host *host)
{
	struct host_text result;

	if (!host->name[0])
		return address_text(host->address);
	memcpy(result.text, host->name, sizeof(host->name));
	return result;
}

struct host_text host_and_port_text(const struct host *host)
{
	bool brackets = !host->name[0] && !ip_is_v4(host->address);
	struct host_text result;

	snprintf(result.text, sizeof(result.text), "%s%.255s%s:%u", brackets ? "[" : "",
		 host_text(host).text, brackets ? "]" : "", host->port);
	return result;
}
