/*
 * Names of generated code that came after its frames, perhaps many segments later. They are looked
 * for when the first file of generated code is read, so other captures pay nothing.
 */
#ifndef FORMAT_READ_LATE_H
#define FORMAT_READ_LATE_H

#include "base/interner.h"
#include "format/model.h"

struct late_file {
    VECTOR(struct capture_symbol) symbols; /* their `file` means nothing */
};

/* Zeroed, it has not looked yet. */
struct late_names {
    bool has_looked;
    struct interner keys;           /* a path and an edition */
    VECTOR(struct late_file) files; /* by the number of the key */
    uint64_t size;                  /* of the symbols */
    uint64_t given;                 /* symbols, in this pass over the capture */
};

struct capture_reader;

/* What came later for a file of generated code, or NULL. A pipe has nothing later to look at. */
const struct late_file *late_names_find(struct capture_reader *reader,
                                        const struct capture_file *file);

void late_names_free(struct late_names *names);

#endif
