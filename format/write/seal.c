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
    pthread_mutex_destroy(&commons->lock);
}

/* By probe, with those that have no events last. */
static int compare_groups(const void *first, const void *second)
{
    const struct lane_group *a = *(struct lane_group *const *)first;
    const struct lane_group *b = *(struct lane_group *const *)second;
    return !a->count != !b->count ? COMPARE(!a->count, !b->count) : COMPARE(a->probe, b->probe);
}

static void put_summary(struct capture_lane *lane, size_t group_count)
{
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

/* In sixteens, which compilers turn into vector instructions. */
static void narrow(uint8_t *restrict bytes, const uint32_t *restrict words, size_t count)
{
    for (; count >= 16; count -= 16, bytes += 16, words += 16)
        for (size_t i = 0; i < 16; i++)
            bytes[i] = (uint8_t)words[i];
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)words[i];
}

static void put_ranks(struct packer *packer, const struct capture_lane *lane, const uint64_t *ranks)
{
    const uint32_t *order = lane->order.items;
    size_t count = lane->order.count;
    bool fits_bytes = lane->groups.count <= CODING_MAX_BINS;
    void *memory = packer_scratch(packer, count, fits_bytes ? 1 : sizeof(uint64_t));
    if (memory && fits_bytes) {
        narrow(memory, order, count);
        bins_put_symbols(packer, memory, count, ranks, lane->groups.count, NULL);
    } else if (memory) {
        uint64_t *words = memory;
        for (size_t i = 0; i < count; i++)
            words[i] = ranks[order[i]];
        column_put(packer, words, count);
    }
    free(memory);
}

/* Events name their groups by the numbers that those had before they were sorted. */
static void put_order(struct packer *packer, const struct capture_lane *lane, size_t group_count)
{
    if (group_count == 1) {
        column_put_constant(packer, 0);
        return;
    }
    uint64_t *ranks = packer_scratch(packer, lane->groups.count, sizeof *ranks);
    for (size_t i = 0; ranks && i < lane->groups.count; i++)
        ranks[lane->groups.items[i]->number] = i < group_count ? i : 0;
    if (ranks)
        put_ranks(packer, lane, ranks);
    free(ranks);
}

static void put_group(struct packer *packer, struct capture_lane *lane, struct lane_group *group)
{
    const uint8_t *kinds = lane->commons->probes.items[group->probe].kinds;
    if (series_has_zero(&group->threads, group->count))
        lane->breach = "an event has no thread";
    uint64_t last = series_put(&group->threads, group->count, packer);
    lane->last_thread = MAX_OF(lane->last_thread, last);
    for (size_t i = 0; i < group->field_count; i++) {
        last = series_put(&group->fields[i], group->count, packer);
        if (kinds[i] == FIELD_STACK)
            lane->last_stack = MAX_OF(lane->last_stack, last);
        else if (kinds[i] != FIELD_INTEGER)
            lane->last_blob = MAX_OF(lane->last_blob, last);
    }
}

static bool encode(struct packer *packer, struct capture_lane *lane)
{
    struct lane_group **groups = lane->groups.items;
    size_t group_count = 0;
    VECTOR_SORT(&lane->groups, compare_groups);
    while (group_count < lane->groups.count && groups[group_count]->count > 0)
        group_count++;
    put_summary(lane, group_count);
    put_order(packer, lane, group_count);
    for (size_t i = 0; i < group_count; i++)
        column_put_gaps(packer, groups[i]->gaps, groups[i]->count,
                        lane->last_time - lane->first_time);
    for (size_t i = 0; i < group_count; i++)
        put_group(packer, lane, groups[i]);
    packer_finish(packer, &lane->body);
    body_pad(&lane->body, lane->weight);
    return !lane->summary.failed && !lane->body.failed;
}

void capture_lane_seal(struct capture_lane *lane)
{
    if (lane->sealed_count == lane->order.count || lane_has_failed(lane))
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
