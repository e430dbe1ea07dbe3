/*
 * libdw reads .debug_frame only through a handle that first loads and unpacks every debug section
 * of the file, which may be gigabytes. So it is given a file that has no other.
 */
#include "symbolize/unwind/debug_frame.h"

#include <gelf.h>

#include "base/buffer.h"
#include "symbolize/unwind/validate.h"

enum {
    MAX_SIZE = 64 << 20
};

static const char section_names[] = "\0.debug_frame";

/* The table follows these headers. `bits` is 32 or 64. */
#define ADD_HEADERS(bits, image, original, size)                                                  \
    do {                                                                                          \
        struct start {                                                                            \
            Elf##bits##_Ehdr file;                                                                \
            Elf##bits##_Shdr sections[3];                                                         \
            char names[sizeof section_names];                                                     \
        } start;                                                                                  \
        memset(&start, 0, sizeof start);                                                          \
        start.file = *elf##bits##_getehdr(original);                                              \
        start.file.e_phoff = start.file.e_phnum = 0;                                              \
        start.file.e_shoff = offsetof(struct start, sections);                                    \
        start.file.e_shnum = COUNT_OF(start.sections);                                            \
        start.file.e_shstrndx = 1;                                                                \
        start.sections[1] = (Elf##bits##_Shdr){.sh_type = SHT_STRTAB,                             \
                                               .sh_offset = offsetof(struct start, names),        \
                                               .sh_size = sizeof section_names};                  \
        start.sections[2] = (Elf##bits##_Shdr){                                                   \
            .sh_name = 1, .sh_type = SHT_PROGBITS, .sh_offset = sizeof start, .sh_size = (size)}; \
        memcpy(start.names, section_names, sizeof section_names);                                 \
        buffer_add(image, &start, sizeof start);                                                  \
    } while (0)

static Elf_Data *unpack(const struct elf_file *file)
{
    struct elf_section found;
    if (!elf_file_find_section(file, ".debug_frame", &found) || found.size > MAX_SIZE)
        return NULL;
    Elf_Scn *section = elf_getscn(elf_file_handle(file), found.index);
    GElf_Chdr packed;
    if (gelf_getchdr(section, &packed) &&
        (packed.ch_size > MAX_SIZE || elf_compress(section, 0, 0) < 0))
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

struct elf_file *debug_frame_extract(const struct elf_file *file)
{
    Elf_Data *table = unpack(file);
    if (!table || !debug_frame_make_safe(file, table->d_buf, table->d_size))
        return NULL;
    struct buffer image = {0};
    if (elf_file_is_32_bit(file))
        ADD_HEADERS(32, &image, elf_file_handle(file), (uint32_t)table->d_size);
    else
        ADD_HEADERS(64, &image, elf_file_handle(file), table->d_size);
    buffer_add(&image, table->d_buf, table->d_size);
    struct error ignored;
    struct elf_file *extract =
        image.failed ? NULL : elf_file_open_memory(image.data, image.size, &ignored);
    buffer_free(&image);
    return extract;
}
