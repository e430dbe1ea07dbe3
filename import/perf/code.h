/* The files of code that a perf.data maps, and the names of the frames in them. */
#ifndef IMPORT_PERF_CODE_H
#define IMPORT_PERF_CODE_H

#include "base/notes.h"
#include "format/writer.h"
#include "import/perf/record.h"
#include "symbolize/local.h"
#include "symbolize/spaces.h"

/* An address space, and the id that the capture knows it by. */
struct import_space {
    uint64_t id;
    const struct space *mappings; /* NULL if nothing was mapped */
};

/* Set the first three, and zero the rest. */
struct import_code {
    const struct perf_header *header;
    const char *root, *kallsyms; /* either may be NULL */

    struct space kernel;
    const char *anchor; /* a kernel symbol, and where it was */
    uint64_t anchor_address;
    struct local_names *kernel_names;

    struct interner keys;
    VECTOR(struct import_file *) files; /* by the number of a key */
    struct map defined;                 /* what the writer's segment has been told */
    uint64_t segment;
    struct arena arena;
    bool out_of_memory;
};

/* Adds a record's mapping to the process `pid`, or to the kernel's space if it is the kernel's. */
void import_code_map(struct import_code *code, struct spaces *spaces, uint32_t pid,
                     const struct perf_record *record);

/* Defines in the capture all that it takes to name the address. */
struct capture_frame import_code_frame(struct import_code *code, struct capture_writer *writer,
                                       struct import_space space, uint64_t address, bool is_return);

/* Walks a sample's copy of its stack, by the rules in this machine's files. */
enum capture_stack_end import_code_unwind(struct import_code *code, struct import_space space,
                                          const struct perf_record *sample,
                                          uint64_t addresses[CAPTURE_MAX_FRAMES], uint32_t *depth);

/* Says which files had frames in them and no names. */
void import_code_report(const struct import_code *code, const struct notes *notes);

void import_code_free(struct import_code *code);

#endif
