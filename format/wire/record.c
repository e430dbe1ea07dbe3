#include "format/wire/record.h"

static uint64_t get_number(const char *at, size_t size)
{
    uint32_t narrow;
    uint64_t wide;
    if (size == 1)
        return (uint8_t)*at;
    if (size == sizeof narrow) {
        memcpy(&narrow, at, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, at, sizeof wide);
    return wide;
}

static void set_number(char *at, size_t size, uint64_t value)
{
    uint32_t narrow = (uint32_t)value;
    if (size == 1)
        *at = (char)value;
    else if (size == sizeof narrow)
        memcpy(at, &narrow, sizeof narrow);
    else
        memcpy(at, &value, sizeof value);
}

static const char *get_pointer(const char *at)
{
    const char *pointer;
    memcpy((void *)&pointer, at, sizeof pointer);
    return pointer;
}

static void set_pointer(char *at, const void *pointer)
{
    memcpy(at, (const void *)&pointer, sizeof pointer);
}

/* Puts the length of everything from `start` before it. */
static void insert_length(struct buffer *out, size_t start)
{
    char prefix[VARINT_MAX_SIZE];
    size_t length = out->size - start, size = store_varint(prefix, length);
    if (!buffer_reserve(out, size))
        return;
    memmove(out->data + start + size, out->data + start, length);
    memcpy(out->data + start, prefix, size);
    out->size += size;
}

static void put_string(struct buffer *out, const char *text, bool is_optional)
{
    size_t size = text ? strlen(text) : 0;
    put_varint(out, size + (is_optional && text));
    buffer_add(out, text, size);
}

static uint64_t put_item(struct buffer *out, const struct schema *schema, const char *item);

/* Returns the number of list items, at any depth. */
static uint64_t put_member(struct buffer *out, const struct wire_member *member, const char *item)
{
    const char *at = item + member->offset;
    size_t count = member->count_size ? get_number(item + member->count_offset, member->count_size)
                                      : member->size;
    uint64_t items = 0;
    switch (member->type) {
    case MEMBER_UNSIGNED:
        put_varint(out, get_number(at, member->size));
        break;
    case MEMBER_SIGNED: {
        uint64_t sign = UINT64_C(1) << (8 * member->size - 1);
        put_varint(out, zigzag((get_number(at, member->size) ^ sign) - sign));
        break;
    }
    case MEMBER_STRING:
    case MEMBER_OPTIONAL_STRING:
        put_string(out, get_pointer(at), member->type == MEMBER_OPTIONAL_STRING);
        break;
    case MEMBER_BYTES:
        put_sized(out, get_pointer(at), count);
        break;
    case MEMBER_INLINE_BYTES:
        put_sized(out, at, count);
        break;
    case MEMBER_INLINE_LIST:
    case MEMBER_LIST:
        at = member->type == MEMBER_LIST ? get_pointer(at) : at;
        put_varint(out, count);
        for (size_t i = 0; i < count; i++)
            items += 1 + put_item(out, member->items, at + i * member->items->size);
        break;
    }
    return items;
}

static uint64_t put_item(struct buffer *out, const struct schema *schema, const char *item)
{
    size_t start = out->size;
    uint64_t items = 0;
    for (size_t i = 0; i < schema->member_count; i++)
        items += put_member(out, &schema->members[i], item);
    if (!schema->is_bare)
        insert_length(out, start);
    return items;
}

uint64_t record_put(struct buffer *out, enum record_kind kind, const void *item)
{
    size_t start = out->size;
    put_varint(out, (uint64_t)kind << 1 | !record_schemas[kind].may_be_ignored);
    uint64_t items = put_item(out, &record_schemas[kind], item);
    return record_schemas[kind].weight + (out->size - start) + LIST_ITEM_WEIGHT * items;
}

enum parse_result record_take(struct cursor *cursor, struct wire_record *record)
{
    uint64_t tag = take_varint(cursor), kind = tag >> 1;
    record->payload = take_sized(cursor);
    record->kind = kind < RECORD_KINDS ? (enum record_kind)kind : 0;
    if (cursor->failed)
        return PARSE_MALFORMED;
    return record->kind == 0 && (tag & 1) ? PARSE_TOO_NEW : PARSE_OK;
}

struct parser {
    struct arena *arena;
    uint64_t allowance;
    bool out_of_memory;
    struct cursor payload;
    char *copy; /* of the payload, once a string is met */
};

static bool spend(struct parser *parser, uint64_t weight)
{
    if (weight > parser->allowance)
        return false;
    parser->allowance -= weight;
    return true;
}

static bool keep_bytes(struct parser *parser, struct cursor bytes, char *at)
{
    const void *copy = bytes.left ? arena_copy(parser->arena, bytes.at, bytes.left) : "";
    set_pointer(at, copy);
    parser->out_of_memory |= !copy;
    return copy && !bytes.failed;
}

/* One copy holds all of a record's strings. Each ends in place of the varint that follows it. */
static inline bool keep_string(struct parser *parser, struct cursor bytes, char *at)
{
    set_pointer(at, "");
    if (bytes.left == 0)
        return !bytes.failed;
    if (!parser->copy)
        parser->copy = arena_copy(parser->arena, parser->payload.at, parser->payload.left);
    if (!parser->copy) {
        parser->out_of_memory = true;
        return false;
    }
    char *text = parser->copy + (bytes.at - parser->payload.at);
    text[bytes.left] = '\0';
    set_pointer(at, text);
    return true;
}

static bool parse_item(struct parser *parser, struct cursor *cursor, const struct schema *schema,
                       char *item);

static bool parse_list(struct parser *parser, struct cursor *cursor,
                       const struct wire_member *member, uint64_t count, char *at)
{
    const struct schema *schema = member->items;
    if (count == 0)
        return true;
    if (count > cursor->left || !spend(parser, LIST_ITEM_WEIGHT * count))
        return false;
    char *items = at;
    if (member->type == MEMBER_LIST) {
        items = arena_array(parser->arena, (size_t)count, schema->size);
        set_pointer(at, items);
        parser->out_of_memory |= !items;
    }
    for (size_t i = 0; items && i < count; i++) {
        struct cursor part = schema->is_bare ? *cursor : take_sized(cursor);
        if (!parse_item(parser, schema->is_bare ? cursor : &part, schema, items + i * schema->size))
            return false;
    }
    return items != NULL;
}

static inline bool keep_number(const struct wire_member *member, uint64_t stored, uint64_t value,
                               char *item)
{
    size_t size = member->size;
    set_number(item + member->offset, size, value);
    return size == sizeof stored || stored >> 8 * size == 0;
}

/* Every member starts with a varint, and one that is absent is as if that were 0. */
static bool parse_member(struct parser *parser, struct cursor *cursor,
                         const struct wire_member *member, uint64_t first, char *item)
{
    char *at = item + member->offset;
    if (member->count_size)
        set_number(item + member->count_offset, member->count_size, first);
    switch (member->type) {
    case MEMBER_UNSIGNED:
    case MEMBER_STRING:
        break; /* parse_item() takes these itself */
    case MEMBER_SIGNED:
        return keep_number(member, first, unzigzag(first), item);
    case MEMBER_OPTIONAL_STRING:
        return first == 0 || keep_string(parser, take_bytes(cursor, first - 1), at);
    case MEMBER_BYTES:
        return keep_bytes(parser, take_bytes(cursor, first), at);
    case MEMBER_INLINE_BYTES: {
        if (first > member->size)
            return false;
        struct cursor bytes = take_bytes(cursor, first);
        memcpy(at, bytes.at, bytes.left);
        return true;
    }
    case MEMBER_INLINE_LIST:
    case MEMBER_LIST:
        return parse_list(parser, cursor, member, first, at);
    }
    return false;
}

/* For numbers and strings, which most members are, the cursor stays in registers. */
static bool parse_item(struct parser *parser, struct cursor *cursor, const struct schema *schema,
                       char *item)
{
    struct cursor rest = *cursor;
    bool is_bare = schema->is_bare;
    for (const struct wire_member *member = schema->members, *end = member + schema->member_count;
         member < end; member++) {
        uint64_t first = rest.left > 0 || is_bare ? take_varint(&rest) : 0;
        if (member->limit && first > member->limit)
            return false;
        bool ok;
        if (member->type == MEMBER_UNSIGNED) {
            ok = keep_number(member, first, first, item);
        } else if (member->type == MEMBER_STRING) {
            ok = keep_string(parser, take_bytes(&rest, first), item + member->offset);
        } else {
            *cursor = rest;
            ok = parse_member(parser, cursor, member, first, item);
            rest = *cursor;
        }
        if (!ok)
            return false;
    }
    *cursor = rest;
    return !rest.failed;
}

enum parse_result record_parse(const struct wire_record *record, void *item, struct arena *arena,
                               uint64_t *allowance)
{
    const struct schema *schema = &record_schemas[record->kind];
    struct parser parser = {arena, *allowance, .payload = record->payload};
    struct cursor payload = record->payload;
    memset(item, 0, schema->size);
    bool ok = spend(&parser, schema->weight + payload.left) &&
              parse_item(&parser, &payload, schema, item);
    *allowance = parser.allowance;
    if (parser.out_of_memory)
        return PARSE_NO_MEMORY;
    return ok ? PARSE_OK : PARSE_MALFORMED;
}
