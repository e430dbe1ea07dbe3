/*
 * Puts into the current segment what its frames need and no more: the file, the one function and
 * the one mapping of each. Memory that runs out here costs a repeated definition, nothing else.
 */
#ifndef RECORD_STACKS_EMBED_H
#define RECORD_STACKS_EMBED_H

#include "base/map.h"
#include "record/bpf/probe.h"
#include "symbolize/symbol_table.h"

struct address_range {
    uint64_t start, end;
};

/* What a segment has of one file. A zeroed one has nothing. */
struct embedded_file {
    uint64_t segment;
    uint32_t id;
    uint64_t since;                        /* the time of the file's edition, if it has several */
    struct map offsets, symbols, mappings; /* sets */
    VECTOR(struct address_range) named;    /* only of generated code */
};

/* Whether the current segment has the file. If not, embed_file() must come before the rest. */
bool embedded_file_is_current(const struct embedded_file *file, const struct finishing *event);
void embed_file(struct embedded_file *file, const struct capture_file *definition,
                struct finishing *event);

/* True the first time that the segment is asked about this offset. */
bool embedded_file_meet(struct embedded_file *file, uint64_t offset);

/* `offset` is where the symbol starts in the file. */
void embed_symbol(struct embedded_file *file, const struct symbol *symbol, uint64_t offset,
                  struct finishing *event);

/*
 * For generated code, whose addresses are used again for other functions. Where the symbol would
 * contradict an earlier one, the file starts a new edition, with an id of its own.
 */
void embed_changing_symbol(struct embedded_file *file, const struct capture_file *definition,
                           const struct symbol *symbol, struct finishing *event);

/* Sets the mapping's `file`. */
void embed_mapping(struct embedded_file *file, struct capture_mapping mapping,
                   struct finishing *event);

void embedded_file_free(struct embedded_file *file);

#endif
