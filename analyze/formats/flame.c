/*
 * Each frame is a nested <svg> placed in percent. So the picture fits any width, and the viewer
 * cuts names to their boxes, with no script and no guess at the font. Frames are written parent
 * first, which lets the script rebuild the tree from their depths.
 *
 * Only the widest frames are drawn, but a search must count the others too. So a frame lists its
 * undrawn descendants in `data-rest`, parent first, as a depth, a name and an amount for each. The
 * name is the number of a line in <metadata>.
 */
#include "analyze/formats/flame.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/formats/formats.h"
#include "base/escape.h"
#include "base/units.h"
#include "flame_assets.h"

enum {
    ROW_HEIGHT = 18,
    BAR_HEIGHT = 62, /* of the title, the search box and the status line */
    LONGEST_NAME = 240,
    MOST_FRAMES_ALONE = 20000,
};

/* Narrower boxes, in percent, get their text from the script once a zoom has widened them. */
static const double NARROWEST_WITH_TEXT = 1.5;

struct drawing {
    const struct tree *tree;
    const struct flame_options *options;
    double whole, too_narrow;
    struct buffer *out;
    struct interner names;
};

struct visit {
    uint32_t node;
    double left;
};

const char *flame_style(void)
{
    return flame_css;
}

const char *flame_script(void)
{
    return flame_js;
}

static void add_text(const char *text, struct buffer *out)
{
    size_t size = strnlen(text, LONGEST_NAME);

    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    escape_markup(out, text, size);
    buffer_add_string(out, text[size] ? "..." : "");
}

static void add_change_color(const struct tree_node *node, struct buffer *out)
{
    double before = (double)node->total[PATH_BEFORE], after = (double)node->total[PATH_AFTER];
    double change = (after - before) / fmax(fmax(before, after), 1);

    buffer_printf(out, "hsl(%d,%.0f%%,%.0f%%)", change > 0 ? 4 : 214, 85 * sqrt(fabs(change)),
                  90 - 24 * fabs(change));
}

/* The hue says what kind of code it is. The rest follows the name, to tell neighbours apart. */
static void add_kind_color(enum label_kind kind, const char *name, struct buffer *out)
{
    unsigned hash = 0;

    for (; *name; name++)
        hash = (hash * 31 + (unsigned char)*name) % 65521;

    unsigned hue = hash % 32, lightness = 68 + hash / 32 % 10;
    if (kind == LABEL_KERNEL_FRAME)
        buffer_printf(out, "hsl(%u,62%%,%u%%)", 188 + hue, lightness + 2);
    else if (kind == LABEL_JIT_FRAME)
        buffer_printf(out, "hsl(%u,50%%,%u%%)", 100 + hue, lightness);
    else if (kind == LABEL_USER_FRAME)
        buffer_printf(out, "hsl(%u,90%%,%u%%)", 14 + hue, lightness);
    else
        buffer_add_string(out, "#d3d8e0");
}

static void add_amounts(const struct drawing *drawing, const struct tree_node *node)
{
    int64_t before = node->total[PATH_BEFORE], after = node->total[PATH_AFTER];
    const char *unit = drawing->options->unit;

    if (drawing->options->is_time)
        buffer_printf(drawing->out, "%s, %.2f%%", units_duration_text((uint64_t)after).text,
                      100 * tree_width(node) / drawing->whole);
    else if (!drawing->tree->compares)
        buffer_printf(drawing->out, "%" PRId64 "%s%s, %.2f%%", after, unit[0] ? " " : "", unit,
                      100 * tree_width(node) / drawing->whole);
    else if (before == 0)
        buffer_printf(drawing->out, "0 before, %" PRId64 " after, new", after);
    else
        buffer_printf(drawing->out, "%" PRId64 " before, %" PRId64 " after, %+.1f%%", before, after,
                      100 * (double)(after - before) / (double)before);
}

static uint32_t name_number(struct drawing *drawing, const struct tree_node *node)
{
    const char *name = label_text(drawing->tree->labels, node->label);
    uint32_t number = interner_add(&drawing->names, name, strlen(name));

    drawing->out->failed |= number == INTERNER_NONE;
    return number;
}

static void add_undrawn(struct drawing *drawing, const struct tree_node *frame)
{
    const struct tree_node *nodes = drawing->tree->nodes.items, *node = frame;
    VECTOR(uint32_t) pending = {0};
    struct buffer *out = drawing->out;

    for (const char *separator = " data-rest=\"";; separator = " ") {
        for (uint32_t i = node->first_child; i < node->first_child + node->child_count; i++)
            if (tree_width(&nodes[i]) > 0 && tree_width(&nodes[i]) <= drawing->too_narrow)
                out->failed |= !VECTOR_PUSH(&pending, i);
        if (pending.count == 0)
            break;
        node = &nodes[pending.items[--pending.count]];
        buffer_printf(out, "%s%" PRIu32 " %" PRIu32 " %.0f", separator, node->depth - frame->depth,
                      name_number(drawing, node), tree_width(node));
    }
    buffer_add_string(out, node == frame ? "" : "\"");
    VECTOR_FREE(&pending);
}

static void write_frame(struct drawing *drawing, const struct tree_node *node, double left)
{
    const char *name = label_text(drawing->tree->labels, node->label);
    double width = node->depth == 0 ? 100 : 100 * tree_width(node) / drawing->whole;
    struct buffer *out = drawing->out;

    buffer_printf(out, "<svg x=\"%.9g%%\" y=\"%" PRIu32 "\" width=\"%.6g%%\" height=\"%d\"",
                  100 * left / drawing->whole, node->depth * ROW_HEIGHT, width, ROW_HEIGHT);
    if (strnlen(name, LONGEST_NAME + 1) > LONGEST_NAME)
        buffer_printf(out, " data-name=\"%" PRIu32 "\"", name_number(drawing, node));
    add_undrawn(drawing, node);
    buffer_add_string(out, "><title>");
    add_text(name, out);
    buffer_add_char(out, '\n');
    add_amounts(drawing, node);
    buffer_add_string(out, "</title><rect width=\"100%\" height=\"100%\" fill=\"");
    if (drawing->tree->compares)
        add_change_color(node, out);
    else
        add_kind_color(label_kind(drawing->tree->labels, node->label), name, out);
    buffer_add_string(out, "\"/>");
    if (width >= NARROWEST_WITH_TEXT) {
        const char *tick = strchr(name, '`');
        buffer_add_string(out, "<text x=\"4\" y=\"13\">");
        add_text(tick && tick[1] != '[' ? tick + 1 : name, out);
        buffer_add_string(out, "</text>");
    }
    buffer_add_string(out, "</svg>\n");
}

static bool write_frames(struct drawing *drawing)
{
    const struct tree *tree = drawing->tree;
    VECTOR(struct visit) visits = {0};
    bool ok = VECTOR_PUSH(&visits, (struct visit){0});

    while (ok && visits.count > 0) {
        struct visit visit = visits.items[--visits.count];
        const struct tree_node *node = &tree->nodes.items[visit.node];
        write_frame(drawing, node, visit.left);

        double left = visit.left;
        for (uint32_t i = 0; i < node->child_count; i++)
            left += tree_width(&tree->nodes.items[node->first_child + i]);
        for (uint32_t i = node->child_count; ok && i-- > 0;) {
            double width = tree_width(&tree->nodes.items[node->first_child + i]);
            left = fmax(left - width, 0);
            ok = width <= drawing->too_narrow ||
                 VECTOR_PUSH(&visits, (struct visit){node->first_child + i, left});
        }
    }
    VECTOR_FREE(&visits);
    return ok;
}

static uint32_t row_count(const struct drawing *drawing)
{
    uint32_t depth = 0;

    VECTOR_EACH(node, &drawing->tree->nodes)
        if (tree_width(node) > drawing->too_narrow)
            depth = MAX_OF(depth, node->depth);
    return depth + 1;
}

static void write_bar(const struct drawing *drawing)
{
    struct buffer *out = drawing->out;

    buffer_add_string(out, "<text class=\"heading\" x=\"4\" y=\"24\">");
    add_text(drawing->options->title, out);
    buffer_add_string(out, "</text>\n<text class=\"status\" x=\"4\" y=\"52\">");
    buffer_add_string(out, drawing->tree->compares
                               ? "Red has grown and blue has shrunk. Width is before plus after."
                               : "Orange is user code, blue the kernel, green generated code.");
    buffer_add_string(out, " Click a frame to zoom.");
    if (drawing->too_narrow > 0)
        buffer_add_string(out, " The narrowest frames are left out.");
    buffer_add_string(out, "</text>\n");
}

static void write_names(const struct drawing *drawing)
{
    buffer_printf(drawing->out, "<metadata data-whole=\"%.0f\"%s>", drawing->whole,
                  drawing->tree->too_narrow > 0 ? " data-partial=\"\"" : "");
    VECTOR_EACH(name, &drawing->names.entries) {
        escape_markup(drawing->out, name->bytes, name->size);
        buffer_add_char(drawing->out, '\n');
    }
    buffer_add_string(drawing->out, "</metadata>\n");
}

static int widest_first(const void *left, const void *right)
{
    return COMPARE(*(const double *)right, *(const double *)left);
}

static bool find_too_narrow(struct drawing *drawing)
{
    VECTOR(double) widths = {0};
    bool ok = true;

    VECTOR_EACH(node, &drawing->tree->nodes)
        ok = ok &&
             (tree_width(node) <= drawing->too_narrow || VECTOR_PUSH(&widths, tree_width(node)));
    VECTOR_SORT(&widths, widest_first);
    if (widths.count > drawing->options->most_drawn)
        drawing->too_narrow = widths.items[drawing->options->most_drawn];
    VECTOR_FREE(&widths);
    return ok;
}

void flame_write(const struct tree *tree, const struct flame_options *options, struct buffer *out)
{
    struct drawing drawing = {tree, options, fmax(tree_width(tree->nodes.items), 1),
                              tree->too_narrow, .out = out};

    out->failed |= !find_too_narrow(&drawing);
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" width=\"100%%\" "
                  "height=\"%" PRIu32 "\">\n",
                  BAR_HEIGHT + row_count(&drawing) * ROW_HEIGHT);
    if (options->stands_alone)
        buffer_printf(out, "<style><![CDATA[\n%s:root { background: #fff; }\n]]></style>\n",
                      flame_css);
    write_bar(&drawing);
    buffer_printf(out, "<g class=\"frames\" transform=\"translate(0 %d)\">\n", BAR_HEIGHT);
    if (!write_frames(&drawing))
        out->failed = true;
    buffer_add_string(out, "</g>\n");
    write_names(&drawing);
    interner_free(&drawing.names);
    if (options->stands_alone)
        buffer_printf(out,
                      "<script><![CDATA[\n%sflameGraph(document.documentElement);\n]]></script>\n",
                      flame_js);
    buffer_add_string(out, "</svg>\n");
}

void format_draw_flame_graph(const struct format_input *input, struct buffer *out)
{
    struct tree tree;

    if (tree_build(&tree, input->results, input->before, FLAME_MOST_SEARCHED))
        flame_write(&tree,
                    &(struct flame_options){input->title, "", .stands_alone = true,
                                            .most_drawn = MOST_FRAMES_ALONE},
                    out);
    else
        out->failed = true;
    if (tree.negative_count > 0)
        note(input->notes, "a negative sum has no width, so %zu %s left out", tree.negative_count,
             tree.negative_count == 1 ? "row is" : "rows are");
    tree_free(&tree);
}
