/*
 * Defines in the current segment only what its frames need: for each frame, its file, the function
 * that it lies in, and its mapping. What has been defined is remembered, so that it is not
 * repeated. If memory for that runs out, the only cost is a repeated definition.
 */
#ifndef RECORD_STACKS_EMBED_H
#define RECORD_STACKS_EMBED_H

#include "base/map.h"
#include "record/bpf/probe.h"
#include "symbolize/spaces.h"
#include "symbolize/symbol_table.h"

/* What has been defined of one file in one segment. In a zeroed one, nothing has. */
struct embedded_file {
    uint64_t segment;
    uint32_t id;
    uint64_t since;                        /* the time of the file's edition, if it has several */
    struct map offsets, symbols, mappings; /* sets */
    struct space named;                    /* the addresses of generated code that have a symbol */
};

/* Whether the current segment has the file. If not, embed_file() must come before the rest. */
bool embedded_file_is_current(const struct embedded_file *file, const struct finishing *event);
void embed_file(struct embedded_file *file, const struct capture_file *definition,
                struct finishing *event);

/* True if the offset is new to this segment, so that its symbol has yet to be looked up. */
bool embedded_file_add_offset(struct embedded_file *file, uint64_t offset);

/* `offset` is where the symbol starts in the file. */
void embed_symbol(struct embedded_file *file, const struct symbol *symbol, uint64_t offset,
                  struct finishing *event);

/* The same for a file that is known only by its id. */
void embed_symbol_of(uint32_t file, const struct symbol *symbol, uint64_t offset,
                     struct capture_writer *writer);

/*
 * For generated code, whose addresses are used again for other functions. Where the symbol would
 * contradict an earlier one, the file starts a new edition, with an id of its own.
 */
void embed_changing_symbol(struct embedded_file *file, const struct capture_file *definition,
                           const struct symbol *symbol, struct finishing *event);

/* Defines a mapping of the file, once for each segment. The caller need not set its `file`. */
void embed_mapping(struct embedded_file *file, struct capture_mapping mapping,
                   struct finishing *event);

void embedded_file_free(struct embedded_file *file);

#endif
