/* What the stack counts. The names follow the MIBs of RFC 4293, 4022 and 4113. */
#pragma once

#include "base/macros.h"

struct net_counters {
	struct {
		uint64_t in_receives, in_header_errors, in_address_errors, in_unknown_protocols;
		uint64_t in_delivers, out_requests, out_discards, out_no_routes;
		uint64_t reassembly_timeouts, reassembly_requests, reassembled, reassembly_failures;
		uint64_t fragmented, fragment_failures, fragments_created;
	} ip;
	struct {
		uint64_t in_messages, in_errors, in_checksum_errors, out_messages, rate_limited;
	} icmp;
	struct {
		uint64_t in_datagrams, no_ports, in_errors, in_checksum_errors, buffer_errors;
		uint64_t out_datagrams;
	} udp;
	struct {
		uint64_t active_opens, passive_opens, failed_attempts, established_resets;
		uint64_t in_segments, out_segments, retransmitted_segments, out_resets;
		uint64_t in_errors, in_checksum_errors;
		uint64_t cookies_sent, cookies_received, listen_overflows, challenge_acks;
		uint64_t old_timestamps, timeouts, loss_probes, recoveries, undone_recoveries;
		uint64_t out_of_order, out_of_order_drops, time_wait_overflows, orphan_overflows;
	} tcp;
};
