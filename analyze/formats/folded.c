/* Folded stacks, as flamegraph.pl and speedscope read them: "main;work;read 12". */
#include <inttypes.h>

#include "analyze/formats/formats.h"
#include "analyze/formats/paths.h"

static void add_name(const char *name, struct buffer *line)
{
    for (const char *at; (at = strchr(name, ';')); name = at + 1) {
        buffer_add(line, name, (size_t)(at - name));
        buffer_add_string(line, "\\073");
    }
    buffer_add_string(line, name);
}

static void write_line(const struct format_input *input, const struct path *path,
                       struct buffer *out)
{
    for (uint32_t i = 0; i < path->length; i++) {
        if (i > 0)
            buffer_add_char(out, ';');
        add_name(label_text(input->results->labels, path->labels[i]), out);
    }
    if (input->before)
        buffer_printf(out, " %" PRId64, path->values[PATH_BEFORE]);
    buffer_printf(out, " %" PRId64 "\n", path->values[PATH_AFTER]);
}

void format_draw_folded(const struct format_input *input, struct buffer *out)
{
    struct paths paths;

    out->failed |= !paths_collect(&paths, input->results, input->before);
    for (size_t i = 0; i < paths.all.count && !out->failed; i++) {
        write_line(input, &paths.all.items[i], out);
        format_drain(input, out);
    }
    paths_free(&paths);
}
