#include "dlang/typing/btf.h"

#include <string.h>

#include "base/hash.h"

enum {
    TYPE_HEAD_SIZE = 12,
    MAX_NAME = 200,
};

/* The 32-bit words after a type's head: a fixed number, and some for each of its items. */
static const struct {
    uint8_t fixed, each;
} tails[D_BTF_KIND_COUNT] = {
    [D_BTF_INT] = {1, 0},      [D_BTF_ARRAY] = {3, 0},   [D_BTF_STRUCT] = {0, 3},
    [D_BTF_UNION] = {0, 3},    [D_BTF_ENUM] = {0, 2},    [D_BTF_PROTOTYPE] = {0, 2},
    [D_BTF_VARIABLE] = {1, 0}, [D_BTF_SECTION] = {0, 3}, [D_BTF_DECLARATION_TAG] = {1, 0},
    [D_BTF_ENUM64] = {0, 3},
};

uint32_t d_btf_word(const uint8_t *words, size_t index)
{
    const uint8_t *bytes = words + 4 * index;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static uint32_t kind_of(const uint8_t *head)
{
    return head[7] & 0x1fU;
}

static uint32_t tail_words(const uint8_t *head)
{
    return tails[kind_of(head)].fixed + tails[kind_of(head)].each * (d_btf_word(head, 1) & 0xffff);
}

const char *d_btf_string(const struct d_btf *btf, uint32_t offset)
{
    const char *text = offset < btf->strings_size ? btf->strings + offset : "";
    for (size_t i = 0; text[i]; i++) {
        char lower = text[i] | 0x20;
        bool is_plain = (lower >= 'a' && lower <= 'z') || (text[i] >= '0' && text[i] <= '9') ||
                        text[i] == '_' || text[i] == ' ';
        if (!is_plain || i == MAX_NAME)
            return "";
    }
    return text;
}

struct d_btf_type d_btf_get(const struct d_btf *btf, uint32_t id)
{
    if (id == 0 || id > btf->offsets.count)
        return (struct d_btf_type){.kind = D_BTF_VOID, .name = ""};
    const uint8_t *head = btf->types + btf->offsets.items[id - 1];
    return (struct d_btf_type){
        .kind = (enum d_btf_kind)kind_of(head),
        .name = d_btf_string(btf, d_btf_word(head, 0)),
        .flag = head[7] >> 7,
        .count = d_btf_word(head, 1) & 0xffff,
        .size_or_type = d_btf_word(head, 2),
        .words = head + TYPE_HEAD_SIZE,
        .word_count = tail_words(head),
    };
}

static bool locate_types(struct d_btf *btf, uint32_t size, struct error *error)
{
    for (uint64_t offset = 0; offset < size;) {
        const uint8_t *head = btf->types + offset;
        if (size - offset < TYPE_HEAD_SIZE)
            return error_set(error, "its last type is cut short");
        if (kind_of(head) >= D_BTF_KIND_COUNT)
            return error_set(error, "it has a type of the unknown kind %u", kind_of(head));
        if (!VECTOR_PUSH(&btf->offsets, (uint32_t)offset))
            return error_no_memory(error);
        offset += TYPE_HEAD_SIZE + 4 * tail_words(head);
        if (offset > size)
            return error_set(error, "its last type is cut short");
    }
    return true;
}

static uint32_t bucket_of(const struct d_btf *btf, uint32_t kind, const char *name)
{
    return (uint32_t)hash_bytes(name, strnlen(name, MAX_NAME), kind) & btf->bucket_mask;
}

/* Going backwards leaves the lowest id at the head of each chain. */
static bool index_names(struct d_btf *btf, struct error *error)
{
    btf->bucket_mask = btf->offsets.count > 4096 ? 0x7fff : 0x3ff;
    btf->buckets = calloc(btf->bucket_mask + 1, sizeof(uint32_t));
    btf->chain = calloc(btf->offsets.count + 1, sizeof(uint32_t));
    if (!btf->buckets || !btf->chain)
        return error_no_memory(error);
    for (uint32_t id = (uint32_t)btf->offsets.count; id > 0; id--) {
        const uint8_t *head = btf->types + btf->offsets.items[id - 1];
        uint32_t kind = kind_of(head), name = d_btf_word(head, 0);
        if ((kind != D_BTF_STRUCT && kind != D_BTF_UNION && kind != D_BTF_TYPEDEF) || name == 0 ||
            name >= btf->strings_size)
            continue;
        uint32_t *bucket = &btf->buckets[bucket_of(btf, kind, btf->strings + name)];
        btf->chain[id] = *bucket;
        *bucket = id;
    }
    return true;
}

bool d_btf_open(struct d_btf *btf, const void *bytes, size_t size, struct error *error)
{
    *btf = (struct d_btf){0};
    if (size < D_BTF_HEADER_SIZE || (d_btf_word(bytes, 0) & 0xffffff) != D_BTF_MAGIC)
        return error_set(error, "it is not little-endian BTF");
    uint64_t start = d_btf_word(bytes, 1);
    uint64_t types = start + d_btf_word(bytes, 2), strings = start + d_btf_word(bytes, 4);
    uint32_t types_size = d_btf_word(bytes, 3);
    btf->strings_size = d_btf_word(bytes, 5);
    if (types + types_size > size || strings + btf->strings_size > size)
        return error_set(error, "it is cut short");
    btf->types = (const uint8_t *)bytes + types;
    btf->strings = (const char *)bytes + strings;
    if (btf->strings_size == 0 || btf->strings[btf->strings_size - 1] != '\0')
        return error_set(error, "its last name has no end");
    return locate_types(btf, types_size, error) && index_names(btf, error);
}

void d_btf_close(struct d_btf *btf)
{
    VECTOR_FREE(&btf->offsets);
    free(btf->buckets);
    free(btf->chain);
}

/* No kernel has a chain nearly as long as the limit, which keeps crafted ones from being slow. */
uint32_t d_btf_find(const struct d_btf *btf, enum d_btf_kind kind, const char *name)
{
    uint32_t id = btf->buckets[bucket_of(btf, kind, name)];
    for (int left = 256; id != 0 && left > 0; id = btf->chain[id], left--) {
        struct d_btf_type type = d_btf_get(btf, id);
        if (type.kind == kind && strcmp(type.name, name) == 0)
            return id;
    }
    return 0;
}
