/* Turns a lane's columns into the summary and the body of an event chunk. */
#include "format/write/bins.h"
#include "format/write/column.h"
#include "format/write/lane.h"

static bool take_packer(struct lane_commons *commons, struct packer *packer)
{
    pthread_mutex_lock(&commons->lock);
    bool found = commons->idle_packers.count > 0;
    if (found)
        *packer = commons->idle_packers.items[--commons->idle_packers.count];
    pthread_mutex_unlock(&commons->lock);
    return found || packer_init(packer);
}

static bool return_packer(struct lane_commons *commons, const struct packer *packer)
{
    pthread_mutex_lock(&commons->lock);
    bool ok = VECTOR_PUSH(&commons->idle_packers, *packer);
    pthread_mutex_unlock(&commons->lock);
    return ok;
}

void lane_commons_free(struct lane_commons *commons)
{
    VECTOR_EACH(packer, &commons->idle_packers)
        packer_free(packer);
    VECTOR_FREE(&commons->idle_packers);
    VECTOR_FREE(&commons->probes);
    stock_free(&commons->stock);
    pthread_mutex_destroy(&commons->lock);
}

static int compare_groups(const void *first, const void *second)
{
    return COMPARE((*(struct lane_group *const *)first)->probe,
                   (*(struct lane_group *const *)second)->probe);
}

static void put_summary(struct capture_lane *lane)
{
    size_t group_count = lane->groups.count;
    struct buffer *out = &lane->summary;
    put_varint(out, lane->cpu);
    put_varint(out, lane->first_time);
    put_varint(out, lane->last_time - lane->first_time);
    put_varint(out, group_count);
    for (size_t i = 0; i < group_count; i++) {
        const struct lane_group *group = lane->groups.items[i];
        put_varint(out, group->probe - (i ? lane->groups.items[i - 1]->probe + 1 : 0));
        put_varint(out, group->count);
        lane->weight += group_weight(group->field_count, group->count);
    }
}

/* Events name their groups by the numbers that those had before they were sorted. */
static void put_order(struct packer *packer, struct capture_lane *lane)
{
    size_t group_count = lane->groups.count, count = lane->order.count;
    if (group_count == 1) {
        column_put_constant(packer, 0);
        return;
    }
    uint64_t *ranks = packer_scratch(packer, group_count, sizeof *ranks);
    if (!ranks)
        return;
    for (size_t i = 0; i < group_count; i++)
        ranks[lane->groups.items[i]->number] = i;
    if (group_count <= CODING_MAX_BINS) {
        struct buffer symbols = {.data = (char *)lane->order.items, .size = count};
        bins_put_symbols(packer, &symbols, ranks, group_count);
    } else {
        VECTOR_EACH(number, &lane->wide_order)
            *number = ranks[*number];
        column_put(packer, lane->wide_order.items, count);
    }
    free(ranks);
}

/* The column's values in one run, which may be overwritten. NULL on failure. */
static uint64_t *join(struct packer *packer, const struct lane_column *column, size_t count)
{
    if (column->last->count == count)
        return column->last->values;
    if (!VECTOR_RESERVE(&packer->joined, count)) {
        packer->directory.failed = true;
        return NULL;
    }
    uint64_t *values = packer->joined.items;
    for (const struct lane_piece *piece = column->last; piece; piece = piece->earlier) {
        __builtin_prefetch(piece->earlier);
        count -= piece->count;
        memcpy(values + count, piece->values, piece->count * sizeof *values);
    }
    for (uint64_t first = column->first; count > 0;)
        values[--count] = first;
    return values;
}

static void put_gaps(struct packer *packer, const struct lane_group *group, uint64_t span)
{
    uint64_t *values = join(packer, &group->gaps, group->count);
    if (values)
        column_put_gaps(packer, values, group->count, span);
}

/* Returns the greatest value. */
static uint64_t put_column(struct packer *packer, const struct lane_column *column, size_t count)
{
    if (!column->last) {
        column_put_constant(packer, column->first);
        return column->first;
    }
    uint64_t *values = join(packer, column, count);
    return values ? column_put(packer, values, count) : 0;
}

static void put_group(struct packer *packer, struct capture_lane *lane,
                      const struct lane_group *group)
{
    const uint8_t *kinds = lane->commons->probes.items[group->probe].kinds;
    uint64_t last = put_column(packer, &group->threads, group->count);
    lane->last_thread = MAX_OF(lane->last_thread, last);
    for (size_t i = 0; i < group->field_count; i++) {
        last = put_column(packer, &group->fields[i], group->count);
        if (kinds[i] == FIELD_STACK)
            lane->last_stack = MAX_OF(lane->last_stack, last);
        else if (kinds[i] != FIELD_INTEGER)
            lane->last_blob = MAX_OF(lane->last_blob, last);
    }
}

static bool encode(struct packer *packer, struct capture_lane *lane)
{
    VECTOR_SORT(&lane->groups, compare_groups);
    put_summary(lane);
    put_order(packer, lane);
    VECTOR_EACH(group, &lane->groups)
        put_gaps(packer, *group, lane->last_time - lane->first_time);
    VECTOR_EACH(group, &lane->groups)
        put_group(packer, lane, *group);
    packer_finish(packer, &lane->body);
    body_pad(&lane->body, lane->weight);
    return !lane->summary.failed && !lane->body.failed;
}

void capture_lane_seal(struct capture_lane *lane)
{
    lane_settle(lane);
    if (lane->sealed_count == lane->order.count || lane->out_of_memory || lane->breach)
        return;
    if (lane->sealed_count > 0) {
        lane->breach = "an event was appended to a sealed lane";
        return;
    }
    struct packer packer;
    lane->sealed_count = lane->order.count;
    if (take_packer(lane->commons, &packer) && encode(&packer, lane) &&
        return_packer(lane->commons, &packer))
        return;
    lane->out_of_memory = true;
    packer_free(&packer);
}
