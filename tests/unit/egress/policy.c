/* The rules on names and addresses. Nothing here sends a packet. */
#include "egress/policy.h"

#include <criterion/criterion.h>
#include <stdio.h>

static struct egress_policy policy;

static void forget_policy(void)
{
	egress_policy_cleanup(&policy);
}

TestSuite(policy, .fini = forget_policy);

static void set_policy(char *const *settings)
{
	struct error error;

	forget_policy();
	cr_assert_eq(egress_policy_build(&policy, settings, &error), 0, "%s", error.message);
}

#define POLICY(...) set_policy((char *const[]){__VA_ARGS__, NULL})

static struct host host_of(const char *name, const char *address, uint16_t port)
{
	struct host host = {.port = port};

	snprintf(host.name, sizeof(host.name), "%s", name);
	cr_assert(address_parse(address, strlen(address), &host.address), "%s", address);
	return host;
}

static enum grant grant(const char *name, const char *address, uint16_t port)
{
	struct host host = host_of(name, address, port);

	return policy_grant(&policy, &host);
}

/* clang-format off */
static const char *const restricted[] = {
	"0.0.0.0", "0.1.2.3", "127.0.0.1", "127.255.255.254", "10.0.0.0", "10.255.255.255",
	"172.16.0.1", "172.31.255.255", "192.168.1.1", "100.64.0.1", "100.127.255.255",
	"169.254.0.1", "169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16",
	"192.0.0.192", "192.0.2.1", "198.18.0.1", "198.19.255.255", "224.0.0.1", "240.0.0.1",
	"255.255.255.255",
	"::", "::1", "0:0:0:0:0:0:0:1", "fe80::1", "febf::1", "fec0::1", "fc00::1", "fd00:ec2::254",
	"ff02::1", "2001:db8::1", "100::1", "4000::1",
	/* IPv4 inside IPv6: mapped, compatible, translated, NAT64, 6to4 and Teredo. */
	"::ffff:127.0.0.1", "::ffff:7f00:1", "::FFFF:A9FE:A9FE", "[::ffff:10.0.0.1]", "::127.0.0.1",
	"::169.254.169.254", "::ffff:0:10.0.0.1", "64:ff9b::127.0.0.1", "64:ff9b::a9fe:a9fe",
	"64:ff9b:1::10.0.0.1", "2002:7f00:1::", "2002:a9fe:a9fe::1", "2001:0:4136:e378::80ff:fffe",
};
/* The neighbours of each range are among them. */
static const char *const public[] = {
	"1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "126.255.255.255",
	"128.0.0.0", "168.63.129.17", "169.253.255.255", "169.255.0.0", "172.15.255.255",
	"172.32.0.0", "192.167.255.255", "192.169.0.0", "198.17.255.255", "198.20.0.0",
	"223.255.255.255", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1", "2001:200::1", "2003::1",
	"2600::1",
};
/* clang-format on */

Test(policy, nothing_is_allowed_by_default)
{
	cr_assert(!policy_allows_name(&policy, "example.com"));
	cr_assert_eq(grant("example.com", "11.0.0.1", 443), GRANT_NONE);
	cr_assert_eq(grant("", "11.0.0.1", 443), GRANT_NONE);
}

Test(policy, no_broad_grant_reaches_a_restricted_address)
{
	POLICY("--network=public", "--allow-host=example.com", "--allow-host=0.0.0.0/0",
	       "--allow-host=::/0");
	for (size_t i = 0; i < ARRAY_SIZE(restricted); i++) {
		cr_expect_eq(grant("", restricted[i], 443), GRANT_NONE, "%s", restricted[i]);
		cr_expect_eq(grant("example.com", restricted[i], 443), GRANT_NONE, "%s",
			     restricted[i]);
	}
}

Test(policy, public_addresses_are_reached_by_name_or_by_a_broad_grant)
{
	for (size_t i = 0; i < ARRAY_SIZE(public); i++) {
		POLICY("--allow-host=example.com");
		cr_expect_eq(grant("example.com", public[i], 443), GRANT_NAME, "%s", public[i]);
		cr_expect_eq(grant("", public[i], 443), GRANT_NONE, "%s", public[i]);
		POLICY("--network=public");
		cr_expect_eq(grant("", public[i], 22), GRANT_ADDRESS, "%s", public[i]);
	}
}

Test(policy, a_restricted_address_is_reached_once_it_is_named)
{
	char setting[128];

	for (size_t i = 0; i < ARRAY_SIZE(restricted); i++) {
		snprintf(setting, sizeof(setting), "--allow-host=%s", restricted[i]);
		POLICY(setting);
		cr_expect_eq(grant("", restricted[i], 80), GRANT_ADDRESS, "%s", setting);
		cr_expect_eq(grant("", restricted[i], 81), GRANT_NONE, "%s", setting);

		snprintf(setting, sizeof(setting), "--add-host=a.example:%s", restricted[i]);
		POLICY("--allow-host=*.example", setting);
		cr_expect_eq(grant("a.example", restricted[i], 80), GRANT_NAME, "%s", setting);
		cr_expect_eq(grant("b.example", restricted[i], 80), GRANT_NONE, "%s", setting);
		cr_expect_eq(grant("", restricted[i], 80), GRANT_NONE, "%s", setting);
	}
}

Test(policy, a_range_does_not_name_a_metadata_service_inside_it)
{
	POLICY("--allow-host=169.254.0.0/16", "--allow-host=fd00::/8", "--allow-host=8.0.0.0/5");
	cr_assert_eq(grant("", "169.254.1.1", 80), GRANT_ADDRESS);
	cr_assert_eq(grant("", "169.254.169.254", 80), GRANT_NONE);
	cr_assert_eq(grant("", "fd00::1", 80), GRANT_ADDRESS);
	cr_assert_eq(grant("", "fd00:ec2::254", 80), GRANT_NONE);
	cr_assert_eq(grant("", "9.0.0.1", 80), GRANT_ADDRESS);
	cr_assert_eq(grant("", "10.0.0.1", 80), GRANT_NONE);
}

Test(policy, naming_an_address_opens_no_other_port_of_it)
{
	POLICY("--network=public", "--allow-host=db.example:5432", "--allow-host=10.0.0.0/8",
	       "--allow-host=192.168.0.1:6379", "--add-host=pinned.example:172.16.0.1");
	cr_assert_eq(grant("db.example", "10.0.0.5", 5432), GRANT_NAME);
	cr_assert_eq(grant("other.example", "10.0.0.5", 5432), GRANT_NONE);
	cr_assert_eq(grant("db.example", "192.168.0.1", 5432), GRANT_NONE);
	cr_assert_eq(grant("pinned.example", "172.16.0.1", 443), GRANT_NAME);
	cr_assert_eq(grant("pinned.example", "172.16.0.1", 22), GRANT_NONE);
}

Test(policy, the_machines_own_public_address_must_be_named)
{
	struct ip_address own = host_of("", "11.0.0.7", 0).address;

	POLICY("--network=public", "--allow-host=0.0.0.0/0", "--allow-host=11.0.0.7:8080");
	cr_assert_eq(egress_policy_add_own_address(&policy, own), 0);
	cr_assert_eq(grant("example.com", "11.0.0.7", 80), GRANT_NONE);
	cr_assert_eq(grant("", "64:ff9b::11.0.0.7", 80), GRANT_NONE);
	cr_assert_eq(grant("", "11.0.0.7", 8080), GRANT_ADDRESS);
}

Test(policy, names_match_by_whole_labels_in_any_case)
{
	POLICY("--allow-host=Example.COM.", "--allow-host=*.example.org:8443");
	cr_assert(policy_allows_name(&policy, "example.com"));
	cr_assert(policy_allows_name(&policy, "a.b.example.org"));
	cr_assert(!policy_allows_name(&policy, "a.example.com"));
	cr_assert(!policy_allows_name(&policy, "example.org"));
	cr_assert(!policy_allows_name(&policy, "badexample.org"));
	cr_assert(!policy_allows_name(&policy, "example.com.evil.example"));
	cr_assert_eq(grant("a.example.org", "11.0.0.1", 8443), GRANT_NAME);
	cr_assert_eq(grant("a.example.org", "11.0.0.1", 443), GRANT_NONE);
}

Test(policy, what_a_resolver_might_read_as_an_address_is_no_name)
{
	const char *const texts[] = {"2130706433", "0x7f000001", "0177.0.0.1", "127.1", "0X7F.0x1",
				     "127.0.0.1.", "a..b",	 ".a",	       "a b",	"a@b",
				     "a%00",	   "",		 "."};
	char name[HOST_NAME_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		cr_expect(!host_name_parse(texts[i], strlen(texts[i]), name), "%s", texts[i]);
	cr_assert(!host_name_parse("a\0b", 3, name));
	cr_assert(host_name_parse("1password.0xide", 15, name));
}

Test(policy, a_proxy_is_not_left_to_resolve_its_neighbours)
{
	struct host neighbour = {"metadata", .port = 443}, site = {"example.com", .port = 443};

	POLICY("--network=public");
	cr_assert_eq(policy_grant_unresolved(&policy, &neighbour), GRANT_NONE);
	cr_assert_eq(policy_grant_unresolved(&policy, &site), GRANT_ADDRESS);
}

Test(policy, a_mistake_is_explained)
{
	static const char *const cases[][2] = {
		{"--allow-host=*", "--network public"},
		{"--allow-host=a.com,b.com", "expected one NAME"},
		{"--allow-host=*.1.2.3.4", "expected one NAME"},
		{"--allow-host=a.*.com", "expected one NAME"},
		{"--allow-host=b\xc3\xbc"
		 "cher.example",
		 "xn--"},
		{"--allow-host=010.0.0.1", "expected one NAME"},
		{"--allow-host=a.com:0", "from 1 to 65535"},
		{"--allow-host=a.com:65616", "from 1 to 65535"},
		{"--allow-host=a.com:", "from 1 to 65535"},
		{"--allow-host=a.com/v1", "leave out the path"},
		{"--allow-host=10.0.0.0/33", "longer than the address"},
		{"--allow-host=10.0.0.0/8x", "from 1 to 65535"},
		{"--allow-host=10.1.2.3/8", "starts at 10.0.0.0"},
		{"--add-host=a.com", "NAME:IP"},
		{"--add-host=a.com:b.com", "NAME:IP"},
		{"--publish=80", "HOSTPORT:GUESTPORT"},
		{"--publish=0:80", "HOSTPORT:GUESTPORT"},
		{"--publish=a.com:80:80", "HOSTPORT:GUESTPORT"},
		{"--publish=80:80/udp", "HOSTPORT:GUESTPORT"},
		{"--secret=KEY", "ENVNAME=HOST"},
		{"--secret=KEY=10.0.0.0/8", "not to a range"},
	};
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_lt(egress_policy_set(&policy, cases[i][0], &error), 0, "%s", cases[i][0]);
		cr_expect(strstr(error.message, cases[i][1]), "%s: %s", cases[i][0], error.message);
	}
	cr_assert(!egress_policy_grants_anything(&policy));
}
