#ifndef ANALYZE_ENGINE_SUBROUTINES_JSON_H
#define ANALYZE_ENGINE_SUBROUTINES_JSON_H

#include "analyze/engine/subroutines/span.h"

/*
 * The value that a selector such as "rows[2].name" names, or NO_SPAN. A string loses its quotes
 * and keeps its escapes; anything else is given as written. The document is read only as far as
 * that value, so one that strsize cut short still answers for its beginning.
 */
struct span json_select(struct span document, struct span selector);

#endif
