#include "record/drain/losses.h"

/* A round's summary has room for only so many records. Past this, a loss names no probe. */
enum {
    MOST_RECORDS = 16384
};

bool loss_cover(struct capture_loss *loss, const struct numbered *numbered)
{
    if (numbered->is_hidden)
        return false;
    capture_loss_cover(loss, numbered->in_capture);
    if (numbered->enabling->find_process_probe)
        loss->flags |= LOSS_IN_ANY_PROCESS;
    return true;
}

static void add(struct loss_tally *tally, const struct capture_loss *loss)
{
    capture_writer_add_loss(tally->writer, loss);
    tally->record_count++;
    tally->event_count += loss->count;
}

static uint64_t take(uint64_t *count)
{
    return __atomic_load_n(count, __ATOMIC_RELAXED)
               ? __atomic_exchange_n(count, 0, __ATOMIC_SEQ_CST)
               : 0;
}

/* The counts are exact. The times race with the kernel's updates, and err on the wide side. */
void losses_take(struct loss_tally *tally, struct queue *queue)
{
    struct ring *ring = queue->ring;
    if (take(&ring->has_lost) == 0)
        return;
    uint64_t from = take(&ring->first_lost_time);
    struct capture_loss any = {.cause = LOSS_RING_FULL, queue->cpu, take(&ring->lost)};
    any.until = __atomic_load_n(&ring->last_lost_time, __ATOMIC_SEQ_CST);
    any.from = MIN_OF(from ? from : tally->since, any.until);
    for (struct lost_slot *slot = ring->lost_by; slot < ring->lost_by + RING_LOST_SLOTS; slot++) {
        struct capture_loss own = any;
        if ((own.count = take(&slot->count)) == 0)
            continue;
        own.until = __atomic_load_n(&ring->last_lost_time, __ATOMIC_SEQ_CST);
        uint64_t number = __atomic_load_n(&slot->owner, __ATOMIC_SEQ_CST) - 1;
        if (number < tally->numbered_count && tally->record_count < MOST_RECORDS &&
            loss_cover(&own, &tally->numbered[number]))
            add(tally, &own);
        else
            any.count += own.count;
    }
    any.until = __atomic_load_n(&ring->last_lost_time, __ATOMIC_SEQ_CST);
    if (any.count > 0)
        add(tally, &any);
}
