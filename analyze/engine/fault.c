#include "analyze/engine/fault.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyze/engine/probes.h"
#include "base/escape.h"
#include "base/units.h"

/* For one clause. A capture of a hundred million events could otherwise fill a disk with them. */
enum {
    MAX_REPORTED_FAULTS = 1000
};

static const struct {
    const char *text;
    enum {
        NO_VALUE,
        HEX_VALUE,
        DECIMAL_VALUE
    } value;
} faults[] = {
    [FAULT_BAD_ADDRESS] = {"invalid address", HEX_VALUE},
    [FAULT_ILLEGAL_OPERATION] = {"illegal operation", NO_VALUE},
    [FAULT_DIVIDE_BY_ZERO] = {"divide-by-zero", NO_VALUE},
    [FAULT_NO_SCRATCH] = {"out of scratch space", NO_VALUE},
    [FAULT_BAD_STACK] = {"bad stack", NO_VALUE},
    [FAULT_BAD_SIZE] = {"invalid size", HEX_VALUE},
    [FAULT_BAD_INDEX] = {"index out of bounds", DECIMAL_VALUE},
};

static void describe_probe(const struct capture_probe *probe, struct buffer *out)
{
    const char *parts[] = {probe->provider, probe->module, probe->function, probe->name};
    buffer_printf(out, "probe ID %" PRIu32 " (", probe->id);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        escape_line(out, parts[i], strlen(parts[i]));
        buffer_add_char(out, i + 1 < COUNT_OF(parts) ? ':' : ')');
    }
}

void fault_report(struct engine *engine, const struct op_origin *site, const char *cause)
{
    if (!printer_flush(engine->setup.printer, &engine->error))
        fault_failure(engine);

    struct buffer text = {0};
    buffer_printf(&text, "error in dt_clause_%" PRIu32 " for ", site->clause);
    describe_probe(site->probe, &text);
    buffer_add_string(&text, ": ");
    escape_line(&text, cause, strlen(cause));
    note(engine->setup.notes, "%s", buffer_text(&text));
    buffer_free(&text);
}

static void report_fault(struct engine *engine, const struct op *op, struct fault fault)
{
    struct buffer text = {0};
    buffer_add_string(&text, faults[fault.kind].text);
    if (faults[fault.kind].value == HEX_VALUE)
        buffer_printf(&text, " (0x%" PRIx64 ")", fault.value);
    if (faults[fault.kind].value == DECIMAL_VALUE)
        buffer_printf(&text, " (%" PRId64 ")", (int64_t)fault.value);
    if (op->site->action > 0)
        buffer_printf(&text, " in action #%" PRIu32 " at ", op->site->action);
    else
        buffer_add_string(&text, " in predicate at ");
    d_location_describe(op->site->where, &text);
    fault_report(engine, op->site, buffer_text(&text));
    buffer_free(&text);
}

/* ERROR runs as the thread that faulted, and sees its this-> variables. */
static void fire_error(struct engine *engine, const struct op *op, struct fault fault)
{
    const uint64_t arguments[ERROR_ARGUMENT_COUNT] = {
        0, op_probe(op)->id, op->site->clause, op->site->action, fault.kind, fault.value,
    };
    const uint64_t *values = engine->now.values;
    engine->now.values = arguments;
    engine->is_in_error_probe = true;
    engine_run_own_probe(engine, OWN_ERROR);
    engine->is_in_error_probe = false;
    engine->now.values = values;
}

static void handle_fault(struct engine *engine, const struct op *op, struct fault fault)
{
    struct engine_counts *counts = fault_counts(engine, op);
    engine->clauses[op->site->clause].counts.has_faulted = true;
    if (counts && ++counts->faults <= MAX_REPORTED_FAULTS)
        report_fault(engine, op, fault);
    if (!engine->is_in_error_probe && !engine->has_failed)
        fire_error(engine, op, fault);
}

static void count_skip(struct engine *engine, const struct op *op, const char *fact)
{
    struct engine_counts *counts = fault_counts(engine, op);
    if (counts && counts->skips++ == 0) {
        counts->missing_fact = fact;
        counts->missing_probe = op_probe(op);
    }
}

const struct op *fault_abandon(struct engine *engine, const struct op *op)
{
    struct fault fault = engine->fault;
    engine->recorded.count = 0;
    engine->speculations.current = 0;
    memory_end_clause(&engine->memory);

    if (fault.kind == FAULT_NOT_TAKEN)
        count_skip(engine, op, fault.fact);
    else if (fault.kind < FAULT_NOT_TAKEN)
        handle_fault(engine, op, fault);
    return engine->is_stopped ? NULL : op + op->to_clause_end;
}

void fault_count_truncation(struct engine *engine, const struct op *op)
{
    struct engine_counts *counts = fault_counts(engine, op);
    if (counts)
        counts->truncations++;
}

struct name_search {
    const struct d_program *program;
    const char *name;
};

static bool names_another_thread(void *context, const struct d_node *node)
{
    const struct name_search *search = context;
    const struct d_node *text =
        node->kind == D_NODE_BINARY ? thread_name_tested(search->program, node) : NULL;
    return !text || text->kind != D_NODE_STRING || strcmp(text->text, search->name) != 0;
}

/* A program that tests for a thread by its own name has not overlooked it. */
static bool names_thread(const struct d_program *program, const char *name)
{
    struct name_search search = {program, name};
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        if ((clause->predicate && !d_node_walk(clause->predicate, names_another_thread, &search)) ||
            !d_node_walk(clause->body, names_another_thread, &search))
            return true;
    }
    return false;
}

void fault_count_doubt(struct engine *engine, const struct op *op, enum engine_doubt doubt)
{
    struct engine_counts *counts = fault_counts(engine, op);
    if (!counts)
        return;
    if (doubt != DOUBT_OTHER_THREAD || counts->doubts[doubt] > 0) {
        counts->doubts[doubt]++;
        return;
    }
    const struct capture_thread *thread = &engine->segment->threads[engine->now.thread->id];
    if (names_thread(engine->program, thread->execname))
        return;
    counts->doubts[doubt]++;
    snprintf(counts->process_name, sizeof counts->process_name, "%s", thread->procname);
    snprintf(counts->thread_name, sizeof counts->thread_name, "%s", thread->execname);
    counts->was_filtered_by_name = strstr(op_probe(op)->filter, "execname") != NULL;
}

void fault_count_cut_stack(struct engine *engine, const struct op *op)
{
    struct engine_counts *counts = fault_counts(engine, op);
    if (counts)
        counts->cut_stacks++;
}

void fault_count_stale_read(struct engine *engine, const struct op *op)
{
    struct clause_state *clause = &engine->clauses[op->site->clause];
    if (!engine->is_muted && clause->last_stale_time != engine->now.time) {
        clause->last_stale_time = engine->now.time;
        clause->counts.stale_reads++;
    }
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void fault_summarize(struct engine *engine)
{
    const struct notes *notes = engine->setup.notes;
    uint64_t drops = 0;
    for (uint32_t i = 0; i < engine->program->clause_count; i++) {
        const struct engine_counts *counts = &engine->clauses[i].counts;
        drops += counts->drops;
        if (counts->faults > MAX_REPORTED_FAULTS)
            note(notes, "%" PRIu64 " errors in dt_clause_%" PRIu32 "; the first %d were shown",
                 counts->faults, i, MAX_REPORTED_FAULTS);
    }
    if (drops > 0)
        note(notes,
             "%" PRIu64
             " dynamic variable drop%s: dynvarsize is %s; raise it with -x dynvarsize=SIZE",
             drops, plural(drops), units_size_text(engine->variables.limit).text);

    const struct speculations *speculations = &engine->speculations;
    if (speculations->refused > 0)
        note(notes, "%" PRIu64 " failed speculation%s (no speculative buffer available)",
             speculations->refused, plural(speculations->refused));
    if (speculations->drops > 0)
        note(notes, "%" PRIu64 " speculative drop%s; raise -x specsize", speculations->drops,
             plural(speculations->drops));
}
