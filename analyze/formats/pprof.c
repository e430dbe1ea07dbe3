/*
 * pprof's profile.proto. Each aggregation is a sample type, and each label in use is a function
 * with one location; both take the label's number plus 1 as their id.
 * Where profile probes feed a count(), the CPU time that its samples stand for is a last sample
 * type.
 */
#include <math.h>

#include "analyze/formats/formats.h"
#include "analyze/formats/measures.h"
#include "analyze/formats/paths.h"
#include "base/map.h"
#include "base/units.h"

/* Field numbers. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_DEFAULT_TYPE = 14,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    ANY_ID = 1,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2,
    THE_MAPPING = 1, /* says that names are present, so pprof looks for no binary */
};

struct profile {
    const struct format_input *input;
    const struct results *results;
    const struct result_table *sampled; /* the first count() of samples, or NULL */
    uint64_t period;
    struct buffer *out;
    struct buffer message, inner;
    struct interner strings;
    struct map written_labels;
    struct label_path path;
};

static void add_varint(struct buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_add_char(out, (char)(value | 0x80));
    buffer_add_char(out, (char)value);
}

static void add_number(struct buffer *out, unsigned field, uint64_t value)
{
    add_varint(out, field << 3 | WIRE_NUMBER);
    add_varint(out, value);
}

static void add_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
    add_varint(out, field << 3 | WIRE_BYTES);
    add_varint(out, size);
    buffer_add(out, bytes, size);
}

/* Empties `message`. */
static void take_message(struct buffer *out, unsigned field, struct buffer *message)
{
    add_bytes(out, field, message->data, message->size);
    out->failed |= message->failed;
    message->size = 0;
}

static uint32_t string_number(struct profile *profile, const char *text, size_t size)
{
    uint32_t number = interner_add(&profile->strings, text, size);

    profile->out->failed |= number == INTERNER_NONE;
    return number;
}

static void add_string(struct profile *profile, struct buffer *out, unsigned field,
                       const char *text)
{
    add_number(out, field, string_number(profile, text, strlen(text)));
}

/* A frame's module stands as its file. */
static void write_location(struct profile *profile, uint32_t label)
{
    const struct interner *labels = profile->results->labels;
    const char *name = label_text(labels, label), *tick = strchr(name, '`');
    struct buffer *message = &profile->message;

    add_number(message, ANY_ID, label + 1);
    if (tick && tick[1] != '[' && label_kind(labels, label) != LABEL_TEXT) {
        add_number(message, FUNCTION_FILE, string_number(profile, name, (size_t)(tick - name)));
        name = tick + 1;
    }
    add_string(profile, message, FUNCTION_NAME, name);
    take_message(profile->out, PROFILE_FUNCTION, message);

    add_number(message, ANY_ID, label + 1);
    add_number(message, LOCATION_MAPPING, THE_MAPPING);
    add_number(&profile->inner, LINE_FUNCTION, label + 1);
    take_message(message, LOCATION_LINE, &profile->inner);
    take_message(profile->out, PROFILE_LOCATION, message);
}

static bool write_new_locations(struct profile *profile)
{
    VECTOR_EACH(label, &profile->path.labels) {
        struct map_entry *entry = map_insert(&profile->written_labels, *label);
        if (!entry)
            return false;
        if (entry->number++ == 0)
            write_location(profile, *label);
    }
    return true;
}

static bool write_sample(struct profile *profile, const struct result_table *table, uint32_t row)
{
    const struct results *results = profile->results;

    profile->path.labels.count = 0;
    if (!path_add_row(&profile->path, results->labels, table, row) || !write_new_locations(profile))
        return false;
    for (size_t i = profile->path.labels.count; i-- > 0;)
        add_varint(&profile->inner, profile->path.labels.items[i] + 1);
    take_message(&profile->message, SAMPLE_LOCATIONS, &profile->inner);
    for (uint32_t i = 0; i < results->table_count; i++)
        if (result_is_total(results->tables[i].definition->function))
            add_varint(&profile->inner, &results->tables[i] == table
                                            ? (uint64_t)result_value(table, row)->number
                                            : 0);
    if (profile->sampled)
        add_varint(&profile->inner,
                   table == profile->sampled
                       ? (uint64_t)result_value(table, row)->number * profile->period
                       : 0);
    take_message(&profile->message, SAMPLE_VALUES, &profile->inner);
    take_message(profile->out, PROFILE_SAMPLE, &profile->message);
    return true;
}

static void write_type(struct profile *profile, unsigned field, const char *name, const char *unit)
{
    add_string(profile, &profile->message, TYPE_NAME, name);
    add_string(profile, &profile->message, TYPE_UNIT, unit);
    take_message(profile->out, field, &profile->message);
}

static void find_sampled(struct profile *profile)
{
    const struct format_input *input = profile->input;

    for (uint32_t i = 0; !profile->sampled && i < profile->results->table_count; i++) {
        const struct d_aggregation *definition = profile->results->tables[i].definition;
        double rate = measure_sample_rate(input->program, input->catalog, definition);
        if (definition->function == D_AGG_COUNT && rate > 0 &&
            !measure_is_normalized(input->program, definition)) {
            profile->sampled = &profile->results->tables[i];
            profile->period = (uint64_t)round((double)NS_PER_SECOND / rate);
        }
    }
}

/* pprof selects a sample type by its name, so an aggregation keeps "cpu" if it has it. */
static void write_cpu_time(struct profile *profile)
{
    write_type(profile, PROFILE_SAMPLE_TYPE,
               results_find(profile->results, "cpu") ? "cpu-time" : "cpu", "nanoseconds");
    write_type(profile, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    add_number(profile->out, PROFILE_PERIOD, profile->period);
}

static void write_table(struct profile *profile, const struct result_table *table, bool is_first)
{
    const char *name = table->definition->name[0] ? table->definition->name : "@";
    const char *unit =
        measure_unit(profile->input->program, profile->input->catalog, table->definition);

    profile->out->failed |= !unit;
    write_type(profile, PROFILE_SAMPLE_TYPE, name, unit ? unit : "");
    if (is_first)
        add_string(profile, profile->out, PROFILE_DEFAULT_TYPE, name);
    for (uint32_t row = 0; row < result_row_count(table); row++)
        if (table->is_present.items[row] && !write_sample(profile, table, row))
            profile->out->failed = true;
}

void format_draw_pprof(const struct format_input *input, struct buffer *out)
{
    const struct results *results = input->results;
    struct profile profile = {.input = input, .results = results, .out = out};

    find_sampled(&profile);
    string_number(&profile, "", 0);
    add_number(out, PROFILE_TIME, results->start_wall_time);
    add_number(out, PROFILE_DURATION, results->duration);
    add_number(&profile.message, ANY_ID, THE_MAPPING);
    add_number(&profile.message, MAPPING_HAS_FUNCTIONS, 1);
    take_message(out, PROFILE_MAPPING, &profile.message);
    for (uint32_t i = 0, count = 0; i < results->table_count; i++)
        if (result_is_total(results->tables[i].definition->function))
            write_table(&profile, &results->tables[i], count++ == 0);
    if (profile.sampled)
        write_cpu_time(&profile);
    VECTOR_EACH(string, &profile.strings.entries)
        add_bytes(out, PROFILE_STRING, string->bytes, string->size);

    buffer_free(&profile.message);
    buffer_free(&profile.inner);
    interner_free(&profile.strings);
    map_free(&profile.written_labels);
    VECTOR_FREE(&profile.path.labels);
}
