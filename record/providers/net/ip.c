/* The ip provider: every IPv4 and IPv6 packet, at each device that it passes. */
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>

#include "record/bpf/facts.h"
#include "record/providers/net/members.h"
#include "record/providers/net/owners.h"
#include "record/providers/net/sites.h"

enum {
    SLOT_DEVICE = 3,
    SLOT_IPV4,
    SLOT_IPV6
};

static void emit_packet(struct emitter *e)
{
    struct label ipv6 = emit_new_label(e), done = emit_new_label(e);
    emit_parse_packet(e);
    emit_find_packet_owner(e);
    emit_take_user(e);
    emit_read_member(e, R0, REG_PACKET, "sk_buff", "dev");
    emit_fill_slot(e, SLOT_DEVICE, R0);
    emit_fill_slot_constant(e, SLOT_IPV4, 0);
    emit_load(e, 8, R0, FP, IN_TRAFFIC(ip_header));
    emit_load(e, 1, R1, FP, IN_TRAFFIC(version));
    emit_jump_if_constant(e, BPF_JEQ, R1, 6, ipv6);
    emit_fill_slot(e, SLOT_IPV4, R0);
    emit_jump(e, done);
    emit_label(e, ipv6);
    emit_fill_slot(e, SLOT_IPV6, R0);
    emit_label(e, done);
}

static void emit_device(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R0, fact);
}

static void emit_device_name(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R3, fact);
    emit_alu_constant(e, BPF_ADD, R3, emit_offset(e, "net_device", "name"));
    emit_copy_text(e, false, IF_NAMESIZE);
}

static void emit_is_loopback(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R0, fact);
    emit_read_member(e, R0, R0, "net_device", "flags");
    emit_alu_constant(e, BPF_AND, R0, IFF_LOOPBACK);
    emit_alu_constant(e, BPF_DIV, R0, IFF_LOOPBACK);
}

/* As in DTrace, it is a fault to read a string through the header that a packet does not have. */
static void emit_text_of_header(struct emitter *e, const struct fact *fact,
                                void (*emit_text)(struct emitter *, const struct fact *))
{
    struct label done = emit_new_label(e);
    emit_member_source(e, R1, fact);
    emit_constant(e, R0, PAYLOAD_UNREADABLE);
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, done);
    emit_text(e, fact);
    emit_label(e, done);
}

static void emit_host(struct emitter *e, const struct fact *fact)
{
    emit_text_of_header(e, fact, emit_traffic_bytes);
}

static void emit_protocol_byte(struct emitter *e, const struct fact *fact)
{
    emit_header_bits(e, fact);
    emit_store(e, 1, REG_PAYLOAD, 0, R0);
    emit_constant(e, R0, 1);
}

static void emit_protocol(struct emitter *e, const struct fact *fact)
{
    emit_text_of_header(e, fact, emit_protocol_byte);
}

static uint64_t finish_protocol(const struct fact *fact, const struct taken *taken,
                                struct finishing *event)
{
    static const char *const names[UINT8_MAX + 1] = {
        [IPPROTO_ICMP] = "ICMP", [IPPROTO_IGMP] = "IGMP",     [IPPROTO_TCP] = "TCP",
        [IPPROTO_UDP] = "UDP",   [IPPROTO_ICMPV6] = "ICMPV6", [IPPROTO_SCTP] = "SCTP",
        [IPPROTO_GRE] = "GRE",   [IPPROTO_ESP] = "ESP",       [IPPROTO_AH] = "AH",
    };
    (void)fact;
    uint8_t protocol = *(const uint8_t *)taken->bytes;
    char number[4];
    const char *name = names[protocol];
    if (!name) {
        snprintf(number, sizeof number, "%d", protocol);
        name = number;
    }
    return capture_define_blob(event->writer,
                               &(struct capture_blob){name, (uint32_t)strlen(name), false});
}

/* In network order, as an ipaddr_t is. */
static void emit_raw_address(struct emitter *e, const struct fact *fact)
{
    emit_header_bits(e, fact);
    emit_from_network(e, R0, 4);
}

#define RAW_ADDRESS(offset)                                                \
    {                                                                      \
        .field.flags = FIELD_IS_NETWORK_ADDRESS, .emit = emit_raw_address, \
        .data = &(const struct header_bits)                                \
        {                                                                  \
            offset, 4, 0, -1                                               \
        }                                                                  \
    }
#define PROTOCOL(offset)                                                                         \
    {                                                                                            \
        .field.kind = FIELD_STRING, .emit = emit_protocol, .room = 1, .finish = finish_protocol, \
        .data = &(const struct header_bits)                                                      \
        {                                                                                        \
            offset, 1, 0, -1                                                                     \
        }                                                                                        \
    }
#define SOURCE                                                               \
    {                                                                        \
        HOST_FIELD, .emit = emit_host, .data = PART(flow.local, flow.remote) \
    }
#define DESTINATION                                                          \
    {                                                                        \
        HOST_FIELD, .emit = emit_host, .data = PART(flow.remote, flow.local) \
    }

static const struct member ifinfo_members[] = {
    {"if_name",
     {.field.kind = FIELD_STRING, .emit = emit_device_name, .room = IF_NAMESIZE + 2},
     false},
    {"if_local", {.emit = emit_is_loopback}, false},
    {"if_addr", {.field.flags = FIELD_IS_KERNEL_ADDRESS, .emit = emit_device}, true},
};

static const struct member ipv4info_members[] = {
    {"ipv4_ver", BITS(0, 1, 4, 15), true},
    {"ipv4_ihl", BITS(0, 1, 0, 15), true},
    {"ipv4_tos", HEADER(1, 1), true},
    {"ipv4_length", HEADER(2, 2), true},
    {"ipv4_ident", HEADER(4, 2), true},
    {"ipv4_flags", BITS(6, 2, 13, 7), true},
    {"ipv4_offset", BITS(6, 2, 0, 0x1fff), true},
    {"ipv4_ttl", HEADER(8, 1), true},
    {"ipv4_protocol", HEADER(9, 1), false},
    {"ipv4_protostr", PROTOCOL(9), false},
    {"ipv4_checksum", HEADER(10, 2), true},
    {"ipv4_src", RAW_ADDRESS(12), true},
    {"ipv4_dst", RAW_ADDRESS(16), true},
    {"ipv4_saddr", SOURCE, true},
    {"ipv4_daddr", DESTINATION, true},
};

static const struct member ipv6info_members[] = {
    {"ipv6_ver", BITS(0, 1, 4, 15), true},       {"ipv6_tclass", BITS(0, 2, 4, 0xff), true},
    {"ipv6_flow", BITS(0, 4, 0, 0xfffff), true}, {"ipv6_plen", HEADER(4, 2), true},
    {"ipv6_nexthdr", HEADER(6, 1), false},       {"ipv6_nextstr", PROTOCOL(6), false},
    {"ipv6_hlim", HEADER(7, 1), true},           {"ipv6_saddr", SOURCE, true},
    {"ipv6_daddr", DESTINATION, true},
};

static const struct translator ifinfo_translator = TRANSLATOR("ifinfo_t", ifinfo_members);
static const struct translator ipv4info_translator = TRANSLATOR("ipv4info_t", ipv4info_members);
static const struct translator ipv6info_translator = TRANSLATOR("ipv6info_t", ipv6info_members);

#define PACKET                                                                                   \
    ARGUMENT(pktinfo), ARGUMENT(csinfo), ARGUMENT(ipinfo), ARGUMENT(ifinfo), ARGUMENT(ipv4info), \
        ARGUMENT(ipv6info)

static const struct traced_probe rows[] = {
    {"send", "net_dev_queue", emit_packet, {PACKET}, NETWORK_ROW, .detail = OUTBOUND},
    {"receive", "netif_receive_skb", emit_packet, {PACKET}, NETWORK_ROW},
};

static const struct traced_provider table = {"ip", rows, COUNT_OF(rows), NULL};

const struct provider ip_provider = {
    .name = "ip",
    .first_id = 3600,
    .table = &table,
    .offer = traced_offer_table,
    .place = network_place,
};
