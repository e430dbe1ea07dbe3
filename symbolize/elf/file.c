#include "symbolize/elf/file.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/vector.h"

enum {
    MAX_PROGRAM_HEADERS = 4096,
    MAX_NOTE_SEGMENT = 64 << 10,
};

struct elf_file {
    Elf *elf;
    int fd;      /* -1 for an image in memory */
    char *image; /* NULL for a file */
    uint64_t size;
    uint16_t machine;
    struct build_id build_id;
    VECTOR(struct elf_segment) segments;
};

static size_t program_header_count(const struct elf_file *file)
{
    size_t count = 0;
    return elf_getphdrnum(file->elf, &count) == 0 ? MIN_OF(count, MAX_PROGRAM_HEADERS) : 0;
}

static bool load_segments(struct elf_file *file)
{
    for (size_t i = 0, count = program_header_count(file); i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(file->elf, (int)i, &header) || header.p_type != PT_LOAD)
            continue;
        struct elf_segment segment = {
            .offset = header.p_offset,
            .file_size = header.p_filesz,
            .address = header.p_vaddr,
            .memory_size = header.p_memsz,
            .alignment = header.p_align,
            .executable = header.p_flags & PF_X,
        };
        if (!VECTOR_PUSH(&file->segments, segment))
            return false;
    }
    return true;
}

static bool take_build_id(void *context, const struct elf_note *note)
{
    if (note->type != NT_GNU_BUILD_ID || strcmp(note->owner, "GNU") != 0)
        return true;
    *(struct build_id *)context = build_id_from(note->bytes, note->size);
    return false;
}

/* libelf reads each of these whole, and keeps it. In a sound file they do not overlap. */
static bool has_modest_tables(const struct elf_file *file)
{
    static const uint32_t types[] = {SHT_SYMTAB, SHT_DYNSYM, SHT_STRTAB,
                                     SHT_RELA,   SHT_NOTE,   SHT_GNU_versym};
    uint64_t room = MIN_OF(2 * file->size, (uint64_t)ELF_MAX_READ);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));) {
        GElf_Shdr header;
        if (!gelf_getshdr(at, &header) || header.sh_size > file->size)
            continue;
        for (size_t i = 0; i < COUNT_OF(types); i++)
            if (header.sh_type == types[i] && __builtin_sub_overflow(room, header.sh_size, &room))
                return false;
    }
    return true;
}

static bool load_headers(struct elf_file *file, struct error *error)
{
    elf_version(EV_CURRENT);
    file->elf =
        file->image ? elf_memory(file->image, file->size) : elf_begin(file->fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &header))
        return error_set(error, "not an ELF file");
    if (!has_modest_tables(file))
        return error_set(error, "its symbols and notes are too large");
    file->machine = header.e_machine;
    if (!load_segments(file))
        return error_no_memory(error);
    elf_file_each_note(file, take_build_id, &file->build_id);
    return true;
}

static bool measure(struct elf_file *file, struct error *error)
{
    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return error_system(error, errno, "cannot examine the file");
    file->size = (uint64_t)status.st_size;
    return S_ISREG(status.st_mode) || error_set(error, "not a regular file");
}

struct elf_file *elf_file_open(int fd, struct error *error)
{
    struct elf_file *file = calloc(1, sizeof *file);
    if (!file) {
        close(fd);
        error_begin_no_memory(error);
        return NULL;
    }
    file->fd = fd;
    if (measure(file, error) && load_headers(file, error))
        return file;
    elf_file_close(file);
    return NULL;
}

struct elf_file *elf_file_open_memory(const void *bytes, size_t size, struct error *error)
{
    struct elf_file *file = calloc(1, sizeof *file);
    char *image = malloc(size + 1);
    if (!file || !image) {
        free(file);
        free(image);
        error_begin_no_memory(error);
        return NULL;
    }
    *file = (struct elf_file){.fd = -1, .image = memcpy(image, bytes, size), .size = size};
    if (load_headers(file, error))
        return file;
    elf_file_close(file);
    return NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    VECTOR_FREE(&file->segments);
    free(file->image);
    free(file);
}

uint16_t elf_file_machine(const struct elf_file *file)
{
    return file->machine;
}

bool elf_file_is_32_bit(const struct elf_file *file)
{
    return gelf_getclass(file->elf) == ELFCLASS32;
}

uint64_t elf_file_size(const struct elf_file *file)
{
    return file->size;
}

int elf_file_fd(const struct elf_file *file)
{
    return file->fd;
}

const struct build_id *elf_file_build_id(const struct elf_file *file)
{
    return &file->build_id;
}

struct Elf *elf_file_handle(const struct elf_file *file)
{
    return file->elf;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (offset > file->size || size > file->size - offset)
        return false;
    if (!file->image)
        return pread(file->fd, bytes, size, (off_t)offset) == (ssize_t)size;
    memcpy(bytes, file->image + offset, size);
    return true;
}

const struct elf_segment *elf_file_segments(const struct elf_file *file, size_t *count)
{
    *count = file->segments.count;
    return file->segments.items;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    VECTOR_EACH(segment, &file->segments) {
        if (address - segment->address < segment->file_size) {
            *offset = address - segment->address + segment->offset;
            return true;
        }
    }
    return false;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    VECTOR_EACH(segment, &file->segments) {
        if (offset - segment->offset < segment->file_size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

bool elf_file_find_section(const struct elf_file *file, const char *name,
                           struct elf_section *section)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return false;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));) {
        GElf_Shdr header;
        const char *found =
            gelf_getshdr(at, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        if (found && strcmp(found, name) == 0) {
            *section = (struct elf_section){elf_ndxscn(at), header.sh_addr, header.sh_size};
            return true;
        }
    }
    return false;
}

const void *elf_file_section_bytes(const struct elf_file *file, const char *name, size_t *size)
{
    struct elf_section section;
    if (!elf_file_find_section(file, name, &section) || section.size > ELF_MAX_READ)
        return NULL;
    Elf_Data *data = elf_rawdata(elf_getscn(file->elf, section.index), NULL);
    if (!data)
        return NULL;
    *size = data->d_size;
    return data->d_buf;
}

/* False when the visitor has had enough. */
static bool visit_notes(Elf_Data *data, bool (*visit)(void *, const struct elf_note *),
                        void *context)
{
    GElf_Nhdr header;
    size_t owner_at, bytes_at;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &header, &owner_at, &bytes_at));) {
        const char *bytes = data->d_buf;
        if (header.n_namesz == 0 || bytes[owner_at + header.n_namesz - 1] != '\0')
            continue;
        struct elf_note note = {bytes + owner_at, header.n_type, bytes + bytes_at, header.n_descsz};
        if (!visit(context, &note))
            return false;
    }
    return true;
}

void elf_file_each_note(const struct elf_file *file,
                        bool (*visit)(void *context, const struct elf_note *note), void *context)
{
    bool has_note_section = false;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));) {
        GElf_Shdr header;
        if (!gelf_getshdr(at, &header) || header.sh_type != SHT_NOTE)
            continue;
        has_note_section = true;
        if (!visit_notes(elf_getdata(at, NULL), visit, context))
            return;
    }
    for (size_t i = 0, count = has_note_section ? 0 : program_header_count(file); i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(file->elf, (int)i, &header) || header.p_type != PT_NOTE ||
            header.p_filesz > MAX_NOTE_SEGMENT)
            continue;
        Elf_Data *data = elf_getdata_rawchunk(file->elf, (int64_t)header.p_offset, header.p_filesz,
                                              header.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
        if (!visit_notes(data, visit, context))
            return;
    }
}
