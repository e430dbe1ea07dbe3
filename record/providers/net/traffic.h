/* What the programs of the ip, tcp and udp providers keep in their slots. */
#ifndef RECORD_PROVIDERS_NET_TRAFFIC_H
#define RECORD_PROVIDERS_NET_TRAFFIC_H

#include "record/bpf/frame.h"
#include "record/providers/traced.h"

/* An IPv4 address is kept as ::ffff:a.b.c.d, and ports in host order. */
struct flow {
    uint64_t namespace;
    uint64_t local[2], remote[2];
    uint16_t local_port, remote_port;
    uint32_t protocol;
};

struct user {
    char name[16];
    uint64_t pid;
};

struct traffic {
    /* arg0 to arg5, which a probe may replace once it has no more use for them */
    uint64_t packet;
    uint64_t connection; /* the address that its socket has or had, or 0 */
    uint64_t ip_header;
    uint64_t socket; /* 0 unless that socket exists */
    uint64_t transport_header;
    uint64_t last_argument;

    struct flow flow;
    struct user user;
    uint32_t payload_length;
    uint8_t version, state, tcp_flags, tcp_header_size;
};

_Static_assert(sizeof(struct traffic) <= 8 * SLOT_COUNT, "too few slots");

#define IN_TRAFFIC(member) (FRAME_SLOTS + (int32_t)offsetof(struct traffic, member))

/* The first half of the second word of an IPv4 address in a flow, on a little-endian machine. */
#define MAPPED_PREFIX INT64_C(0xffff0000)

/* A row's `detail`: this, and the IP protocol that it wants or 0 for all. */
enum {
    OUTBOUND = 0x100,
    PROTOCOL_MASK = 0xff,
};

enum tcp_flag {
    FLAG_FIN = 0x01,
    FLAG_SYN = 0x02,
    FLAG_RST = 0x04,
    FLAG_ACK = 0x10,
};

enum tcp_state {
    STATE_ESTABLISHED = 1,
    STATE_SYN_SENT = 2,
    STATE_SYN_RECEIVED = 3,
    STATE_TIME_WAIT = 6,
    STATE_CLOSED = 7,
    STATE_LISTEN = 10,
    STATE_NEW_SYN_RECEIVED = 12,
};

/* Kept until the filter. */
enum {
    REG_OWNER = R7,     /* a struct owner, or 0 */
    REG_PACKET = R8,    /* the typed sk_buff */
    REG_SIGNATURE = R9, /* tells this packet from the one before */
};

static inline uint32_t traffic_detail(const struct emitter *e)
{
    return ((const struct traced_probe *)e->site->data)->detail;
}

/* Turns the low `size` bytes of a register from network order into the host's. */
void emit_from_network(struct emitter *e, int reg, uint32_t size);

/* Fills the slots from the tracepoint's first argument, or ends the program if it is not wanted. */
void emit_parse_packet(struct emitter *e);
/* Fills them from the socket whose address is in R0, as though it had received a packet. */
void emit_parse_socket(struct emitter *e);
/* R0 = a member of the socket in the slots. */
void emit_from_socket(struct emitter *e, const char *structure, const char *chain);

#endif
