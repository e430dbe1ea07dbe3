/* A flame graph as an <svg> element, which stands alone or goes into a page. */
#ifndef ANALYZE_FORMATS_FLAME_H
#define ANALYZE_FORMATS_FLAME_H

#include "analyze/formats/tree.h"

enum {
    FLAME_MOST_SEARCHED = 200000 /* nodes of a tree; each costs the picture some ten bytes */
};

struct flame_options {
    const char *title, *unit; /* plain text; either may be "" */
    bool is_time;             /* amounts are nanoseconds */
    bool stands_alone;        /* so it carries the style and the script */
    size_t most_drawn;
};

void flame_write(const struct tree *tree, const struct flame_options *options, struct buffer *out);

/* For a page: its style, and a script that defines flameGraph(svg). */
const char *flame_style(void);
const char *flame_script(void);

#endif
