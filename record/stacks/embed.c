#include "record/stacks/embed.h"

#include "base/hash.h"

static bool add_to_set(struct map *set, uint64_t key)
{
    if (map_find(set, key))
        return false;
    map_insert(set, key);
    return true;
}

bool embedded_file_is_current(const struct embedded_file *file, const struct finishing *event)
{
    return file->id != 0 && file->segment == capture_writer_segment(event->writer);
}

void embed_file(struct embedded_file *file, const struct capture_file *definition,
                struct finishing *event)
{
    struct capture_file current = *definition;
    current.edition += file->since;
    map_free(&file->offsets);
    map_free(&file->symbols);
    map_free(&file->mappings);
    space_free(&file->named);
    file->segment = capture_writer_segment(event->writer);
    file->id = capture_define_file(event->writer, &current);
}

bool embedded_file_add_offset(struct embedded_file *file, uint64_t offset)
{
    return add_to_set(&file->offsets, offset);
}

void embed_symbol_of(uint32_t file, const struct symbol *symbol, uint64_t offset,
                     struct capture_writer *writer)
{
    struct buffer name = {0};
    symbol_add_name(symbol, &name);
    struct capture_symbol definition = {file, offset, symbol->size, buffer_text(&name)};
    if (!name.failed)
        capture_define_symbol(writer, &definition);
    buffer_free(&name);
}

void embed_symbol(struct embedded_file *file, const struct symbol *symbol, uint64_t offset,
                  struct finishing *event)
{
    if (add_to_set(&file->symbols, offset))
        embed_symbol_of(file->id, symbol, offset, event->writer);
}

void embed_changing_symbol(struct embedded_file *file, const struct capture_file *definition,
                           const struct symbol *symbol, struct finishing *event)
{
    struct mapping range = {.start = symbol->start, .end = symbol->start + symbol->size};
    uint64_t key =
        hash_bytes(symbol->name, symbol->name_length, hash_bytes(&range, sizeof range, 0));
    if (map_find(&file->symbols, key))
        return;
    if (space_overlaps(&file->named, range.start, range.end)) {
        file->since = MAX_OF(event->time, file->since + 1);
        embed_file(file, definition, event);
    }
    if (space_map(&file->named, &range) && add_to_set(&file->symbols, key))
        embed_symbol_of(file->id, symbol, symbol->start, event->writer);
}

void embed_mapping(struct embedded_file *file, struct capture_mapping mapping,
                   struct finishing *event)
{
    mapping.file = file->id;
    mapping.since = MIN_OF(MAX_OF(mapping.since, file->since), event->time);
    uint64_t key = hash_integer(mapping.space ^ hash_integer(mapping.start + mapping.since));
    if (add_to_set(&file->mappings, key ^ mapping.end))
        capture_define_mapping(event->writer, &mapping);
}

void embedded_file_free(struct embedded_file *file)
{
    map_free(&file->offsets);
    map_free(&file->symbols);
    map_free(&file->mappings);
    space_free(&file->named);
    *file = (struct embedded_file){0};
}
