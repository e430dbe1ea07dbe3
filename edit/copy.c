/*
 * Each step copies every source's events up to the earliest of their watermarks, and ends a round
 * there. With one source the copy therefore has the same rounds.
 */
#include "edit/copy.h"

#include <errno.h>
#include <sys/random.h>

#include "base/interner.h"
#include "edit/carry.h"
#include "edit/translator.h"
#include "format/wire/record.h"

#define PROBE_DROPPED UINT32_MAX

struct tributary {
    struct source *source;
    struct id_translator translator;
    VECTOR(uint32_t) probes; /* by the source's index: the output's number */
    bool is_drained;         /* it has ended, and the output has reached its end */
};

struct copy {
    const struct copy_plan *plan;
    struct capture_writer *writer;
    VECTOR(struct tributary) tributaries;
    struct interner probes; /* of several sources, as records, by number */
    uint32_t probe_count, last_id;
    struct map ids;
    uint64_t time, weight; /* of the last event, and of the round so far */
    uint64_t written_until;
    int64_t wall_offset;
    uint64_t event_count;
    struct buffer carried;
};

struct copy_plan copy_plan_of(struct source *source)
{
    return (struct copy_plan){source, 1, *source->info, .until = UINT64_MAX};
}

/* Probes of different recordings are one if all but their ids and times of attaching are equal. */
static uint32_t find_equal_probe(struct copy *copy, struct capture_probe probe)
{
    struct buffer record = {0};
    probe.id = 0;
    probe.attach_time = 0;
    record_put(&record, RECORD_PROBE, &probe);
    uint32_t number =
        record.failed ? INTERNER_NONE : interner_add(&copy->probes, record.data, record.size);
    buffer_free(&record);
    return number;
}

/* Gives the probe an id that no other has, and counts it late only if it was so in its source. */
static bool fit_among_others(struct copy *copy, const struct source *source,
                             struct capture_probe *probe)
{
    if (probe->attach_time <= source->status->start_time)
        probe->attach_time = copy->plan->info.start_time;
    if (map_find(&copy->ids, probe->id))
        probe->id = copy->last_id + 1;
    copy->last_id = MAX_OF(copy->last_id, probe->id);
    return map_insert(&copy->ids, probe->id) != NULL;
}

static bool add_probe(struct copy *copy, const struct source *source, struct capture_probe probe,
                      uint32_t *number, struct error *error)
{
    const struct copy_plan *plan = copy->plan;
    bool is_merge = plan->source_count > 1;
    *number = is_merge ? find_equal_probe(copy, probe) : copy->probe_count;
    if (*number < copy->probe_count)
        return true;
    if (*number == INTERNER_NONE || (is_merge && !fit_among_others(copy, source, &probe)))
        return error_no_memory(error);
    if (plan->redactor)
        redact_probe(plan->redactor, &probe);
    copy->probe_count++;
    return capture_writer_add_probe(copy->writer, &probe, error);
}

static bool add_new_probes(struct copy *copy, struct tributary *tributary, struct error *error)
{
    const struct copy_plan *plan = copy->plan;
    struct capture_reader *reader = tributary->source->reader;
    while (tributary->probes.count < capture_reader_probe_count(reader)) {
        const struct capture_probe *probe =
            capture_reader_probe(reader, (uint32_t)tributary->probes.count);
        uint32_t number = PROBE_DROPPED;
        if ((!plan->keeps_probe || plan->keeps_probe(plan->context, probe)) &&
            !add_probe(copy, tributary->source, *probe, &number, error))
            return false;
        if (!VECTOR_PUSH(&tributary->probes, number))
            return error_no_memory(error);
    }
    return true;
}

/*
 * Gives the loss the output's numbers, or drops it with its probes. A range of probes stays one
 * only if both its ends are kept and no merge has changed their order. Else the loss may be of any
 * probe.
 */
static void copy_loss(struct copy *copy, const struct tributary *tributary,
                      struct capture_loss loss)
{
    uint32_t first = PROBE_DROPPED, last = PROBE_DROPPED;
    if (capture_loss_names_probes(&loss, tributary->probes.count)) {
        first = tributary->probes.items[loss.first_probe];
        last = tributary->probes.items[loss.first_probe + loss.probe_count - 1];
        if (loss.probe_count == 1 && first == PROBE_DROPPED && loss.flags == 0)
            return;
    }
    bool is_kept = first != PROBE_DROPPED && last != PROBE_DROPPED &&
                   (loss.probe_count == 1 || copy->plan->source_count == 1);
    loss.first_probe = is_kept ? first : 0;
    loss.probe_count = is_kept ? last - first + 1 : 0;
    capture_writer_add_loss(copy->writer, &loss);
}

static bool begin_round(struct copy *copy, struct error *error)
{
    VECTOR_EACH(tributary, &copy->tributaries) {
        struct source *source = tributary->source;
        if (!add_new_probes(copy, tributary, error))
            return false;
        if (source->round && !translator_enter(&tributary->translator, source->round->segment))
            return error_no_memory(error);
        VECTOR_EACH(loss, &source->losses)
            if (loss->until >= copy->plan->from && loss->from <= copy->plan->until)
                copy_loss(copy, tributary, *loss);
        source->losses.count = 0;
    }
    return true;
}

static bool end_round(struct copy *copy, uint64_t watermark, struct error *error)
{
    const struct copy_plan *plan = copy->plan;
    if (plan->redactor && !redactor_tidy(plan->redactor))
        return error_no_memory(error);
    VECTOR_EACH(tributary, &copy->tributaries)
        if (tributary->translator.out_of_memory)
            return error_no_memory(error);
    copy->weight = 0;
    return watermark < plan->from ||
           capture_writer_end_round(copy->writer, MIN_OF(watermark, plan->until), copy->wall_offset,
                                    error);
}

static bool copy_event(struct copy *copy, struct tributary *tributary, struct error *error)
{
    const struct copy_plan *plan = copy->plan;
    const struct capture_event *event = tributary->source->event;
    uint32_t probe = tributary->probes.items[event->probe->index];
    if (probe == PROBE_DROPPED || event->time < plan->from || event->time >= plan->until)
        return true;
    enum verdict verdict =
        plan->judge ? plan->judge(plan->context, tributary->source, error) : EVENT_KEEP;
    if (verdict == EVENT_DROP || verdict == EVENT_REFUSE)
        return verdict == EVENT_DROP;
    if (copy->weight > CAPTURE_ROUND_WEIGHT && event->time > copy->time &&
        !(end_round(copy, copy->time, error) && begin_round(copy, error)))
        return false;
    translator_append(&tributary->translator, event, probe, verdict == EVENT_ANONYMIZE);
    copy->time = event->time;
    copy->weight += event_weight(event->probe->field_count);
    copy->event_count++;
    return true;
}

static bool copy_events_until(struct copy *copy, uint64_t watermark, struct error *error)
{
    for (;;) {
        struct tributary *first = NULL;
        VECTOR_EACH(tributary, &copy->tributaries) {
            const struct capture_event *event = tributary->source->event;
            if (event && event->time <= watermark &&
                (!first || event->time < first->source->event->time))
                first = tributary;
        }
        if (!first)
            return true;
        if (!copy_event(copy, first, error))
            return false;
        source_next_event(first->source);
    }
}

/* NULL when all are drained. */
static struct tributary *find_slowest(const struct copy *copy)
{
    struct tributary *slowest = NULL;
    VECTOR_EACH(tributary, &copy->tributaries)
        if (!tributary->is_drained &&
            (!slowest || tributary->source->watermark < slowest->source->watermark))
            slowest = tributary;
    return slowest;
}

static bool copy_rounds(struct copy *copy, struct error *error)
{
    for (struct tributary *slowest; (slowest = find_slowest(copy));) {
        struct source *source = slowest->source;
        uint64_t serial = source->round ? source->round->segment->serial : 0;
        bool adds_nothing = !source->round && source->losses.count == 0 &&
                            (!source->has_ended || source->watermark <= copy->written_until);
        copy->wall_offset = source->wall_offset;
        if (!adds_nothing) {
            if (!begin_round(copy, error) || !copy_events_until(copy, source->watermark, error) ||
                !end_round(copy, source->watermark, error))
                return false;
            copy->written_until = source->watermark;
        }
        slowest->is_drained = source->has_ended;
        if (!source->has_ended && !source_advance(source, error))
            return false;
        /* The two segments' definitions together might be too many for one. */
        if (serial && source->round && source->round->segment->serial != serial)
            capture_writer_end_segment(copy->writer);
    }
    return true;
}

static const char *end_reason(const struct copy_plan *plan)
{
    const struct capture_status *last = plan->sources[0].status;
    for (size_t i = 1; i < plan->source_count; i++)
        if (plan->sources[i].status->end_time > last->end_time)
            last = plan->sources[i].status;
    if (plan->until < last->end_time)
        return "the rest was cut";
    if (!last->end_reason)
        return "the original was cut short";
    return plan->redactor ? redact_reason(plan->redactor, last->end_reason) : last->end_reason;
}

static bool open_writer(struct copy *copy, struct capture_sink sink, struct error *error)
{
    struct capture_info info = copy->plan->info;
    if (getrandom(info.recording, CAPTURE_LINEAGE, 0) != CAPTURE_LINEAGE)
        return error_system(error, errno, "cannot get random bytes");
    return (copy->writer = capture_writer_open(&info, sink, error)) != NULL;
}

static bool copy_sources(struct copy *copy, struct error *error)
{
    const struct copy_plan *plan = copy->plan;
    uint64_t start = UINT64_MAX;
    for (struct source *source = plan->sources; source < plan->sources + plan->source_count;
         source++) {
        struct tributary tributary = {source,
                                      .translator = {copy->writer, plan->redactor, source->salt}};
        if (!VECTOR_PUSH(&copy->tributaries, tributary))
            return error_no_memory(error);
        capture_reader_limit_time(source->reader, plan->from, plan->until);
        start = MIN_OF(start, source->status->start_time);
    }
    capture_writer_start_at(copy->writer, MAX_OF(start, plan->from));
    return begin_round(copy, error) && copy_rounds(copy, error);
}

static bool finish(struct copy *copy, struct error *error)
{
    return capture_writer_finish(copy->writer, end_reason(copy->plan), error);
}

static void copy_free(struct copy *copy)
{
    VECTOR_EACH(tributary, &copy->tributaries) {
        translator_free(&tributary->translator);
        VECTOR_FREE(&tributary->probes);
    }
    VECTOR_FREE(&copy->tributaries);
    interner_free(&copy->probes);
    map_free(&copy->ids);
    capture_writer_close(copy->writer);
    buffer_free(&copy->carried);
}

/* What a window carries is cut and redacted as its own events are. */
static bool edit_carried(struct copy *copy, const void *bytes, size_t size, struct error *error)
{
    struct source source;
    struct copy_plan plan = *copy->plan;
    struct copy inner = {.plan = &plan};
    plan.sources = &source;
    plan.from = 0;
    /* The copy itself describes the recording. */
    plan.info = (struct capture_info){.cpu_count = plan.info.cpu_count,
                                      .start_time = plan.info.start_time,
                                      .wall_offset = plan.info.wall_offset};
    bool ok =
        source_open_carried(&source, copy->plan->sources, bytes, size, error) &&
        open_writer(&inner, capture_sink_for_buffer(&copy->carried), error) &&
        copy_sources(&inner, error) && finish(&inner, error) &&
        (copy->carried.size <= CAPTURE_MAX_CARRIED || error_set(error, "they take too much room"));
    copy_free(&inner);
    source_close(&source);
    capture_writer_carry(copy->writer, &copy->carried);
    return ok;
}

/* Why the copy cannot have the events that the window carries, or NULL. */
static const char *obstacle_to_carrying(const struct copy_plan *plan, const struct source *window)
{
    const struct capture_status *status = window->status;
    if (plan->source_count > 1)
        return status->carried_size > 0 ? "a merge of several recordings cannot keep them" : NULL;
    if (capture_may_carry_more(window->info, status) ||
        (status->carried_size > 0 && !status->is_seekable && plan->from > status->start_time))
        return "a pipe has them at its end, so save it to a file first";
    if (!status->is_seekable && plan->from > status->start_time)
        return "a pipe cannot be read twice, so save it to a file first";
    return NULL;
}

static bool copy_carried(struct copy *copy, const struct edit_job *job, struct error *error)
{
    const struct copy_plan *plan = copy->plan;
    const struct capture_status *status = plan->sources->status;
    for (size_t i = 0; i < plan->source_count; i++) {
        const char *obstacle = obstacle_to_carrying(plan, &plan->sources[i]);
        if (obstacle)
            note(&job->notes,
                 "the copy lacks the events that the open calls and waits of %s began with: %s",
                 plan->sources[i].name, obstacle);
    }
    if (obstacle_to_carrying(plan, plan->sources))
        return true;
    struct buffer later = {0};
    bool ok = plan->from > status->start_time
                  ? carry_until(job->inputs, status, plan->from, &later, error) &&
                        edit_carried(copy, later.data, later.size, error)
                  : status->carried_size == 0 ||
                        edit_carried(copy, status->carried, status->carried_size, error);
    buffer_free(&later);
    return ok || error_wrap(error, "the events that the copy carries");
}

bool copy_write(const struct copy_plan *plan, struct edit_job *job, struct error *error)
{
    struct copy copy = {.plan = plan};
    struct capture_sink sink;
    bool ok = job->open_output(job->context, &sink, error) && open_writer(&copy, sink, error) &&
              copy_sources(&copy, error) && copy_carried(&copy, job, error) && finish(&copy, error);
    job->event_count = copy.event_count;
    copy_free(&copy);
    return ok;
}

/* A source skips damage and records it as a loss, so a plain copy is a repair. */
bool edit_repair(struct edit_job *job, struct error *error)
{
    struct source source;
    bool ok = source_open(&source, job->inputs, job->notes, error);
    if (ok) {
        struct copy_plan plan = copy_plan_of(&source);
        ok = copy_write(&plan, job, error);
    }
    source_close(&source);
    return ok;
}
