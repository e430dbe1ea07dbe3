/*
 * An executable, library or debug file, 32- or 64-bit. Files are untrusted and may change while
 * open, so they are read and never mapped: whatever cannot be read is simply absent.
 *
 * "Address" always means the link-time address, and "offset" a position in the file.
 */
#ifndef SYMBOLIZE_ELF_FILE_H
#define SYMBOLIZE_ELF_FILE_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "symbolize/build_id.h"

/* The most that is read for one purpose. A sparse file can be of any size at no cost to its maker.
 */
enum {
    ELF_MAX_READ = 1 << 30
};

struct elf_file;

/* Takes over `fd`, also on failure. */
struct elf_file *elf_file_open(int fd, struct error *error);
/* Copies the bytes. */
struct elf_file *elf_file_open_memory(const void *bytes, size_t size, struct error *error);
void elf_file_close(struct elf_file *file);

uint16_t elf_file_machine(const struct elf_file *file); /* EM_X86_64, EM_386, ... */
bool elf_file_is_32_bit(const struct elf_file *file);
uint64_t elf_file_size(const struct elf_file *file);
/* Still the file's own. -1 for an image in memory. */
int elf_file_fd(const struct elf_file *file);
/* Its size is 0 if the file has none. */
const struct build_id *elf_file_build_id(const struct elf_file *file);

/* False unless all the bytes are there. */
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size);

struct elf_segment {
    uint64_t offset, file_size;
    uint64_t address, memory_size, alignment;
    bool executable;
};

/* The loadable segments. */
const struct elf_segment *elf_file_segments(const struct elf_file *file, size_t *count);
/* False where no segment has bytes in the file. */
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

struct elf_section {
    size_t index;
    uint64_t address, size;
};

bool elf_file_find_section(const struct elf_file *file, const char *name,
                           struct elf_section *section);
/* The section's bytes, which last as long as the file, or NULL. */
const void *elf_file_section_bytes(const struct elf_file *file, const char *name, size_t *size);

struct elf_note {
    const char *owner; /* "GNU", "stapsdt" */
    uint32_t type;
    const void *bytes; /* last as long as the file */
    size_t size;
};

/* Visits every note until `visit` returns false. */
void elf_file_each_note(const struct elf_file *file,
                        bool (*visit)(void *context, const struct elf_note *note), void *context);

/* libelf's handle, for the files of symbolize/ that call elfutils. */
struct Elf *elf_file_handle(const struct elf_file *file);

#endif
