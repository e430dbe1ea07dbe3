/* Every capture that a release wrote decodes to the text beside it, for good. */
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "format/merge.h"
#include "tests/support/unit.h"

#define NUMBERS(out, ...) \
    add_numbers(out, (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)
#define TEXTS(out, ...)                           \
    add_texts(out, (const char *[]){__VA_ARGS__}, \
              sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

static void add_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, " %" PRIu64, numbers[i]);
}

static void add_bytes(struct buffer *out, const void *bytes, size_t size)
{
    buffer_add_string(out, " \"");
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\')
            buffer_add_char(out, (char)byte);
        else
            buffer_printf(out, "\\%02x", byte);
    }
    buffer_add_char(out, '"');
}

static void add_texts(struct buffer *out, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (texts[i])
            add_bytes(out, texts[i], strlen(texts[i]));
        else
            buffer_add_string(out, " -");
    }
}

static void add_list(struct buffer *out, struct capture_strings list)
{
    buffer_add_string(out, " [");
    add_texts(out, list.items, list.count);
    buffer_add_string(out, " ]");
}

/* Runs its statement for each index, with brackets around each item and around all. */
#define EACH_ITEM(out, i, count)                                             \
    for (size_t i = (buffer_add_string(out, " ["), 0);                       \
         buffer_add_string(out, (i) < (count) ? " [" : " ]"), (i) < (count); \
         buffer_add_string(out, " ]"), (i)++)

static void add_info(struct buffer *out, const struct capture_info *info)
{
    buffer_add_string(out, "info");
    add_bytes(out, info->recording, sizeof info->recording);
    TEXTS(out, info->recorder, info->user, info->host, info->kernel, info->architecture,
          info->boot_id);
    NUMBERS(out, info->cpu_count, info->start_time);
    buffer_printf(out, " %" PRId64 " %d", info->wall_offset, info->utc_offset);
    TEXTS(out, info->time_zone);
    EACH_ITEM(out, i, info->source_count)
    {
        NUMBERS(out, (uint8_t)info->sources[i].flag);
        TEXTS(out, info->sources[i].name, info->sources[i].text);
    }
    add_list(out, info->macro_arguments);
    add_list(out, info->options);
    add_list(out, info->with);
    NUMBERS(out, info->target);
    TEXTS(out, info->command, info->scope);
    add_list(out, info->other_probes);
    add_bytes(out, info->types, info->types_size);
    EACH_ITEM(out, i, info->variable_count)
    {
        TEXTS(out, info->variables[i].name);
        NUMBERS(out, info->variables[i].address);
    }
    NUMBERS(out, info->edits.cut_from, info->edits.cut_until);
    add_list(out, info->edits.processes);
    NUMBERS(out, info->edits.redacted);
    add_list(out, info->edits.kept);
    add_list(out, info->edits.merged);
}

static void add_probe(struct buffer *out, const struct capture_probe *probe)
{
    buffer_add_string(out, "\nprobe");
    NUMBERS(out, probe->id, probe->attach_time);
    TEXTS(out, probe->filter, probe->marks, probe->provider, probe->module, probe->function,
          probe->name);
    EACH_ITEM(out, i, probe->argument_count)
    {
        TEXTS(out, probe->arguments[i].type);
        NUMBERS(out, probe->arguments[i].field);
    }
    EACH_ITEM(out, i, probe->field_count)
    {
        const struct capture_field *field = &probe->fields[i];
        TEXTS(out, field->name);
        NUMBERS(out, field->kind, field->flags, field->address_field, field->limit);
    }
}

static void add_thread(struct buffer *out, const struct capture_thread *t)
{
    buffer_add_string(out, "\nthread");
    NUMBERS(out, t->incarnation, t->space, t->address, t->start_time, t->pid, t->tid, t->ppid,
            t->pgid, t->sid, t->uid, t->gid, t->euid, t->egid, t->pid_namespace, t->mount_namespace,
            t->net_namespace, t->is_32_bit);
    TEXTS(out, t->execname, t->psargs, t->cwd, t->root, t->cgroup);
    buffer_add_string(out, " [");
    for (uint32_t i = 0; i < t->ancestor_count; i++)
        NUMBERS(out, t->ancestors[i]);
    buffer_add_string(out, " ]");
}

static void add_stack(struct buffer *out, const struct capture_stack *stack)
{
    buffer_add_string(out, "\nstack");
    EACH_ITEM(out, i, stack->depth)
    {
        NUMBERS(out, stack->frames[i].file, stack->frames[i].offset);
    }
    NUMBERS(out, stack->end);
}

static void add_file(struct buffer *out, const struct capture_file *file)
{
    buffer_printf(out, "\nfile %d", file->kind);
    TEXTS(out, file->path);
    add_bytes(out, file->build_id, file->build_id_size);
    EACH_ITEM(out, i, file->code_count)
    {
        NUMBERS(out, file->code[i].offset, file->code[i].size, file->code[i].address);
    }
}

/* `seen` has the counts of the previous round. */
static void add_definitions(struct buffer *out, const struct capture_segment *segment,
                            struct capture_segment seen)
{
    if (seen.serial != segment->serial)
        seen = (struct capture_segment){.thread_count = 1, FACT_FIRST_ID, FACT_FIRST_ID, 1};
    for (uint32_t id = seen.thread_count; id < segment->thread_count; id++)
        add_thread(out, &segment->threads[id]);
    for (uint32_t id = seen.blob_count; id < segment->blob_count; id++) {
        buffer_add_string(out, "\nblob");
        add_bytes(out, segment->blobs[id].bytes, segment->blobs[id].size);
        NUMBERS(out, segment->blobs[id].truncated);
    }
    for (uint32_t id = seen.stack_count; id < segment->stack_count; id++)
        add_stack(out, &segment->stacks[id]);
    for (uint32_t id = seen.file_count; id < segment->file_count; id++)
        add_file(out, &segment->files[id]);
    for (uint32_t i = seen.symbol_count; i < segment->symbol_count; i++) {
        const struct capture_symbol *symbol = &segment->symbols[i];
        buffer_add_string(out, "\nsymbol");
        NUMBERS(out, symbol->file, symbol->offset, symbol->size);
        TEXTS(out, symbol->name);
    }
    for (uint32_t i = seen.mapping_count; i < segment->mapping_count; i++) {
        const struct capture_mapping *map = &segment->mappings[i];
        buffer_add_string(out, "\nmapping");
        NUMBERS(out, map->space, map->since, map->start, map->end, map->offset, map->file);
    }
}

static void add_round(struct buffer *out, const struct capture_round *round,
                      struct capture_merge *merge, struct capture_segment seen)
{
    buffer_add_string(out, "\nround");
    NUMBERS(out, round->segment->serial, round->start_time, round->watermark);
    buffer_printf(out, " %" PRId64, round->wall_offset);
    for (size_t i = 0; i < round->loss_count; i++) {
        const struct capture_loss *loss = &round->losses[i];
        buffer_add_string(out, "\nloss");
        NUMBERS(out, loss->cause, loss->cpu, loss->count, loss->from, loss->until);
    }
    add_definitions(out, round->segment, seen);
    for (const struct capture_event *event; (event = capture_merge_next(merge));) {
        buffer_add_string(out, "\nevent");
        NUMBERS(out, event->time - round->start_time, event->cpu, event->probe->index,
                event->thread);
        add_numbers(out, event->values, event->probe->field_count);
    }
}

static void add_capture(struct buffer *out, const char *path)
{
    struct error error;
    struct capture_reader *reader = capture_reader_open(&path, 1, NULL, &error);
    struct capture_merge *merge = capture_merge_open(&error);
    assert_non_null(reader);
    add_info(out, capture_reader_info(reader));
    for (uint32_t i = 0; i < capture_reader_probe_count(reader); i++)
        add_probe(out, capture_reader_probe(reader, i));
    struct capture_segment seen = {0};
    for (const struct capture_round *round; capture_reader_next(reader, &round, &error) && round;) {
        assert_true(capture_merge_load(merge, round, NULL, &error));
        add_round(out, round, merge, seen);
        seen = *round->segment;
        capture_round_release(round);
    }
    const struct capture_status *status = capture_reader_status(reader);
    assert_int_equal(status->damage_count, 0);
    buffer_printf(out, "\nend %" PRIu64, status->end_time);
    TEXTS(out, status->end_reason);
    buffer_add_char(out, '\n');
    capture_merge_close(merge);
    capture_reader_close(reader);
}

UNIT(golden_captures_decode_whole)
{
    glob_t found;
    assert_int_equal(glob("tests/format/golden/*.dtr", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct buffer decoded = {0}, expected = {0};
        struct error error;
        char *path = found.gl_pathv[i];
        add_capture(&decoded, path);
        memcpy(strrchr(path, '.'), ".txt", sizeof ".txt");
        assert_true(file_read(path, 1 << 24, &expected, &error));
        const char *got = buffer_text(&decoded), *wanted = buffer_text(&expected);
        while (*got && *got == *wanted)
            got++, wanted++;
        if (*got != *wanted)
            fail_msg("%s: got \"%.60s\" in place of \"%.60s\"", path, got, wanted);
        buffer_free(&decoded);
        buffer_free(&expected);
    }
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(golden_captures_decode_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
