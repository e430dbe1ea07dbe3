#include "record/providers/net/owners.h"

#include <netinet/in.h>

#include "record/bpf/facts.h"
#include "record/bpf/load.h"
#include "record/bpf/scope_check.h"
#include "record/bpf/tables.h"
#include "record/providers/syscall/kernel.h"

enum {
    MOST_SOCKETS = 65536,
    MOST_GHOSTS = 8192,
};

/* The port shows whether the socket is still the one that was entered: closing clears it. */
struct port_binding {
    uint64_t socket, port;
};

/* In the scratch area, so none of these outlasts a test of the scope. */
enum {
    PORT_KEY = FRAME_SLOTS - (int)sizeof(struct flow),
    VALUE = PORT_KEY - (int)sizeof(struct owner),
    WORD = VALUE - 8,
};

#define IN_PORT_KEY(member) (PORT_KEY + (int32_t)offsetof(struct flow, member))

static const struct network *network_of(const struct emitter *e)
{
    return e->site->state;
}

static bool make_table(int *fd, uint32_t key_size, uint32_t value_size, uint32_t count,
                       struct machine *machine, struct error *error)
{
    *fd = load_table(BPF_MAP_TYPE_LRU_HASH, "dtrec_network", key_size, value_size, count, error);
    return machine_keep(machine, *fd, error);
}

bool network_make_tables(struct network *network, struct machine *machine, struct error *error)
{
    uint32_t flow = sizeof(struct flow), owner = sizeof(struct owner);
    return make_table(&network->owners, sizeof(uint64_t), owner, MOST_SOCKETS, machine, error) &&
           make_table(&network->flows, flow, sizeof(struct port_binding), MOST_SOCKETS, machine,
                      error) &&
           make_table(&network->ghosts, flow, owner, MOST_GHOSTS, machine, error);
}

static void emit_jump_if_tcp(struct emitter *e, int test, struct label target)
{
    emit_load(e, 4, R0, FP, IN_TRAFFIC(flow.protocol));
    emit_jump_if_constant(e, test, R0, IPPROTO_TCP, target);
}

void emit_find_owner(struct emitter *e)
{
    emit_table_find(e, network_of(e)->owners, IN_TRAFFIC(socket));
    emit_move(e, REG_OWNER, R0);
}

static void emit_inode(struct emitter *e)
{
    emit_from_socket(e, "sock", "sk_socket->file->f_inode->i_ino");
}

void emit_find_datagram_owner(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_find_owner(e);
    emit_jump_if_constant(e, BPF_JEQ, REG_OWNER, 0, done);
    emit_inode(e);
    emit_load(e, 8, R1, REG_OWNER, IN_OWNER(inode));
    emit_jump_if(e, BPF_JEQ, R0, R1, done);
    emit_forget_owner(e);
    emit_label(e, done);
}

void emit_forget_owner(struct emitter *e)
{
    emit_table_remove(e, network_of(e)->owners, IN_TRAFFIC(socket));
    emit_constant(e, REG_OWNER, 0);
}

static void emit_new_value(struct emitter *e)
{
    emit_clear_words(e, FP, VALUE, sizeof(struct owner));
    emit_copy_words(e, FP, VALUE + IN_OWNER(user), FP, IN_TRAFFIC(user), sizeof(struct user));
}

void emit_add_owner(struct emitter *e)
{
    emit_new_value(e);
    emit_inode(e);
    emit_store(e, 8, FP, VALUE + IN_OWNER(inode), R0);
    emit_table_put(e, network_of(e)->owners, IN_TRAFFIC(socket), VALUE);
    emit_find_owner(e);
}

void emit_note_user(struct emitter *e)
{
    struct label known = emit_new_label(e), done = emit_new_label(e);
    emit_move(e, R1, REG_TASK);
    emit_jump_unless_in_scope(e, done);
    emit_move(e, R1, REG_TASK);
    emit_pid(e);
    emit_store(e, 8, FP, IN_TRAFFIC(user.pid), R0);
    emit_member(e, R1, REG_TASK, "task_struct", "group_leader");
    emit_copy_words(e, FP, IN_TRAFFIC(user.name), R1, emit_offset(e, "task_struct", "comm"),
                    sizeof((struct user *)0)->name);
    emit_jump_if_constant(e, BPF_JNE, REG_OWNER, 0, known);
    emit_add_owner(e);
    emit_jump(e, done);
    emit_label(e, known);
    emit_copy_words(e, REG_OWNER, IN_OWNER(user), FP, IN_TRAFFIC(user), sizeof(struct user));
    emit_label(e, done);
}

/* Timers and arriving packets put off their work on a socket while a process has it locked. */
void emit_note_lock_holder(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_from_socket(e, "sock", "sk_lock.owned");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_note_user(e);
    emit_label(e, done);
}

static void emit_no_user(struct emitter *e)
{
    static const char name[8] = "<none>";
    int64_t word;
    memcpy(&word, name, sizeof word);
    emit_clear_words(e, FP, IN_TRAFFIC(user), sizeof(struct user));
    emit_constant(e, R0, word);
    emit_store(e, 8, FP, IN_TRAFFIC(user.name), R0);
}

void emit_require_owner(struct emitter *e, struct label none)
{
    struct label done = emit_new_label(e);
    if (!scope_is_narrow(&e->machine->scope)) {
        emit_jump_if_constant(e, BPF_JNE, REG_OWNER, 0, done);
        emit_no_user(e);
        emit_add_owner(e);
    }
    emit_jump_if_constant(e, BPF_JEQ, REG_OWNER, 0, none);
    emit_label(e, done);
}

void emit_take_user(struct emitter *e)
{
    struct label none = emit_new_label(e), done = emit_new_label(e);
    emit_jump_if_constant(e, BPF_JEQ, REG_OWNER, 0, none);
    emit_copy_words(e, FP, IN_TRAFFIC(user), REG_OWNER, IN_OWNER(user), sizeof(struct user));
    emit_jump(e, done);
    emit_label(e, none);
    if (scope_is_narrow(&e->machine->scope))
        emit_exit(e);
    emit_no_user(e);
    emit_label(e, done);
}

static void emit_enter(struct emitter *e, int32_t key)
{
    struct label enter = emit_new_label(e), done = emit_new_label(e);
    emit_from_socket(e, "sock_common", "skc_num");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_store(e, 8, FP, VALUE + (int32_t)offsetof(struct port_binding, port), R0);
    emit_copy_words(e, FP, VALUE, FP, IN_TRAFFIC(socket), 8);
    emit_table_find(e, network_of(e)->flows, key);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, enter);
    for (int32_t at = 0; at < (int32_t)sizeof(struct port_binding); at += 8) {
        emit_load(e, 8, R1, R0, at);
        emit_load(e, 8, R2, FP, VALUE + at);
        emit_jump_if(e, BPF_JNE, R1, R2, enter);
    }
    emit_jump(e, done);
    emit_label(e, enter);
    emit_table_put(e, network_of(e)->flows, key, VALUE);
    emit_label(e, done);
}

void emit_enter_connection(struct emitter *e)
{
    emit_enter(e, IN_TRAFFIC(flow));
}

static void emit_port_key(struct emitter *e)
{
    emit_copy_words(e, FP, PORT_KEY, FP, IN_TRAFFIC(flow), sizeof(struct flow));
    emit_clear_words(e, FP, IN_PORT_KEY(remote), 16);
    emit_store_constant(e, 2, FP, IN_PORT_KEY(remote_port), 0);
}

/* The address that stands for all those of IPv4, or of IPv6. */
static void emit_any_address(struct emitter *e, bool is_ipv4)
{
    emit_store_constant(e, 8, FP, IN_PORT_KEY(local), 0);
    emit_constant(e, R0, is_ipv4 ? MAPPED_PREFIX : 0);
    emit_store(e, 8, FP, IN_PORT_KEY(local) + 8, R0);
}

/* An IPv6 socket that is bound to no address takes IPv4 too, unless it was told not to. */
void emit_enter_port(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_port_key(e);
    emit_enter(e, PORT_KEY);
    emit_from_socket(e, "sock_common", "skc_ipv6only");
    for (int32_t at = 0; at < 16; at += 8) {
        emit_load(e, 8, R1, FP, IN_PORT_KEY(local) + at);
        emit_alu(e, BPF_OR, R0, R1);
    }
    emit_jump_if_constant(e, BPF_JNE, R0, 0, done);
    emit_any_address(e, true);
    emit_enter(e, PORT_KEY);
    emit_label(e, done);
}

/* For a datagram that is being sent: its socket may be bound to no address, or just now. */
static void emit_enter_senders_port(struct emitter *e)
{
    struct label ipv6 = emit_new_label(e), enter = emit_new_label(e);
    emit_port_key(e);
    emit_load(e, 1, R0, FP, IN_TRAFFIC(version));
    emit_jump_if_constant(e, BPF_JEQ, R0, 6, ipv6);
    emit_from_socket(e, "sock_common", "skc_rcv_saddr");
    emit_jump_if_constant(e, BPF_JNE, R0, 0, enter);
    emit_any_address(e, true);
    emit_jump(e, enter);
    emit_label(e, ipv6);
    if (emit_has_member(e, "sock_common", "skc_v6_rcv_saddr")) {
        emit_from_socket(e, "sock_common", "skc_v6_rcv_saddr.in6_u.u6_addr32[3]");
        emit_jump_if_constant(e, BPF_JNE, R0, 0, enter);
    }
    emit_any_address(e, false);
    emit_label(e, enter);
    emit_enter(e, PORT_KEY);
}

static void emit_add_ghost(struct emitter *e, enum tcp_state state)
{
    emit_copy_words(e, FP, VALUE, REG_OWNER, 0, sizeof(struct owner));
    emit_copy_words(e, FP, VALUE + IN_OWNER(connection), FP, IN_TRAFFIC(socket), 8);
    emit_store_constant(e, 8, FP, VALUE + IN_OWNER(state), (int32_t)state);
    emit_table_put(e, network_of(e)->ghosts, IN_TRAFFIC(flow), VALUE);
}

void emit_retire_connection(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_table_find(e, network_of(e)->flows, IN_TRAFFIC(flow));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_load(e, 8, R0, R0, offsetof(struct port_binding, socket));
    emit_load(e, 8, R1, FP, IN_TRAFFIC(socket));
    emit_jump_if(e, BPF_JNE, R0, R1, done);
    emit_table_remove(e, network_of(e)->flows, IN_TRAFFIC(flow));
    emit_add_ghost(e, STATE_TIME_WAIT);
    emit_label(e, done);
}

/* Puts the socket of a key in the slots, or jumps. */
static void emit_find_socket(struct emitter *e, int32_t key, struct label none)
{
    emit_table_find(e, network_of(e)->flows, key);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, none);
    emit_copy_words(e, FP, VALUE, R0, 0, sizeof(struct port_binding));
    emit_load(e, 8, R0, FP, VALUE + (int32_t)offsetof(struct port_binding, socket));
    emit_read_member(e, R0, R0, "sock_common", "skc_num");
    emit_load(e, 8, R1, FP, VALUE + (int32_t)offsetof(struct port_binding, port));
    emit_jump_if(e, BPF_JNE, R0, R1, none);
    emit_copy_words(e, FP, IN_TRAFFIC(socket), FP, VALUE, 8);
}

void emit_find_port(struct emitter *e, struct label none)
{
    struct label unbound = emit_new_label(e), keyed = emit_new_label(e), done = emit_new_label(e);
    emit_port_key(e);
    emit_find_socket(e, PORT_KEY, unbound);
    emit_jump(e, done);
    emit_label(e, unbound);
    emit_any_address(e, true);
    emit_load(e, 1, R0, FP, IN_TRAFFIC(version));
    emit_jump_if_constant(e, BPF_JEQ, R0, 4, keyed);
    emit_any_address(e, false);
    emit_label(e, keyed);
    emit_find_socket(e, PORT_KEY, none);
    emit_label(e, done);
}

/* A SYN starts afresh: it is for whoever listens, and the rest of the handshake for its ghost. */
static void emit_handshake(struct emitter *e, struct label found, struct label none)
{
    struct label nobody = emit_new_label(e);
    emit_find_port(e, nobody);
    emit_find_owner(e);
    emit_jump_if_constant(e, BPF_JEQ, REG_OWNER, 0, nobody);
    emit_add_ghost(e, STATE_SYN_RECEIVED);
    emit_jump(e, found);
    emit_label(e, nobody);
    emit_table_remove(e, network_of(e)->ghosts, IN_TRAFFIC(flow));
    emit_jump(e, none);
}

/* The ways in which a search for a packet's socket ends. With `ghost`, the slots are complete. */
struct outcomes {
    struct label found, ghost, none;
};

static void emit_by_connection(struct emitter *e, const struct outcomes *outcomes)
{
    struct label unconnected = emit_new_label(e), handshake = emit_new_label(e);
    emit_find_socket(e, IN_TRAFFIC(flow), unconnected);
    emit_find_owner(e);
    emit_jump_if_constant(e, BPF_JNE, REG_OWNER, 0, outcomes->found);
    emit_label(e, unconnected);
    emit_load(e, 1, R0, FP, IN_TRAFFIC(tcp_flags));
    emit_jump_if_constant(e, BPF_JSET, R0, FLAG_SYN, handshake);
    emit_table_find(e, network_of(e)->ghosts, IN_TRAFFIC(flow));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, outcomes->none);
    emit_move(e, REG_OWNER, R0);
    emit_store_constant(e, 8, FP, IN_TRAFFIC(socket), 0);
    emit_copy_words(e, FP, IN_TRAFFIC(connection), REG_OWNER, IN_OWNER(connection), 8);
    emit_load(e, 8, R0, REG_OWNER, IN_OWNER(state));
    emit_store(e, 1, FP, IN_TRAFFIC(state), R0);
    emit_jump(e, outcomes->ghost);
    emit_label(e, handshake);
    emit_handshake(e, outcomes->found, outcomes->none);
}

static void emit_by_port(struct emitter *e, const struct outcomes *outcomes)
{
    emit_load(e, 4, R0, FP, IN_TRAFFIC(flow.protocol));
    emit_jump_if_constant(e, BPF_JNE, R0, IPPROTO_UDP, outcomes->none);
    emit_find_port(e, outcomes->none);
    emit_find_datagram_owner(e);
    emit_jump_if_constant(e, BPF_JNE, REG_OWNER, 0, outcomes->found);
    emit_jump(e, outcomes->none);
}

void emit_socket_of_file(struct emitter *e, struct label none)
{
    struct label done = emit_new_label(e);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, none);
    emit_store(e, 8, FP, WORD, R0);
    emit_read_member(e, R0, R0, "file", "private_data");
    emit_store(e, 8, FP, VALUE, R0);
    emit_read_member(e, R0, R0, "socket", "file");
    emit_load(e, 8, R1, FP, WORD);
    emit_jump_if(e, BPF_JNE, R0, R1, none);
    emit_load(e, 8, R0, FP, VALUE);
    emit_read_member(e, R0, R0, "socket", "sk");
    emit_store(e, 8, FP, WORD, R0);
    emit_read_member(e, R0, R0, "sock", "sk_socket");
    emit_load(e, 8, R1, FP, VALUE);
    emit_jump_if(e, BPF_JNE, R0, R1, none);
    emit_load(e, 8, R0, FP, WORD);
    emit_read_member(e, R1, R0, "sock_common", "skc_family");
    emit_load(e, 8, R0, FP, WORD);
    emit_jump_if_constant(e, BPF_JEQ, R1, AF_INET, done);
    emit_jump_if_constant(e, BPF_JNE, R1, AF_INET6, none);
    emit_label(e, done);
}

/* A datagram may be sent on later, in any thread. The sender is in a call on the socket itself. */
static void emit_from_datagram_socket(struct emitter *e, const struct outcomes *outcomes)
{
    struct label later = emit_new_label(e);
    emit_find_datagram_owner(e);
    emit_call_argument(e, 0);
    emit_extend(e, R0, sizeof(int), false);
    emit_find_file(e);
    emit_socket_of_file(e, later);
    emit_load(e, 8, R1, FP, IN_TRAFFIC(socket));
    emit_jump_if(e, BPF_JNE, R0, R1, later);
    emit_note_user(e);
    emit_label(e, later);
    emit_require_owner(e, outcomes->none);
    emit_load(e, 4, R0, FP, IN_TRAFFIC(flow.protocol));
    emit_jump_if_constant(e, BPF_JNE, R0, IPPROTO_UDP, outcomes->found);
    emit_enter_senders_port(e);
    emit_jump(e, outcomes->found);
}

/* The addresses are entered as they are on the wire, so replies are found through NAT. */
static void emit_from_stream_socket(struct emitter *e, const struct outcomes *outcomes)
{
    emit_find_owner(e);
    emit_note_lock_holder(e);
    emit_require_owner(e, outcomes->none);
    emit_enter_connection(e);
    emit_jump(e, outcomes->found);
}

/* Puts the sender's socket in the slots, unless it is a stub or in another network namespace. */
static void emit_senders_socket(struct emitter *e, struct label none)
{
    emit_read_member(e, R0, REG_PACKET, "sk_buff", "sk");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, none);
    emit_store(e, 8, FP, IN_TRAFFIC(socket), R0);
    emit_from_socket(e, "sock_common", "skc_state");
    emit_jump_if_constant(e, BPF_JEQ, R0, STATE_TIME_WAIT, none);
    emit_jump_if_constant(e, BPF_JEQ, R0, STATE_NEW_SYN_RECEIVED, none);
    emit_jump_if_constant(e, BPF_JEQ, R0, STATE_LISTEN, none);
    emit_from_socket(e, "sock_common", "skc_net.net");
    emit_load(e, 8, R1, FP, IN_TRAFFIC(flow.namespace));
    emit_jump_if(e, BPF_JNE, R0, R1, none);
}

static void emit_outbound(struct emitter *e, const struct outcomes *outcomes)
{
    struct label other = emit_new_label(e), no_socket = emit_new_label(e);
    emit_jump_if_tcp(e, BPF_JNE, other);
    emit_senders_socket(e, no_socket);
    emit_from_socket(e, "sock", "sk_type");
    emit_jump_if_constant(e, BPF_JNE, R0, SOCK_STREAM, no_socket);
    emit_from_stream_socket(e, outcomes);
    emit_label(e, no_socket);
    emit_by_connection(e, outcomes);

    emit_label(e, other);
    if ((traffic_detail(e) & PROTOCOL_MASK) == IPPROTO_TCP) {
        emit_jump(e, outcomes->none);
        return;
    }
    emit_senders_socket(e, outcomes->none);
    emit_from_socket(e, "sock", "sk_type");
    emit_jump_if_constant(e, BPF_JEQ, R0, SOCK_STREAM, outcomes->none);
    emit_from_datagram_socket(e, outcomes);
}

static void emit_inbound(struct emitter *e, const struct outcomes *outcomes)
{
    struct label other = emit_new_label(e);
    emit_jump_if_tcp(e, BPF_JNE, other);
    emit_by_connection(e, outcomes);
    emit_label(e, other);
    emit_by_port(e, outcomes);
}

void emit_find_packet_owner(struct emitter *e)
{
    struct outcomes outcomes = {emit_new_label(e), emit_new_label(e), emit_new_label(e)};
    if (traffic_detail(e) & OUTBOUND)
        emit_outbound(e, &outcomes);
    else
        emit_inbound(e, &outcomes);
    emit_label(e, outcomes.none);
    emit_constant(e, REG_OWNER, 0);
    emit_store_constant(e, 8, FP, IN_TRAFFIC(socket), 0);
    emit_store_constant(e, 1, FP, IN_TRAFFIC(state), STATE_CLOSED);
    emit_jump(e, outcomes.ghost);
    emit_label(e, outcomes.found);
    emit_copy_words(e, FP, IN_TRAFFIC(connection), FP, IN_TRAFFIC(socket), 8);
    emit_from_socket(e, "sock_common", "skc_state");
    emit_store(e, 1, FP, IN_TRAFFIC(state), R0);
    emit_label(e, outcomes.ghost);
}

/* A bridge, a bond or a VLAN hands the same packet to another device. */
void emit_skip_repeat(struct emitter *e)
{
    struct label fresh = emit_new_label(e);
    emit_member(e, R0, REG_PACKET, "sk_buff", "dev->ifindex");
    emit_load(e, 8, R1, REG_OWNER, IN_OWNER(last_signature));
    emit_jump_if(e, BPF_JNE, R1, REG_SIGNATURE, fresh);
    emit_load(e, 8, R1, REG_OWNER, IN_OWNER(last_device));
    emit_jump_if(e, BPF_JEQ, R1, R0, fresh);
    emit_exit(e);
    emit_label(e, fresh);
    emit_store(e, 8, REG_OWNER, IN_OWNER(last_signature), REG_SIGNATURE);
    emit_store(e, 8, REG_OWNER, IN_OWNER(last_device), R0);
}
