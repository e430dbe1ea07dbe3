/* Rows are built from the capture's raw text, and escaped in one place: end_row(). */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/units.h"
#include "edit/inspect/info.h"
#include "format/lacks.h"

struct page {
    const struct inventory *inventory;
    const struct capture_info *info;
    const struct capture_status *status;
    struct buffer *out;
    struct buffer row;
};

/* An empty row is left out. */
static void end_row(struct page *page, const char *label)
{
    if (page->row.size > 0) {
        buffer_printf(page->out, "%-12s", label);
        escape_line(page->out, page->row.data, page->row.size);
        buffer_add_char(page->out, '\n');
    }
    page->out->failed |= page->row.failed;
    page->row.size = 0;
}

static PRINTF_LIKE(3, 4) void add_row(struct page *page, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&page->row, format, arguments);
    va_end(arguments);
    end_row(page, label);
}

static void add_item(struct page *page, const char *text)
{
    buffer_printf(&page->row, "%s%s", page->row.size ? ", " : "", text);
}

static void add_list(struct page *page, const char *label, struct capture_strings list)
{
    for (size_t i = 0; i < list.count; i++)
        add_item(page, list.items[i]);
    end_row(page, label);
}

static void add_rows(struct page *page, const char *label, struct capture_strings list)
{
    for (size_t i = 0; i < list.count; i++)
        add_row(page, i ? "" : label, "%s", list.items[i]);
}

static void add_origin(struct page *page)
{
    const struct capture_info *info = page->info;
    const struct capture_status *status = page->status;
    add_row(page, "recorder", "%s", info->recorder);
    add_row(page, "user", "%s", info->user);
    add_row(page, "host", "%s", info->host);
    add_row(page, "kernel", "%s, %s, %u CPUs", info->kernel, info->architecture, info->cpu_count);
    info_add_date(&page->row, info, status->start_time);
    if (status->start_time > info->start_time)
        buffer_printf(&page->row, ", %s into the recording",
                      units_duration_text(status->start_time - info->start_time).text);
    if (capture_lacks(info, LACKS_WALL_CLOCK))
        buffer_add_string(&page->row, ", guessed from the file's date");
    end_row(page, "start");
    add_row(page, "duration", "%s",
            units_duration_text(status->end_time - status->start_time).text);
    add_row(page, "ended", "%s", status->end_reason ? status->end_reason : "unknown: cut short");
    add_row(page, "command", "%s", info->command);
    add_row(page, "scope", "%s", info->scope);
    if (info->target)
        add_row(page, "target", "pid %u", info->target);
    add_list(page, "arguments", info->macro_arguments);
    add_list(page, "options", info->options);
    add_list(page, "with", info->with);
}

static void add_totals(struct page *page)
{
    const struct inventory *inventory = page->inventory;
    buffer_add_string(&page->row, units_size_text(page->status->size).text);
    if (page->status->file_count > 1)
        buffer_printf(&page->row, " in %zu files", page->status->file_count);
    if (inventory->event_count > 0)
        buffer_printf(&page->row, ", %.2f bytes an event",
                      (double)page->status->size / (double)inventory->event_count);
    end_row(page, "size");
    add_row(page, "events", "%" PRIu64, inventory->event_count);
    add_row(page, "processes", "%zu", inventory->pids.count);
    if (inventory->loss_count == 0)
        add_row(page, "lost", "none");
    else if (inventory->lost_events > 0)
        add_row(page, "lost", "%" PRIu64 " in all", inventory->lost_events);
    VECTOR_EACH(loss, &inventory->losses) {
        inventory_describe_loss(inventory, loss, &page->row);
        end_row(page, loss == inventory->losses.items && !inventory->lost_events ? "lost" : "");
    }
    add_rows(page, "gaps", (struct capture_strings){inventory->gaps.items, inventory->gaps.count});
    add_rows(page, "damage",
             (struct capture_strings){inventory->damage.items, inventory->damage.count});
}

static void add_kinds(struct page *page, uint32_t kinds)
{
    for (size_t i = 0; i < COUNT_OF(sensitive_kinds); i++)
        if (kinds & sensitive_kinds[i].kind)
            add_item(page, sensitive_kinds[i].description);
}

static void add_edits(struct page *page)
{
    const struct capture_edits *edits = &page->info->edits;
    add_kinds(page, page->inventory->sensitive);
    if (page->inventory->has_symbols)
        add_item(page, "function names");
    add_row(page, "sensitive", "%s", page->row.size ? "" : "none");
    add_kinds(page, edits->redacted);
    end_row(page, "redacted");
    add_list(page, "kept", edits->kept);
    if (edits->cut_from)
        add_item(page, "earlier events were removed");
    if (edits->cut_until)
        add_item(page, "later events were removed");
    end_row(page, "cut");
    add_rows(page, "cut to", edits->processes);
    add_rows(page, "merged", edits->merged);
}

static void add_program(struct page *page)
{
    for (size_t i = 0; i < page->info->source_count; i++) {
        const struct capture_source *source = &page->info->sources[i];
        buffer_add_char(page->out, '\n');
        add_row(page, "program", "-%c%s%s", source->flag, source->name[0] ? " " : "", source->name);
        for (const char *line = source->text; *line;) {
            size_t size = strcspn(line, "\n");
            buffer_fill(page->out, ' ', size ? 4 : 0);
            escape_terminal(page->out, line, size - (size > 0 && line[size - 1] == '\r'));
            buffer_add_char(page->out, '\n');
            line += size + (line[size] == '\n');
        }
    }
}

struct tally {
    uint64_t count;
    const struct capture_probe *probe;
};

static int compare_tallies(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    return a->count != b->count ? COMPARE(b->count, a->count)
                                : COMPARE(a->probe->index, b->probe->index);
}

static void add_probe(struct page *page, const struct tally *tally)
{
    const struct capture_probe *probe = tally->probe;
    char count[32];
    snprintf(count, sizeof count, "%10" PRIu64, tally->count);
    buffer_printf(&page->row, "%s:%s:%s:%s", probe->provider, probe->module, probe->function,
                  probe->name);
    if (probe->filter[0])
        buffer_printf(&page->row, "  filter /%s/", probe->filter);
    if (probe->attach_time > page->status->start_time)
        buffer_printf(&page->row, "  attached after %s",
                      units_duration_text(probe->attach_time - page->status->start_time).text);
    end_row(page, count);
}

static void add_probes(struct page *page, bool lists_all)
{
    const struct inventory *inventory = page->inventory;
    VECTOR(struct tally) tallies = {0};
    for (uint32_t i = 0; i < inventory->counts.count; i++) {
        struct tally tally = {inventory->counts.items[i],
                              capture_reader_probe(inventory->reader, i)};
        if (tally.count > 0 || lists_all)
            page->out->failed |= !VECTOR_PUSH(&tallies, tally);
    }
    VECTOR_SORT(&tallies, compare_tallies);
    buffer_printf(page->out, "\n%10s  PROBE\n", "EVENTS");
    VECTOR_EACH(tally, &tallies)
        add_probe(page, tally);
    if (tallies.count < inventory->counts.count)
        buffer_printf(page->out, "%10d  %zu more, which --all lists\n", 0,
                      inventory->counts.count - tallies.count);
    VECTOR_FREE(&tallies);
}

void info_as_text(const struct inventory *inventory, bool lists_all, struct buffer *out)
{
    struct page page = {inventory, capture_reader_info(inventory->reader),
                        capture_reader_status(inventory->reader), .out = out};
    add_origin(&page);
    add_totals(&page);
    add_edits(&page);
    add_program(&page);
    add_probes(&page, lists_all);
    buffer_free(&page.row);
}
