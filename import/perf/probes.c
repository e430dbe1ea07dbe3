#include "import/perf/probes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/probes.h"
#include "symbolize/local.h"

enum {
    FIRST_PROBE_ID = 4,
    HARDWARE_CYCLES = 0,
    SOFTWARE_TASK_CLOCK = 1, /* and 0 is the CPU's clock */
    SOFTWARE_DUMMY = 9,
    LONGEST_LINE = 512,
    MOST_ELEMENTS = 6,
    MOST_BYTES_SHOWN = 127,
};

struct builder {
    struct import_probe *out;
    struct arena *arena;
    const struct perf_event *profile; /* the first that became a profile probe */
    bool is_full, out_of_memory;
};

static const char *checked(struct builder *builder, const char *text)
{
    builder->out_of_memory |= !text;
    return text ? text : "";
}

/* A part of a probe's name, or of a comment in a type. It ends at the first of `stops`. */
static const char *plain_name(struct builder *builder, const char *text, const char *stops)
{
    char *name = arena_copy(builder->arena, text, MIN_OF(strcspn(text, stops), (size_t)128));
    for (char *at = name; at && *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    return checked(builder, name);
}

static void add_field(struct import_probe *out, struct capture_field field, struct slot slot)
{
    out->slots[out->probe.field_count] = slot;
    out->fields[out->probe.field_count++] = field;
}

static void add_argument(struct builder *builder, const char *type, const char *name,
                         uint32_t flags, struct slot slot)
{
    struct import_probe *out = builder->out;
    uint32_t index = out->probe.argument_count;
    if (index == CAPTURE_MAX_ARGUMENTS) {
        builder->is_full = true;
        return;
    }
    bool is_text = slot.kind >= SLOT_TEXT;
    out->arguments[out->probe.argument_count++] = (struct capture_argument){
        checked(builder, arena_printf(builder->arena, "%s /* %s */", type, name)),
        is_text ? CAPTURE_NO_FIELD : out->probe.field_count};
    const char *field = arena_printf(builder->arena, is_text ? "args[%u]" : "arg%u", index);
    add_field(out,
              (struct capture_field){checked(builder, field),
                                     is_text ? FIELD_STRING : FIELD_INTEGER, flags,
                                     CAPTURE_NO_FIELD, 0},
              slot);
}

static uint32_t number_after(const char *line, const char *label)
{
    const char *at = strstr(line, label);
    return at ? (uint16_t)strtoul(at + strlen(label), NULL, 10) : 0;
}

/* A guess on the safe side, for `dttool redact`. */
static uint32_t sensitivity(const char *name, const struct slot *slot)
{
    if (slot->kind == SLOT_TEXT)
        return strstr(name, "comm") ? FIELD_IS_COMMAND : strstr(name, "file") ? FIELD_IS_PATH : 0;
    if (slot->kind == SLOT_UNSIGNED && slot->size == 8)
        return FIELD_IS_KERNEL_ADDRESS;
    return strstr(name, "addr") ? FIELD_IS_NETWORK_ADDRESS : 0;
}

static void add_raw_argument(struct builder *builder, const char *name, struct slot slot)
{
    const char *type = slot.kind == SLOT_SIGNED     ? "int64_t"
                       : slot.kind == SLOT_UNSIGNED ? "uint64_t"
                                                    : "string";
    add_argument(builder, type, name, sensitivity(name, &slot), slot);
}

/* `line` is like "char prev_comm[16];  offset:8;  size:16;  signed:0;". */
static void add_tracepoint_field(struct builder *builder, char *line)
{
    struct slot slot = {number_after(line, "signed:") ? SLOT_SIGNED : SLOT_UNSIGNED, SLOT_IN_PLACE,
                        number_after(line, "offset:"), number_after(line, "size:")};
    line[strcspn(line, ";")] = '\0';
    if (strncmp(line, "__data_loc", 10) == 0 || strncmp(line, "__rel_loc", 9) == 0)
        slot.reach = line[2] == 'd' ? SLOT_FROM_START : SLOT_FROM_HERE;
    bool is_array = strchr(line, '[');
    uint32_t count = number_after(line, "[");
    if (slot.reach == SLOT_IN_PLACE)
        line[strcspn(line, "[")] = '\0';
    const char *space = strrchr(line, ' ');
    const char *name = plain_name(builder, space ? space + 1 : line, "");
    if (strncmp(name, "common_", 7) == 0 || slot.size == 0)
        return;
    if (count > 0 && count <= MOST_ELEMENTS && slot.size == 8 * count) {
        for (slot.size = 8; count > 0; count--, slot.offset += 8)
            add_raw_argument(builder, name, slot);
        return;
    }
    if (is_array || slot.reach != SLOT_IN_PLACE || slot.size > 8)
        slot.kind = strstr(line, "char") && !strstr(line, "unsigned") ? SLOT_TEXT : SLOT_BYTES;
    add_raw_argument(builder, name, slot);
}

/* As a filter that no predicate implies, so that an analysis says that firings are missing. */
static const char *sampling_filter(struct builder *builder, const struct perf_event *event)
{
    if (event->flags & PERF_RATE_IS_FREQUENCY)
        return "rand() % period == 0";
    /* Asked for the period, the kernel writes a sample at every firing. */
    if (event->rate == 1 || event->contents & PERF_HAS_PERIOD)
        return "";
    return checked(builder,
                   arena_printf(builder->arena, "rand() %% %" PRIu64 " == 0", event->rate));
}

static void describe_tracepoint(struct builder *builder, const struct perf_event *event,
                                const struct perf_format *format)
{
    static const char label[] = "\tfield:";
    struct capture_probe *probe = &builder->out->probe;
    const char *space = strchr(format->text, ' ');
    probe->module = plain_name(builder, format->system, "");
    probe->name = plain_name(builder, space ? space + 1 : "", "\n");
    probe->filter = sampling_filter(builder, event);
    const char *at = event->contents & PERF_HAS_RAW ? strstr(format->text, label) : NULL;
    for (int seen = 0; at && seen < CAPTURE_MAX_FIELDS; seen++, at = strstr(at, label)) {
        char line[LONGEST_LINE];
        at += sizeof label - 1;
        snprintf(line, sizeof line, "%.*s", (int)strnlen(at, sizeof line - 1), at);
        line[strcspn(line, "\n")] = '\0';
        add_tracepoint_field(builder, line);
    }
}

/* With two kinds of core, each kind has an event of its own: the top of `config` says which. */
static bool is_for_other_cores(const struct perf_event *first, const struct perf_event *event)
{
    uint64_t modes = PERF_NOT_IN_USER | PERF_NOT_IN_KERNEL;
    return first->type == PERF_HARDWARE && event->type == PERF_HARDWARE &&
           first->config != event->config && first->rate == event->rate &&
           (first->flags & modes) == (event->flags & modes);
}

/* NULL unless the event samples CPU time at a known rate. */
static const char *profile_name(struct builder *builder, const struct perf_event *event)
{
    bool is_clock = event->type == PERF_SOFTWARE && event->config <= SOFTWARE_TASK_CLOCK;
    bool is_cycles = event->type == PERF_HARDWARE && (uint32_t)event->config == HARDWARE_CYCLES;
    bool is_frequency = event->flags & PERF_RATE_IS_FREQUENCY;
    if (!(is_clock || (is_cycles && is_frequency)) ||
        (builder->profile && !is_for_other_cores(builder->profile, event)))
        return NULL;
    if (!builder->profile)
        builder->profile = event;
    return checked(builder, arena_printf(builder->arena, "profile-%" PRIu64 "%s", event->rate,
                                         is_frequency ? "" : "ns"));
}

static void describe_counter(struct builder *builder, const struct perf_event *event)
{
    struct capture_probe *probe = &builder->out->probe;
    const char *profile = profile_name(builder, event);
    if (profile) {
        probe->provider = "profile";
        probe->name = profile;
    } else if (event->name && event->name[0]) {
        probe->name = plain_name(builder, event->name, strchr(event->name, '=') ? "/" : "");
    } else {
        probe->name = checked(builder, arena_printf(builder->arena, "event-%" PRIu32 "-%" PRIu64,
                                                    event->type, event->config));
    }
    if (event->flags & PERF_NOT_IN_KERNEL)
        probe->filter = "arg1 != 0";
    else if (event->flags & PERF_NOT_IN_USER)
        probe->filter = "arg0 != 0";
    add_argument(builder, "uintptr_t", "kernel pc", FIELD_IS_KERNEL_ADDRESS,
                 (struct slot){.kind = SLOT_KERNEL_IP});
    add_argument(builder, "uintptr_t", "user pc", 0, (struct slot){.kind = SLOT_USER_IP});
    add_argument(builder, "uint64_t", "period", 0, (struct slot){.kind = SLOT_PERIOD});
    if (event->contents & PERF_HAS_ADDRESS)
        add_argument(builder, "uintptr_t", "address", FIELD_IS_KERNEL_ADDRESS,
                     (struct slot){.kind = SLOT_ADDRESS});
}

bool import_unwinds(const struct perf_header *header, const struct perf_event *event)
{
    return (event->flags & PERF_NO_USER_CHAIN) && (event->contents & PERF_HAS_REGISTERS) &&
           (event->contents & PERF_HAS_STACK_COPY) && local_can_unwind(header->architecture);
}

static void add_stacks(struct import_probe *out, const struct perf_header *header,
                       const struct perf_event *event)
{
    struct capture_field field = {FIELD_NAME_STACK, FIELD_STACK, 0, CAPTURE_NO_FIELD,
                                  CAPTURE_MAX_FRAMES};
    if (!(event->flags & PERF_NO_KERNEL_CHAIN))
        add_field(out, field, (struct slot){.kind = SLOT_STACK});
    field.name = FIELD_NAME_USER_STACK;
    if (!(event->flags & PERF_NO_USER_CHAIN) || import_unwinds(header, event))
        add_field(out, field, (struct slot){.kind = SLOT_USER_STACK});
}

static void describe(struct builder *builder, const struct perf_header *header,
                     const struct perf_event *event, uint32_t index)
{
    struct import_probe *out = builder->out;
    out->probe = (struct capture_probe){.index = index,
                                        .id = FIRST_PROBE_ID + index,
                                        .provider = "perf",
                                        .arguments = out->arguments,
                                        .fields = out->fields};
    const struct map_entry *format = map_find(&header->format_by_id, event->config);
    if (event->type == PERF_TRACEPOINT && format && format->pointer)
        describe_tracepoint(builder, event, format->pointer);
    else
        describe_counter(builder, event);
    if (event->contents & PERF_HAS_CHAIN)
        add_stacks(out, header, event);
}

struct import_probe *import_probes(const struct perf_header *header, struct arena *arena,
                                   const struct notes *notes)
{
    struct import_probe *probes = arena_array(arena, header->events.count, sizeof *probes);
    struct builder builder = {.arena = arena};
    uint32_t count = 0;
    for (size_t i = 0; probes && i < header->events.count; i++) {
        const struct perf_event *event = &header->events.items[i];
        if (event->type == PERF_SOFTWARE && event->config == SOFTWARE_DUMMY)
            continue;
        if (event->rate == 0) {
            note(notes, "%.128s is left out: perf only counted it",
                 event->name ? event->name : "an event");
            continue;
        }
        builder.out = &probes[i];
        builder.is_full = false;
        describe(&builder, header, event, count++);
        if (builder.is_full)
            note(notes, "%s keeps only its first %d fields", probes[i].probe.name,
                 CAPTURE_MAX_ARGUMENTS);
    }
    return builder.out_of_memory ? NULL : probes;
}

static uint64_t define_as_hex(struct perf_cursor bytes, struct capture_writer *writer)
{
    char text[2 * MOST_BYTES_SHOWN + 1] = "";
    size_t count = MIN_OF(bytes.left, (size_t)MOST_BYTES_SHOWN);
    for (size_t i = 0; i < count; i++)
        snprintf(text + 2 * i, 3, "%02x", (uint8_t)bytes.at[i]);
    return capture_define_blob(
        writer, &(struct capture_blob){text, 2 * (uint32_t)count, count < bytes.left});
}

static struct perf_cursor part_of(struct perf_cursor raw, uint32_t offset, uint32_t size)
{
    perf_take(&raw, offset);
    return perf_take(&raw, size);
}

uint64_t import_raw_value(const struct slot *slot, struct perf_cursor raw,
                          struct capture_writer *writer)
{
    struct perf_cursor bytes = part_of(raw, slot->offset, slot->size);
    if (slot->kind == SLOT_UNSIGNED || slot->kind == SLOT_SIGNED) {
        uint64_t sign = slot->kind == SLOT_SIGNED ? UINT64_C(1) << ((8 * slot->size - 1) % 64) : 0;
        return (perf_number(&bytes, slot->size) ^ sign) - sign;
    }
    if (slot->reach != SLOT_IN_PLACE && !bytes.failed) {
        uint32_t place = perf_u32(&bytes);
        uint32_t base = slot->reach == SLOT_FROM_HERE ? slot->offset + slot->size : 0;
        bytes = part_of(raw, base + (uint16_t)place, place >> 16);
    }
    if (bytes.failed)
        return FACT_UNREADABLE;
    if (slot->kind == SLOT_BYTES)
        return define_as_hex(bytes, writer);
    return capture_define_blob(
        writer, &(struct capture_blob){bytes.at, (uint32_t)strnlen(bytes.at, bytes.left), false});
}
