#include "analyze/formats/results.h"

#include <math.h>

#include "analyze/formats/values.h"
#include "base/escape.h"
#include "base/map.h"

enum {
    ROW_OVERHEAD = 96 /* bytes for its entries in `rows`, `values` and `latest` */
};

/* One aggregation being copied. Words may be collected between two showings, so this is not kept.
 */
struct showing {
    struct interner *labels;
    const struct aggregate_snapshot *snapshot;
    struct result_table *table;
    struct map frame_labels; /* by word; a label plus 1 */
    VECTOR(uint32_t) key;
    struct buffer text;
};

uint32_t label_add(struct interner *labels, enum label_kind kind, const char *text, size_t size)
{
    struct buffer label = {0};

    buffer_add_char(&label, (char)kind);
    escape_line(&label, text, size);
    uint32_t number = label.failed ? INTERNER_NONE : interner_add(labels, label.data, label.size);
    buffer_free(&label);
    return number;
}

static uint32_t take_label(struct showing *showing, enum label_kind kind)
{
    struct buffer *text = &showing->text;
    uint32_t label = label_add(showing->labels, kind, text->data, text->size);

    text->size = 0;
    return text->failed ? INTERNER_NONE : label;
}

/* Averages and the like cannot be merged afterwards, so their stacks keep their offsets. */
static uint32_t make_frame_label(struct showing *showing, const struct names_frame *frame)
{
    const struct names *names = showing->snapshot->names;
    struct names_text module = names_text(names, frame->module);

    if (!result_adds_up(showing->table->definition->function))
        names_write_frame(names, frame, NAMES_OFFSET, &showing->text);
    else if (names_text(names, frame->function).size > 0)
        names_write_frame(names, frame, NAMES_FUNCTION, &showing->text);
    else
        buffer_printf(&showing->text, "%s%s[unknown]", module.bytes, module.size ? "`" : "");
    if (frame->kind == FILE_KERNEL)
        return take_label(showing, LABEL_KERNEL_FRAME);
    return take_label(showing, frame->kind == FILE_USER ? LABEL_USER_FRAME : LABEL_JIT_FRAME);
}

static uint32_t frame_label(struct showing *showing, uint32_t word)
{
    struct map_entry *entry = map_insert(&showing->frame_labels, word);

    if (!entry)
        return INTERNER_NONE;
    if (entry->number == 0)
        entry->number = make_frame_label(showing, names_frame(showing->snapshot->names, word)) + 1;
    return (uint32_t)entry->number - 1;
}

static bool push(struct showing *showing, uint32_t number)
{
    return number != INTERNER_NONE && VECTOR_PUSH(&showing->key, number);
}

static bool push_stack(struct showing *showing, struct names_stack stack)
{
    bool ok = push(showing, stack.depth + stack.is_broken);

    if (ok && stack.is_broken) {
        buffer_add_string(&showing->text, NAMES_BROKEN_FRAME);
        ok = push(showing, take_label(showing, LABEL_TEXT));
    }
    for (uint32_t i = stack.depth; ok && i-- > 0;)
        ok = push(showing, frame_label(showing, stack.frames[i]));
    return ok;
}

static bool push_key(struct showing *showing, const struct d_type *type, uint64_t word)
{
    const struct names *names = showing->snapshot->names;
    struct print_value value = print_key_value(names, type, word);

    if (type_is_stack(type))
        return push_stack(showing, names_stack(names, word));
    value_text(names, &value, &showing->text);
    return push(showing, 1) &&
           push(showing, take_label(showing, d_type_is_scalar(type) ? LABEL_NUMBER : LABEL_TEXT));
}

/* Adds to `latest` the row and its value, then each bucket in use with its count, then -1. */
static bool keep_cell(struct showing *showing, const uint64_t *keys,
                      const struct aggregate_cell *cell)
{
    struct result_table *table = showing->table;

    showing->key.count = 0;
    for (uint32_t i = 0; i < showing->snapshot->key_count; i++)
        if (!push_key(showing, showing->snapshot->key_types[i], keys[i]))
            return false;
    if (!push(showing, 0)) /* so that there are bytes to intern, even without keys */
        return false;

    size_t size = showing->key.count * sizeof(uint32_t), known = table->rows.entries.count;
    uint32_t row = interner_add(&table->rows, showing->key.items, size);
    if (row == INTERNER_NONE ||
        (row == known && !account_add(&table->account, size + ROW_OVERHEAD)) ||
        !VECTOR_PUSH(&table->latest, row) ||
        !VECTOR_PUSH(&table->latest, aggregate_cell_value(cell)))
        return false;
    COUNTS_EACH(bucket, aggregate_cell_counts(cell))
        if (!VECTOR_PUSH(&table->latest, bucket) ||
            !VECTOR_PUSH(&table->latest, aggregate_cell_shown_count(cell, bucket)))
            return false;
    return VECTOR_PUSH(&table->latest, -1);
}

static bool add_count(struct result_table *table, struct result_value *value, uint32_t bucket,
                      int64_t count)
{
    int64_t old = result_count(value, bucket);

    return counts_add(&value->counts, table->bucket_count, bucket,
                      (uint64_t)result_add(old, count) - (uint64_t)old, &table->account);
}

static bool settle(struct result_table *table)
{
    size_t row_count = table->rows.entries.count;
    bool adds = result_adds_up(table->definition->function);

    if (!VECTOR_RESERVE(&table->values, row_count) ||
        !VECTOR_RESERVE(&table->is_present, row_count))
        return false;
    while (table->values.count < row_count) {
        table->values.items[table->values.count++] = (struct result_value){0};
        table->is_present.items[table->is_present.count++] = false;
    }
    for (size_t at = 0; at < table->latest.count; at++) {
        const int64_t *shown = table->latest.items;
        struct result_value *value = &table->values.items[shown[at]];
        table->is_present.items[shown[at]] = true;
        value->number = result_add(adds ? value->number : 0, shown[at + 1]);
        for (at += 2; shown[at] >= 0; at += 2)
            if (!add_count(table, value, (uint32_t)shown[at], shown[at + 1]))
                return false;
    }
    table->latest.count = 0;
    return true;
}

static bool begin_showing(struct result_table *table, const struct aggregation *aggregation)
{
    uint32_t bucket_count = aggregation_bucket_count(aggregation);

    if (bucket_count > table->bucket_count) {
        if (!(table->buckets = calloc(bucket_count, sizeof *table->buckets)))
            return false;
        table->bucket_count = bucket_count;
        for (uint32_t i = 0; i < bucket_count; i++)
            table->buckets[i] = aggregation_bucket(aggregation, i);
    }
    bool ok = table->resets == aggregation_resets(aggregation) || settle(table);
    table->resets = aggregation_resets(aggregation);
    table->latest.count = 0;
    return ok;
}

static bool keep_column(struct results *results, const struct aggregate_snapshot *snapshot,
                        size_t column)
{
    const struct aggregation *aggregation = snapshot->columns[column];
    struct showing showing = {
        .labels = results->labels,
        .snapshot = snapshot,
        .table = &results->tables[aggregation_definition(aggregation)->index],
    };
    /* The results outlive the budget, so they use it only here, and never give anything back. */
    showing.table->account.budget = names_budget(snapshot->names);
    bool ok = begin_showing(showing.table, aggregation);

    for (size_t i = 0; ok && i < snapshot->row_count; i++) {
        const struct aggregate_row *row = aggregate_snapshot_row(snapshot, i);
        ok = !row->cells[column].state || keep_cell(&showing, row->keys, &row->cells[column]);
    }
    showing.table->account.budget = NULL;
    if (!ok) /* it may end in half a row */
        showing.table->latest.count = 0;
    map_free(&showing.frame_labels);
    VECTOR_FREE(&showing.key);
    buffer_free(&showing.text);
    return ok;
}

static void keep_table(struct print_context *context, const struct d_format *format,
                       const struct aggregate_snapshot *snapshot)
{
    (void)format;
    for (size_t i = 0; i < snapshot->column_count && !context->out->failed; i++)
        context->out->failed = !keep_column(context->owner, snapshot, i);
}

static bool finish(struct print_context *context, struct error *error)
{
    struct results *results = context->owner;

    for (uint32_t i = 0; i < results->table_count; i++) {
        if (!settle(&results->tables[i]))
            return error_no_memory(error);
        VECTOR_FREE(&results->tables[i].latest);
    }
    return true;
}

bool results_open(struct results *results, const struct d_program *program, struct interner *labels,
                  struct error *error)
{
    *results = (struct results){
        .style = {.owner = results, .table = keep_table, .finish = finish},
        .labels = labels,
        .tables = calloc(program->aggregation_count + 1, sizeof *results->tables),
    };
    if (!results->tables)
        return error_no_memory(error);
    results->table_count = program->aggregation_count;
    for (uint32_t i = 0; i < results->table_count; i++)
        results->tables[i] =
            (struct result_table){.definition = program->aggregations[i], .scale = 1};
    return true;
}

void results_close(struct results *results)
{
    for (uint32_t i = 0; i < results->table_count; i++) {
        struct result_table *table = &results->tables[i];
        free(table->buckets);
        interner_free(&table->rows);
        VECTOR_EACH(value, &table->values)
            counts_free(&value->counts, &table->account);
        VECTOR_FREE(&table->values);
        VECTOR_FREE(&table->is_present);
        VECTOR_FREE(&table->latest);
    }
    free(results->tables);
    *results = (struct results){0};
}

const struct result_table *results_find(const struct results *results, const char *name)
{
    for (uint32_t i = 0; i < results->table_count; i++)
        if (strcmp(results->tables[i].definition->name, name) == 0)
            return &results->tables[i];
    return NULL;
}

static bool is_same_shape(const struct d_aggregation *a, const struct d_aggregation *b)
{
    if (a->function != b->function || a->key_count != b->key_count ||
        a->percentile != b->percentile || memcmp(&a->linear, &b->linear, sizeof a->linear) != 0 ||
        memcmp(&a->log_linear, &b->log_linear, sizeof a->log_linear) != 0)
        return false;
    for (uint32_t i = 0; i < a->key_count; i++)
        if (a->key_types[i]->kind != b->key_types[i]->kind)
            return false;
    return true;
}

const struct result_table *results_counterpart(const struct results *results,
                                               const struct result_table *table)
{
    const struct result_table *found = results_find(results, table->definition->name);

    return found && is_same_shape(found->definition, table->definition) ? found : NULL;
}

struct result_key result_key(const struct result_table *table, uint32_t row, uint32_t index)
{
    const uint32_t *at = (const void *)table->rows.entries.items[row].bytes;

    for (uint32_t i = 0; i < index; i++)
        at += 1 + at[0];
    return (struct result_key){at + 1, at[0]};
}

const struct result_value *result_lookup(const struct result_table *table,
                                         const struct result_table *other, uint32_t row)
{
    const struct interned *keys = &other->rows.entries.items[row];
    uint32_t found = interner_find(&table->rows, keys->bytes, keys->size);

    if (found == INTERNER_NONE || !table->is_present.items[found])
        return NULL;
    return result_value(table, found);
}

int64_t result_scaled(const struct result_table *table, int64_t value)
{
    double scaled = (double)value * table->scale;

    if (table->scale == 1)
        return value;
    if (fabs(scaled) >= 0x1p63)
        return value < 0 ? INT64_MIN : INT64_MAX;
    return llround(scaled);
}
