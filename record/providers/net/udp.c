/* The udp provider: datagrams where they meet a device. */
#include <netinet/in.h>

#include "record/providers/net/members.h"
#include "record/providers/net/sites.h"

static const struct member udpsinfo_members[] = {
    {"udps_addr", POINTER(connection), true},        {"udps_lport", NUMBER(flow.local_port), false},
    {"udps_rport", NUMBER(flow.remote_port), false}, {"udps_laddr", HOST(flow.local), false},
    {"udps_raddr", HOST(flow.remote), false},
};

static const struct member udpinfo_members[] = {
    {"udp_sport", SOURCE_PORT, false},
    {"udp_dport", DESTINATION_PORT, false},
    {"udp_length", HEADER(4, 2), false},
    {"udp_checksum", HEADER(6, 2), true},
};

static const struct translator udpsinfo_translator = TRANSLATOR("udpsinfo_t", udpsinfo_members);
static const struct translator udpinfo_translator = TRANSLATOR("udpinfo_t", udpinfo_members);

#define DATAGRAM \
    ARGUMENT(pktinfo), ARGUMENT(csinfo), ARGUMENT(ipinfo), ARGUMENT(udpsinfo), ARGUMENT(udpinfo)
#define OUT NETWORK_ROW, .detail = OUTBOUND | IPPROTO_UDP
#define IN NETWORK_ROW, .detail = IPPROTO_UDP

static const struct traced_probe rows[] = {
    {"send", "net_dev_queue", emit_socket_packet, {DATAGRAM}, OUT},
    {"receive", "netif_receive_skb", emit_socket_packet, {DATAGRAM}, IN},
};

static const struct traced_provider table = {"udp", rows, COUNT_OF(rows), NULL};

const struct provider udp_provider = {
    .name = "udp",
    .first_id = 3700,
    .table = &table,
    .offer = traced_offer_table,
    .place = network_place,
};
