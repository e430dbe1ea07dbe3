/*
 * The watermark is the time up to which all events have gone to the writer. One pass scans every
 * ring, and then advances the watermark in steps, each small enough that a round stays near its
 * intended weight however large the backlog is.
 *
 * A step has two halves. Events with facts to work out are finished first, in time order over all
 * CPUs, since a stack depends on the mappings before it. Then each CPU's events are fed to that
 * CPU's stream in the writer. Scanning, feeding and compressing are per CPU, so a thread pool
 * shares them out on a large machine.
 */
#include "record/drain/drain.h"

#include "base/heap.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "record/drain/losses.h"
#include "record/stacks/stacks.h"

static const uint64_t round_period = 250 * NS_PER_MS;
static const uint64_t patch_patience = 200 * NS_PER_MS;
static const uint64_t retry_period = 5 * NS_PER_MS;
static const uint64_t epoch_period = 20 * NS_PER_SECOND;
static const uint64_t shortest_epoch = 1 * NS_PER_SECOND;

/* The build with ThreadSanitizer lowers this, to have helper threads on a small machine. */
#ifndef CPUS_PER_HELPER
#define CPUS_PER_HELPER 4
#endif

enum {
    STEP_BYTES = CAPTURE_ROUND_WEIGHT / 2,
    MOST_HELPERS = 31,
    PREFETCH_EVENTS = 8,
    MANY_THREAD_STATES = 1 << 16,
};

/* A queue with an event to finish, and that event's time. */
struct due {
    uint64_t time;
    struct queue *queue;
};

struct drain {
    struct machine *machine;
    struct capture_writer *writer;
    struct round_hook before_round, after_round;
    struct process_probe_hook process_probes;
    struct thread_pool *pool;
    struct thread_table threads;
    struct finisher finisher;
    VECTOR(struct numbered) numbered;
    VECTOR(struct queue_traits) traits;
    VECTOR(uint32_t) if_plain;
    uint32_t visible_count;
    struct feeder *cpus; /* for those that have a ring, with room for all that are possible */
    uint32_t cpu_count, helper_count;
    VECTOR(struct due) due; /* a heap */
    VECTOR(const struct record *) others;

    uint64_t now, watermark;
    uint64_t stop_time; /* as the last scan found it: see struct shared_words */
    uint64_t round_start, round_bytes;
    int64_t wall_offset; /* of the open round */
    uint64_t epoch_start, losses_checked;
    struct drain_totals totals;
    bool is_ending;
};

struct drain *drain_open(struct machine *machine, struct capture_writer *writer,
                         uint64_t start_time, struct round_hook after_round, struct error *error)
{
    uint32_t count = machine->rings.cpu_count;
    struct drain *drain = calloc(1, sizeof *drain);
    struct feeder *cpus = aligned_alloc(_Alignof(struct feeder), count * sizeof *cpus);
    if (!drain || !cpus) {
        free(drain);
        free(cpus);
        error_begin_no_memory(error);
        return NULL;
    }
    *drain = (struct drain){
        .machine = machine,
        .writer = writer,
        .after_round = after_round,
        .threads.salt = machine->rings.secret ^ start_time,
        .finisher.writer = writer,
        .cpus = cpus,
        .now = start_time,
        .watermark = start_time,
        .round_start = start_time,
        .wall_offset = identity_wall_offset(&machine->identity),
        .epoch_start = start_time,
        .losses_checked = start_time,
    };
    return drain;
}

void drain_close(struct drain *drain)
{
    if (!drain)
        return;
    thread_pool_close(drain->pool);
    for (uint32_t i = 0; i < drain->cpu_count; i++)
        queue_free(&drain->cpus[i].queue);
    free(drain->cpus);
    threads_free(&drain->threads);
    finisher_free(&drain->finisher);
    VECTOR_FREE(&drain->numbered);
    VECTOR_FREE(&drain->traits);
    VECTOR_FREE(&drain->if_plain);
    VECTOR_FREE(&drain->due);
    VECTOR_FREE(&drain->others);
    free(drain);
}

void drain_before_round(struct drain *drain, struct round_hook hook)
{
    drain->before_round = hook;
}

void drain_use_stacks(struct drain *drain, struct stacks *stacks)
{
    drain->finisher.stacks = stacks;
}

void drain_use_process_probes(struct drain *drain, struct process_probe_hook hook)
{
    drain->process_probes = hook;
}

/*
 * An event of a shared enabling is finished first, and then renumbered to its per-process probe.
 * Both enablings count as finished in turn, so that the feeder does not read the payloads a second
 * time.
 */
static struct queue_traits traits_of(const struct enabling *enabling)
{
    struct queue_traits traits = {.is_in_turn =
                                      enabling->process_probes || finisher_is_needed(enabling)};
    for (uint32_t i = enabling->fact_count; i-- > 0;) {
        if (enabling->facts[i].field.kind != FIELD_INTEGER) {
            traits.first_payload = (uint8_t)i;
            traits.payload_end = MAX_OF(traits.payload_end, (uint8_t)(i + 1));
        }
    }
    traits.is_special = traits.is_in_turn || traits.payload_end > 0;
    return traits;
}

static bool add_unknown(struct drain *drain)
{
    return VECTOR_PUSH(&drain->numbered, (struct numbered){.is_hidden = true}) &&
           VECTOR_PUSH(&drain->if_plain, NOT_PLAIN) &&
           VECTOR_PUSH(&drain->traits,
                       (struct queue_traits){.is_special = true, .is_unknown = true});
}

bool drain_add_enabling(struct drain *drain, const struct enabling *enabling, uint32_t number,
                        struct error *error)
{
    while (drain->traits.count <= number)
        if (!add_unknown(drain))
            return error_no_memory(error);
    struct queue_traits traits = traits_of(enabling);
    struct numbered numbered = {
        .enabling = enabling,
        .in_capture = drain->visible_count,
        .is_hidden = enabling->is_hidden,
        .first_blob = traits.first_payload,
        .blob_end = traits.is_in_turn ? 0 : traits.payload_end,
    };
    bool is_plain = !numbered.is_hidden && numbered.blob_end == 0;
    drain->visible_count += !enabling->is_hidden;
    drain->numbered.items[number] = numbered;
    drain->traits.items[number] = traits;
    drain->if_plain.items[number] = is_plain ? numbered.in_capture : NOT_PLAIN;
    return true;
}

bool drain_cover(const struct drain *drain, uint32_t number, struct capture_loss *loss)
{
    return loss_cover(loss, &drain->numbered.items[number]);
}

void drain_add_loss(struct drain *drain, const struct capture_loss *loss)
{
    capture_writer_add_loss(drain->writer, loss);
    drain->totals.lost += loss->count;
}

struct drain_totals drain_totals(const struct drain *drain)
{
    return drain->totals;
}

static const struct enabling *enabling_of(const struct drain *drain, const struct record *record)
{
    return drain->numbered.items[record->probe].enabling;
}

static void scan_cpu(void *context, size_t index)
{
    struct drain *drain = context;
    struct queue_scan scan = {drain->now, drain->traits.items, (uint32_t)drain->traits.count,
                              drain->is_ending};
    queue_scan(&drain->cpus[index].queue, &scan);
}

static int by_time(const void *left, const void *right)
{
    const struct record *const *a = left, *const *b = right;
    return COMPARE((*a)->time, (*b)->time);
}

/* In time order, since a thread's record may take what it lacks from an earlier one's. */
static bool take_others(struct drain *drain)
{
    drain->others.count = 0;
    for (uint32_t i = 0; i < drain->cpu_count; i++) {
        struct queue *queue = &drain->cpus[i].queue;
        VECTOR_EACH(other, &queue->others)
            queue->is_out_of_memory |= !VECTOR_PUSH(&drain->others, queue_record(queue, *other));
        queue->others.count = 0;
        if (queue->is_out_of_memory)
            return false;
    }
    VECTOR_SORT(&drain->others, by_time);
    VECTOR_EACH(record, &drain->others)
        if (!((*record)->probe == RECORD_THREAD ? threads_add(&drain->threads, *record)
                                                : finisher_add_patch(&drain->finisher, *record)))
            return false;
    return true;
}

/* A CPU that claims its ring after this look has only events that are later than `drain->now`. */
static bool follow_new_cpus(struct drain *drain, struct error *error)
{
    struct rings *rings = &drain->machine->rings;
    if (!rings_replenish(rings, error))
        return false;
    struct ring *ring;
    for (uint32_t cpu = 0; (ring = rings_take_new(rings, &cpu));)
        drain->cpus[drain->cpu_count++] = (struct feeder){
            .queue = {.rings = rings, .ring = ring, .cpu = cpu},
            .stream = capture_writer_stream(drain->writer, cpu),
        };
    uint32_t helpers = MIN_OF((drain->cpu_count - 1) / CPUS_PER_HELPER, (uint32_t)MOST_HELPERS);
    if (helpers > drain->helper_count) {
        thread_pool_close(drain->pool);
        drain->pool = thread_pool_open(helpers);
        drain->helper_count = helpers;
    }
    uint64_t missed = rings_take_missed(rings);
    if (missed > 0)
        drain_add_loss(drain, &(struct capture_loss){.cause = LOSS_RING_FULL,
                                                     CAPTURE_ANY_CPU,
                                                     missed,
                                                     drain->losses_checked,
                                                     identity_now(&drain->machine->identity)});
    return true;
}

static bool scan(struct drain *drain, struct error *error)
{
    drain->now = identity_now(&drain->machine->identity);
    drain->stop_time = __atomic_load_n(&drain->machine->shared->stop_time, __ATOMIC_SEQ_CST);
    if (!follow_new_cpus(drain, error))
        return false;
    thread_pool_run(drain->pool, drain->cpu_count, scan_cpu, drain);
    if (!take_others(drain))
        return error_no_memory(error);
    drain->losses_checked = drain->now;
    return !drain->finisher.stacks || stacks_poll(drain->finisher.stacks, error);
}

static uint64_t complete_until(const struct drain *drain)
{
    uint64_t time = drain->stop_time ? drain->stop_time - 1 : UINT64_MAX;
    for (uint32_t i = 0; i < drain->cpu_count; i++)
        time = MIN_OF(time, drain->cpus[i].queue.complete_until);
    return time;
}

/*
 * The latest watermark that leaves out every event which still waits for a patch record to bring
 * its path. The wait ends early when a ring is half full, since other events would be lost.
 */
static uint64_t before_awaited_patches(const struct drain *drain)
{
    uint64_t time = UINT64_MAX;
    for (uint32_t i = 0; i < drain->cpu_count; i++) {
        const struct queue *queue = &drain->cpus[i].queue;
        VECTOR_EACH(position, &queue->retried) {
            const struct record *record = queue_record(queue, *position);
            if (record->time + patch_patience > drain->now &&
                finisher_awaits_patch(&drain->finisher, enabling_of(drain, record), record)) {
                time = MIN_OF(time, record->time - 1);
                break;
            }
        }
    }
    for (uint32_t i = 0; time != UINT64_MAX && i < drain->cpu_count; i++) {
        const struct queue *queue = &drain->cpus[i].queue;
        uint64_t keep = queue->rings->size / 2;
        uint64_t waiting = queue_waiting(queue);
        if (waiting > keep)
            time = MAX_OF(time, queue_time_within(queue, waiting - keep));
    }
    return time;
}

static uint64_t next_step(const struct drain *drain, uint64_t goal)
{
    uint32_t busy = 0;
    for (uint32_t i = 0; i < drain->cpu_count; i++)
        busy += drain->cpus[i].queue.events.first < drain->cpus[i].queue.events.count;
    for (uint32_t i = 0; busy > 0 && i < drain->cpu_count; i++)
        goal = MIN_OF(goal, queue_time_within(&drain->cpus[i].queue, STEP_BYTES / busy));
    return goal;
}

static bool finish_event(struct drain *drain, struct record *record, struct error *error)
{
    const struct thread_entry *state = threads_find(&drain->threads, record->state);
    const struct enabling *enabling = enabling_of(drain, record);
    if (!state)
        return true;
    finisher_run(&drain->finisher, enabling, &state->thread, record);
    if (!enabling->find_process_probe)
        return true;
    uint32_t number = 0;
    const struct enabling *process_probe =
        enabling->find_process_probe(enabling, state->thread.pid);
    bool ok =
        drain->process_probes.call(drain->process_probes.context, process_probe, &number, error);
    record->probe = (int32_t)number;
    return ok;
}

static bool is_before(const struct due *a, const struct due *b)
{
    return a->time != b->time ? a->time < b->time : a->queue < b->queue;
}

HEAP_DEFINE(dues, struct due, is_before)

static struct due due_of(struct queue *queue)
{
    const struct queued_list *list = &queue->in_turn;
    if (list->first + PREFETCH_EVENTS < list->count) {
        const char *ahead = (char *)queue_record(queue, list->items[list->first + PREFETCH_EVENTS]);
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + 64);
    }
    const struct record *record = queue_first(queue, list);
    return (struct due){record ? record->time : UINT64_MAX, queue};
}

static bool finish_events(struct drain *drain, uint64_t until, struct error *error)
{
    drain->due.count = 0;
    for (uint32_t i = 0; i < drain->cpu_count; i++) {
        struct due due = due_of(&drain->cpus[i].queue);
        if (due.time <= until && !VECTOR_PUSH(&drain->due, due))
            return error_no_memory(error);
    }
    struct due *heap = drain->due.items;
    size_t count = drain->due.count;
    dues_build(heap, count);
    while (count > 0 && heap->time <= until) {
        struct queue *queue = heap->queue;
        if (!finish_event(drain, queue_first(queue, &queue->in_turn), error))
            return false;
        queue->in_turn.first++;
        *heap = due_of(queue);
        dues_sift_down(heap, count, 0);
    }
    return !drain->finisher.scratch.failed || error_no_memory(error);
}

struct shared_span {
    struct feeder *cpus;
    struct feed_span span;
};

static void feed_cpu(void *context, size_t index)
{
    const struct shared_span *shared = context;
    feeder_run(&shared->cpus[index], &shared->span);
}

static void seal_cpu(void *context, size_t index)
{
    const struct drain *drain = context;
    capture_stream_seal(drain->cpus[index].stream);
}

static void take_losses(struct drain *drain)
{
    struct loss_tally tally = {drain->writer, drain->numbered.items, drain->numbered.count,
                               .since = drain->round_start};
    for (uint32_t i = 0; i < drain->cpu_count; i++)
        losses_take(&tally, &drain->cpus[i].queue);
    drain->totals.lost += tally.event_count;
}

static bool run_hook(const struct drain *drain, struct round_hook hook, struct error *error)
{
    return !hook.call || hook.call(hook.context, drain->writer, drain->watermark, error);
}

static bool end_round(struct drain *drain, struct error *error)
{
    take_losses(drain);
    if (drain->pool)
        thread_pool_run(drain->pool, drain->cpu_count, seal_cpu, drain);
    drain->round_start = drain->watermark;
    drain->round_bytes = 0;
    return run_hook(drain, drain->before_round, error) &&
           capture_writer_end_round(drain->writer, drain->watermark, drain->wall_offset, error) &&
           run_hook(drain, drain->after_round, error);
}

static bool take_step(struct drain *drain, uint64_t until, struct error *error)
{
    if (!finish_events(drain, until, error))
        return false;
    struct feed_span span = {drain->writer,
                             &drain->threads,
                             &drain->finisher,
                             drain->numbered.items,
                             drain->if_plain.items,
                             drain->watermark,
                             until};
    thread_pool_run(drain->pool, drain->cpu_count, feed_cpu,
                    &(struct shared_span){drain->cpus, span});
    for (uint32_t i = 0; i < drain->cpu_count; i++) {
        struct feeder *cpu = &drain->cpus[i];
        drain->totals.events += cpu->events;
        drain->round_bytes += cpu->bytes;
        /*
         * These events were dropped: their BPF program slept through a whole epoch, and the thread
         * record that they refer to has been forgotten since.
         */
        if (cpu->orphans > 0)
            drain_add_loss(
                drain,
                &(struct capture_loss){
                    .cause = LOSS_SKIPPED, cpu->queue.cpu, cpu->orphans, drain->watermark, until});
    }
    drain->watermark = until;
    return true;
}

static void release(struct drain *drain)
{
    for (uint32_t i = 0; i < drain->cpu_count; i++)
        queue_release(&drain->cpus[i].queue, drain->watermark);
}

/*
 * Moves the watermark to `goal`. Ring space goes back to the kernel before a round ends, since
 * compressing and writing are slow.
 */
static bool advance(struct drain *drain, uint64_t goal, struct error *error)
{
    while (drain->watermark < goal) {
        if (!take_step(drain, MAX_OF(next_step(drain, goal), drain->watermark + 1), error))
            return false;
        if (MAX_OF(drain->round_bytes, 2 * capture_writer_definition_weight(drain->writer)) >=
            CAPTURE_ROUND_WEIGHT) {
            release(drain);
            if (!end_round(drain, error))
                return false;
        }
    }
    release(drain);
    finisher_retire(&drain->finisher, drain->watermark);
    if (drain->finisher.stacks)
        stacks_retire(drain->finisher.stacks, drain->watermark, drain->writer);
    return true;
}

static bool renew_epoch(struct drain *drain)
{
    bool is_crowded = drain->threads.by_serial.count > MANY_THREAD_STATES;
    if (drain->watermark < drain->epoch_start + (is_crowded ? shortest_epoch : epoch_period))
        return true;
    uint32_t *epoch = &drain->machine->shared->epoch;
    uint32_t current = __atomic_load_n(epoch, __ATOMIC_RELAXED);
    /* Another thread may stop the recording by setting the epoch to 0, which must not be undone. */
    if (current == 0 || !__atomic_compare_exchange_n(epoch, &current, current + 1, false,
                                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return true;
    drain->epoch_start = identity_now(&drain->machine->identity);
    return threads_keep_epoch(&drain->threads, current);
}

/*
 * A round stores one offset between the wall clock and the clock of events, so the round ends when
 * the wall clock is set. NTP's slewing moves both clocks alike, and leaves the offset as it is.
 */
static bool follow_wall_clock(struct drain *drain, struct error *error)
{
    int64_t offset = identity_wall_offset(&drain->machine->identity);
    if (llabs(offset - drain->wall_offset) < (int64_t)NS_PER_MS)
        return true;
    bool ok = drain->watermark == drain->round_start || end_round(drain, error);
    drain->wall_offset = offset;
    return ok;
}

bool drain_run(struct drain *drain, struct error *error)
{
    if (!scan(drain, error) ||
        !advance(drain, MIN_OF(complete_until(drain), before_awaited_patches(drain)), error))
        return false;
    if (!follow_wall_clock(drain, error))
        return false;
    if (!renew_epoch(drain))
        return error_no_memory(error);
    return drain->watermark < drain->round_start + round_period - retry_period ||
           end_round(drain, error);
}

bool drain_is_pressed(const struct drain *drain)
{
    for (uint32_t i = 0; i < drain->cpu_count; i++)
        if (queue_is_pressed(&drain->cpus[i].queue))
            return true;
    return false;
}

uint64_t drain_deadline(const struct drain *drain)
{
    uint64_t deadline = drain->round_start + round_period;
    if (drain->finisher.stacks)
        deadline = MIN_OF(deadline, stacks_deadline(drain->finisher.stacks, drain->now));
    return MAX_OF(deadline, drain->now + retry_period);
}

bool drain_flush(struct drain *drain, struct error *error)
{
    drain->is_ending = drain->machine->is_stopped;
    if (!scan(drain, error))
        return false;
    uint64_t end = drain->stop_time ? drain->stop_time : identity_now(&drain->machine->identity);
    if (!advance(drain, MAX_OF(end, drain->watermark) + 1, error))
        return false;
    if (drain->finisher.stacks)
        stacks_flush(drain->finisher.stacks, drain->writer, drain->is_ending);
    return end_round(drain, error);
}
