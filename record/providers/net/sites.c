#include "record/providers/net/sites.h"

#include <netinet/in.h>

#include "record/bpf/hooks.h"
#include "record/bpf/scope_check.h"
#include "record/bpf/tables.h"
#include "record/providers/net/owners.h"
#include "record/providers/syscall/kernel.h"

/* The arguments of inet_sock_set_state. */
enum {
    SOCKET,
    OLD_STATE,
    NEW_STATE
};

enum {
    ROW_SEND,
    ROW_RECEIVE
};

void emit_socket_packet(struct emitter *e)
{
    emit_parse_packet(e);
    emit_find_packet_owner(e);
    emit_exit_if_constant(e, BPF_JEQ, REG_OWNER, 0);
    emit_skip_repeat(e);
    emit_take_user(e);
}

void emit_parse_state_change(struct emitter *e)
{
    emit_tracepoint_argument(e, R0, SOCKET);
    emit_member(e, R1, R0, "sock", "sk_protocol");
    emit_exit_if_constant(e, BPF_JNE, R1, IPPROTO_TCP);
    emit_parse_socket(e);
    emit_tracepoint_argument(e, R0, OLD_STATE);
    emit_store(e, 8, FP, IN_TRAFFIC(last_argument), R0);
    emit_tracepoint_argument(e, R1, NEW_STATE);
    emit_store(e, 1, FP, IN_TRAFFIC(state), R1);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
}

static void emit_current_task(struct emitter *e)
{
    emit_call(e, BPF_FUNC_get_current_task_btf);
    emit_move(e, REG_TASK, R0);
}

/* A socket that was made for a connection starts with the owner of its listener. */
static void emit_inherit(struct emitter *e)
{
    struct label nobody = emit_new_label(e);
    emit_forget_owner(e);
    emit_find_port(e, nobody);
    emit_find_owner(e);
    emit_jump_if_constant(e, BPF_JEQ, REG_OWNER, 0, nobody);
    emit_take_user(e);
    emit_copy_words(e, FP, IN_TRAFFIC(socket), FP, IN_TRAFFIC(connection), 8);
    emit_add_owner(e);
    emit_label(e, nobody);
    emit_exit(e);
}

/* For a TCP socket with an owner. */
static void emit_enter_by_state(struct emitter *e)
{
    struct label listens = emit_new_label(e);
    emit_load(e, 1, R0, FP, IN_TRAFFIC(state));
    emit_jump_if_constant(e, BPF_JEQ, R0, STATE_LISTEN, listens);
    emit_exit_if_constant(e, BPF_JEQ, R0, STATE_CLOSED);
    emit_enter_connection(e);
    emit_exit(e);
    emit_label(e, listens);
    emit_enter_port(e);
}

static void emit_state_hook(struct emitter *e)
{
    struct label made = emit_new_label(e), done = emit_new_label(e);
    emit_current_task(e);
    emit_parse_state_change(e);
    emit_tracepoint_argument(e, R0, OLD_STATE);
    emit_jump_if_constant(e, BPF_JNE, R0, STATE_LISTEN, made);
    emit_tracepoint_argument(e, R0, NEW_STATE);
    emit_jump_if_constant(e, BPF_JNE, R0, STATE_SYN_RECEIVED, made);
    emit_inherit(e);

    struct label old = emit_new_label(e);
    emit_label(e, made);
    emit_tracepoint_argument(e, R0, OLD_STATE);
    emit_jump_if_constant(e, BPF_JNE, R0, STATE_CLOSED, old);
    emit_forget_owner(e);
    emit_label(e, old);
    emit_find_owner(e);
    emit_note_lock_holder(e);
    emit_require_owner(e, done);
    emit_enter_by_state(e);
    emit_label(e, done);
}

/* It fires as a process reads from a TCP socket. */
static void emit_read_hook(struct emitter *e)
{
    emit_current_task(e);
    emit_scope_check(e);
    emit_tracepoint_argument(e, R0, SOCKET);
    emit_forget(e);
    emit_store(e, 8, FP, IN_TRAFFIC(socket), R0);
    emit_find_owner(e);
    emit_note_lock_holder(e);
}

static void emit_destroy_hook(struct emitter *e)
{
    emit_tracepoint_argument(e, R0, SOCKET);
    emit_parse_socket(e);
    emit_find_owner(e);
    emit_exit_if_constant(e, BPF_JEQ, REG_OWNER, 0);
    emit_retire_connection(e);
    emit_forget_owner(e);
}

/* REG_TASK holds the file whose address is in R0. */
static void emit_adopt(struct emitter *e)
{
    struct label datagrams = emit_new_label(e), done = emit_new_label(e);
    emit_socket_of_file(e, done);
    emit_parse_socket(e);
    emit_from_socket(e, "sock", "sk_type");
    emit_jump_if_constant(e, BPF_JEQ, R0, SOCK_DGRAM, datagrams);
    emit_jump_if_constant(e, BPF_JNE, R0, SOCK_STREAM, done);
    emit_find_owner(e);
    emit_note_user(e);
    emit_enter_by_state(e);
    emit_jump(e, done);
    emit_label(e, datagrams);
    emit_find_datagram_owner(e);
    emit_note_user(e);
    emit_enter_port(e);
    emit_label(e, done);
}

/* The context holds the iterator's own state, a task, a descriptor and its file. */
static void emit_visit_file(struct emitter *e)
{
    emit_tracepoint_argument(e, REG_TASK, 1);
    emit_exit_if_constant(e, BPF_JEQ, REG_TASK, 0);
    emit_scope_check(e);
    emit_tracepoint_argument(e, R0, 3);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_forget(e);
    emit_adopt(e);
}

/* A UDP socket may receive without ever sending, and no tracepoint tells of its port. */
static void emit_bind_prelude(struct emitter *e)
{
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_RESULT));
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_call_argument(e, 0);
    emit_extend(e, R0, sizeof(int), false);
    emit_find_file(e);
    emit_adopt(e);
    emit_exit(e);
}

static bool visit_sockets(struct site *site, struct machine *machine, struct error *error)
{
    return hook_iterate(machine, "bpf_iter_task_file", emit_visit_file, site->state, error);
}

/* The hooks come first, so that no socket falls between them and the visit of those that exist. */
static bool prepare(struct site *site, struct machine *machine, struct error *error)
{
    struct network *network = site->state;
    if (network->follows_sockets)
        return true;
    network->follows_sockets = true;
    return network_make_tables(network, machine, error) &&
           hook_add(machine, "tcp_destroy_sock", emit_destroy_hook, site->state, error) &&
           hook_add(machine, "inet_sock_set_state", emit_state_hook, site->state, error) &&
           hook_add(machine, "tcp_rcv_space_adjust", emit_read_hook, site->state, error) &&
           visit_sockets(site, machine, error);
}

const struct site_kind network_site_kind = {
    .program_type = BPF_PROG_TYPE_TRACING,
    .attach_type = BPF_TRACE_RAW_TP,
    .emit_arguments = traced_emit_arguments,
    .meets_out_of_scope = true,
    .prepare = prepare,
    .hooks = "  tracepoint inet_sock_set_state (learns whose each socket is)\n"
             "  tracepoint tcp_rcv_space_adjust (learns who reads it, at each read of TCP)\n"
             "  tracepoint tcp_destroy_sock (forgets sockets that are gone)\n",
};

static struct network *shared_network(struct sites *sites)
{
    VECTOR_EACH(site, &sites->list)
        if ((*site)->kind == &network_site_kind)
            return (*site)->state;
    return ARENA_NEW(sites->arena, struct network);
}

static const struct enabling *enabling_of(const struct traced_probe *row,
                                          struct enabling *const *enablings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (traced_first_row(enablings[i]->probe) == row)
            return enablings[i];
    return NULL;
}

/* What comes in is recognized by what went out, and by what was bound. */
static bool place_learning(const struct traced_probe *send, bool has_send,
                           const struct enabling *receive, struct sites *sites, struct error *error)
{
    static const char *const names[] = {"bind", NULL};
    if (!has_send && !traced_place_row(send, NULL, sites, error))
        return false;
    if ((send->detail & PROTOCOL_MASK) == IPPROTO_TCP)
        return true;
    struct site *site = syscall_add_site(sites, true, emit_bind_prelude, error);
    if (!syscall_route(site, names, NULL, 1, error))
        return false;
    site->informs = receive;
    site->catch_up = visit_sockets;
    return true;
}

bool network_place(struct provider_context *context, struct enabling *const *enablings,
                   size_t count, struct sites *sites, struct error *error)
{
    const struct traced_probe *send = &context->table->rows[ROW_SEND];
    struct network *network = shared_network(sites);
    if (!network)
        return error_no_memory(error);
    size_t first = sites->list.count;
    const struct enabling *receive =
        enabling_of(&context->table->rows[ROW_RECEIVE], enablings, count);
    bool ok = traced_place(context, enablings, count, sites, error) &&
              (!receive ||
               place_learning(send, enabling_of(send, enablings, count), receive, sites, error));
    for (size_t i = first; i < sites->list.count; i++)
        sites->list.items[i]->state = network;
    return ok;
}
