/*
 * Every site's program has this shape:
 *
 *     running? -> in scope? -> arguments -> route -> filter -> thread record? -> event
 *
 * One site may serve hundreds of probes, but few of them differ in their filter or their facts.
 * So each probe's two pieces are emitted apart, equal pieces are shared, and a table indexed by
 * the site's key says which to run.
 */
#include "record/bpf/program.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/interner.h"
#include "base/units.h"
#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/records.h"
#include "record/bpf/thread.h"

struct route {
    uint32_t number;
    uint32_t room; /* 0 if no probe is enabled here */
    uint16_t filter, facts;
    uint32_t flags;
};

#define IN_ROUTE(member) ((int32_t)offsetof(struct route, member))

struct builder {
    struct emitter blank; /* copied to start each piece */
    struct interner filters, facts;
    struct route *routes;
    uint32_t route_count;
    int routes_fd;
};

static void emit_filter_piece(struct emitter *e, const struct enabling *enabling)
{
    if (enabling->emit_filter)
        enabling->emit_filter(e, enabling);
}

static void emit_facts_piece(struct emitter *e, const struct enabling *enabling)
{
    emit_facts(e, enabling->facts, enabling->fact_count);
    if (enabling->emit_last)
        enabling->emit_last(e, enabling);
}

static bool add_piece(const struct builder *builder, struct interner *pieces,
                      void (*emit_piece)(struct emitter *, const struct enabling *),
                      const struct enabling *enabling, uint16_t *number)
{
    struct emitter e = builder->blank;
    emit_piece(&e, enabling);
    if (emitter_finish(&e)) {
        uint32_t added = interner_add(pieces, e.code.items, e.code.count * sizeof *e.code.items);
        if (added > UINT16_MAX)
            emitter_fail_no_memory(&e);
        *number = (uint16_t)added;
    }
    emitter_free(&e);
    return !e.failed;
}

static bool fill_route(struct builder *builder, const struct site_route *from,
                       const struct map *numbers, struct error *error)
{
    struct route *route = &builder->routes[from->key];
    const struct enabling *enabling = from->enabling;
    route->flags = from->flags;
    if (!enabling)
        return true;
    route->number = (uint32_t)map_find(numbers, (uintptr_t)enabling)->number;
    route->room = record_room(enabling->facts, enabling->fact_count);
    uint32_t most = MIN_OF(RING_MAX_RECORD, builder->blank.machine->rings.size / 2);
    if (route->room > most) {
        error_begin(error, 0, "an event of %s:%s may take %s, and the limit is %s",
                    enabling->probe->function, enabling->probe->name,
                    units_size_text(route->room).text, units_size_text(most).text);
        return error_hint(error, "copy less at that probe");
    }
    return add_piece(builder, &builder->filters, emit_filter_piece, enabling, &route->filter) &&
           add_piece(builder, &builder->facts, emit_facts_piece, enabling, &route->facts);
}

static bool build_routes(struct builder *builder, struct machine *machine,
                         const struct map *numbers, struct error *error)
{
    const struct site *site = builder->blank.site;
    builder->route_count = 1;
    VECTOR_EACH(route, &site->routes)
        builder->route_count = MAX_OF(builder->route_count, route->key + 1);
    builder->routes = calloc(builder->route_count, sizeof *builder->routes);
    if (!builder->routes)
        return error_no_memory(error);
    VECTOR_EACH(route, &site->routes)
        if (!fill_route(builder, route, numbers, error))
            return false;

    uint32_t size = builder->route_count * (uint32_t)sizeof *builder->routes;
    builder->routes_fd = load_array("dtrec_routes", size, 1, NULL, error);
    return machine_keep(machine, builder->routes_fd, error) &&
           (bpf_map_update_elem(builder->routes_fd, &(uint32_t){0}, builder->routes, 0) == 0 ||
            error_system(error, errno, "cannot fill a BPF map"));
}

static void emit_from_route(struct emitter *e, uint32_t size, int to, int32_t offset)
{
    emit_load(e, 8, to, FP, FRAME_ROUTE);
    emit_load(e, size, to, to, offset);
}

/* A binary search for the piece whose number is in R0. */
static void emit_choice(struct emitter *e, const struct interner *pieces, size_t low, size_t high,
                        struct label done)
{
    if (high - low == 1) {
        const struct interned *piece = &pieces->entries.items[low];
        emit_code(e, (const struct bpf_insn *)piece->bytes, piece->size / sizeof(struct bpf_insn));
        emit_jump(e, done);
        return;
    }
    size_t middle = (low + high) / 2;
    struct label upper = emit_new_label(e);
    emit_jump_if_constant(e, BPF_JGE, R0, (int32_t)middle, upper);
    emit_choice(e, pieces, low, middle, done);
    emit_label(e, upper);
    emit_choice(e, pieces, middle, high, done);
}

static void emit_pieces(struct emitter *e, const struct interner *pieces, int32_t route_offset)
{
    struct label done = emit_new_label(e);
    if (pieces->entries.count > 1)
        emit_from_route(e, 2, R0, route_offset);
    emit_choice(e, pieces, 0, pieces->entries.count, done);
    emit_label(e, done);
}

static bool uses_thread_storage(const struct interner *pieces)
{
    VECTOR_EACH(piece, &pieces->entries) {
        const struct bpf_insn *code = (const struct bpf_insn *)piece->bytes;
        for (size_t i = 0; i < piece->size / sizeof *code; i++)
            if (code[i].dst_reg == REG_THREAD || code[i].src_reg == REG_THREAD)
                return true;
    }
    return false;
}

static void emit_opening(struct emitter *e)
{
    const struct site_kind *kind = e->site->kind;
    emit_store(e, 8, FP, FRAME_CONTEXT, R1);
    if (!kind->start) {
        emit_map_value(e, R0, e->machine->shared_fd, IN_SHARED(epoch));
        emit_load(e, 4, R0, R0, 0);
        emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    }
    if (kind->emit_task) {
        kind->emit_task(e);
    } else {
        emit_call(e, BPF_FUNC_get_current_task_btf);
        emit_move(e, REG_TASK, R0);
    }
    if (!kind->start && !kind->meets_strangers)
        emit_scope_check(e);
    emit_load(e, 8, R1, FP, FRAME_CONTEXT);
    kind->emit_arguments(e);
}

static void emit_routing(struct emitter *e, const struct builder *builder)
{
    /* Otherwise the verifier checks all the rest once for each way to arrive at a key. */
    emit_forget(e);
    emit_exit_if_constant(e, BPF_JGE, R0, (int32_t)builder->route_count);
    emit_alu_constant(e, BPF_MUL, R0, sizeof(struct route));
    emit_map_value(e, R1, builder->routes_fd, 0);
    emit_alu(e, BPF_ADD, R1, R0);
    emit_store(e, 8, FP, FRAME_ROUTE, R1);
    if (e->site->kind->emit_prelude) {
        emit_load(e, 4, R0, R1, IN_ROUTE(flags));
        e->site->kind->emit_prelude(e);
    }
    emit_from_route(e, 4, R0, IN_ROUTE(room));
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
}

/* An event that a stateless filter rejects does not pay for the thread's storage. */
static void emit_filtering(struct emitter *e, const struct builder *builder)
{
    bool is_stateful = uses_thread_storage(&builder->filters);
    if (is_stateful)
        emit_find_thread(e);
    emit_pieces(e, &builder->filters, IN_ROUTE(filter));
    if (!is_stateful)
        emit_find_thread(e);
}

static void emit_event(struct emitter *e, const struct builder *builder)
{
    struct label full = emit_new_label(e);
    emit_find_ring(e);
    emit_thread_check(e, full);
    emit_from_route(e, 4, REG_PAYLOAD, IN_ROUTE(room));
    emit_reserve(e, full);
    emit_load(e, 4, R0, REG_THREAD, IN_THREAD(state));
    emit_store(e, 4, REG_RECORD, IN_RECORD(state), R0);
    emit_from_route(e, 4, R0, IN_ROUTE(number));
    emit_store(e, 4, REG_RECORD, IN_RECORD(probe), R0);
    emit_pieces(e, &builder->facts, IN_ROUTE(facts));
    emit_commit(e);
    emit_exit(e);
    emit_label(e, full);
    emit_loss(e);
}

static int emit_and_load(const struct builder *builder)
{
    struct emitter e = builder->blank;
    emit_opening(&e);
    emit_routing(&e, builder);
    if (builder->facts.entries.count > 0) {
        emit_filtering(&e, builder);
        emit_event(&e, builder);
    }
    emit_exit(&e);
    const struct site *site = e.site;
    bool has_target = site->kind->program_type == BPF_PROG_TYPE_TRACING;
    return load_program(
        &e, &(struct program_target){site->kind->program_type, site->kind->attach_type,
                                     has_target ? site->btf_id : 0, has_target ? site->btf_fd : 0,
                                     site->kind->may_sleep});
}

bool program_load(struct site *site, struct machine *machine, const struct map *numbers,
                  struct error *error)
{
    struct builder builder = {
        .blank = {.kernel = machine->kernel, .machine = machine, .site = site, .error = error},
    };
    int fd = build_routes(&builder, machine, numbers, error) ? emit_and_load(&builder) : -1;
    bool ok = machine_keep(machine, fd, error);
    if (ok)
        site->program_fd = fd;
    free(builder.routes);
    interner_free(&builder.filters);
    interner_free(&builder.facts);
    return ok;
}
