/*
 * A file of code with all that is known about it: the names in it and in its debug files, and its
 * unwind table. Each is loaded when first asked for. One thread at a time may use a binary.
 */
#ifndef SYMBOLIZE_BINARY_H
#define SYMBOLIZE_BINARY_H

#include "symbolize/elf/symbols.h"
#include "symbolize/root.h"

struct binary;

/* Takes over `file`, also on failure. NULL when `file` is NULL or memory runs out. */
struct binary *binary_open(struct elf_file *file);
void binary_close(struct binary *binary);

const struct elf_file *binary_file(const struct binary *binary);

/*
 * Adds the names and rules of the debug file that the system at `root`, or else our own, keeps for
 * the binary at `path`. Call it before asking for either.
 */
void binary_attach_debug_file(struct binary *binary, int root, const char *path);

/* Reads the names and the unwind table now, so that later changes to the file do not matter. */
void binary_load(struct binary *binary);

/* NULL unless it is a Go program whose table we can read. See symbolize/go/table.h. */
const struct go_table *binary_go_table(struct binary *binary);
/* Whether it is a Go program whose only names are in a table that we cannot read. */
bool binary_is_unknown_go(struct binary *binary);

/* Visits the symbols of the file, its .gnu_debugdata and its debug file, or else those of Go. */
bool binary_each_symbol(struct binary *binary, elf_symbol_visitor *visit, void *context);

/* The function at a link-time address, or NULL. */
const struct symbol *binary_function_at(struct binary *binary, uint64_t address);

/* How to leave the frame at a link-time address, or NULL. See symbolize/unwind/rules.h. */
const struct frame_rule *binary_rule_at(struct binary *binary, uint64_t address);

#endif
