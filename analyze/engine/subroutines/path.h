/* The subroutines that take file names apart, by their text alone. */
#ifndef ANALYZE_ENGINE_SUBROUTINES_PATH_H
#define ANALYZE_ENGINE_SUBROUTINES_PATH_H

#include "analyze/engine/subroutines/span.h"

/* As POSIX defines them. Results point into the argument or at a constant. */
struct span path_basename(struct span path);
struct span path_dirname(struct span path);

/* Drops repeated slashes, "." and "name/..". Writes at most `path.size` bytes, and says how many.
 */
size_t path_clean(struct span path, char *cleaned);

#endif
