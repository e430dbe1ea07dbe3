/* A name is spelled out where it first appears, and is a number from then on. */
#include "analyze/fleet/rows.h"

#include "analyze/aggregate/table.h"
#include "analyze/names/table.h"
#include "base/map.h"

enum {
    NO_NAME,
    NEW_NAME,
    FIRST_KNOWN_NAME,
};

static enum name_kind kind_of_key(const struct d_type *type)
{
    return type->kind == D_TYPE_STACK || type->kind == D_TYPE_USER_STACK ? NAME_STACK : NAME_TEXT;
}

static size_t most_words(const struct aggregation *aggregation)
{
    return aggregation->function->flatten ? AGGREGATE_MOST_FLAT_WORDS : aggregation->state_words;
}

struct writer {
    const struct names *names;
    struct map numbers; /* of the words that have been spelled out */
    struct buffer *out;
};

static void put_name(struct writer *writer, uint64_t word, enum name_kind kind);

static void spell(struct writer *writer, uint64_t word, enum name_kind kind)
{
    if (kind == NAME_TEXT) {
        struct names_text text = names_text(writer->names, word);
        put_sized(writer->out, text.bytes, text.size);
    } else if (kind == NAME_FRAME) {
        const struct names_frame *frame = names_frame(writer->names, word);
        put_name(writer, frame->module, NAME_TEXT);
        put_name(writer, frame->function, NAME_TEXT);
        put_name(writer, frame->source, NAME_TEXT);
        put_varint(writer->out, frame->offset);
        put_varint(writer->out, frame->kind);
    } else {
        struct names_stack stack = names_stack(writer->names, word);
        put_varint(writer->out, stack.is_broken);
        put_varint(writer->out, stack.depth);
        for (uint32_t i = 0; i < stack.depth; i++)
            put_name(writer, stack.frames[i], NAME_FRAME);
    }
}

static void put_name(struct writer *writer, uint64_t word, enum name_kind kind)
{
    struct map_entry *known = map_find(&writer->numbers, word);
    put_varint(writer->out, word == 0 ? NO_NAME : known ? known->number : NEW_NAME);
    if (word == 0 || known)
        return;
    spell(writer, word, kind);
    uint64_t number = FIRST_KNOWN_NAME + writer->numbers.count;
    if ((known = map_insert(&writer->numbers, word)))
        known->number = number;
    else
        writer->out->failed = true;
}

/* Most buckets are empty, so each word that is not 0 comes after the count of those that were. */
static void put_words(struct buffer *out, const uint64_t *words, size_t count)
{
    size_t next = 0;
    put_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        if (words[i] == 0)
            continue;
        put_varint(out, i - next);
        put_varint(out, zigzag(words[i]));
        next = i + 1;
    }
    put_varint(out, count - next);
}

/* The same bytes as put_words() would make of the count of every bucket. */
static void put_counts(struct buffer *out, const struct bucket_counts *counts, uint32_t count)
{
    uint32_t next = 0;
    put_varint(out, count);
    COUNTS_EACH(bucket, counts) {
        put_varint(out, bucket - next);
        put_varint(out, zigzag(counts_get(counts, bucket)));
        next = bucket + 1;
    }
    put_varint(out, count - next);
}

static void put_row(struct writer *writer, const struct aggregation *aggregation, uint32_t row,
                    uint64_t *flat)
{
    for (uint32_t i = 0; i < aggregation->key_count; i++) {
        const struct d_type *type = aggregation->definition->key_types[i];
        uint64_t key = aggregation_keys(aggregation, row)[i];
        if (aggregate_key_is_name(type))
            put_name(writer, key, kind_of_key(type));
        else
            put_varint(writer->out, zigzag(key));
    }
    const uint64_t *state = aggregation_state(aggregation, row);
    if (aggregation->scale.count > 0)
        put_counts(writer->out, (const struct bucket_counts *)state, aggregation->scale.count);
    else if (aggregation->function->flatten)
        put_words(writer->out, flat, aggregation->function->flatten(state, flat));
    else
        put_words(writer->out, state, aggregation->state_words);
}

void fleet_rows_write(const struct aggregates *set, struct buffer *out)
{
    struct writer writer = {.names = set->names, .out = out};
    uint64_t *flat = malloc(AGGREGATE_MOST_FLAT_WORDS * sizeof *flat);
    out->failed |= !flat;
    for (uint32_t i = 0; flat && i < set->count; i++) {
        put_varint(out, set->items[i].row_count);
        for (uint32_t row = 0; row < set->items[i].row_count; row++)
            put_row(&writer, &set->items[i], row, flat);
    }
    free(flat);
    map_free(&writer.numbers);
}

struct reader {
    struct names *names;
    struct cursor in;
    VECTOR(uint32_t) known;
    bool lacks_memory;
};

static bool lack_memory(struct reader *reader)
{
    reader->lacks_memory = true;
    return cursor_fail(&reader->in);
}

static uint32_t take_name(struct reader *reader, enum name_kind kind);

static uint32_t take_part(struct reader *reader, enum name_kind kind)
{
    uint32_t word = take_name(reader, kind);
    if (word == 0)
        cursor_fail(&reader->in);
    return word;
}

static uint32_t take_frame(struct reader *reader)
{
    struct names_frame frame;
    frame.module = take_part(reader, NAME_TEXT);
    frame.function = take_part(reader, NAME_TEXT);
    frame.source = take_part(reader, NAME_TEXT);
    frame.offset = take_varint(&reader->in);
    frame.kind = take_at_most(&reader->in, NAMES_INTERPRETED);
    return reader->in.failed ? 0 : names_intern(reader->names, NAME_FRAME, &frame, sizeof frame);
}

static uint32_t take_stack(struct reader *reader)
{
    uint32_t words[1 + CAPTURE_MAX_FRAMES];
    words[0] = (uint32_t)take_at_most(&reader->in, 1);
    size_t depth = take_at_most(&reader->in, CAPTURE_MAX_FRAMES);
    for (size_t i = 1; i <= depth; i++)
        words[i] = take_part(reader, NAME_FRAME);
    if (reader->in.failed)
        return 0;
    return names_intern(reader->names, NAME_STACK, words, (1 + depth) * sizeof *words);
}

static uint32_t take_spelling(struct reader *reader, enum name_kind kind)
{
    if (kind != NAME_TEXT)
        return kind == NAME_FRAME ? take_frame(reader) : take_stack(reader);
    struct cursor text = take_sized(&reader->in);
    return (uint32_t)names_add_text(reader->names, text.at, text.left);
}

static uint32_t take_name(struct reader *reader, enum name_kind kind)
{
    uint64_t number = take_at_most(&reader->in, FIRST_KNOWN_NAME - 1 + reader->known.count);
    if (number == NO_NAME)
        return 0;
    if (number != NEW_NAME) {
        uint32_t word = reader->known.items[number - FIRST_KNOWN_NAME];
        if (reader->names->entries.items[word].kind != kind)
            cursor_fail(&reader->in);
        return word;
    }
    uint32_t word = take_spelling(reader, kind);
    if (!reader->in.failed && (word == NAMES_FAILED || !VECTOR_PUSH(&reader->known, word)))
        lack_memory(reader);
    return word;
}

static uint64_t take_key(struct reader *reader, const struct d_type *type)
{
    if (!aggregate_key_is_name(type))
        return d_type_wrap(type, unzigzag(take_varint(&reader->in)));
    uint64_t word = take_name(reader, kind_of_key(type));
    if (d_type_is_block(type) && type->kind != D_TYPE_STRING &&
        names_text(reader->names, word).size != type->size)
        cursor_fail(&reader->in);
    return word;
}

static size_t take_words(struct cursor *in, uint64_t *words, size_t most)
{
    size_t count = take_at_most(in, most);
    memset(words, 0, count * sizeof *words);
    for (size_t at = take_at_most(in, count); at < count && !in->failed;) {
        words[at++] = unzigzag(take_varint(in));
        at += take_at_most(in, count - at);
    }
    return count;
}

static bool merge_counts(struct reader *reader, struct aggregation *aggregation,
                         const uint64_t *keys)
{
    struct cursor *in = &reader->in;
    struct scale *scale = &aggregation->scale;
    if (take_varint(in) != scale->count || in->failed)
        return cursor_fail(in);
    uint32_t row = aggregation_find_row(aggregation, keys);
    if (row == AGGREGATE_NO_ROW)
        return lack_memory(reader);
    struct bucket_counts *counts = (struct bucket_counts *)aggregation_state(aggregation, row);
    for (size_t at = take_at_most(in, scale->count); at < scale->count && !in->failed;) {
        if (!counts_add(counts, scale->count, (uint32_t)at++, unzigzag(take_varint(in)),
                        &scale->account))
            return lack_memory(reader);
        at += take_at_most(in, scale->count - at);
    }
    return !in->failed;
}

/* `room` holds the keys, a state, and a flattened one. */
static bool merge_row(struct reader *reader, struct aggregation *aggregation, uint64_t *room)
{
    const struct aggregate_function *function = aggregation->function;
    uint64_t *keys = room, *state = keys + aggregation->key_count;
    uint64_t *flat = state + aggregation->state_words;
    for (uint32_t i = 0; i < aggregation->key_count; i++)
        keys[i] = take_key(reader, aggregation->definition->key_types[i]);
    if (aggregation->scale.count > 0)
        return merge_counts(reader, aggregation, keys);
    size_t count = take_words(&reader->in, flat, most_words(aggregation));
    if (reader->in.failed || !(function->unflatten ? function->unflatten(state, flat, count)
                                                   : count == aggregation->state_words))
        return cursor_fail(&reader->in);
    uint32_t row = aggregation_find_row(aggregation, keys);
    return (row != AGGREGATE_NO_ROW &&
            aggregation_merge_state(aggregation, row, function->unflatten ? state : flat)) ||
           lack_memory(reader);
}

static void merge_rows(struct reader *reader, struct aggregation *aggregation)
{
    size_t size = aggregation->key_count + aggregation->state_words + most_words(aggregation);
    uint64_t *room = malloc(size * sizeof *room);
    if (!room)
        lack_memory(reader);
    for (uint64_t left = take_varint(&reader->in); room && left > 0; left--)
        if (!merge_row(reader, aggregation, room))
            break;
    free(room);
}

bool fleet_rows_merge(struct aggregates *set, struct cursor rows, struct error *error)
{
    struct reader reader = {.names = set->names, .in = rows};
    for (uint32_t i = 0; i < set->count; i++)
        merge_rows(&reader, &set->items[i]);
    VECTOR_FREE(&reader.known);
    if (reader.lacks_memory)
        return error_no_memory(error);
    return (!reader.in.failed && reader.in.left == 0) ||
           error_set(error, "its rows are not those of this program");
}
