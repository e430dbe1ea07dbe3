#ifndef SYMBOLIZE_UNWIND_VALIDATE_H
#define SYMBOLIZE_UNWIND_VALIDATE_H

#include "symbolize/elf/file.h"

/* Whether libdw can run every program in the file's .eh_frame in a small amount of memory. */
bool unwind_table_is_safe(const struct elf_file *file);

/*
 * The same for the bytes of its .debug_frame. That still has entries for the code that the linker
 * threw away. They start at address 0 and may reach into real code, so they are made empty.
 */
bool debug_frame_make_safe(const struct elf_file *file, void *bytes, size_t size);

#endif
