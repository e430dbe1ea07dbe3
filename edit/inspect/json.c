/* Times are nanoseconds since the capture's start, which stay exact as JSON numbers. */
#include <inttypes.h>

#include "base/escape.h"
#include "edit/inspect/info.h"

/* `key` is NULL for an item of an array. */
static void begin(struct buffer *out, const char *key)
{
    if (out->size > 0 && !strchr("{[", out->data[out->size - 1]))
        buffer_add_string(out, ", ");
    if (key)
        buffer_printf(out, "\"%s\": ", key);
}

static void add_raw(struct buffer *out, const char *key, const char *text)
{
    begin(out, key);
    buffer_add_string(out, text);
}

static void add_string(struct buffer *out, const char *key, const char *text)
{
    begin(out, key);
    if (text)
        escape_json(out, text, strlen(text));
    else
        buffer_add_string(out, "null");
}

static void add_number(struct buffer *out, const char *key, uint64_t number)
{
    begin(out, key);
    buffer_printf(out, "%" PRIu64, number);
}

static void add_time(struct buffer *out, const char *key, const struct inventory *inventory,
                     uint64_t time)
{
    uint64_t start = capture_reader_status(inventory->reader)->start_time;
    add_number(out, key, MAX_OF(time, start) - start);
}

static void add_strings(struct buffer *out, const char *key, struct capture_strings strings)
{
    add_raw(out, key, "[");
    for (size_t i = 0; i < strings.count; i++)
        add_string(out, NULL, strings.items[i]);
    buffer_add_char(out, ']');
}

static void add_kinds(struct buffer *out, const char *key, uint32_t kinds, bool has_symbols)
{
    add_raw(out, key, "[");
    for (size_t i = 0; i < COUNT_OF(sensitive_kinds); i++)
        if (kinds & sensitive_kinds[i].kind)
            add_string(out, NULL, sensitive_kinds[i].key);
    if (has_symbols)
        add_string(out, NULL, "function_names");
    buffer_add_char(out, ']');
}

static void add_origin(struct buffer *out, const struct capture_info *info,
                       const struct capture_status *status)
{
    add_raw(out, "recording", "\"");
    for (size_t i = 0; i < sizeof info->recording; i++)
        buffer_printf(out, "%02x", info->recording[i]);
    buffer_add_char(out, '"');
    add_string(out, "recorder", info->recorder);
    add_string(out, "user", info->user);
    add_string(out, "host", info->host);
    add_string(out, "kernel", info->kernel);
    add_string(out, "architecture", info->architecture);
    add_number(out, "cpus", info->cpu_count);
    add_raw(out, "start", "\"");
    info_add_date(out, info, status->start_time);
    buffer_add_char(out, '"');
    add_number(out, "duration_ns", status->end_time - status->start_time);
    add_string(out, "end_reason", status->end_reason);
    add_number(out, "files", status->file_count);
    add_number(out, "bytes", status->size);
}

static void add_request(struct buffer *out, const struct capture_info *info)
{
    add_raw(out, "program", "[");
    for (size_t i = 0; i < info->source_count; i++) {
        add_raw(out, NULL, "{");
        add_string(out, "flag", (char[]){'-', info->sources[i].flag, '\0'});
        add_string(out, "name", info->sources[i].name);
        add_string(out, "text", info->sources[i].text);
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, ']');
    add_strings(out, "arguments", info->macro_arguments);
    add_strings(out, "options", info->options);
    add_strings(out, "with", info->with);
    add_string(out, "command", info->command);
    add_string(out, "scope", info->scope);
    add_number(out, "target", info->target);
}

static void add_edits(struct buffer *out, const struct capture_edits *edits)
{
    add_kinds(out, "redacted", edits->redacted, false);
    add_strings(out, "kept", edits->kept);
    add_raw(out, "cut", "{");
    add_raw(out, "earlier", edits->cut_from ? "true" : "false");
    add_raw(out, "later", edits->cut_until ? "true" : "false");
    add_strings(out, "processes", edits->processes);
    buffer_add_char(out, '}');
    add_strings(out, "merged", edits->merged);
}

static void add_lost_probe(struct buffer *out, const struct inventory *inventory,
                           const struct capture_loss *loss)
{
    const struct capture_probe *probe = inventory_loss_probe(inventory, loss);
    if (!probe) {
        add_raw(out, "probe", "null");
        return;
    }
    struct buffer name = {0};
    inventory_name_lost_probe(probe, loss, &name);
    add_string(out, "probe", buffer_text(&name));
    out->failed |= name.failed;
    buffer_free(&name);
}

static void add_losses(struct buffer *out, const struct inventory *inventory)
{
    add_number(out, "lost", inventory->lost_events);
    add_raw(out, "losses", "[");
    VECTOR_EACH(loss, &inventory->losses) {
        add_raw(out, NULL, "{");
        add_string(out, "cause", inventory_loss_key(loss));
        if (loss->cpu == CAPTURE_ANY_CPU)
            add_raw(out, "cpu", "null");
        else
            add_number(out, "cpu", loss->cpu);
        add_lost_probe(out, inventory, loss);
        add_number(out, "first_probe", loss->first_probe);
        add_number(out, "probe_count", loss->probe_count);
        add_number(out, "events", loss->count);
        add_time(out, "from_ns", inventory, loss->from);
        add_time(out, "until_ns", inventory, loss->until);
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, ']');
    add_strings(out, "gaps",
                (struct capture_strings){inventory->gaps.items, inventory->gaps.count});
    add_strings(out, "damage",
                (struct capture_strings){inventory->damage.items, inventory->damage.count});
}

static void add_probe(struct buffer *out, const struct inventory *inventory,
                      const struct capture_probe *probe)
{
    add_raw(out, NULL, "{");
    add_number(out, "id", probe->id);
    add_string(out, "provider", probe->provider);
    add_string(out, "module", probe->module);
    add_string(out, "function", probe->function);
    add_string(out, "name", probe->name);
    add_number(out, "events", inventory->counts.items[probe->index]);
    const struct map_entry *lost = map_find(&inventory->lost_by_probe, probe->index);
    add_number(out, "lost", lost ? lost->number : 0);
    add_string(out, "filter", probe->filter);
    add_time(out, "attached_ns", inventory, probe->attach_time);
    add_raw(out, "fields", "[");
    for (uint32_t i = 0; i < probe->field_count; i++)
        add_string(out, NULL, probe->fields[i].name);
    buffer_add_string(out, "]}");
}

void info_as_json(const struct inventory *inventory, struct buffer *out)
{
    const struct capture_info *info = capture_reader_info(inventory->reader);
    buffer_add_char(out, '{');
    add_origin(out, info, capture_reader_status(inventory->reader));
    add_request(out, info);
    add_number(out, "events", inventory->event_count);
    add_number(out, "processes", inventory->pids.count);
    add_number(out, "segments", inventory->segment_count);
    add_number(out, "rounds", inventory->round_count);
    add_losses(out, inventory);
    add_kinds(out, "sensitive", inventory->sensitive, inventory->has_symbols);
    add_edits(out, &info->edits);
    add_raw(out, "probes", "[");
    for (uint32_t i = 0; i < inventory->counts.count; i++)
        add_probe(out, inventory, capture_reader_probe(inventory->reader, i));
    buffer_add_string(out, "]}\n");
}
