#include "record/providers/user/module.h"

#include <elf.h>

struct module *module_open(struct elf_file *file, const char *path, struct arena *arena)
{
    struct binary *binary = binary_open(file);
    struct module *module = binary ? calloc(1, sizeof *module) : NULL;
    if (!module) {
        binary_close(binary);
        return NULL;
    }
    *module = (struct module){binary, arena_string(arena, basename(path)), .arena = arena};
    if (module->name && (!module_can_be_probed(module) || module_read_notes(module)))
        return module;
    module_close(module);
    return NULL;
}

void module_close(struct module *module)
{
    binary_close(module->binary);
    interner_free(&module->recipes);
    VECTOR_FREE(&module->notes);
    VECTOR_FREE(&module->usdt_spots);
    VECTOR_FREE(&module->functions);
    VECTOR_FREE(&module->shared_groups);
    free(module);
}

bool module_can_be_probed(const struct module *module)
{
    const struct elf_file *file = binary_file(module->binary);
    return elf_file_machine(file) == (elf_file_is_32_bit(file) ? EM_386 : EM_X86_64);
}

bool module_code_offset(const struct module *module, uint64_t address, uint64_t *offset)
{
    size_t count;
    const struct elf_segment *segments = elf_file_segments(binary_file(module->binary), &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].executable && address - segments[i].address < segments[i].file_size) {
            *offset = segments[i].offset + (address - segments[i].address);
            return true;
        }
    }
    return false;
}

const struct recipe *module_recipe(struct module *module, const struct recipe *recipe)
{
    uint32_t number = interner_add(&module->recipes, recipe, sizeof *recipe);
    if (number == INTERNER_NONE)
        return NULL;
    return (const struct recipe *)module->recipes.entries.items[number].bytes;
}
