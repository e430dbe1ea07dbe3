#include "analyze/why/print.h"

#include <inttypes.h>

#include "analyze/formats/values.h"
#include "base/escape.h"
#include "format/moment.h"

enum {
    SMALL_STEP_SHARE = 50, /* the text sums up steps that take less than 1/50 of the whole */
    SHOWN_FRAMES = 3,
    LONGEST_COMMAND = 200,
};

static const struct {
    const char *name, *text;
} kinds[] = {
    [STEP_RUNNING] = {"running", " running"},
    [STEP_QUEUED] = {"queued", " waiting for a CPU"},
    [STEP_THROTTLED] = {"throttled", " throttled by its cgroup's CPU limit"},
    [STEP_BLOCKED] = {"blocked", ""},
    [STEP_UNKNOWN] = {"unknown", " unexplained: the capture lacks some of its events"},
    [STEP_UNBORN] = {"unborn", " not yet started: the trail leaves the capture at its creator"},
    [STEP_DISK] = {"disk", "disk"},
    [STEP_TIMER] = {"timer", "a timer: a sleep or a timeout ran out"},
    [STEP_NETWORK] = {"network", "the trail leaves this machine: a packet"},
    [STEP_INTERRUPT] = {"interrupt", "an interrupt"},
    [STEP_OUTSIDE] = {"outside", "the trail leaves the capture: a waker outside its scope"},
    [STEP_UNFINISHED] = {"unfinished", "unfinished: nothing had woken it when the capture ended"},
    [STEP_TOO_DEEP] = {"too deep", "a longer chain of wakers than is followed"},
};

struct writer {
    const struct why_answer *answer;
    const struct names *names;
    struct buffer *out, scratch;
    VECTOR(struct why_who) processes; /* those that the text has named */
};

/* Stacks */

bool why_is_plumbing(const struct names *names, const struct names_frame *frame)
{
    static const char *const modules[] = {"libc.so", "libc-", "libpthread", "ld-", "[vdso]"};
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (strncmp(names_text(names, frame->module).bytes, modules[i], strlen(modules[i])) == 0)
            return true;
    return strstr(names_text(names, frame->function).bytes, "schedule") &&
           frame->kind == FILE_KERNEL;
}

/*
 * The part of a stack that says most: from its innermost interpreted frame, or else from the
 * innermost that is not plumbing.
 */
static struct names_stack telling_frames(const struct names *names, uint64_t word)
{
    struct names_stack stack = names_stack(names, word), telling = stack;
    bool is_interpreted = false;
    for (uint32_t i = stack.depth; i-- > 0;) {
        const struct names_frame *frame = names_frame(names, stack.frames[i]);
        is_interpreted |= frame->kind == NAMES_INTERPRETED;
        if (is_interpreted ? frame->kind == NAMES_INTERPRETED : !why_is_plumbing(names, frame))
            telling = (struct names_stack){stack.frames + i, stack.depth - i, stack.is_broken};
    }
    return telling;
}

struct hot_spot {
    uint64_t stack, samples, total;
};

static uint64_t function_of(const struct names *names, uint64_t word)
{
    struct names_stack stack = telling_frames(names, word);
    if (stack.depth == 0)
        return 0;
    const struct names_frame *frame = names_frame(names, stack.frames[0]);
    return frame->module << 32 | frame->function;
}

/* The function with the most samples, and the commonest of its stacks. */
static struct hot_spot find_hot_spot(struct writer *writer, const struct map *samples)
{
    struct hot_spot spot = {0};
    struct map functions = {0};
    uint64_t best = 0;
    for (struct map_entry *entry = NULL; (entry = map_next(samples, entry));) {
        struct map_entry *sum = map_insert(&functions, function_of(writer->names, entry->key));
        writer->out->failed |= !sum;
        if (sum)
            sum->number += entry->number;
        spot.total += entry->number;
    }
    for (struct map_entry *entry = NULL; (entry = map_next(samples, entry));) {
        struct map_entry *sum = map_find(&functions, function_of(writer->names, entry->key));
        if (!sum || !entry->key)
            continue;
        int order = sum->number != spot.samples ? COMPARE(sum->number, spot.samples)
                    : entry->number != best     ? COMPARE(entry->number, best)
                                                : COMPARE(spot.stack, entry->key);
        if (order > 0) {
            spot = (struct hot_spot){entry->key, sum->number, spot.total};
            best = entry->number;
        }
    }
    map_free(&functions);
    return spot;
}

/* Text */

static void add_word(struct writer *writer, const char *before, uint64_t word, const char *after)
{
    struct names_text text = names_text(writer->names, word);
    if (!word)
        return;
    buffer_add_string(writer->out, before);
    escape_line(writer->out, text.bytes, text.size);
    buffer_add_string(writer->out, after);
}

static void add_who(struct writer *writer, const char *before, const struct why_who *who)
{
    buffer_add_string(writer->out, before);
    add_word(writer, "", who->name, " ");
    buffer_printf(writer->out, "%" PRIu32, who->tid ? who->tid : who->pid);
    VECTOR_EACH(named, &writer->processes)
        if (named->pid == who->pid && named->command == who->command)
            return;
    writer->out->failed |= who->command && !VECTOR_PUSH(&writer->processes, *who);
}

static void add_frames(struct writer *writer, uint64_t word)
{
    struct names_stack stack = telling_frames(writer->names, word);
    uint64_t module = 0;
    for (uint32_t i = 0, shown = 0; i < stack.depth && shown < SHOWN_FRAMES; i++) {
        const struct names_frame *frame = names_frame(writer->names, stack.frames[i]);
        if (frame->kind != NAMES_INTERPRETED &&
            names_frame(writer->names, stack.frames[0])->kind == NAMES_INTERPRETED)
            continue;
        shown++;
        if (i > 0 && why_is_plumbing(writer->names, frame))
            break;
        buffer_add_string(writer->out, i ? " < " : ", under ");
        if (frame->module == module && names_text(writer->names, frame->function).size > 0) {
            add_word(writer, "", frame->function, "");
            continue;
        }
        module = frame->module;
        writer->scratch.size = 0;
        names_write_frame(writer->names, frame, NAMES_FUNCTION, &writer->scratch);
        escape_line(writer->out, writer->scratch.data, writer->scratch.size);
    }
}

static void add_call(struct writer *writer, const struct why_call *call)
{
    buffer_add_string(writer->out, call->name ? "" : " blocked");
    add_word(writer, " in ", call->name, "");
    add_word(writer, "(", call->file, ")");
}

static void describe_wait(struct writer *writer, const struct why_step *step)
{
    const struct why_call *call = &step->shared->call;
    add_call(writer, call);
    if (step->count > 1)
        buffer_printf(writer->out, ", %" PRIu64 " waits", step->count);
    add_frames(writer, call->user_stack ? call->user_stack : call->kernel_stack);
    if (step->other.tid) {
        add_who(writer, "; woken by ", &step->other);
        add_word(writer, ", through ", step->place, "");
    }
}

static void describe_step(struct writer *writer, const struct why_step *step)
{
    struct hot_spot spot = find_hot_spot(writer, &step->samples);
    if (step->kind < STEP_DISK)
        add_who(writer, "", &step->who);
    buffer_add_string(writer->out, kinds[step->kind].text);
    if (step->kind == STEP_BLOCKED)
        describe_wait(writer, step);
    else if (step->kind == STEP_QUEUED && step->other.tid)
        add_who(writer, ", held by ", &step->other);
    else if (step->kind == STEP_OUTSIDE && step->other.pid)
        add_who(writer, ", ", &step->other);
    else
        add_word(writer, step->kind == STEP_NETWORK ? " from " : " ", step->place, "");
    if (spot.stack) {
        add_frames(writer, spot.stack);
        buffer_printf(writer->out, " (%" PRIu64 " of %" PRIu64 " samples)", spot.samples,
                      spot.total);
    }
}

static void begin_line(struct writer *writer, uint32_t depth, uint64_t nanoseconds)
{
    buffer_fill(writer->out, ' ', 2 * (size_t)depth);
    buffer_printf(writer->out, "%9s  ", units_duration_text(nanoseconds).text);
}

static void write_steps(struct writer *writer, const struct why_steps *steps, uint32_t depth)
{
    const struct why_question *question = &writer->answer->question;
    uint64_t least = (question->until - question->from) / SMALL_STEP_SHARE, rest = 0;
    size_t rest_count = 0;
    VECTOR_EACH(step, &steps->list) {
        bool is_alone = rest_count == 0 && step == steps->list.items + steps->list.count - 1;
        if (step->nanoseconds < least && !is_alone) {
            rest += step->nanoseconds;
            rest_count++;
            continue;
        }
        begin_line(writer, depth, step->nanoseconds);
        describe_step(writer, step);
        buffer_add_char(writer->out, '\n');
        if (step->nanoseconds >= least)
            write_steps(writer, &step->below, depth + 1);
    }
    if (rest_count > 0) {
        begin_line(writer, depth, rest);
        buffer_printf(writer->out, "%zu shorter steps\n", rest_count);
    }
}

static const struct why_step *find_wait(const struct why_answer *answer)
{
    VECTOR_EACH(step, &answer->steps.list)
        if (step->kind == STEP_BLOCKED && step->who.tid == answer->question.who.tid)
            return step;
    return NULL;
}

static void write_heading(struct writer *writer)
{
    const struct why_answer *answer = writer->answer;
    const struct why_question *question = &answer->question;
    const struct why_step *wait = find_wait(answer);
    bool is_unfinished = question->last_state != STEP_RUNNING;
    add_who(writer, "", &question->who);
    buffer_printf(writer->out, "%s %s%s", answer->is_window ? ", over" : " waited",
                  !answer->is_window && (answer->began_earlier || is_unfinished) ? "at least " : "",
                  units_duration_text(question->until - question->from).text);
    if (!answer->is_window && wait)
        add_word(writer, " in ", wait->shared->call.name, "");
    buffer_printf(writer->out, ", from %s%s (%s)\n",
                  answer->began_earlier ? "before the capture began at " : "",
                  moment_clock_text(question->from, answer->wall_offset, answer->info).text,
                  moment_offset_text(question->from, answer->start_time).text);
}

static void write_commands(struct writer *writer)
{
    VECTOR_EACH(who, &writer->processes) {
        struct names_text command = names_text(writer->names, who->command);
        size_t size = MIN_OF(command.size, (size_t)LONGEST_COMMAND);
        while (size > 0 && size < command.size && (command.bytes[size] & 0xc0) == 0x80)
            size--;
        buffer_printf(writer->out, "%spid %-7" PRIu32 "  ",
                      who == writer->processes.items ? "\n" : "", who->pid);
        escape_line(writer->out, command.bytes, size);
        buffer_add_string(writer->out, size < command.size ? "...\n" : "\n");
    }
}

static void close_writer(struct writer *writer)
{
    writer->out->failed |= writer->scratch.failed;
    buffer_free(&writer->scratch);
    VECTOR_FREE(&writer->processes);
}

void why_write_text(const struct why_answer *answer, struct buffer *out)
{
    struct writer writer = {.answer = answer, .names = answer->names, .out = out};
    write_heading(&writer);
    write_steps(&writer, &answer->steps, 0);
    write_commands(&writer);
    close_writer(&writer);
}

/* JSON */

static void json_word(struct writer *writer, const char *key, uint64_t word)
{
    struct names_text text = names_text(writer->names, word);
    if (!word)
        return;
    buffer_printf(writer->out, ",\"%s\":", key);
    escape_json(writer->out, text.bytes, text.size);
}

static void json_who(struct writer *writer, const char *key, const struct why_who *who)
{
    if (!who->pid)
        return;
    buffer_printf(writer->out, ",\"%s\":{\"pid\":%" PRIu32, key, who->pid);
    if (who->tid)
        buffer_printf(writer->out, ",\"tid\":%" PRIu32, who->tid);
    json_word(writer, "name", who->name);
    json_word(writer, "command", who->command);
    buffer_add_char(writer->out, '}');
}

static void json_stack(struct writer *writer, const char *key, uint64_t word)
{
    static const struct d_type stack = {.kind = D_TYPE_STACK};
    if (!word)
        return;
    buffer_printf(writer->out, ",\"%s\":", key);
    json_value(writer->names, &(struct print_value){.type = &stack, .word = word}, &writer->scratch,
               writer->out);
}

static void json_details(struct writer *writer, const struct why_step *step)
{
    struct hot_spot spot = find_hot_spot(writer, &step->samples);
    if (step->kind == STEP_BLOCKED) {
        buffer_printf(writer->out, ",\"waits\":%" PRIu64, step->count);
        json_word(writer, "call", step->shared->call.name);
        json_word(writer, "file", step->shared->call.file);
        json_stack(writer, "stack", step->shared->call.kernel_stack);
        json_stack(writer, "ustack", step->shared->call.user_stack);
    }
    json_who(writer, step->kind == STEP_QUEUED ? "held_by" : "woken_by", &step->other);
    json_word(writer, "through", step->place);
    json_stack(writer, "hottest", spot.stack);
    if (spot.total > 0)
        buffer_printf(writer->out, ",\"hottest_samples\":%" PRIu64 ",\"samples\":%" PRIu64,
                      spot.samples, spot.total);
}

static void json_steps(struct writer *writer, const struct why_steps *steps)
{
    buffer_add_string(writer->out, ",\"steps\":[");
    VECTOR_EACH(step, &steps->list) {
        buffer_printf(writer->out, "%s{\"kind\":\"%s\",\"ns\":%" PRIu64 ",\"first_ns\":%" PRIu64,
                      step == steps->list.items ? "" : ",", kinds[step->kind].name,
                      step->nanoseconds, step->first_time - writer->answer->start_time);
        json_who(writer, "thread", &step->who);
        json_details(writer, step);
        if (step->kind == STEP_BLOCKED)
            json_steps(writer, &step->below);
        buffer_add_char(writer->out, '}');
    }
    buffer_add_char(writer->out, ']');
}

void why_write_json(const struct why_answer *answer, struct buffer *out)
{
    const struct why_question *question = &answer->question;
    struct writer writer = {.answer = answer, .names = answer->names, .out = out};
    buffer_printf(out, "{\"from\":\"%s\",\"from_ns\":%" PRIu64 ",\"ns\":%" PRIu64,
                  moment_clock_text(question->from, answer->wall_offset, answer->info).text,
                  question->from - answer->start_time, question->until - question->from);
    buffer_printf(out, ",\"began_earlier\":%s", answer->began_earlier ? "true" : "false");
    json_who(&writer, "thread", &question->who);
    json_steps(&writer, &answer->steps);
    buffer_add_string(out, "}\n");
    close_writer(&writer);
}
