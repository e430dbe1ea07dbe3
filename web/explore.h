/* --explore: the viewer's page with a capture in it. */
#ifndef WEB_EXPLORE_H
#define WEB_EXPLORE_H

#include "analyze/analyze.h"
#include "base/units.h"

/* A browser holds a page's text several times over while it loads it. */
#define EXPLORE_MOST_BYTES (256 * MIB)

/* Fails for a capture that is too large, with the cut that would fit. */
bool explore_check_size(const struct analyze_capture *capture, struct capture_strings paths,
                        struct error *error);

/* Writes the page of `viewer_path`, and then every file of the capture. */
bool explore_write(const char *viewer_path, struct capture_strings paths,
                   const struct print_sink *sink, struct error *error);

#endif
