#include "edit/joint_info.h"

#include "base/buffer.h"
#include "base/interner.h"
#include "format/moment.h"

struct joint {
    const struct source *sources;
    size_t count;
    struct arena *arena;
    bool out_of_memory;
};

static void *allocate(struct joint *joint, size_t count, size_t size)
{
    void *items = arena_array(joint->arena, count + 1, size);
    joint->out_of_memory |= !items;
    return items;
}

static bool is_new(struct joint *joint, struct interner *seen, const char *text)
{
    size_t known = seen->entries.count;
    uint32_t number = interner_add(seen, text, strlen(text));
    joint->out_of_memory |= number == INTERNER_NONE;
    return number == known;
}

static struct capture_strings list_of(const struct source *source, size_t offset)
{
    return *(const struct capture_strings *)(const void *)((const char *)source->info + offset);
}

/* The strings of one member of the infos, without those that were seen. It frees `seen`. */
static struct capture_strings unite(struct joint *joint, size_t offset, struct interner seen)
{
    size_t total = 0, count = 0;
    for (size_t i = 0; i < joint->count; i++)
        total += list_of(&joint->sources[i], offset).count;
    const char **items = allocate(joint, total, sizeof *items);
    for (size_t i = 0; items && i < joint->count; i++) {
        struct capture_strings list = list_of(&joint->sources[i], offset);
        for (size_t k = 0; k < list.count; k++)
            if (is_new(joint, &seen, list.items[k]))
                items[count++] = list.items[k];
    }
    interner_free(&seen);
    return (struct capture_strings){items, count};
}

#define UNITE(joint, member, seen) unite(joint, offsetof(struct capture_info, member), seen)

static struct interner recorded_probes(struct joint *joint)
{
    struct interner names = {0};
    struct buffer name = {0};
    for (size_t i = 0; i < joint->count; i++) {
        const struct capture_reader *reader = joint->sources[i].reader;
        for (uint32_t k = 0; k < capture_reader_probe_count(reader); k++, name.size = 0) {
            const struct capture_probe *probe = capture_reader_probe(reader, k);
            buffer_printf(&name, "%s:%s:%s:%s", probe->provider, probe->module, probe->function,
                          probe->name);
            is_new(joint, &names, buffer_text(&name));
        }
    }
    joint->out_of_memory |= name.failed;
    buffer_free(&name);
    return names;
}

static void join_programs(struct joint *joint, struct capture_info *info)
{
    size_t total = 0;
    for (size_t i = 0; i < joint->count; i++)
        total += joint->sources[i].info->source_count;
    struct capture_source *items = allocate(joint, total, sizeof *items);
    struct interner seen = {0};
    info->sources = items;
    info->source_count = 0;
    for (size_t i = 0; items && i < joint->count; i++) {
        const struct capture_info *part = joint->sources[i].info;
        for (size_t k = 0; k < part->source_count; k++)
            if (is_new(joint, &seen, part->sources[k].text) || i == 0)
                items[info->source_count++] = part->sources[k];
    }
    interner_free(&seen);
}

static void join_variables(struct joint *joint, struct capture_info *info)
{
    size_t total = 0;
    for (size_t i = 0; i < joint->count; i++)
        total += joint->sources[i].info->variable_count;
    struct capture_variable *items = allocate(joint, total, sizeof *items);
    info->variables = items;
    info->variable_count = 0;
    for (size_t i = 0; items && i < joint->count; i++)
        for (size_t k = 0; k < joint->sources[i].info->variable_count; k++)
            items[info->variable_count++] = joint->sources[i].info->variables[k];
}

static bool are_equal(struct capture_strings a, struct capture_strings b)
{
    for (size_t i = 0; i < a.count && i < b.count; i++)
        if (strcmp(a.items[i], b.items[i]) != 0)
            return false;
    return a.count == b.count;
}

/* What only some recordings had is dropped, so that a program that needs it fails plainly. */
static void keep_common(struct capture_info *info, const struct capture_info *other)
{
    if (info->target != other->target)
        info->target = 0;
    if (!are_equal(info->macro_arguments, other->macro_arguments))
        info->macro_arguments = (struct capture_strings){0};
    if (strcmp(info->command, other->command) != 0)
        info->command = "";
    if (!are_equal(info->command_line, other->command_line))
        info->command_line = info->target_commands = (struct capture_strings){0};
    if (info->recorder_pid != other->recorder_pid)
        info->recorder_pid = 0;
    info->long_wait = MAX_OF(info->long_wait, other->long_wait);
    info->sees_all_pids &= other->sees_all_pids;
    info->watches_psargs &= other->watches_psargs;
    info->watches_cwd &= other->watches_cwd;
    if (strcmp(info->scope, other->scope) != 0)
        info->scope = "";
    if (other->types_size > info->types_size) {
        info->types = other->types;
        info->types_size = other->types_size;
    }
    info->cpu_count = MAX_OF(info->cpu_count, other->cpu_count);
}

static struct capture_strings describe_parts(struct joint *joint)
{
    const char **lines = allocate(joint, joint->count, sizeof *lines);
    uint64_t start = joint->sources[0].status->start_time;
    for (size_t i = 0; lines && i < joint->count; i++) {
        const struct source *source = &joint->sources[i];
        lines[i] = arena_printf(joint->arena, "%s to %s, %u probes",
                                moment_offset_text(source->status->start_time, start).text,
                                moment_offset_text(source->status->end_time, start).text,
                                capture_reader_probe_count(source->reader));
        joint->out_of_memory |= !lines[i];
    }
    return (struct capture_strings){lines, joint->count};
}

bool joint_info(const struct source *sources, size_t count, struct arena *arena,
                struct capture_info *info, struct error *error)
{
    struct joint joint = {sources, count, arena, false};
    const struct interner nothing = {0};
    *info = *sources[0].info;
    info->start_time = sources[0].status->start_time;
    for (size_t i = 1; i < count; i++)
        keep_common(info, sources[i].info);
    join_programs(&joint, info);
    join_variables(&joint, info);
    info->options = UNITE(&joint, options, nothing);
    info->with = UNITE(&joint, with, nothing);
    info->other_probes = UNITE(&joint, other_probes, recorded_probes(&joint));
    info->edits = (struct capture_edits){.processes = UNITE(&joint, edits.processes, nothing),
                                         .merged = describe_parts(&joint)};
    return !joint.out_of_memory || error_no_memory(error);
}
