#include "symbolize/build_id.h"

#include <string.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {0};
    if (size > 0 && size <= sizeof id.bytes) {
        memcpy(id.bytes, bytes, size);
        id.size = (uint32_t)size;
    }
    return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

struct build_id_text build_id_hex(const struct build_id *id)
{
    static const char digits[] = "0123456789abcdef";
    struct build_id_text hex = {0};
    for (size_t i = 0; i < id->size; i++) {
        hex.text[2 * i] = digits[id->bytes[i] >> 4];
        hex.text[2 * i + 1] = digits[id->bytes[i] & 15];
    }
    return hex;
}
