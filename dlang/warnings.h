/* Programs that are valid D, but on Linux do not do what they seem to. */
#ifndef DLANG_WARNINGS_H
#define DLANG_WARNINGS_H

#include "dlang/compile.h"

/*
 * Notes a wildcard that takes in system calls that disagree about the argument read as a path, a
 * call that programs rarely make, and a comparison with a name or a result that cannot occur.
 */
void d_note_warnings(const struct d_program *program, const struct notes *notes);

/* What the recorder and the analyzer say of a test of execname, given the two names. */
#define D_OTHER_THREADS_FORMAT                                                                 \
    "execname is the name of a thread, and %s has threads with other names, such as %s\n"      \
    "to test the whole process, use procname or -x execname=process; -x execname=thread says " \
    "that threads are meant"

#endif
