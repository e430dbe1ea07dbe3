/*
 * The structs of model.h as bytes. One table per struct lists its members in their stored order,
 * and drives both directions. A later release may only add members at a table's end: a reader
 * ignores those that it does not know, and takes those that are absent as zero or empty.
 */
#ifndef FORMAT_WIRE_RECORD_H
#define FORMAT_WIRE_RECORD_H

#include "base/arena.h"
#include "format/model.h"
#include "format/wire/chunk.h"

enum record_kind {
    RECORD_THREAD = 1,
    RECORD_BLOB,
    RECORD_STACK,
    RECORD_FILE,
    RECORD_SYMBOL,
    RECORD_MAPPING,
    RECORD_PROBE,
    RECORD_INFO,
    RECORD_LOSS,
    RECORD_FUNCTION,
    RECORD_KINDS,
};

enum {
    LIST_ITEM_WEIGHT = 24,
};

static inline bool record_is_definition(enum record_kind kind)
{
    return kind <= RECORD_MAPPING || kind == RECORD_FUNCTION;
}

enum member_type {
    MEMBER_UNSIGNED,
    MEMBER_SIGNED,
    MEMBER_STRING,
    MEMBER_OPTIONAL_STRING,
    MEMBER_BYTES,        /* a pointer and a count */
    MEMBER_INLINE_BYTES, /* an array, with a count or always full */
    MEMBER_INLINE_LIST,  /* an array and a count */
    MEMBER_LIST,         /* a pointer and a count */
};

struct wire_member {
    enum member_type type;
    uint16_t offset, size;
    uint16_t count_offset, count_size;
    uint64_t limit; /* of the value or the count; 0 for whatever fits */
    const struct schema *items;
};

struct schema {
    const struct wire_member *members;
    size_t member_count;
    size_t size;         /* of the struct */
    bool is_bare;        /* as a list item it has no length, and so can never grow */
    uint32_t weight;     /* besides its bytes and list items */
    uint32_t first_id;   /* of a definition */
    bool may_be_ignored; /* by a reader that does not know the kind */
};

extern const struct schema record_schemas[RECORD_KINDS];

/* Room for a record of any kind that makes a definition. */
union definition {
    struct capture_thread thread;
    struct capture_blob blob;
    struct capture_stack stack;
    struct capture_file file;
    struct capture_symbol symbol;
    struct capture_mapping mapping;
    struct capture_function function;
};

/* Appends the record with its tag and length, and returns its weight. */
uint64_t record_put(struct buffer *out, enum record_kind kind, const void *item);

struct wire_record {
    enum record_kind kind; /* 0 if it is unknown and may be ignored */
    struct cursor payload;
};

enum parse_result record_take(struct cursor *cursor, struct wire_record *record);

/* Fills `item`, whose strings and lists go into the arena. Takes its weight off `*allowance`. */
enum parse_result record_parse(const struct wire_record *record, void *item, struct arena *arena,
                               uint64_t *allowance);

/* Whether the files and functions that a definition names have ids below these counts. */
bool definition_is_valid(enum record_kind kind, const void *item, size_t file_count,
                         size_t function_count);

/* Whether its counts are within limits, and its arguments and fields name fields that fit. */
bool probe_is_valid(const struct capture_probe *probe);

#endif
