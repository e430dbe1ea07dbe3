/* The subroutines that find a part of a string. Results point into the argument. */
#ifndef ANALYZE_ENGINE_SUBROUTINES_SEARCH_H
#define ANALYZE_ENGINE_SUBROUTINES_SEARCH_H

#include <stdint.h>

#include "analyze/engine/subroutines/span.h"

/* As in Perl: a start outside the string is moved to its nearer end; -1 means absent. */
int64_t search_index(struct span text, struct span wanted, int64_t start);
int64_t search_rindex(struct span text, struct span wanted, int64_t start);

/* A negative start counts from the end; a negative length leaves that many off the end. */
struct span search_substr(struct span text, int64_t start, int64_t length);

/* These give NO_SPAN when there is no match. */
struct span search_strchr(struct span text, char wanted);
struct span search_strrchr(struct span text, char wanted);
struct span search_strstr(struct span text, struct span wanted);

/* Takes the next token off the front of `rest`. Unlike C's, it leaves the delimiter after it. */
struct span search_token(struct span *rest, struct span delimiters);

#endif
