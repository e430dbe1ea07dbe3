/* Fedora and its kin strip .symtab, and pack the missing functions into an xz-compressed ELF. */
#include <lzma.h>

#include "base/buffer.h"
#include "symbolize/elf/symbols.h"

enum {
    STEP = 64 << 10,
    MAX_UNPACKED = 128 << 20,
    MAX_DECODER_MEMORY = 128 << 20,
};

static bool unpack(const void *packed, size_t size, struct buffer *image)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);
    stream.next_in = packed;
    stream.avail_in = size;
    while (status == LZMA_OK && image->size < MAX_UNPACKED) {
        stream.next_out = (uint8_t *)buffer_reserve(image, STEP);
        if (!stream.next_out)
            break;
        stream.avail_out = STEP;
        status = lzma_code(&stream, LZMA_FINISH);
        image->size += STEP - stream.avail_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct elf_file *elf_open_debugdata(const struct elf_file *file)
{
    size_t size;
    const void *packed = elf_file_section_bytes(file, ".gnu_debugdata", &size);
    if (!packed)
        return NULL;
    struct buffer image = {0};
    struct error ignored;
    struct elf_file *inner = NULL;
    if (unpack(packed, size, &image))
        inner = elf_file_open_memory(image.data, image.size, &ignored);
    buffer_free(&image);
    return inner;
}
