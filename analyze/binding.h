/*
 * Where the value of an expression comes from at one probe.
 *
 * The ordered engine, the columnar path and the honesty checks all ask here, so they cannot
 * disagree about what a capture holds. A binding is worked out while a program is compiled or
 * checked, never while events run.
 *
 * What analyze/derive/ supplies arrives here as a field. Memory cannot, since it is found by its
 * address: the paths that a call's return has from its entry are a row of `derivations` in
 * binding.c, with ops in engine/code/derived.c. The columnar path leaves them to the ordered
 * engine.
 */
#ifndef ANALYZE_BINDING_H
#define ANALYZE_BINDING_H

#include "dlang/slice/slice.h"
#include "format/probes.h"
#include "format/reader.h"

enum binding_kind {
    BINDING_ABSENT,        /* the probe's events cannot answer */
    BINDING_CONTEXT,       /* the same source at every probe, such as the event's time or thread */
    BINDING_CONSTANT,      /* `text` if that is not NULL, else `number` */
    BINDING_FIELD,         /* `field` */
    BINDING_BY_DESCRIPTOR, /* the first of binding_files() that has the descriptor asked for */
    BINDING_BY_ADDRESS,    /* whichever field of the kind `holds` covers the address asked for */
    BINDING_DERIVED,       /* only `derivation` can answer */
};

enum derivation {
    DERIVATION_NONE,
    DERIVATION_ENTRY_PATHS, /* a system call's return sees the paths recorded at its entry */
    DERIVATION_COUNT
};

struct binding {
    enum binding_kind kind;
    const char *name; /* of the fact, for messages; NULL for memory, arguments and constants */
    enum capture_field_kind holds;
    uint32_t field;
    uint64_t number;
    const char *text;
    enum derivation derivation; /* it also stands behind a search that finds nothing */
};

/* For a built-in variable, an argument, a named fact or a member of fds[]. */
struct binding binding_of(const struct capture_probe *probe, const struct d_node *node);

/*
 * For one thing that a node needs of an event. `node` may be NULL unless the need is NEED_FACT.
 * BEGIN, END, ERROR and ticks have constants for stacks, which stand for the empty stack.
 */
struct binding binding_of_need(const struct capture_probe *probe, enum slice_need_kind need,
                               const struct d_node *node);

/* The fields that give one member of fds[] for one of the files that an event describes. */
struct file_binding {
    uint32_t descriptor, member;
};

enum {
    BINDING_MAX_FILES = CAPTURE_MAX_FIELDS / 2
};

/* `node` is a D_NODE_FILE_FACT. Returns how many files have its member. */
uint32_t binding_files(const struct capture_probe *probe, const struct d_node *node,
                       struct file_binding files[BINDING_MAX_FILES]);

/* The field with the user text that starts at the address in `address_field`, if there is one. */
uint32_t binding_text_at(const struct capture_probe *probe, uint32_t address_field);

#define BINDING_NO_ARGUMENT UINT64_MAX

/* N if the node reads user memory at an address that is plainly argN. */
uint64_t binding_addressed_argument(enum slice_need_kind need, const struct d_node *node);

/* The entry that goes with a system call's return. NULL if it is none, or that was not recorded. */
const struct capture_probe *binding_entry_of(const struct capture_reader *reader,
                                             const struct capture_probe *probe);

/* Whether the capture holds the events from which the fact is derived at this probe. */
bool derivation_is_recorded(enum derivation derivation, const struct capture_reader *reader,
                            const struct capture_probe *probe);

/* Whether a clause of the program may read the derived fact at this probe. */
bool derivation_is_read_at(enum derivation derivation, const struct d_program *program,
                           const struct capture_probe *probe);

/* Whether this probe's events must be remembered, since a clause may read the fact later. */
bool derivation_is_fed_by(enum derivation derivation, const struct d_program *program,
                          const struct capture_probe *probe);

#endif
