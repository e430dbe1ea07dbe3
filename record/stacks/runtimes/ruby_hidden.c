#include "record/stacks/runtimes/ruby_hidden.h"

#include "symbolize/probes/decoder.h"
#include "symbolize/probes/extents.h"

enum {
    MAX_FUNCTION_SIZE = 1024,
    LOAD_SIZE = 7,
};

/* Gives the address of interest in an instruction, or 0. */
typedef uint64_t target_reader(const struct elf_file *file, const struct instruction *instruction,
                               const uint8_t *bytes);

/* The target of a function's instructions, if they have just one. */
static uint64_t find_only_target(const struct elf_file *file, struct code_range function,
                                 target_reader *read_target)
{
    uint8_t code[MAX_FUNCTION_SIZE] = {0};
    struct decoder *decoder = function.size <= sizeof code ? decoder_open(false) : NULL;
    if (!decoder)
        return 0;
    interpreter_read_symbol(file, function, code, sizeof code);
    struct instruction instruction;
    uint64_t found = 0;
    size_t at = 0;
    for (; at < function.size &&
           decoder_read(decoder, code + at, function.size - at, function.start + at, &instruction);
         at += instruction.size) {
        uint64_t target = read_target(file, &instruction, code + at);
        if (target && found && target != found)
            break;
        found = target ? target : found;
    }
    decoder_close(decoder);
    return at == function.size ? found : 0;
}

/* mov N(%rip), %r64. A word that the file has no bytes for is a variable, and not in the GOT. */
static uint64_t loaded_variable(const struct elf_file *file, const struct instruction *instruction,
                                const uint8_t *bytes)
{
    int32_t distance;
    uint64_t offset;
    if (instruction->size != LOAD_SIZE || (bytes[0] & 0xfb) != 0x48 || bytes[1] != 0x8b ||
        (bytes[2] & 0xc7) != 0x05)
        return 0;
    memcpy(&distance, bytes + LOAD_SIZE - sizeof distance, sizeof distance);
    uint64_t address = instruction->address + LOAD_SIZE + (uint64_t)distance;
    return elf_file_offset_of(file, address, &offset) ? 0 : address;
}

static uint64_t tail_callee(const struct elf_file *file, const struct instruction *instruction,
                            const uint8_t *bytes)
{
    (void)bytes;
    struct extent callee;
    return instruction->kind == INSTRUCTION_JUMP &&
                   extent_find(file, instruction->target, &callee) &&
                   callee.start == instruction->target
               ? callee.start
               : 0;
}

uint64_t ruby_find_vm(const struct elf_file *file, struct code_range at_exit)
{
    return find_only_target(file, at_exit, loaded_variable);
}

struct code_range ruby_find_loop(const struct elf_file *file, struct code_range eval,
                                 struct code_range eval_main)
{
    struct extent loop;
    uint64_t start = find_only_target(file, eval, tail_callee);
    if (start == 0 || start != find_only_target(file, eval_main, tail_callee) ||
        !extent_find(file, start, &loop))
        return (struct code_range){0};
    return (struct code_range){loop.start, loop.size};
}
