#include "record/drain/queue.h"

#include <string.h>
#include <time.h>

#include "base/units.h"

/* Two CPUs may disagree a little about the time, and so may the kernel's fast clock and ours. */
static const uint64_t clock_slack = 200 * NS_PER_US;

enum {
    COMMIT_SPINS = 2000,
    COMMIT_NAPS = 10,
    PREFETCH_DISTANCE = 1024
};

/* A record is out of order only if it interrupted its neighbour, so this rarely moves anything. */
static bool insert(struct queued_list *list, struct queued queued)
{
    if (!VECTOR_RESERVE(list, list->count + 1))
        return false;
    size_t at = list->count++;
    for (; at > list->first && UNLIKELY(list->items[at - 1].time > queued.time); at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = queued;
    return true;
}

static uint64_t head_of(const struct queue *queue)
{
    return __atomic_load_n(&queue->ring->head, __ATOMIC_ACQUIRE);
}

static bool is_committed(const struct queue *queue, uint64_t position)
{
    return __atomic_load_n(&queue_record(queue, position)->tag, __ATOMIC_ACQUIRE) ==
           rings_tag(queue->rings, position);
}

enum wait {
    COMMITTED,
    NO_RECORD,
    STILL_OPEN
};

/*
 * The writer is either a moment from done, or preempted, perhaps by this very thread. The head
 * that was seen may also have included room that a record has since handed back.
 */
static enum wait await_commit(const struct queue *queue, uint64_t position)
{
    for (int turn = 0; turn < COMMIT_SPINS + COMMIT_NAPS; turn++) {
        if (head_of(queue) <= position)
            return NO_RECORD;
        if (is_committed(queue, position))
            return COMMITTED;
        if (turn >= COMMIT_SPINS)
            nanosleep(&(struct timespec){.tv_nsec = 50 * NS_PER_US}, NULL);
    }
    return STILL_OPEN;
}

static bool enlist(struct queue *queue, const struct record *record, uint64_t position,
                   const bool *needs_finishing)
{
    struct queued queued = {record->time, position};
    if (UNLIKELY(record->probe < 0))
        return VECTOR_PUSH(&queue->others, queued);
    return insert(&queue->events, queued) &&
           (!needs_finishing[record->probe] || insert(&queue->unfinished, queued));
}

/* A writer reserves before it reads the clock, so what lies past this head is later than `now`. */
void queue_scan(struct queue *queue, uint64_t now, const bool *needs_finishing)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    uint64_t head = head_of(queue);
    uint64_t position = queue->scanned;
    enum wait outcome = COMMITTED;
    while (position < head) {
        if (UNLIKELY(!is_committed(queue, position)) &&
            (outcome = await_commit(queue, position)) != COMMITTED)
            break;
        const struct record *record = queue_record(queue, position);
        __builtin_prefetch((const char *)record + PREFETCH_DISTANCE);
        if (!enlist(queue, record, position, needs_finishing)) {
            queue->is_out_of_memory = true;
            return;
        }
        position += record->size;
    }
    queue->scanned = position;
    if (outcome != STILL_OPEN)
        queue->complete_until = now - clock_slack;
}

uint64_t queue_time_within(const struct queue *queue, uint64_t bytes)
{
    const struct queued_list *list = &queue->events;
    if (list->first == list->count)
        return UINT64_MAX;
    uint64_t end = list->items[list->first].position + bytes;
    if (queue->scanned <= end)
        return UINT64_MAX;
    size_t low = list->first;
    for (size_t high = list->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (list->items[middle].position <= end)
            low = middle;
        else
            high = middle;
    }
    return list->items[low].time;
}

static void drop_done(struct queued_list *list)
{
    if (list->first == 0)
        return;
    list->count -= list->first;
    memmove(list->items, list->items + list->first, list->count * sizeof *list->items);
    list->first = 0;
}

void queue_release(struct queue *queue)
{
    drop_done(&queue->events);
    drop_done(&queue->unfinished);
    uint64_t tail = queue->scanned;
    VECTOR_EACH(queued, &queue->events)
        tail = MIN_OF(tail, queued->position);
    __atomic_store_n(&queue->ring->tail, tail, __ATOMIC_RELEASE);
}

/* The count is exact. The times race with the kernel's updates, and err on the wide side. */
bool queue_take_loss(struct queue *queue, uint64_t since, struct capture_loss *loss)
{
    struct ring *ring = queue->ring;
    uint64_t lost = __atomic_load_n(&ring->lost, __ATOMIC_ACQUIRE);
    if (lost == queue->lost)
        return false;
    uint64_t from = __atomic_exchange_n(&ring->first_lost_time, 0, __ATOMIC_SEQ_CST);
    uint64_t until = __atomic_load_n(&ring->last_lost_time, __ATOMIC_RELAXED);
    *loss = (struct capture_loss){LOSS_RING_FULL, queue->cpu, lost - queue->lost,
                                  MIN_OF(from ? from : since, until), until};
    queue->lost = lost;
    return true;
}

void queue_free(struct queue *queue)
{
    VECTOR_FREE(&queue->events);
    VECTOR_FREE(&queue->unfinished);
    VECTOR_FREE(&queue->others);
}
