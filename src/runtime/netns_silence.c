#include "runtime/netns_silence.h"

#include <netinet/in.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "runtime/host_netlink.h"

#define TABLE_NAME "sentry"

static size_t begin_message(struct text *out, uint16_t type, uint16_t flags)
{
	struct nfgenmsg fixed = {
		.nfgen_family = NFPROTO_NETDEV,
		.version = NFNETLINK_V0,
		.res_id = htobe16(NFNL_SUBSYS_NFTABLES),
	};
	size_t place = netlink_begin(
		out, (struct nlmsghdr){.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags});

	netlink_put(out, &fixed, sizeof(fixed));
	return place;
}

static size_t begin_creation(struct text *out, uint16_t command)
{
	return begin_message(out, NFNL_SUBSYS_NFTABLES << 8 | command,
			     NLM_F_CREATE | NLM_F_EXCL | NLM_F_ACK);
}

/* chain NAME { type filter hook ingress device NAME priority 0; policy drop; } */
static void put_chain(struct text *out, const char *device)
{
	size_t chain = begin_creation(out, NFT_MSG_NEWCHAIN);

	netlink_put_string(out, NFTA_CHAIN_TABLE, TABLE_NAME);
	netlink_put_string(out, NFTA_CHAIN_NAME, device);
	netlink_put_string(out, NFTA_CHAIN_TYPE, "filter");
	netlink_put_u32(out, NFTA_CHAIN_POLICY, htobe32(NF_DROP));
	size_t hook = netlink_begin_attribute(out, NFTA_CHAIN_HOOK | NLA_F_NESTED);
	netlink_put_u32(out, NFTA_HOOK_HOOKNUM, htobe32(NF_NETDEV_INGRESS));
	netlink_put_u32(out, NFTA_HOOK_PRIORITY, 0);
	netlink_put_string(out, NFTA_HOOK_DEV, device);
	netlink_end_attribute(out, hook);
	netlink_end(out, chain);
}

int netns_silence(int netfilter, const struct netns *netns)
{
	AUTO(text) struct text batch = {0};

	netlink_end(&batch, begin_message(&batch, NFNL_MSG_BATCH_BEGIN, 0));
	size_t table = begin_creation(&batch, NFT_MSG_NEWTABLE);
	netlink_put_string(&batch, NFTA_TABLE_NAME, TABLE_NAME);
	netlink_put_u32(&batch, NFTA_TABLE_FLAGS, htobe32(NFT_TABLE_F_OWNER));
	netlink_end(&batch, table);
	for (size_t i = 0; i < netns->link_count; i++)
		put_chain(&batch, netns->links[i].interface.name);
	netlink_end(&batch, begin_message(&batch, NFNL_MSG_BATCH_END, 0));
	return host_netlink_command(netfilter, &batch, 1 + netns->link_count);
}
