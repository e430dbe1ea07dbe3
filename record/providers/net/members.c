#include "record/providers/net/members.h"

#include <arpa/inet.h>

#include "record/bpf/tables.h"

static int32_t place_of(const struct emitter *e, const struct traffic_part *part)
{
    return traffic_detail(e) & OUTBOUND ? part->outbound : part->inbound;
}

void emit_traffic_number(struct emitter *e, const struct fact *fact)
{
    const struct traffic_part *part = fact->data;
    emit_load(e, part->size, R0, FP, place_of(e, part));
}

void emit_traffic_bytes(struct emitter *e, const struct fact *fact)
{
    const struct traffic_part *part = fact->data;
    emit_copy_words(e, REG_PAYLOAD, 0, FP, place_of(e, part), part->size);
    emit_constant(e, R0, part->size);
}

void emit_header_bits(struct emitter *e, const struct fact *fact)
{
    const struct header_bits *bits = fact->data;
    emit_member_source(e, R0, fact);
    emit_read_kernel(e, bits->size, R0, R0, bits->offset);
    emit_from_network(e, R0, bits->size);
    emit_alu_constant(e, BPF_RSH, R0, bits->shift);
    emit_alu_constant(e, BPF_AND, R0, bits->mask);
}

/* The two addresses are the same, or the other end is in 127/8. */
void emit_is_local(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    struct label done = emit_new_label(e);
    emit_constant(e, R0, 1);
    emit_constant(e, R3, 0);
    for (int32_t at = 0; at < 16; at += 8) {
        emit_load(e, 8, R1, FP, IN_TRAFFIC(flow.local) + at);
        emit_load(e, 8, R2, FP, IN_TRAFFIC(flow.remote) + at);
        emit_alu(e, BPF_XOR, R1, R2);
        emit_alu(e, BPF_OR, R3, R1);
    }
    emit_jump_if_constant(e, BPF_JEQ, R3, 0, done);
    emit_load(e, 1, R1, FP, IN_TRAFFIC(version));
    emit_load(e, 1, R2, FP, IN_TRAFFIC(flow.remote) + 12);
    emit_alu_constant(e, BPF_LSH, R1, 8);
    emit_alu(e, BPF_OR, R1, R2);
    emit_jump_if_constant(e, BPF_JEQ, R1, 4 << 8 | IN_LOOPBACKNET, done);
    emit_constant(e, R0, 0);
    emit_label(e, done);
}

/* inet_ntop() goes through sprintf(), and a server with many peers runs this for most packets. */
static size_t write_ipv4(char *text, const unsigned char *bytes)
{
    char *end = text;
    for (int i = 0; i < 4; i++) {
        if (bytes[i] >= 100)
            *end++ = (char)('0' + bytes[i] / 100);
        if (bytes[i] >= 10)
            *end++ = (char)('0' + bytes[i] / 10 % 10);
        *end++ = (char)('0' + bytes[i] % 10);
        *end++ = '.';
    }
    return (size_t)(end - text) - 1;
}

uint64_t finish_address(const struct fact *fact, const struct taken *taken, struct finishing *event)
{
    (void)fact;
    struct in6_addr address;
    char text[INET6_ADDRSTRLEN];
    memcpy(&address, taken->bytes, sizeof address);
    size_t size = IN6_IS_ADDR_V4MAPPED(&address)
                      ? write_ipv4(text, address.s6_addr + 12)
                      : strlen(inet_ntop(AF_INET6, &address, text, sizeof text));
    return capture_define_blob(event->writer, &(struct capture_blob){text, (uint32_t)size, false});
}

static const struct member pktinfo_members[] = {{"pkt_addr", POINTER(packet), false}};

static const struct member csinfo_members[] = {
    {"cs_addr", POINTER(connection), true},
    {"cs_cid", POINTER(connection), false},
    {"cs_pid", NUMBER(user.pid), false},
    {"cs_execname",
     {.field = {.kind = FIELD_STRING, .flags = FIELD_IS_COMMAND},
      .emit = emit_traffic_bytes,
      .room = sizeof((struct user *)0)->name,
      .is_repeatable = true,
      .data = PART(user.name, user.name)},
     false},
};

static const struct member ipinfo_members[] = {
    {"ip_ver", NUMBER(version), false},
    {"ip_saddr", HOST_BY_WAY(flow.local, flow.remote), false},
    {"ip_daddr", HOST_BY_WAY(flow.remote, flow.local), false},
    {"ip_plength", NUMBER(payload_length), false}, /* last, as only a packet has it */
};

const struct translator pktinfo_translator = TRANSLATOR("pktinfo_t", pktinfo_members);
const struct translator csinfo_translator = TRANSLATOR("csinfo_t", csinfo_members);
const struct translator ipinfo_translator = TRANSLATOR("ipinfo_t", ipinfo_members);
const struct translator no_pktinfo_translator = {.type = "pktinfo_t *"};
const struct translator socket_ipinfo_translator = {"ipinfo_t *", .members = ipinfo_members,
                                                    COUNT_OF(ipinfo_members) - 1};
