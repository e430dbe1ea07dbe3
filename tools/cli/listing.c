#include "tools/cli/listing.h"

#include "base/escape.h"

static void add_column(struct buffer *out, const char *text, size_t width)
{
    size_t size = strlen(text);
    buffer_fill(out, ' ', 1 + (size < width ? width - size : 0));
    escape_line(out, text, size);
}

/* A kernel has over a hundred thousand probes, and printf would take a third of the time. */
static void add_id(struct buffer *out, uint32_t id)
{
    char digits[10];
    char *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + id % 10);
    while ((id /= 10) > 0);
    while (end - first < 5)
        *--first = ' ';
    buffer_add(out, first, (size_t)(end - first));
}

static void add_names(struct buffer *out, const struct capture_probe *probe)
{
    add_column(out, probe->provider, 10);
    add_column(out, probe->module, 17);
    add_column(out, probe->function, 33);
    add_column(out, probe->name, 0);
    buffer_add_char(out, '\n');
}

void cli_listing_header(struct buffer *out)
{
    static const struct capture_probe titles = {
        .provider = "PROVIDER", .module = "MODULE", .function = "FUNCTION", .name = "NAME"};
    buffer_add_string(out, "   ID");
    add_names(out, &titles);
}

void cli_listing_row(struct buffer *out, const struct capture_probe *probe, bool verbose)
{
    add_id(out, probe->id);
    add_names(out, probe);
    if (!verbose)
        return;
    buffer_add_string(out, "\n\tArgument Types\n");
    for (uint32_t i = 0; i < probe->argument_count; i++) {
        buffer_printf(out, "\t\targs[%u]:", i);
        add_column(out, probe->arguments[i].type, 0);
        buffer_add_char(out, '\n');
    }
    buffer_add_string(out, probe->argument_count ? "\n" : "\t\tNone\n\n");
}
