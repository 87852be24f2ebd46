/* What the phrases about networks name, in network byte order. See furniture_attach_link(). */
#pragma once

#define PORT 0x581b
#define LOOPBACK 0x0100007f
#define GROUP 0x010000e0
#define OWN_ADDRESS 0x0100000a
#define NEIGHBOUR 0x0200000a
#define SUBNET 0x0000000a

/* clang-format off */
#define GROUP_V6 {{{0xff, 2, [15] = 9}}}
#define NEIGHBOUR_V6 {{{0xfd, [15] = 2}}}
/* clang-format on */
