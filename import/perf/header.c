#include "import/perf/header.h"

#include <stdlib.h>

enum {
    BUILD_ID_HAS_SIZE = 1 << 15
};

static const char *keep(struct perf_header *header, struct perf_cursor text)
{
    const char *copy = arena_copy(&header->arena, text.at, strnlen(text.at, text.left));
    header->out_of_memory |= !copy;
    return copy ? copy : "";
}

static const char *take_string(struct perf_header *header, struct perf_cursor *bytes)
{
    return keep(header, perf_take(bytes, perf_u32(bytes)));
}

bool perf_header_add_event(struct perf_header *header, struct perf_cursor attributes,
                           struct perf_cursor ids, struct error *error)
{
    struct perf_event event = {.type = perf_u32(&attributes)};
    perf_take(&attributes, 4);
    event.config = perf_u64(&attributes);
    event.rate = perf_u64(&attributes);
    event.contents = perf_u64(&attributes);
    event.counter_format = perf_u64(&attributes);
    event.flags = perf_u64(&attributes);
    if (attributes.failed)
        return error_set(error, "the description of an event is damaged");
    perf_take(&attributes, 24); /* the rest is missing in old files, and so reads as 0 */
    event.branch_format = perf_u64(&attributes);
    event.register_set = perf_u64(&attributes);
    if (header->events.count == PERF_MAX_EVENTS)
        return error_set(error, "it has more than %d kinds of event", PERF_MAX_EVENTS);
    while (ids.left >= 8) {
        struct map_entry *entry = map_insert(&header->event_by_id, perf_u64(&ids));
        if (!entry)
            return error_no_memory(error);
        entry->number = header->events.count;
    }
    return VECTOR_PUSH(&header->events, event) || error_no_memory(error);
}

static void add_format(struct perf_header *header, const char *system, struct perf_cursor text)
{
    struct perf_format found = {system, keep(header, text)};
    const char *id = strstr(found.text, "\nID: ");
    if (!id)
        return;
    void *format = arena_copy(&header->arena, &found, sizeof found);
    struct map_entry *entry = map_insert(&header->format_by_id, strtoull(id + 5, NULL, 10));
    header->out_of_memory |= !format || !entry;
    if (entry)
        entry->pointer = format;
}

static void add_system(struct perf_header *header, const char *name, struct perf_cursor *bytes)
{
    const char *system = keep(header, (struct perf_cursor){name, strlen(name), false});
    for (uint32_t count = perf_u32(bytes); count > 0 && !bytes->failed; count--)
        add_format(header, system, perf_take(bytes, perf_u64(bytes)));
}

void perf_header_add_formats(struct perf_header *header, struct perf_cursor bytes)
{
    perf_text(&bytes);    /* a signature and a version */
    perf_take(&bytes, 6); /* the byte order, and the sizes of a long and a page */
    for (int i = 0; i < 2; i++) {
        perf_text(&bytes); /* the layouts of ftrace's own buffers */
        perf_take(&bytes, perf_u64(&bytes));
    }
    add_system(header, "ftrace", &bytes);
    for (uint32_t count = perf_u32(&bytes); count > 0 && !bytes.failed; count--)
        add_system(header, perf_text(&bytes), &bytes);
}

static void read_build_ids(struct perf_header *header, struct perf_cursor bytes)
{
    while (bytes.left > 0 && !header->out_of_memory) {
        perf_take(&bytes, 4);
        uint64_t flags = perf_number(&bytes, 2);
        struct perf_cursor entry = perf_take(&bytes, perf_number(&bytes, 2) - 8);
        perf_take(&entry, 4);
        const char *id_bytes = perf_take(&entry, PERF_BUILD_ID_SIZE).at;
        uint8_t size = (uint8_t)perf_u32(&entry);
        const char *path = perf_text(&entry);
        if (entry.failed)
            return;
        struct perf_build_id id = {.size = PERF_BUILD_ID_SIZE};
        memcpy(id.bytes, id_bytes, sizeof id.bytes);
        if ((flags & BUILD_ID_HAS_SIZE) && size < id.size)
            id.size = size;
        uint32_t number = interner_add(&header->paths, path, strlen(path));
        header->out_of_memory = number == INTERNER_NONE || (number == header->build_ids.count &&
                                                            !VECTOR_PUSH(&header->build_ids, id));
    }
}

static void read_host(struct perf_header *header, struct perf_cursor bytes)
{
    header->host = take_string(header, &bytes);
}

static void read_kernel(struct perf_header *header, struct perf_cursor bytes)
{
    header->kernel = take_string(header, &bytes);
}

static void read_version(struct perf_header *header, struct perf_cursor bytes)
{
    header->version = take_string(header, &bytes);
}

static void read_architecture(struct perf_header *header, struct perf_cursor bytes)
{
    header->architecture = take_string(header, &bytes);
}

static void read_cpu_count(struct perf_header *header, struct perf_cursor bytes)
{
    header->cpu_count = perf_u32(&bytes);
}

/* They come in the order of the events. */
static void read_event_names(struct perf_header *header, struct perf_cursor bytes)
{
    uint32_t count = perf_u32(&bytes), attributes_size = perf_u32(&bytes);
    for (size_t i = 0; i < count && i < header->events.count && !bytes.failed; i++) {
        perf_take(&bytes, attributes_size);
        uint32_t id_count = perf_u32(&bytes);
        header->events.items[i].name = take_string(header, &bytes);
        perf_take_array(&bytes, id_count, 8);
    }
}

static void read_sample_times(struct perf_header *header, struct perf_cursor bytes)
{
    perf_take(&bytes, 8);
    header->last_time = perf_u64(&bytes);
}

static void read_directory(struct perf_header *header, struct perf_cursor bytes)
{
    (void)bytes;
    header->is_directory = true;
}

static void read_clocks(struct perf_header *header, struct perf_cursor bytes)
{
    perf_take(&bytes, 8);
    uint64_t wall = perf_u64(&bytes);
    header->wall_offset = (int64_t)(wall - perf_u64(&bytes));
}

static void (*const readers[])(struct perf_header *header, struct perf_cursor bytes) = {
    [1] = perf_header_add_formats,
    [2] = read_build_ids,
    [3] = read_host,
    [4] = read_kernel,
    [5] = read_version,
    [6] = read_architecture,
    [7] = read_cpu_count,
    [12] = read_event_names,
    [21] = read_sample_times,
    [24] = read_directory,
    [29] = read_clocks,
};

bool perf_header_wants_feature(uint64_t feature)
{
    return feature < COUNT_OF(readers) && readers[feature];
}

void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct perf_cursor bytes)
{
    if (perf_header_wants_feature(feature))
        readers[feature](header, bytes);
}

const struct perf_build_id *perf_header_build_id(const struct perf_header *header, const char *path)
{
    uint32_t number = interner_find(&header->paths, path, strlen(path));
    return number < header->build_ids.count ? &header->build_ids.items[number] : NULL;
}

void perf_header_free(struct perf_header *header)
{
    VECTOR_FREE(&header->events);
    VECTOR_FREE(&header->build_ids);
    map_free(&header->event_by_id);
    map_free(&header->format_by_id);
    interner_free(&header->paths);
    arena_free(&header->arena);
}
