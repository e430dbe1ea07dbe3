/* The translators that the ip, tcp and udp providers share, and pieces for their own. */
#ifndef RECORD_PROVIDERS_NET_MEMBERS_H
#define RECORD_PROVIDERS_NET_MEMBERS_H

#include "record/providers/net/traffic.h"

extern const struct translator pktinfo_translator, csinfo_translator, ipinfo_translator;
/* For an event without a packet. They have only what the socket knows. */
extern const struct translator no_pktinfo_translator, socket_ipinfo_translator;

/* Part of struct traffic, by the direction of the row. */
struct traffic_part {
    int32_t outbound, inbound;
    uint32_t size;
};

/* Bits of the header that a member's argument points to. */
struct header_bits {
    int32_t offset;
    uint32_t size;
    int32_t shift, mask;
};

void emit_traffic_number(struct emitter *e, const struct fact *fact);
void emit_traffic_bytes(struct emitter *e, const struct fact *fact);
void emit_header_bits(struct emitter *e, const struct fact *fact);
/* R0 = whether both ends are on this machine. */
void emit_is_local(struct emitter *e, const struct fact *fact);
uint64_t finish_address(const struct fact *fact, const struct taken *taken,
                        struct finishing *event);

#define PART(out, in)                                                     \
    &(const struct traffic_part)                                          \
    {                                                                     \
        IN_TRAFFIC(out), IN_TRAFFIC(in), sizeof((struct traffic *)0)->out \
    }

/* Each of these is a struct fact. */
#define NUMBER_BY_WAY(out, in)                             \
    {                                                      \
        .emit = emit_traffic_number, .data = PART(out, in) \
    }
#define NUMBER(member) NUMBER_BY_WAY(member, member)
#define POINTER(member)                                                      \
    {                                                                        \
        .field.flags = FIELD_IS_KERNEL_ADDRESS, .emit = emit_traffic_number, \
        .data = PART(member, member)                                         \
    }
#define HOST_FIELD                                                                  \
    .field = {.kind = FIELD_STRING, .flags = FIELD_IS_NETWORK_ADDRESS}, .room = 16, \
    .finish = finish_address, .is_repeatable = true
#define HOST_BY_WAY(out, in)                                          \
    {                                                                 \
        HOST_FIELD, .emit = emit_traffic_bytes, .data = PART(out, in) \
    }
#define HOST(member) HOST_BY_WAY(member, member)
#define BITS(offset, size, shift, mask)                               \
    {                                                                 \
        .emit = emit_header_bits, .data = &(const struct header_bits) \
        {                                                             \
            offset, size, shift, mask                                 \
        }                                                             \
    }
#define HEADER(offset, size) BITS(offset, size, 0, -1)

#define SOURCE_PORT NUMBER_BY_WAY(flow.local_port, flow.remote_port)
#define DESTINATION_PORT NUMBER_BY_WAY(flow.remote_port, flow.local_port)

#define TRANSLATOR(type, rows)                       \
    {                                                \
        type " *", .members = (rows), COUNT_OF(rows) \
    }
#define ARGUMENT(name)                   \
    {                                    \
        .translator = &name##_translator \
    }

#endif
