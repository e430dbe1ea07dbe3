/* The symbols that one ELF file defines. symbolize/binary.h adds those of its debug files. */
#ifndef SYMBOLIZE_ELF_SYMBOLS_H
#define SYMBOLIZE_ELF_SYMBOLS_H

#include "symbolize/elf/file.h"
#include "symbolize/symbol_table.h"

enum elf_symbol_kind {
    ELF_SYMBOL_FUNCTION,
    ELF_SYMBOL_INDIRECT, /* an IFUNC: the address is that of its resolver */
    ELF_SYMBOL_LABEL,    /* an untyped name in code, as assemblers leave them */
    ELF_SYMBOL_OBJECT,
};

/* Longer names are cut, or many symbols that share one could take quadratic time. */
enum {
    ELF_MAX_NAME = 16 << 10
};

struct elf_symbol {
    const char *name;   /* mangled; lasts as long as the file */
    size_t name_length; /* up to the "@VERSION" that may follow */
    uint64_t address, size;
    uint64_t section_end;
    enum elf_symbol_kind kind;
    bool is_local;
    bool is_old_version; /* kept only for programs that were linked long ago */
};

/* Returns false to stop the visit. */
typedef bool elf_symbol_visitor(void *context, const struct elf_symbol *symbol);

/* Visits .dynsym and .symtab, so a symbol may come twice. False if the visitor stopped it. */
bool elf_each_symbol(const struct elf_file *file, elf_symbol_visitor *visit, void *context);

/* A visitor that adds what names code to a struct symbol_table. False when memory runs out. */
bool elf_add_function(void *table, const struct elf_symbol *symbol);

/* Adds "NAME@plt" for each stub that calls into another file. False when memory runs out. */
bool elf_add_stubs(const struct elf_file *file, struct symbol_table *table);

/* The small ELF file of symbols that is packed into .gnu_debugdata, or NULL. */
struct elf_file *elf_open_debugdata(const struct elf_file *file);

#endif
