/* Names and addresses of hosts, as text. Each has one canonical form, and rules see only that. */
#pragma once

#include "netstack/address.h"

#define HOST_NAME_BYTES 256
/* A guest finds this name in its own /etc/hosts, so it dials the address. */
#define LOCALHOST "localhost"

/* Where a connection goes: by name, or by address alone if `name` is empty. */
struct host {
	char name[HOST_NAME_BYTES];
	struct ip_address address;
	uint16_t port;
};

/* Returned by value, so that `address_text(a).text` can stand in an argument list. */
struct host_text {
	char text[HOST_NAME_BYTES + sizeof("[]:65535")];
};

/*
 * Gives the name in lower case, without a final dot. False if it is no name: that includes all that
 * some resolver would read as an address, such as 2130706433 or 0x7f.1.
 */
bool host_name_parse(const char *text, size_t length, char name[HOST_NAME_BYTES]);
/* Takes four decimal numbers, or IPv6 with or without brackets. */
bool address_parse(const char *text, size_t length, struct ip_address *address);
/* 1 to 65535. */
bool port_parse(const char *text, size_t length, uint16_t *port);
/* The length of "HOST[:PORT]" without its port. IPv6 needs brackets to have one. */
size_t host_length_before_port(const char *text, size_t length);
/* "NAME[:PORT]" or "ADDRESS[:PORT]". The port is 0 if there is none. */
bool host_parse(const char *text, size_t length, struct host *host);
/* Whether the two have one name, or no name and one address. Ports are not compared. */
bool host_equal(const struct host *a, const struct host *b);
/* Whether `name` ends with a dot and `domain`. */
bool host_name_is_below(const char *name, const char *domain);
/* Programs ask for the names of addresses by the way, and no flag would help them. */
bool host_name_is_reverse(const char *name);

struct host_text address_text(struct ip_address address);
/* The name, or else the address. */
struct host_text host_text(const struct host *host);
struct host_text host_and_port_text(const struct host *host);
