#include "edit/translator.h"

#include "edit/source.h"

/* An owner's entry is OWNER_COPIED, or else (first item + 1) << 32 | last item. */
#define OWNER_COPIED UINT64_MAX
#define NO_ITEM UINT32_MAX

typedef void item_copier(struct id_translator *translator, uint32_t item);

static void admit_item(struct id_translator *translator, struct waiting_list *list, uint64_t owner,
                       item_copier *copy)
{
    uint32_t item = (uint32_t)list->next.count;
    struct map_entry *entry = map_insert(&list->owners, owner);
    if (!entry || !VECTOR_PUSH(&list->next, NO_ITEM)) {
        translator->out_of_memory = true;
    } else if (entry->number == OWNER_COPIED) {
        copy(translator, item);
    } else if (entry->number == 0) {
        entry->number = (uint64_t)(item + 1) << 32 | item;
    } else {
        list->next.items[(uint32_t)entry->number] = item;
        entry->number = entry->number >> 32 << 32 | item;
    }
}

static void release_owner(struct id_translator *translator, struct waiting_list *list,
                          uint64_t owner, item_copier *copy)
{
    struct map_entry *entry = map_insert(&list->owners, owner);
    translator->out_of_memory |= !entry;
    if (!entry || entry->number == OWNER_COPIED)
        return;
    uint32_t item = (uint32_t)(entry->number >> 32) - 1;
    entry->number = OWNER_COPIED;
    for (; item != NO_ITEM; item = list->next.items[item])
        copy(translator, item);
}

static void copy_symbol(struct id_translator *translator, uint32_t item)
{
    struct capture_symbol symbol = translator->segment->symbols[item];
    if (translator->redactor)
        redact_symbol(translator->redactor, translator->segment, &symbol);
    symbol.file = translator->files.ids.items[symbol.file];
    capture_define_symbol(translator->writer, &symbol);
}

static uint32_t copy_file(struct id_translator *translator, uint32_t id)
{
    uint32_t *copy = &translator->files.ids.items[id];
    if (id > 0 && *copy == 0) {
        struct capture_file file = translator->segment->files[id];
        if (translator->redactor)
            redact_file(translator->redactor, &file);
        *copy = capture_define_file(translator->writer, &file);
        release_owner(translator, &translator->symbols, id, copy_symbol);
    }
    return *copy;
}

static void copy_mapping(struct id_translator *translator, uint32_t item)
{
    struct capture_mapping mapping = translator->segment->mappings[item];
    if (translator->redactor)
        redact_mapping(translator->redactor, translator->segment, &mapping);
    mapping.file = copy_file(translator, mapping.file);
    capture_define_mapping(translator->writer, &mapping);
}

static uint32_t copy_thread(struct id_translator *translator, uint32_t id)
{
    uint32_t *copy = &translator->threads.ids.items[id];
    if (*copy == 0) {
        struct capture_thread thread = translator->segment->threads[id];
        release_owner(translator, &translator->mappings, thread.space, copy_mapping);
        if (translator->salt)
            thread.incarnation = source_thread_identity(&thread) ^ translator->salt;
        if (translator->redactor)
            redact_thread(translator->redactor, &thread);
        *copy = capture_define_thread(translator->writer, &thread);
    }
    return *copy;
}

static uint32_t copy_function(struct id_translator *translator, uint32_t id)
{
    uint32_t *copy = &translator->functions.ids.items[id];
    if (id > 0 && *copy == 0) {
        struct capture_function function = translator->segment->functions[id];
        if (translator->redactor)
            redact_function(translator->redactor, &function);
        *copy = capture_define_function(translator->writer, &function);
    }
    return *copy;
}

static uint32_t copy_stack(struct id_translator *translator, uint32_t id)
{
    uint32_t *copy = &translator->stacks.ids.items[id];
    if (*copy == 0) {
        struct capture_stack stack = translator->segment->stacks[id];
        struct capture_frame frames[CAPTURE_MAX_FRAMES];
        for (uint32_t i = 0; i < stack.depth; i++) {
            frames[i] = stack.frames[i];
            if (translator->redactor)
                redact_frame(translator->redactor, &frames[i]);
            frames[i].file = copy_file(translator, frames[i].file);
        }
        struct capture_interpreted_frame interpreted[CAPTURE_MAX_FRAMES];
        for (uint32_t i = 0; i < stack.interpreted_count; i++) {
            interpreted[i] = stack.interpreted[i];
            interpreted[i].function = copy_function(translator, interpreted[i].function);
            if (translator->redactor)
                interpreted[i].line = 0;
        }
        if (translator->redactor)
            stack.line_count = 0;
        stack.frames = frames;
        stack.interpreted = interpreted;
        struct capture_line lines[CAPTURE_MAX_FRAMES];
        for (uint32_t i = 0; i < stack.line_count; i++)
            lines[i] = (struct capture_line){copy_function(translator, stack.lines[i].function),
                                             stack.lines[i].line};
        stack.lines = lines;
        *copy = capture_define_stack(translator->writer, &stack);
    }
    return *copy;
}

static uint32_t copy_blob(struct id_translator *translator, const struct capture_field *field,
                          uint32_t id)
{
    bool is_text = field->kind == FIELD_STRING || (field->flags & FIELD_IS_TEXT);
    /* Loads from a redacted kernel structure would give numbers that look true. */
    if (translator->redactor && field->kind == FIELD_KERNEL_MEMORY && !is_text)
        return FACT_NOT_TAKEN;
    /* The same blob may be a secret in another field, so this copy is not remembered. */
    if (translator->redactor && redact_keeps_text(field))
        return capture_define_blob(translator->writer, &translator->segment->blobs[id]);
    uint32_t *copy = &(is_text ? &translator->texts : &translator->buffers)->ids.items[id];
    if (*copy == 0) {
        struct capture_blob blob = translator->segment->blobs[id];
        if (translator->redactor)
            redact_blob(translator->redactor, &blob, is_text);
        *copy = capture_define_blob(translator->writer, &blob);
    }
    return *copy;
}

void translator_append(struct id_translator *translator, const struct capture_event *event,
                       uint32_t probe, bool is_anonymous)
{
    static const struct capture_thread nobody = {.incarnation = UINT64_MAX, .space = UINT64_MAX};
    uint64_t values[CAPTURE_MAX_FIELDS];
    for (uint32_t i = 0; i < event->probe->field_count; i++) {
        const struct capture_field *field = &event->probe->fields[i];
        values[i] = event->values[i];
        if (field->kind == FIELD_INTEGER && translator->redactor)
            values[i] = redact_integer(translator->redactor, translator->segment, event, i);
        else if (field->kind == FIELD_STACK && values[i] >= FACT_FIRST_ID)
            values[i] = copy_stack(translator, (uint32_t)values[i]);
        else if (field->kind != FIELD_INTEGER && values[i] >= FACT_FIRST_ID)
            values[i] = copy_blob(translator, field, (uint32_t)values[i]);
    }
    uint32_t thread = is_anonymous ? capture_define_thread(translator->writer, &nobody)
                                   : copy_thread(translator, event->thread);
    capture_stream_append(capture_writer_stream(translator->writer, event->cpu), probe, event->time,
                          thread, values);
}

static bool cover(struct id_map *map, uint32_t count)
{
    while (map->ids.count < count)
        if (!VECTOR_PUSH(&map->ids, 0))
            return false;
    return true;
}

bool translator_enter(struct id_translator *translator, const struct capture_segment *segment)
{
    uint64_t output_segment = capture_writer_segment(translator->writer);
    if (segment->serial != translator->serial || output_segment != translator->output_segment)
        translator_free(translator);
    translator->segment = segment;
    translator->serial = segment->serial;
    translator->output_segment = output_segment;
    if (!cover(&translator->threads, segment->thread_count) ||
        !cover(&translator->texts, segment->blob_count) ||
        !cover(&translator->buffers, segment->blob_count) ||
        !cover(&translator->stacks, segment->stack_count) ||
        !cover(&translator->files, segment->file_count) ||
        !cover(&translator->functions, segment->function_count))
        return false;

    struct waiting_list *symbols = &translator->symbols, *mappings = &translator->mappings;
    release_owner(translator, mappings, CAPTURE_KERNEL_SPACE, copy_mapping);
    while (!translator->out_of_memory && symbols->next.count < segment->symbol_count)
        admit_item(translator, symbols, segment->symbols[symbols->next.count].file, copy_symbol);
    while (!translator->out_of_memory && mappings->next.count < segment->mapping_count)
        admit_item(translator, mappings, segment->mappings[mappings->next.count].space,
                   copy_mapping);
    return !translator->out_of_memory;
}

void translator_free(struct id_translator *translator)
{
    struct id_map *maps[] = {&translator->threads, &translator->texts, &translator->buffers,
                             &translator->stacks,  &translator->files, &translator->functions};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        VECTOR_FREE(&maps[i]->ids);
    map_free(&translator->mappings.owners);
    map_free(&translator->symbols.owners);
    VECTOR_FREE(&translator->mappings.next);
    VECTOR_FREE(&translator->symbols.next);
}
