/* The parts of a capture that say how it was recorded. */
#include <ctype.h>

#include "base/glob.h"
#include "base/probe_names.h"
#include "edit/redact/redactor.h"

enum {
    ALL_KINDS = 2 * REDACTED_KERNEL_ADDRESSES - 1
};

static void *copy_array(struct redactor *redactor, const void *items, size_t count, size_t size)
{
    void *copy = arena_copy(&redactor->arena, items, count * size);
    redactor->out_of_memory |= !copy;
    return copy;
}

static struct capture_strings redact_each(struct redactor *redactor, struct capture_strings list,
                                          const char *(*redact)(struct redactor *, const char *))
{
    const char **items = copy_array(redactor, (const void *)list.items, list.count, sizeof *items);
    for (size_t i = 0; items && i < list.count; i++)
        items[i] = redact(redactor, items[i]);
    return (struct capture_strings){items, items ? list.count : 0};
}

static bool is_number(const char *text)
{
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    return isdigit((unsigned char)text[text[0] == '-']) && *end == '\0' &&
           (text[0] == '-' || value >> 56 != 0xff);
}

static const char *redact_argument(struct redactor *redactor, const char *text)
{
    return is_number(text) ? text : redact_text(redactor, text);
}

/* "name" or "name=value". A value that is not a path only tunes the tools. */
static const char *redact_option(struct redactor *redactor, const char *text)
{
    size_t name = strcspn(text, "= ");
    if (!strchr(text + name, '/'))
        return text;
    buffer_add(&redactor->text, text, name + 1);
    redactor_add_tokens(redactor, &redactor->text, text + name + 1, strlen(text + name + 1));
    return redactor_keep_result(redactor, &redactor->text);
}

static const char *redact_scope(struct redactor *redactor, const char *scope)
{
    size_t flag = strcspn(scope, "= ");
    flag += scope[flag] != '\0';
    buffer_add(&redactor->text, scope, flag);
    redactor_add_tokens(redactor, &redactor->text, scope + flag, strlen(scope + flag));
    return redactor_keep_result(redactor, &redactor->text);
}

/* A provider in an application ends with its pid, and its module is one of its files. */
static bool is_in_application(const char *provider, size_t size)
{
    return size > 0 && isdigit((unsigned char)provider[size - 1]);
}

static const char *redact_probe_name(struct redactor *redactor, const char *name)
{
    size_t provider = strcspn(name, ":");
    bool is_request = name[0] == PROBE_REQUEST_MARK;
    if (!name[provider] ||
        !(is_in_application(name, provider) || (is_request && strncmp(name + 1, "pid", 3) == 0)))
        return name;
    const char *module = name + provider + 1;
    size_t size = strcspn(module, ":");
    buffer_add(&redactor->text, module, size);
    const char *plain = redactor_keep_result(redactor, &redactor->text);
    const char *hidden =
        is_request ? redact_module_pattern(redactor, plain, true) : redact_module(redactor, plain);
    buffer_printf(&redactor->text, "%.*s:%s%s", (int)provider, name, hidden, module + size);
    return redactor_keep_result(redactor, &redactor->text);
}

static const char *redact_cut(struct redactor *redactor, const char *text)
{
    (void)redactor;
    return strstr(text, "name") ? "some processes" : text;
}

/* Options that hold no names stay. Those that choose processes lose their values. */
static struct capture_strings redact_command_line(struct redactor *redactor,
                                                  struct capture_strings line)
{
    static const char *const harmless[] = {"--tree",   "-d *",       "-b *",    "--with *",
                                           "--last *", "--rotate *", "--keep *"};
    static const char *const emptied[][2] = {
        {"-c*", "-c"}, {"-p*", "-p"}, {"--cgroup*", "--cgroup"}};
    const char **items = copy_array(redactor, (const void *)line.items, line.count, sizeof *items);
    size_t count = 0;
    for (size_t i = 0; items && i < line.count; i++) {
        for (size_t j = 0; j < COUNT_OF(harmless); j++)
            if (glob_matches(harmless[j], line.items[i]))
                items[count++] = line.items[i];
        for (size_t j = 0; j < COUNT_OF(emptied); j++)
            if (glob_matches(emptied[j][0], line.items[i]))
                items[count++] = emptied[j][1];
    }
    return (struct capture_strings){items, count};
}

static void redact_sources(struct redactor *redactor, struct capture_info *info)
{
    struct capture_source *sources =
        copy_array(redactor, info->sources, info->source_count, sizeof *sources);
    info->sources = sources;
    info->source_count = sources ? info->source_count : 0;
    for (size_t i = 0; i < info->source_count; i++) {
        sources[i].name = redact_text(redactor, sources[i].name);
        sources[i].text = redact_program(redactor, sources[i].text);
    }
}

static void redact_variables(struct redactor *redactor, struct capture_info *info)
{
    struct capture_variable *variables =
        copy_array(redactor, info->variables, info->variable_count, sizeof *variables);
    info->variables = variables;
    info->variable_count = variables ? info->variable_count : 0;
    for (size_t i = 0; i < info->variable_count; i++)
        variables[i].address = redact_kernel_address(redactor, variables[i].address);
}

void redact_info(struct redactor *redactor, struct capture_info *info)
{
    info->user = redact_text(redactor, info->user);
    info->host = redact_text(redactor, info->host);
    info->boot_id = redact_text(redactor, info->boot_id);
    info->command = redact_text(redactor, info->command);
    info->command_line = redact_command_line(redactor, info->command_line);
    info->target_commands.count = 0;
    info->scope = redact_scope(redactor, info->scope);
    info->macro_arguments = redact_each(redactor, info->macro_arguments, redact_argument);
    info->options = redact_each(redactor, info->options, redact_option);
    info->other_probes = redact_each(redactor, info->other_probes, redact_probe_name);
    info->edits.processes = redact_each(redactor, info->edits.processes, redact_cut);
    redact_sources(redactor, info);
    redact_variables(redactor, info);
    info->edits.redacted = ALL_KINDS;
    info->edits.kept = (struct capture_strings){redactor->kept.items, redactor->kept.count};
}

/* These are the kernel's own words, by which views tell files from sockets, and call from call. */
bool redact_keeps_text(const struct capture_field *field)
{
    static const char *const members[] = {"fi_fs", "fi_protocol", "cs_call", "ipv4_protostr",
                                          "ipv6_nextstr"};
    if (field->kind != FIELD_STRING ||
        !(glob_matches("args*", field->name) || glob_matches("fds*", field->name)))
        return false;
    const char *member = field->name + strlen(field->name);
    while (member > field->name && !strchr(".>", member[-1]))
        member--;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (strcmp(member, members[i]) == 0)
            return true;
    return false;
}

static bool is_changed(const struct capture_probe *probe, uint32_t index)
{
    const struct capture_field *field = &probe->fields[index];
    if (field->kind != FIELD_INTEGER)
        return field->kind != FIELD_STACK && !redact_keeps_text(field);
    return (field->flags & FIELD_IS_NETWORK_ADDRESS) || redact_field_is_address(probe, index);
}

void redact_probe(struct redactor *redactor, struct capture_probe *probe)
{
    if (is_in_application(probe->provider, strlen(probe->provider)))
        probe->module = redact_module(redactor, probe->module);
    probe->filter = redact_program(redactor, probe->filter);
    probe->marks = redact_program(redactor, probe->marks);
    struct capture_field *fields =
        copy_array(redactor, probe->fields, probe->field_count, sizeof *fields);
    for (uint32_t i = 0; fields && i < probe->field_count; i++) {
        fields[i].name = redact_program(redactor, fields[i].name);
        fields[i].flags |= is_changed(probe, i) ? FIELD_IS_REDACTED : 0;
    }
    if (fields)
        probe->fields = fields;
}

const char *redact_reason(struct redactor *redactor, const char *reason)
{
    bool may_quote = strpbrk(reason, "/\"'.:") != NULL;
    return may_quote ? redact_text(redactor, reason) : reason;
}

struct study {
    struct redactor *redactor;
    struct interner probe_names;
};

static void note_name(struct study *study, struct interner *names, const char *name)
{
    study->redactor->out_of_memory |= interner_add(names, name, strlen(name)) == INTERNER_NONE;
}

static void keep_if_probe_name(void *context, const char *text, size_t size)
{
    struct study *study = context;
    struct redactor *redactor = study->redactor;
    uint32_t number = interner_find(&study->probe_names, text, size);
    if (size == 0 || number == INTERNER_NONE)
        return;
    size_t known = redactor->probe_literals.entries.count;
    number = interner_add(&redactor->probe_literals, text, size);
    if (number == INTERNER_NONE ||
        (number == known &&
         !VECTOR_PUSH(&redactor->kept, redactor->probe_literals.entries.items[number].bytes)))
        redactor->out_of_memory = true;
}

void redactor_study(struct redactor *redactor, const struct capture_reader *reader)
{
    const struct capture_info *info = capture_reader_info(reader);
    struct study study = {.redactor = redactor};
    for (uint32_t i = 0; i < capture_reader_probe_count(reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(reader, i);
        bool is_private = is_in_application(probe->provider, strlen(probe->provider));
        note_name(&study, &study.probe_names, probe->provider);
        note_name(&study, is_private ? &redactor->modules : &study.probe_names, probe->module);
        note_name(&study, &study.probe_names, probe->function);
        note_name(&study, &study.probe_names, probe->name);
    }
    for (size_t i = 0; i < info->source_count; i++)
        redact_visit_literals(info->sources[i].text, keep_if_probe_name, &study);
    for (size_t i = 0; i < info->macro_arguments.count; i++) {
        const char *argument = info->macro_arguments.items[i];
        keep_if_probe_name(&study, argument, strlen(argument));
    }
    interner_free(&study.probe_names);
}
