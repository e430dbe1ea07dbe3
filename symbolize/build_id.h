/* The linker's fingerprint of a binary, shared by its debug file. */
#ifndef SYMBOLIZE_BUILD_ID_H
#define SYMBOLIZE_BUILD_ID_H

#include "format/model.h"

struct build_id {
    uint8_t bytes[CAPTURE_MAX_BUILD_ID];
    uint32_t size; /* 0 for none */
};

struct build_id_text {
    char text[2 * CAPTURE_MAX_BUILD_ID + 1];
};

/* None, if the bytes are too many. */
struct build_id build_id_from(const void *bytes, size_t size);
bool build_id_equal(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_hex(const struct build_id *id);

#endif
