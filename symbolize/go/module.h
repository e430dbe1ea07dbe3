/* Finds a Go program's function table, and the addresses that its offsets count from. */
#ifndef SYMBOLIZE_GO_MODULE_H
#define SYMBOLIZE_GO_MODULE_H

#include "symbolize/elf/file.h"

/* Where the releases that we can read differ. */
struct go_release {
    uint32_t magic;
    uint8_t function_size; /* of the fixed part of a function's record */
    uint8_t inlined_size, inlined_name_at, inlined_caller_at; /* an inlined call's record */
    uint8_t extras_word; /* where the runtime's moduledata has `extras` */
};

struct go_module {
    const struct go_release *release;
    const uint8_t *table; /* lasts as long as the file */
    size_t size, word_size;
    uint64_t text;   /* the address of the first function */
    uint64_t extras; /* of the functions' further data, which lists their inlined calls */
};

bool go_is_program(const struct elf_file *file);

/* False if the file is no Go program, or is one of a release that we cannot read. */
bool go_module_find(const struct elf_file *file, struct go_module *module);

/* The words that follow the first eight bytes of the table. */
enum go_header_word {
    GO_FUNCTION_COUNT,
    GO_NAMES_AT = 3,
    GO_UNITS_AT,
    GO_FILES_AT,
    GO_VALUES_AT,
    GO_FUNCTIONS_AT,
    GO_HEADER_WORDS,
};

uint64_t go_header_word(const struct go_module *module, enum go_header_word word);

#endif
