/* Programs that are valid D, but on Linux do not do what they seem to. */
#ifndef DLANG_WARNINGS_H
#define DLANG_WARNINGS_H

#include "dlang/compile.h"

/*
 * Notes a wildcard that takes in system calls that disagree about the argument read as a path, a
 * call that programs rarely make, and a comparison with a name or a result that cannot occur.
 */
void d_note_warnings(const struct d_program *program, const struct notes *notes);

#endif
