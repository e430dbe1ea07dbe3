/*
 * capstone 4 knows few of the VEX and EVEX forms that C libraries use. None of them jumps, and
 * their length follows from their first bytes, so they are measured here and never shown to it.
 * They take no probe either: some kernels mistake them for the branch with the same opcode byte.
 */
#include "symbolize/probes/decoder.h"

#include <capstone/capstone.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum {
    LONGEST = 15,
    LOCK = 0xf0,
    VEX_2 = 0xc5,
    VEX_3 = 0xc4,
    EVEX = 0x62,
    MAP_0F = 1,
    MAP_0F38,
    MAP_0F3A,
    ZERO_UPPER = 0x77,
};

struct decoder {
    csh handle;
    cs_insn *decoded;
    bool is_32_bit;
};

struct decoder *decoder_open(bool is_32_bit)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->is_32_bit = is_32_bit;
    if (cs_open(CS_ARCH_X86, is_32_bit ? CS_MODE_32 : CS_MODE_64, &decoder->handle) == CS_ERR_OK &&
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK &&
        (decoder->decoded = cs_malloc(decoder->handle)))
        return decoder;
    decoder_close(decoder);
    return NULL;
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->decoded)
        cs_free(decoder->decoded, 1);
    if (decoder->handle)
        cs_close(&decoder->handle);
    free(decoder);
}

static bool is_among(uint8_t byte, const char *set)
{
    return byte != 0 && strchr(set, byte);
}

/* The ModRM byte with the SIB byte and displacement that it calls for. */
static size_t address_size(const uint8_t *bytes)
{
    unsigned mode = bytes[0] >> 6, base = bytes[0] & 7;
    if (mode == 3)
        return 1;
    size_t size = base == 4 ? 2 : 1;
    if (base == 4)
        base = bytes[1] & 7;
    return size + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static bool is_vector_load(unsigned map, uint8_t opcode)
{
    return (map == MAP_0F && is_among(opcode, "\x10\x28\x57\x6e\x6f\xef")) ||
           (map == MAP_0F38 && is_among(opcode, "\x18\x19\x58\x59\x78\x79\x7a\x7b\x7c"));
}

static size_t measure_vector(const uint8_t *bytes, struct instruction *instruction)
{
    size_t size = bytes[0] == VEX_2 ? 2 : bytes[0] == VEX_3 ? 3 : 4;
    unsigned map = bytes[0] == VEX_2 ? MAP_0F : bytes[1] & (bytes[0] == VEX_3 ? 31U : 7U);
    uint8_t opcode = bytes[size++];
    if (is_vector_load(map, opcode))
        instruction->kind = INSTRUCTION_VECTOR_LOAD;
    if (map == MAP_0F && opcode == ZERO_UPPER)
        return size;
    bool has_immediate =
        map == MAP_0F3A || (map == MAP_0F && is_among(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6"));
    return size + address_size(bytes + size) + has_immediate;
}

/* Hints, such as those of the shadow stack, and the register forms of 0f 01, such as rdpkru. */
static size_t measure_newer(const uint8_t *opcode)
{
    if (opcode[0] != 0x0f || !is_among(opcode[1], "\x01\x1c\x1e\xae\xc7"))
        return 0;
    return 2 + address_size(opcode + 2);
}

static uint8_t register_of(const struct decoder *decoder, unsigned number)
{
    const char *name = number == X86_REG_INVALID ? NULL : cs_reg_name(decoder->handle, number);
    return name ? (uint8_t)operand_find_register((struct text_cursor){name, name + strlen(name)})
                : X86_NONE;
}

static struct usdt_operand operand_of(const struct decoder *decoder, const cs_x86_op *from)
{
    struct usdt_operand operand = {.size = decoder->is_32_bit ? 4 : 8,
                                   .is_narrow = decoder->is_32_bit};
    if (from->type == X86_OP_REG) {
        operand.kind = OPERAND_VALUE;
        operand.base = register_of(decoder, from->reg);
    } else if (from->type == X86_OP_MEM && from->mem.segment == X86_REG_INVALID) {
        operand.kind = OPERAND_MEMORY;
        operand.base = register_of(decoder, from->mem.base);
        operand.index = register_of(decoder, from->mem.index);
        operand.scale = (uint8_t)__builtin_ctz((unsigned)from->mem.scale | 8);
        operand.displacement = (int64_t)((uint64_t)from->mem.disp +
                                         (operand.base == X86_IP ? decoder->decoded->size : 0U));
    }
    return operand;
}

/* capstone's own copy of the opcode lacks the 0f of some instructions. */
static void classify(const struct decoder *decoder, const uint8_t *opcode,
                     struct instruction *instruction)
{
    const cs_insn *decoded = decoder->decoded;
    const cs_x86 *x86 = &decoded->detail->x86;
    bool is_far_branch = opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80;
    if (decoded->id == X86_INS_RET) {
        instruction->kind = INSTRUCTION_RETURN;
    } else if (decoded->id == X86_INS_JMP && x86->operands[0].type != X86_OP_IMM) {
        instruction->kind = INSTRUCTION_INDIRECT;
        instruction->operand = operand_of(decoder, &x86->operands[0]);
    } else if (decoded->id == X86_INS_JMP || is_far_branch || (opcode[0] & 0xf0) == 0x70) {
        instruction->kind = decoded->id == X86_INS_JMP ? INSTRUCTION_JUMP : INSTRUCTION_BRANCH;
        instruction->condition = opcode[is_far_branch] & 15;
        instruction->target = (uint64_t)x86->operands[0].imm;
    } else if (decoded->id == X86_INS_LEA && x86->operands[1].mem.base == X86_REG_RIP) {
        instruction->kind = INSTRUCTION_ADDRESS;
        instruction->target =
            decoded->address + decoded->size + (uint64_t)x86->operands[1].mem.disp;
    }
    /* Traps, port input and output, and hlt. */
    if (is_among(opcode[0], "\x6c\x6d\x6e\x6f\xcc\xcd\xce\xcf\xe4\xe5\xe6\xe7\xec\xed\xee\xef"
                            "\xf1\xf4\xfa\xfb"))
        instruction->takes_probe = false;
}

static size_t skip_prefixes(const uint8_t *bytes, struct instruction *instruction)
{
    size_t count = 0;
    for (;
         count < LONGEST && is_among(bytes[count], "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3");
         count++)
        instruction->takes_probe &= !is_among(bytes[count], "\x26\x2e\x36\x3e\xf0");
    instruction->is_locked = bytes[0] == LOCK;
    return count;
}

static size_t measure(struct decoder *decoder, const uint8_t *bytes,
                      struct instruction *instruction)
{
    size_t prefixes = skip_prefixes(bytes, instruction);
    const uint8_t *first = bytes + prefixes;
    if ((*first == VEX_2 || *first == VEX_3 || *first == EVEX) &&
        (!decoder->is_32_bit || first[1] >= 0xc0)) {
        instruction->takes_probe = false;
        return prefixes + measure_vector(first, instruction);
    }
    const uint8_t *opcode = first + (!decoder->is_32_bit && (*first & 0xf0) == 0x40);
    size_t size = measure_newer(opcode), room = LONGEST;
    uint64_t address = instruction->address;
    if (size > 0)
        return (size_t)(opcode - bytes) + size;
    if (!cs_disasm_iter(decoder->handle, &bytes, &room, &address, decoder->decoded))
        return 0;
    classify(decoder, opcode, instruction);
    return decoder->decoded->size;
}

bool decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                  struct instruction *instruction)
{
    uint8_t padded[2 * LONGEST] = {0};
    size = MIN_OF(size, (size_t)LONGEST);
    memcpy(padded, bytes, size);
    *instruction = (struct instruction){.address = address, .takes_probe = true};
    instruction->size = (uint8_t)measure(decoder, padded, instruction);
    return instruction->size > 0 && instruction->size <= size;
}
