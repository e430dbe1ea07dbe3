/* The tcp provider: segments where they meet a device, and the changes of a socket's state. */
#include <errno.h>
#include <netinet/in.h>

#include "record/providers/net/members.h"
#include "record/providers/net/owners.h"
#include "record/providers/net/sites.h"

static void emit_socket_member(struct emitter *e, const struct fact *fact)
{
    emit_from_socket(e, "tcp_sock", fact->data);
}

/* The kernel counts these windows in segments. */
static void emit_in_bytes(struct emitter *e, const struct fact *fact)
{
    enum {
        SEGMENTS = FRAME_SLOTS - 8
    };
    struct label fits = emit_new_label(e);
    emit_socket_member(e, fact);
    emit_store(e, 8, FP, SEGMENTS, R0);
    emit_from_socket(e, "tcp_sock", "mss_cache");
    emit_load(e, 8, R1, FP, SEGMENTS);
    emit_alu(e, BPF_MUL, R0, R1);
    emit_constant(e, R1, UINT32_MAX);
    emit_jump_if(e, BPF_JLE, R0, R1, fits);
    emit_move(e, R0, R1);
    emit_label(e, fits);
}

static void emit_round_trip(struct emitter *e, const struct fact *fact)
{
    emit_socket_member(e, fact);
    emit_alu_constant(e, BPF_RSH, R0, 3);
}

/* A segment is sent again if it takes up sequence numbers that lie before the next to be sent. */
static void emit_is_retransmit(struct emitter *e, const struct fact *fact)
{
    enum {
        SEQUENCE = FRAME_SLOTS - 8
    };
    struct label counts = emit_new_label(e), no = emit_new_label(e), done = emit_new_label(e);
    (void)fact;
    emit_load(e, 8, R0, FP, IN_TRAFFIC(socket));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, no);
    emit_load(e, 1, R0, FP, IN_TRAFFIC(state));
    emit_jump_if_constant(e, BPF_JEQ, R0, STATE_LISTEN, no);
    if (!(traffic_detail(e) & OUTBOUND))
        emit_jump(e, no);
    emit_load(e, 1, R0, FP, IN_TRAFFIC(tcp_flags));
    emit_jump_if_constant(e, BPF_JSET, R0, FLAG_SYN | FLAG_FIN, counts);
    emit_load(e, 4, R0, FP, IN_TRAFFIC(payload_length));
    emit_load(e, 1, R1, FP, IN_TRAFFIC(tcp_header_size));
    emit_jump_if(e, BPF_JLE, R0, R1, no);
    emit_label(e, counts);
    emit_load(e, 8, R0, FP, IN_TRAFFIC(transport_header));
    emit_read_kernel(e, 4, R0, R0, 4);
    emit_from_network(e, R0, 4);
    emit_store(e, 8, FP, SEQUENCE, R0);
    emit_from_socket(e, "tcp_sock", "snd_nxt");
    emit_move(e, R1, R0);
    emit_load(e, 8, R0, FP, SEQUENCE);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_alu_constant(e, BPF_RSH, R0, 31);
    emit_alu_constant(e, BPF_AND, R0, 1);
    emit_jump(e, done);
    emit_label(e, no);
    emit_constant(e, R0, 0);
    emit_label(e, done);
}

static void emit_argument(struct emitter *e, const struct fact *fact)
{
    emit_member_source(e, R0, fact);
}

#define SOCKET(member)                               \
    {                                                \
        .emit = emit_socket_member, .data = (member) \
    }

static const struct member tcpsinfo_members[] = {
    {"tcps_addr", POINTER(connection), true},
    {"tcps_local", {.emit = emit_is_local}, false},
    {"tcps_lport", NUMBER(flow.local_port), false},
    {"tcps_rport", NUMBER(flow.remote_port), false},
    {"tcps_laddr", HOST(flow.local), false},
    {"tcps_raddr", HOST(flow.remote), false},
    {"tcps_state", NUMBER(state), false},
    {"tcps_suna", SOCKET("snd_una"), true},
    {"tcps_snxt", SOCKET("snd_nxt"), true},
    {"tcps_rack", SOCKET("rcv_wup"), true},
    {"tcps_rnxt", SOCKET("rcv_nxt"), true},
    {"tcps_swnd", SOCKET("snd_wnd"), true},
    {"tcps_snd_ws", SOCKET("rx_opt.snd_wscale"), true},
    {"tcps_rwnd", SOCKET("rcv_wnd"), true},
    {"tcps_rcv_ws", SOCKET("rx_opt.rcv_wscale"), true},
    {"tcps_cwnd", {.emit = emit_in_bytes, .data = "snd_cwnd"}, true},
    {"tcps_cwnd_ssthresh", {.emit = emit_in_bytes, .data = "snd_ssthresh"}, true},
    {"tcps_mss", SOCKET("mss_cache"), true},
    {"tcps_rtt", {.emit = emit_round_trip, .data = "srtt_us"}, true},
    {"tcps_retransmit", {.emit = emit_is_retransmit}, true}, /* last, as only a packet has it */
};

static const struct member tcpinfo_members[] = {
    {"tcp_sport", SOURCE_PORT, false},
    {"tcp_dport", DESTINATION_PORT, false}, /* only a packet has the rest */
    {"tcp_offset", NUMBER(tcp_header_size), false},
    {"tcp_flags", NUMBER(tcp_flags), false},
    {"tcp_seq", HEADER(4, 4), true},
    {"tcp_ack", HEADER(8, 4), true},
    {"tcp_window", HEADER(14, 2), true},
    {"tcp_checksum", HEADER(16, 2), true},
    {"tcp_urgent", HEADER(18, 2), true},
};

static const struct member tcplsinfo_members[] = {{"tcps_state", {.emit = emit_argument}, false}};

static const struct translator tcpsinfo_translator = TRANSLATOR("tcpsinfo_t", tcpsinfo_members);
static const struct translator tcpinfo_translator = TRANSLATOR("tcpinfo_t", tcpinfo_members);
static const struct translator tcplsinfo_translator = TRANSLATOR("tcplsinfo_t", tcplsinfo_members);
static const struct translator socket_tcpsinfo_translator = {
    "tcpsinfo_t *", .members = tcpsinfo_members, COUNT_OF(tcpsinfo_members) - 1};
static const struct translator socket_tcpinfo_translator = {"tcpinfo_t *",
                                                            .members = tcpinfo_members, 2};

/* The first SYN, since a socket has no port yet when its state changes. */
static void emit_connect_request(struct emitter *e)
{
    emit_tracepoint_argument(e, R0, 0);
    emit_read_member(e, R0, R0, "sk_buff", "sk->__sk_common.skc_state");
    emit_exit_if_constant(e, BPF_JNE, R0, STATE_SYN_SENT);
    emit_socket_packet(e);
    emit_load(e, 1, R0, FP, IN_TRAFFIC(tcp_flags));
    emit_alu_constant(e, BPF_AND, R0, FLAG_SYN);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_from_socket(e, "tcp_sock", "total_retrans");
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
}

/* The answer to a SYN for a closed port is made here, acknowledges it, and has no number itself. */
static void emit_accept_refused(struct emitter *e)
{
    emit_parse_packet(e);
    emit_load(e, 1, R0, FP, IN_TRAFFIC(tcp_flags));
    emit_exit_if_constant(e, BPF_JNE, R0, FLAG_RST | FLAG_ACK);
    emit_member(e, R0, REG_PACKET, "sk_buff", "skb_iif");
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_load(e, 8, R0, FP, IN_TRAFFIC(transport_header));
    emit_read_kernel(e, 4, R0, R0, 4);
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_store_constant(e, 1, FP, IN_TRAFFIC(state), STATE_CLOSED);
    emit_constant(e, REG_OWNER, 0);
    emit_take_user(e);
}

static void emit_state_change(struct emitter *e)
{
    emit_parse_state_change(e);
    emit_find_owner(e);
    emit_take_user(e);
}

static void emit_transition(struct emitter *e, enum tcp_state from, enum tcp_state to)
{
    emit_tracepoint_argument(e, R0, 1);
    emit_exit_if_constant(e, BPF_JNE, R0, (int32_t)from);
    emit_tracepoint_argument(e, R0, 2);
    emit_exit_if_constant(e, BPF_JNE, R0, (int32_t)to);
    emit_state_change(e);
}

static void emit_connect_established(struct emitter *e)
{
    emit_transition(e, STATE_SYN_SENT, STATE_ESTABLISHED);
}

static void emit_connect_refused(struct emitter *e)
{
    emit_transition(e, STATE_SYN_SENT, STATE_CLOSED);
    emit_from_socket(e, "sock", "sk_err");
    emit_exit_if_constant(e, BPF_JNE, R0, ECONNREFUSED);
}

static void emit_accept_established(struct emitter *e)
{
    emit_transition(e, STATE_SYN_RECEIVED, STATE_ESTABLISHED);
}

/* Newer kernels also report the tries that failed, with an error as third argument. */
static void emit_retransmit(struct emitter *e)
{
    if (emit_has_member(e, "trace_event_raw_tcp_retransmit_skb", "err")) {
        emit_tracepoint_argument(e, R0, 2);
        emit_extend(e, R0, sizeof(int), true);
        emit_exit_if_constant(e, BPF_JNE, R0, 0);
    }
    emit_tracepoint_argument(e, R0, 0);
    emit_parse_socket(e);
    emit_tracepoint_argument(e, R0, 1);
    emit_member(e, R0, R0, "sk_buff", "len");
    emit_store(e, 8, FP, IN_TRAFFIC(last_argument), R0);
    emit_find_owner(e);
    emit_take_user(e);
}

#define SEGMENT \
    ARGUMENT(pktinfo), ARGUMENT(csinfo), ARGUMENT(ipinfo), ARGUMENT(tcpsinfo), ARGUMENT(tcpinfo)
#define NO_SEGMENT                                                                              \
    ARGUMENT(no_pktinfo), ARGUMENT(csinfo), ARGUMENT(socket_ipinfo), ARGUMENT(socket_tcpsinfo), \
        ARGUMENT(socket_tcpinfo)
#define OUT NETWORK_ROW, .detail = OUTBOUND | IPPROTO_TCP
#define IN NETWORK_ROW, .detail = IPPROTO_TCP

static const struct traced_probe rows[] = {
    {"send", "net_dev_queue", emit_socket_packet, {SEGMENT}, OUT},
    {"receive", "netif_receive_skb", emit_socket_packet, {SEGMENT}, IN},
    {"state-change",
     "inet_sock_set_state",
     emit_state_change,
     {NO_SEGMENT, ARGUMENT(tcplsinfo)},
     IN},
    {"connect-request", "net_dev_queue", emit_connect_request, {SEGMENT}, OUT},
    {"connect-established", "inet_sock_set_state", emit_connect_established, {NO_SEGMENT}, IN},
    {"connect-refused", "inet_sock_set_state", emit_connect_refused, {NO_SEGMENT}, IN},
    {"accept-established", "inet_sock_set_state", emit_accept_established, {NO_SEGMENT}, IN},
    {"accept-refused", "net_dev_queue", emit_accept_refused, {SEGMENT}, OUT},
    {"retransmit", "tcp_retransmit_skb", emit_retransmit, {NO_SEGMENT, {.type = "size_t"}}, OUT},
};

static const struct traced_provider table = {"tcp", rows, COUNT_OF(rows), NULL};

const struct provider tcp_provider = {
    .name = "tcp",
    .first_id = 3650,
    .table = &table,
    .offer = traced_offer_table,
    .place = network_place,
};
