#include "record/drain/queue.h"

#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "record/bpf/probe.h"

/* Two CPUs may disagree a little about the time, and so may the kernel's fast clock and ours. */
static const uint64_t clock_slack = 200 * NS_PER_US;
static const uint64_t attach_patience = 500 * NS_PER_MS;

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

enum {
    COMMIT_SPINS = 2000,
    COMMIT_NAPS = 10,
    LAST_TRIES = 20,
    PREFETCH_DISTANCE = 2048
};

/*
 * Inserts a record in time order. Ring order differs from that only where one BPF program
 * interrupted another, so this rarely moves anything.
 */
static bool insert(const struct queue *queue, struct queued_list *list, uint32_t position)
{
    if (!VECTOR_RESERVE(list, list->count + 1))
        return false;
    uint64_t time = queue_record(queue, position)->time;
    size_t at = list->count++;
    for (; at > list->first && queue_record(queue, list->items[at - 1])->time > time; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = position;
    return true;
}

static uint64_t head_of(const struct queue *queue)
{
    return __atomic_load_n(&queue->ring->head, __ATOMIC_ACQUIRE);
}

static bool is_committed(const struct queue *queue, uint64_t position)
{
    return __atomic_load_n(&queue_record(queue, (uint32_t)position)->tag, __ATOMIC_ACQUIRE) ==
           rings_tag(queue->rings, position);
}

enum wait {
    COMMITTED,
    NO_RECORD,
    STILL_OPEN
};

/*
 * Waits for a reserved record to be committed. Its BPF program is either about to finish, or has
 * been preempted, perhaps by this very thread: so this spins first, and then sleeps. There may also
 * be no record at all, if the one before has since handed back space that it reserved.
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

static void count_loss(struct ring *ring, const struct record *event, uint64_t from, uint64_t until)
{
    uint64_t *count = &ring->lost;
    if (event) {
        uint64_t owner = (uint64_t)(uint32_t)event->probe + 1, found = 0;
        struct lost_slot *slot = &ring->lost_by[(owner - 1) % RING_LOST_SLOTS];
        if (__atomic_compare_exchange_n(&slot->owner, &found, owner, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST) ||
            found == owner)
            count = &slot->count;
    }
    if (ring->first_lost_time == 0 || from < ring->first_lost_time)
        ring->first_lost_time = from;
    ring->last_lost_time = MAX_OF(ring->last_lost_time, until);
    __atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
    ring->has_lost = 1;
}

/*
 * Moves past the open record at `scanned`, whose size is not known yet, to the next place that has
 * a committed record's tag. Each open event on the way is counted as lost.
 */
static void pass_open_records(struct queue *queue, uint64_t head, uint64_t now)
{
    uint64_t position = queue->scanned;
    do {
        const struct record *record = queue_record(queue, (uint32_t)position);
        uint32_t tag = __atomic_load_n(&record->tag, __ATOMIC_ACQUIRE);
        if (tag == ~rings_tag(queue->rings, position))
            count_loss(queue->ring, record, record->time, record->time);
        else if (position == queue->scanned)
            count_loss(queue->ring, NULL, queue->complete_until, now);
        position += sizeof(uint64_t);
    } while (position < head && !is_committed(queue, position));
    queue->scanned = position;
}

/* At the end, a program that was preempted gets a little longer. */
static enum wait await_record(const struct queue *queue, int *last_tries)
{
    enum wait outcome = await_commit(queue, queue->scanned);
    for (; outcome == STILL_OPEN && *last_tries > 0; --*last_tries)
        outcome = await_commit(queue, queue->scanned);
    return outcome;
}

static bool may_await_patch(const struct record *record, struct queue_traits traits)
{
    for (size_t i = traits.first_payload; i < traits.payload_end; i++)
        if ((int64_t)record->fields[i] == PAYLOAD_RETRIED)
            return true;
    return false;
}

static bool enlist(struct queue *queue, uint32_t position, const struct queue_traits *traits)
{
    const struct record *record = queue_record(queue, position);
    if (record->probe < 0)
        return VECTOR_PUSH(&queue->others, position);
    queue->latest = MAX_OF(queue->latest, record->time);
    return insert(queue, &queue->events, position) &&
           (!traits[record->probe].is_in_turn || insert(queue, &queue->in_turn, position)) &&
           (!may_await_patch(record, traits[record->probe]) ||
            insert(queue, &queue->retried, position));
}

/*
 * The fast path of a scan. It stops at the first record that is not a committed event, is out of
 * time order, or belongs on a second list. The records are not in the cache yet, so memory sets its
 * speed.
 */
static void scan_usual(struct queue *queue, uint64_t head, const struct queue_scan *scan)
{
    const struct queue_traits *traits = scan->traits;
    const uint32_t trait_count = scan->trait_count;
    const struct rings rings = *queue->rings;
    struct queued_list *list = &queue->events;
    uint64_t position = queue->scanned, latest = queue->latest;
    uint64_t lap = position & ~(uint64_t)(rings.size - 1);
    uint64_t end = position + (list->capacity - list->count) * sizeof(struct record);
    end = MIN_OF(MIN_OF(end, head), lap + rings.size);
    if (position >= end)
        return;
    const struct record *record = queue_record(queue, (uint32_t)position);
    uint32_t *item = list->items + list->count;
    do {
        __builtin_prefetch((const char *)record + PREFETCH_DISTANCE);
        if (__atomic_load_n(&record->tag, __ATOMIC_ACQUIRE) != rings_tag(&rings, position) ||
            (uint32_t)record->probe >= trait_count || record->time < latest)
            break;
        if (UNLIKELY(traits[record->probe].is_special)) {
            __builtin_prefetch((const char *)record + PREFETCH_DISTANCE + 64);
            if (traits[record->probe].is_in_turn || traits[record->probe].is_unknown ||
                may_await_patch(record, traits[record->probe]))
                break;
        }
        uint32_t size = record->size;
        latest = record->time;
        *item++ = (uint32_t)position;
        position += size;
        record = (const void *)((const char *)record + size);
    } while (position < end);
    list->count = (size_t)(item - list->items);
    queue->scanned = position;
    queue->latest = latest;
}

/*
 * On the first lap, maps the ring's pages with one call, at a quarter of the cost of page faults.
 */
static void map_ahead(struct queue *queue, uint64_t head)
{
    size_t wanted = queue->scanned % queue->rings->size + (head - queue->scanned);
    wanted = MIN_OF(wanted, (size_t)queue->rings->size);
    if (head <= queue->scanned || wanted <= queue->mapped)
        return;
    unsigned char *start = queue->ring->data + queue->mapped;
    size_t in_page = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise(start - in_page, in_page + wanted - queue->mapped, MADV_POPULATE_READ);
    queue->mapped = wanted;
}

static bool is_unknown(const struct queue_scan *scan, const struct record *record)
{
    return record->probe >= 0 &&
           ((uint32_t)record->probe >= scan->trait_count || scan->traits[record->probe].is_unknown);
}

static bool may_await_attaching(const struct queue *queue, const struct queue_scan *scan,
                                const struct record *record)
{
    return !scan->is_last && scan->now < record->time + attach_patience && !queue_is_pressed(queue);
}

/* A writer reserves before it reads the clock, so what lies past this head is later than `now`. */
void queue_scan(struct queue *queue, const struct queue_scan *scan)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    uint64_t head = head_of(queue);
    int last_tries = scan->is_last ? LAST_TRIES : 0;
    map_ahead(queue, head);
    for (scan_usual(queue, head, scan); queue->scanned < head; scan_usual(queue, head, scan)) {
        uint64_t position = queue->scanned;
        enum wait outcome =
            is_committed(queue, position) ? COMMITTED : await_record(queue, &last_tries);
        if (outcome == STILL_OPEN && scan->is_last) {
            pass_open_records(queue, head, scan->now);
            continue;
        }
        if (outcome == STILL_OPEN)
            return;
        if (outcome == NO_RECORD)
            break;
        const struct record *record = queue_record(queue, (uint32_t)position);
        if (is_unknown(scan, record)) {
            if (may_await_attaching(queue, scan, record))
                return;
        } else if (!enlist(queue, (uint32_t)position, scan->traits)) {
            queue->is_out_of_memory = true;
            return;
        }
        queue->scanned += record->size;
    }
    queue->complete_until = scan->now - clock_slack;
}

/* How far before the end of the scan a record lies. */
static uint32_t depth_of(const struct queue *queue, uint32_t position)
{
    return (uint32_t)queue->scanned - position;
}

uint32_t queue_waiting(const struct queue *queue)
{
    const struct queued_list *list = &queue->events;
    return list->first < list->count ? depth_of(queue, list->items[list->first]) : 0;
}

bool queue_is_pressed(const struct queue *queue)
{
    return head_of(queue) - queue->ring->tail > (uint64_t)queue->rings->size / 4 * 3;
}

size_t queue_count_until(const struct queue *queue, uint64_t time)
{
    const struct queued_list *list = &queue->events;
    size_t low = list->first;
    for (size_t high = list->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (queue_record(queue, list->items[middle])->time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low - list->first;
}

uint64_t queue_pass(struct queue *queue, size_t count)
{
    uint32_t before = queue_waiting(queue);
    queue->events.first += count;
    return before - MIN_OF(before, queue_waiting(queue));
}

uint64_t queue_time_within(const struct queue *queue, uint64_t bytes)
{
    const struct queued_list *list = &queue->events;
    if (queue_waiting(queue) <= bytes)
        return UINT64_MAX;
    uint64_t depth = queue_waiting(queue) - bytes;
    size_t low = list->first;
    for (size_t high = list->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (depth_of(queue, list->items[middle]) >= depth)
            low = middle;
        else
            high = middle;
    }
    return queue_record(queue, list->items[low])->time;
}

static void drop_done(struct queued_list *list)
{
    if (list->first == 0)
        return;
    list->count -= list->first;
    memmove(list->items, list->items + list->first, list->count * sizeof *list->items);
    list->first = 0;
}

void queue_release(struct queue *queue, uint64_t watermark)
{
    for (const struct record *record;
         (record = queue_first(queue, &queue->retried)) && record->time <= watermark;)
        queue->retried.first++;
    drop_done(&queue->events);
    drop_done(&queue->in_turn);
    drop_done(&queue->retried);
    uint32_t depth = 0;
    VECTOR_EACH(position, &queue->events)
        depth = MAX_OF(depth, depth_of(queue, *position));
    __atomic_store_n(&queue->ring->tail, queue->scanned - depth, __ATOMIC_RELEASE);
}

void queue_free(struct queue *queue)
{
    VECTOR_FREE(&queue->events);
    VECTOR_FREE(&queue->in_turn);
    VECTOR_FREE(&queue->retried);
    VECTOR_FREE(&queue->others);
}
