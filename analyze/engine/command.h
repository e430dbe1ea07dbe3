#ifndef ANALYZE_ENGINE_COMMAND_H
#define ANALYZE_ENGINE_COMMAND_H

#include "analyze/print/printer.h"

/*
 * Appends the shell command of a system() action. The format, numbers and string literals are the
 * program's own and go in as they are. Any other text may have been traced, and reaches the command
 * as the value of a shell variable, which the shell never reads as syntax:
 *
 *     system("ls -l %s", path)    becomes    dt_1='a; b'; ls -l "${dt_1}"
 */
void command_compose(struct printer *printer, const struct d_node *action,
                     const struct print_value *values, struct buffer *out);

#endif
