#ifndef SYMBOLIZE_UNWIND_DEBUG_FRAME_H
#define SYMBOLIZE_UNWIND_DEBUG_FRAME_H

#include "symbolize/elf/file.h"

/*
 * An ELF file in memory that holds only the .debug_frame of `file`, unpacked and validated.
 * NULL if there is none that is safe to use.
 */
struct elf_file *debug_frame_extract(const struct elf_file *file);

#endif
