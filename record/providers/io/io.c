/*
 * The io provider. An I/O is a bio: it starts in the thread that asks for it and belongs to one
 * file, neither of which holds for the requests that bios are merged into.
 *
 * What is known at the start waits in a table under the bio's address. So done has the same
 * arguments, and fires for exactly the I/O that started in scope, whichever thread it interrupts.
 *
 * A disk completes a whole request with one tracepoint, and a program writes one event. So for a
 * request of several bios, the program leaves a cursor and tail-calls itself. The kernel cuts such
 * a chain at 33 calls; relays on the same tracepoint then take it up again.
 */
#include <bpf/bpf.h>
#include <errno.h>

#include "record/bpf/hooks.h"
#include "record/bpf/load.h"
#include "record/bpf/records.h"
#include "record/bpf/tables.h"
#include "record/providers/io/transfer.h"

enum {
    MOST_IN_FLIGHT = 32768,
    MOST_CURSORS = 2048,
    RELAY_COUNT = 16,

    KEY = FRAME_SLOT(SLOT_COUNT - 1),
    CURSOR = FRAME_SLOT(SLOT_COUNT - 3),
};

_Static_assert(FRAME_SLOTS + (int)sizeof(struct transfer) <= CURSOR, "too few slots");

/* The arguments of block_rq_complete, and of sched_switch. */
enum {
    REQUEST,
    STATUS,
    COMPLETED_BYTES
};
enum {
    PREEMPTED,
    PREVIOUS,
    NEXT,
    PREVIOUS_STATE
};

struct bio_cursor {
    uint64_t bio, bytes_left;
};

#define IN_CURSOR(member) (CURSOR + (int32_t)offsetof(struct bio_cursor, member))

struct tables {
    int transfers; /* by bio; and by thread, for the one that it waits for */
    int cursors;   /* by request */
    int chain;     /* the program of block_rq_complete */
    bool has_waits;
};

static const struct tables *tables_of(const struct emitter *e)
{
    return e->site->state;
}

static void emit_count_loss(struct emitter *e)
{
    emit_find_ring(e);
    emit_loss(e);
}

static void emit_remember(struct emitter *e, int32_t key)
{
    struct label kept = emit_new_label(e);
    emit_table_put(e, tables_of(e)->transfers, key, FRAME_SLOTS);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, kept);
    emit_count_loss(e);
    emit_label(e, kept);
}

/* Moves the transfer under the address in R0 into the slots, or ends the program. */
static void emit_take(struct emitter *e)
{
    emit_forget(e);
    emit_store(e, 8, FP, KEY, R0);
    emit_table_find(e, tables_of(e)->transfers, KEY);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_copy_words(e, FP, FRAME_SLOTS, R0, 0, sizeof(struct transfer));
    emit_table_remove(e, tables_of(e)->transfers, KEY);
    emit_refresh_transfer_file(e);
}

static void emit_start(struct emitter *e)
{
    emit_describe_transfer(e);
    if (!tables_of(e))
        return;
    emit_remember(e, IN_TRANSFER(bio));
    if (tables_of(e)->has_waits) {
        emit_find_thread(e);
        emit_copy_words(e, REG_THREAD, IN_THREAD(last_bio), FP, IN_TRANSFER(bio), 8);
    }
}

static void emit_bio_done(struct emitter *e)
{
    emit_tracepoint_argument(e, R0, 1);
    emit_take(e);
    emit_tracepoint_argument(e, R1, 1);
    emit_member(e, R1, R1, "bio", "bi_status");
    emit_end_transfer(e);
}

/* Goes on with the request's cursor in R0 and its address in KEY. */
static void emit_find_cursor(struct emitter *e, struct label none)
{
    emit_tracepoint_argument(e, R0, REQUEST);
    emit_member(e, R1, R0, "request", "bio");
    emit_member(e, R2, R0, "request", "biotail");
    emit_forget(e);
    emit_store(e, 8, FP, KEY, R0);
    emit_jump_if(e, BPF_JEQ, R1, R2, none);
    emit_table_find(e, tables_of(e)->cursors, KEY);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, none);
}

static void emit_go_on(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_find_cursor(e, done);
    emit_load(e, 8, R1, FP, FRAME_CONTEXT);
    emit_map(e, R2, tables_of(e)->chain);
    emit_constant(e, R3, 0);
    emit_call(e, BPF_FUNC_tail_call);
    emit_label(e, done);
}

/* After the last relay, what is left of the request is lost. */
static void emit_give_up(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_find_cursor(e, done);
    emit_table_remove(e, tables_of(e)->cursors, KEY);
    emit_count_loss(e);
    emit_label(e, done);
}

/*
 * A request with cache flushes around it is completed twice, and the first is not the end. Until
 * then the flush machinery holds its `end_io`, which no other request of queued bios has. The flag
 * that says the same has moved between kernels, and is not in the BTF of all.
 */
static void emit_first_cursor(struct emitter *e)
{
    emit_tracepoint_argument(e, R1, REQUEST);
    emit_member(e, R0, R1, "request", "end_io");
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_member(e, R0, R1, "request", "bio");
    emit_forget(e);
    emit_store(e, 8, FP, IN_CURSOR(bio), R0);
    emit_tracepoint_argument(e, R0, COMPLETED_BYTES);
    emit_store(e, 8, FP, IN_CURSOR(bytes_left), R0);
}

/* R8 = the bio at the cursor. The cursor moves on, and is kept if the completion goes further. */
static void emit_advance(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_load(e, 8, R8, FP, IN_CURSOR(bio));
    emit_read_member(e, R1, R8, "bio", "bi_iter.bi_size");
    emit_load(e, 8, R0, FP, IN_CURSOR(bytes_left));
    emit_alu(e, BPF_SUB, R0, R1);
    emit_exit_if_constant(e, BPF_JSLT, R0, 0);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_store(e, 8, FP, IN_CURSOR(bytes_left), R0);
    emit_read_member(e, R0, R8, "bio", "bi_next");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_store(e, 8, FP, IN_CURSOR(bio), R0);
    emit_table_put(e, tables_of(e)->cursors, KEY, CURSOR);
    emit_label(e, done);
}

static void emit_request_done(struct emitter *e)
{
    struct label first = emit_new_label(e), placed = emit_new_label(e);
    emit_find_cursor(e, first);
    emit_copy_words(e, FP, CURSOR, R0, 0, sizeof(struct bio_cursor));
    emit_table_remove(e, tables_of(e)->cursors, KEY);
    emit_jump(e, placed);
    emit_label(e, first);
    emit_first_cursor(e);
    emit_label(e, placed);
    emit_advance(e);
    emit_move(e, R0, R8);
    emit_take(e);
    emit_tracepoint_argument(e, R1, STATUS);
    emit_end_transfer(e);
}

static void emit_require_io_wait(struct emitter *e)
{
    emit_read_member(e, R0, REG_TASK, "task_struct", "in_iowait");
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
}

/* The kernel does not say what a thread waits for. Its last I/O is taken, if that is in flight. */
static void emit_wait_start(struct emitter *e)
{
    struct label described = emit_new_label(e);
    emit_tracepoint_argument(e, R0, PREEMPTED);
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
    emit_tracepoint_argument(e, R0, PREVIOUS_STATE);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_require_io_wait(e);
    emit_clear_words(e, FP, FRAME_SLOTS, sizeof(struct transfer));
    emit_store_constant(e, 8, FP, IN_TRANSFER(offset), -1);
    emit_find_thread(e);
    emit_copy_words(e, FP, KEY, REG_THREAD, IN_THREAD(last_bio), 8);
    emit_table_find(e, tables_of(e)->transfers, KEY);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, described);
    emit_load(e, 8, R9, R0, offsetof(struct transfer, thread));
    emit_move(e, R8, R0);
    emit_call(e, BPF_FUNC_get_current_task);
    emit_jump_if(e, BPF_JNE, R0, R9, described);
    emit_copy_words(e, FP, FRAME_SLOTS, R8, 0, sizeof(struct transfer));
    emit_refresh_transfer_file(e);
    emit_label(e, described);
    emit_call(e, BPF_FUNC_get_current_task);
    emit_store(e, 8, FP, KEY, R0);
    emit_remember(e, KEY);
}

static void emit_wait_done(struct emitter *e)
{
    emit_require_io_wait(e);
    emit_move(e, R0, REG_TASK);
    emit_take(e);
}

/* For a switch whose tracepoint the kernel skipped, which left the entry: see sched.c. */
static void emit_wait_done_late(struct emitter *e)
{
    emit_require_switch(e);
    emit_wait_done(e);
}

static bool make_table(int *fd, enum bpf_map_type type, uint32_t value_size, uint32_t count,
                       struct machine *machine, struct error *error)
{
    uint32_t key_size = type == BPF_MAP_TYPE_PROG_ARRAY ? sizeof(uint32_t) : sizeof(uint64_t);
    *fd = load_table(type, "dtrec_io", key_size, value_size, count, error);
    return machine_keep(machine, *fd, error);
}

static bool prepare(struct site *site, struct machine *machine, struct error *error)
{
    struct tables *tables = site->state;
    return !tables || tables->transfers >= 0 ||
           (make_table(&tables->transfers, BPF_MAP_TYPE_HASH, sizeof(struct transfer),
                       MOST_IN_FLIGHT, machine, error) &&
            make_table(&tables->cursors, BPF_MAP_TYPE_HASH, sizeof(struct bio_cursor), MOST_CURSORS,
                       machine, error) &&
            make_table(&tables->chain, BPF_MAP_TYPE_PROG_ARRAY, sizeof(int), 1, machine, error));
}

/* Programs on one tracepoint run in the order in which they were attached. */
static bool attach_chain(struct site *site, struct machine *machine, struct error *error)
{
    const struct tables *tables = site->state;
    const struct traced_probe *row = site->data;
    if (bpf_map_update_elem(tables->chain, &(uint32_t){0}, &site->program_fd, 0) != 0)
        return error_system(error, errno, "cannot fill a BPF map");
    bool ok = machine_keep(machine, load_tracing_link(site->program_fd, error), error);
    for (int i = 0; ok && i < RELAY_COUNT; i++)
        ok = hook_add(machine, row->tracepoint, emit_go_on, site->state, error);
    return ok && hook_add(machine, row->tracepoint, emit_give_up, site->state, error);
}

#define KIND                                                                          \
    BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, .emit_arguments = traced_emit_arguments, \
                                             .prepare = prepare

static const struct site_kind own_kind = {KIND};
static const struct site_kind woken_kind = {KIND, .emit_task = traced_emit_task};
static const struct site_kind bio_kind = {KIND, .meets_out_of_scope = true};
static const struct site_kind request_kind = {KIND, .meets_out_of_scope = true,
                                              .emit_ending = emit_go_on, .attach = attach_chain};

#define TRANSFER                                 \
    {{.translator = &bufinfo_translator},        \
     {.translator = &devinfo_translator},        \
     {.translator = &transfer_file_translator}}, \
        .is_fragile = true

enum {
    ROW_START,
    ROW_REQUEST_DONE,
    ROW_BIO_DONE,
    ROW_WAIT_START,
    ROW_WAIT_DONE,
    ROW_WAIT_DONE_LATE,
    ROW_COUNT
};

static const struct traced_probe rows[ROW_COUNT] = {
    {"start", "block_bio_queue", emit_start, TRANSFER, .kind = &own_kind},
    {"done", "block_rq_complete", emit_request_done, TRANSFER, .kind = &request_kind},
    {"done", "block_bio_complete", emit_bio_done, TRANSFER, .kind = &bio_kind},
    {"wait-start", "sched_switch", emit_wait_start, TRANSFER, .kind = &own_kind},
    {"wait-done", "sched_switch", emit_wait_done, TRANSFER, .thread = FROM_TRACEPOINT(NEXT),
     .kind = &woken_kind},
    {"wait-done", "sched_exit_tp", emit_wait_done_late, TRANSFER, .kind = &own_kind},
};

static const struct traced_provider table = {"io", rows, ROW_COUNT, NULL};

/* Whatever fills a table needs the rows that empty it, enabled or not, and the reverse. */
static bool place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error)
{
    bool is_enabled[ROW_COUNT] = {false};
    for (size_t i = 0; i < count; i++)
        is_enabled[traced_first_row(enablings[i]->probe) - rows] = true;
    is_enabled[ROW_BIO_DONE] = is_enabled[ROW_REQUEST_DONE];
    is_enabled[ROW_WAIT_DONE_LATE] = is_enabled[ROW_WAIT_DONE];
    struct tables wanted = {-1, -1, -1, is_enabled[ROW_WAIT_START] || is_enabled[ROW_WAIT_DONE]};
    size_t first = sites->list.count;
    if (!traced_place(context, enablings, count, sites, error))
        return false;
    if (!wanted.has_waits && !is_enabled[ROW_BIO_DONE])
        return true;

    for (size_t i = 0; i < (wanted.has_waits ? ROW_COUNT : ROW_WAIT_START); i++)
        if (!is_enabled[i] && traced_is_present(context->kernel, &rows[i]) &&
            !traced_place_row(&rows[i], NULL, sites, error))
            return false;
    struct tables *tables = arena_copy(sites->arena, &wanted, sizeof wanted);
    for (size_t i = first; i < sites->list.count; i++)
        sites->list.items[i]->state = tables;
    return tables || error_no_memory(error);
}

const struct provider io_provider = {
    .name = "io",
    .first_id = 3500,
    .table = &table,
    .offer = traced_offer_table,
    .place = place,
};
