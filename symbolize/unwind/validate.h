#ifndef SYMBOLIZE_UNWIND_VALIDATE_H
#define SYMBOLIZE_UNWIND_VALIDATE_H

#include "symbolize/elf/file.h"

/* Whether libdw can run every program in the file's .eh_frame in a small amount of memory. */
bool unwind_table_is_safe(const struct elf_file *file);

#endif
