/* The Address Resolution Protocol (RFC 826). */
#include "netstack/neighbour.h"

static void send_message(struct interface *interface, uint16_t operation, struct ip_address sender,
			 struct ip_address target, struct mac_address to)
{
	struct packet *packet = packet_create(interface->stack, (struct slice){0});

	if (!packet)
		return;
	*PUSH(packet, struct arp_message) = (struct arp_message){
		.hardware_type = htobe16(ARP_HARDWARE_ETHERNET),
		.protocol_type = htobe16(ETHERTYPE_FOR_IPV4),
		.hardware_length = MAC_BYTES,
		.protocol_length = sizeof(uint32_t),
		.operation = htobe16(operation),
		.sender_mac = interface->mac,
		.sender = ip_to_v4(sender),
		.target_mac = operation == ARP_REPLY ? to : (struct mac_address){{0}},
		.target = ip_to_v4(target),
	};
	ethernet_send(interface, packet, to, ETHERTYPE_FOR_ARP);
}

void arp_ask(struct interface *interface, struct ip_address target)
{
	struct ip_address sender = IPV4_ANY;

	for (size_t i = 0; i < interface->address_count; i++) {
		struct ip_prefix own = interface->addresses[i];

		if (ip_is_v4(own.address) && (ip_is_any(sender) || ip_prefix_contains(own, target)))
			sender = own.address;
	}
	send_message(interface, ARP_REQUEST, sender, target,
		     ethernet_group_address(IPV4_BROADCAST));
}

void arp_input(struct interface *interface, struct reader *data)
{
	const struct arp_message *message = READ(data, struct arp_message);

	if (!message || be16toh(message->hardware_type) != ARP_HARDWARE_ETHERNET ||
	    be16toh(message->protocol_type) != ETHERTYPE_FOR_IPV4 ||
	    message->hardware_length != MAC_BYTES || message->protocol_length != sizeof(uint32_t)) {
		interface->received.errors++;
		return;
	}
	struct ip_address sender = ip_from_v4(message->sender);
	struct ip_address target = ip_from_v4(message->target);
	bool for_us = interface_has_address(interface, target);
	bool asks = be16toh(message->operation) == ARP_REQUEST;

	if (!ip_is_any(sender)) {
		enum evidence evidence = asks ? ASKED_US : ANSWERED;

		neighbour_learn(interface, sender, message->sender_mac,
				for_us ? evidence : OVERHEARD);
	}
	if (for_us && asks)
		send_message(interface, ARP_REPLY, target, sender, message->sender_mac);
}
