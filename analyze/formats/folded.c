/* Folded stacks, as flamegraph.pl and speedscope read them: "main;work;read 12". */
#include <inttypes.h>

#include "analyze/formats/formats.h"
#include "analyze/formats/tree.h"

/* A node still to be written, and how much of the line is its parent's. */
struct visit {
    uint32_t node;
    size_t prefix_size;
};

static void add_name(const char *name, struct buffer *line)
{
    if (line->size > 0)
        buffer_add_char(line, ';');
    for (const char *at; (at = strchr(name, ';')); name = at + 1) {
        buffer_add(line, name, (size_t)(at - name));
        buffer_add_string(line, "\\073");
    }
    buffer_add_string(line, name);
}

static void write_line(const struct tree *tree, const struct tree_node *node,
                       const struct buffer *line, struct buffer *out)
{
    if (line->data)
        buffer_add(out, line->data, line->size);
    if (tree->compares)
        buffer_printf(out, " %" PRId64, node->self[TREE_BEFORE]);
    buffer_printf(out, " %" PRId64 "\n", node->self[TREE_AFTER]);
}

static bool write_lines(const struct tree *tree, struct buffer *out)
{
    VECTOR(struct visit) visits = {0};
    struct buffer line = {0};
    bool ok = VECTOR_PUSH(&visits, (struct visit){0});

    while (ok && visits.count > 0) {
        struct visit visit = visits.items[--visits.count];
        const struct tree_node *node = &tree->nodes.items[visit.node];
        line.size = visit.prefix_size;
        if (visit.node != 0)
            add_name(label_text(tree->labels, node->label), &line);
        if (node->ends_row)
            write_line(tree, node, &line, out);
        for (uint32_t i = node->child_count; ok && i-- > 0;)
            ok =
                VECTOR_PUSH(&visits, (struct visit){tree->order[node->first_child + i], line.size});
    }
    ok &= !line.failed;
    VECTOR_FREE(&visits);
    buffer_free(&line);
    return ok;
}

void format_draw_folded(const struct format_input *input, struct buffer *out)
{
    struct tree tree;

    if (!tree_build(&tree, input->results, input->before) || !write_lines(&tree, out))
        out->failed = true;
    tree_free(&tree);
}
