/*
 * A small JVM, with a compiled frame that an interpreted one has called. Each three bytes of input
 * overwrite one byte of its tables, its memory or its stack. It is read before and after.
 */
/* options: -max_len=96 */
#include <elf.h>
#include <stdlib.h>

#include "record/stacks/runtimes/hotspot/jvm.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Addresses. The facts lie at 0. */
enum {
    HEAPS = 0x180,
    HEAP = 0x1a0,
    SEGMENT_MAP = 0x1e0,
    METHOD = 0x200,
    CONST_METHOD = 0x210,
    POOL = 0x260,
    SYMBOL = 0x290,
    NAMES = 0x2a0,
    STACK = 0x300,
    RBP = STACK + 0x70,
    REGISTERS = STACK + 0x80,
    CODE_CACHE = 0x400,
    NMETHOD = CODE_CACHE + 8,
    SCOPES = 0x500,
    PCS = 0x520,
    METADATA = 0x530,
    CODE = 0x540,
    INTERPRETER = 0x600 + 8,
    INTERPRETER_CODE = 0x700,
    EXPORTS = 0x740,
    ROW = 0x7a0, /* the only one, of the table of fields */
    ROW_NAMES = 0x7c0 + 8,
    MEMORY_SIZE = 0x800,
};

struct field {
    uint64_t object;
    enum jvm_fact fact;
    uint64_t offset, value;
};

static const struct field fields[] = {
    {0, JVM_HEAPS, HEAPS, HEAPS},
    {HEAPS, JVM_ARRAY_LENGTH, 8, 1},
    {HEAPS, JVM_ARRAY_DATA, 16, HEAPS + 24},
    {HEAP, JVM_SPACE_LOW, 0, CODE_CACHE},
    {HEAP, JVM_SPACE_HIGH, 8, MEMORY_SIZE},
    {HEAP, JVM_HEAP_SEGMENT_MAP, 16, SEGMENT_MAP},
    {HEAP, JVM_HEAP_SEGMENT_SHIFT, 24, 8},
    {NMETHOD, JVM_BLOB_NAME, 0, NAMES},
    {NMETHOD, JVM_BLOB_CODE_BEGIN, 8, CODE},
    {NMETHOD, JVM_BLOB_CODE_END, 16, CODE + 64},
    {NMETHOD, JVM_BLOB_FRAME_COMPLETE, 24, 5},
    {NMETHOD, JVM_BLOB_FRAME_WORDS, 32, 4},
    {NMETHOD, JVM_NMETHOD_METHOD, 40, METHOD},
    {NMETHOD, JVM_NMETHOD_ID, 48, 1},
    {NMETHOD, JVM_NMETHOD_ENTRY, 56, CODE},
    {NMETHOD, JVM_NMETHOD_STUBS, 64, CODE + 48 - NMETHOD},
    {NMETHOD, JVM_NMETHOD_DEOPT_HANDLER, 72, CODE + 56},
    {NMETHOD, JVM_NMETHOD_METADATA, 80, METADATA - NMETHOD},
    {NMETHOD, JVM_NMETHOD_SCOPES, 88, SCOPES},
    {NMETHOD, JVM_NMETHOD_PCS, 96, PCS - NMETHOD},
    {NMETHOD, JVM_NMETHOD_PCS_END, 104, PCS + 16 - NMETHOD},
    {INTERPRETER, JVM_BLOB_NAME, 0, NAMES + 8},
    {INTERPRETER, JVM_BLOB_CODE_BEGIN, 8, INTERPRETER_CODE},
    {INTERPRETER, JVM_BLOB_CODE_END, 16, INTERPRETER_CODE + 64},
    {PCS, JVM_PC_OFFSET, 0, 32},
    {PCS, JVM_PC_SCOPE, 8, 1},
    {METHOD, JVM_METHOD_CONST, 0, CONST_METHOD},
    {CONST_METHOD, JVM_CONST_POOL, 0, POOL},
    {CONST_METHOD, JVM_CONST_FLAGS, 8, 1},
    {CONST_METHOD, JVM_CONST_CODE_SIZE, 16, 8},
    {CONST_METHOD, JVM_CONST_NAME, 24, 2},
    {CONST_METHOD, JVM_CONST_WORDS, 32, 7},
    {POOL, JVM_POOL_HOLDER, 0, POOL},
    {POOL, JVM_POOL_FILE, 8, 2},
    {POOL, JVM_CLASS_NAME, 16, SYMBOL},
    {SYMBOL, JVM_SYMBOL_LENGTH, 0, 3},
    {SYMBOL, JVM_SYMBOL_BODY, 8, 'a' | '/' << 8 | 'B' << 16},
};

static const struct word {
    uint64_t address, value;
} words[] = {
    {UINT64_C(8) * JVM_BLOCK_SIZE, 8},
    {UINT64_C(8) * JVM_PC_SIZE, 16},
    {UINT64_C(8) * JVM_CONST_SIZE, 40},
    {HEAPS + 24, HEAP},
    {SEGMENT_MAP, 0x01000100},
    {NMETHOD - 8, 1},
    {INTERPRETER - 8, 1},
    {CONST_METHOD + 48, 0x2107}, /* line 7 from bytecode 0, and line 8 from 4 */
    {SCOPES, 0x01010005010400},  /* the method at bytecode 4, inlined in itself at 0 */
    {METADATA, METHOD},
    {CODE, 0x10ec834855}, /* push %rbp; sub $16, %rsp */
    {STACK + 16, RBP},
    {STACK + 24, INTERPRETER_CODE + 8},
    {RBP - 64, CONST_METHOD + 44},
    {RBP - 24, METHOD},
    {RBP - 8, RBP + 16},
    {RBP + 8, INTERPRETER_CODE + 8},
    {REGISTERS + 8 * 6, RBP},
    {REGISTERS + 8 * 13, STACK + 32},
    {EXPORTS + 8 * EXPORT_FIELDS, ROW},
    {EXPORTS + 8 * EXPORT_FIELD_STRIDE, 32},
    {EXPORTS + 8 * EXPORT_FIELD_NAME, 8},
    {EXPORTS + 8 * EXPORT_FIELD_IS_STATIC, 16},
    {EXPORTS + 8 * EXPORT_FIELD_OFFSET, 24},
    {ROW, ROW_NAMES},
    {ROW + 8, ROW_NAMES + 7},
    {ROW + 24, 77},
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static bool read_memory(void *memory, uint64_t address, void *bytes, size_t size)
{
    if (address > MEMORY_SIZE || size > MEMORY_SIZE - address)
        return false;
    memcpy(bytes, (uint8_t *)memory + address, size);
    return true;
}

static void build(uint8_t *memory)
{
    static const char names[] = "nmethod\0Interpreter\0StubRoutines\0unwind_exception\0I2C/C2I";
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        memcpy(memory + sizeof(uint64_t) * field->fact, &field->offset, 8);
        memcpy(memory + field->object + field->offset, &field->value, 8);
    }
    for (const struct word *word = words; word < words + COUNT_OF(words); word++)
        memcpy(memory + word->address, &word->value, 8);
    memcpy(memory + NAMES, names, sizeof names);
    memcpy(memory + ROW_NAMES, "Symbol\0_length", sizeof "Symbol\0_length");
}

/* Gives the lines of the first two frames, as the digits of one number. */
static uint64_t walk(struct jvm *jvm, const uint8_t *memory, uint64_t address)
{
    struct stack_copy stack = {STACK, memory + STACK, CODE_CACHE - STACK};
    struct frame_state frame = {processor_for_elf(EM_X86_64), &stack, .known = UINT64_MAX};
    memcpy(frame.registers, memory + REGISTERS, CODE_CACHE - REGISTERS);
    frame.registers[frame.processor->program_counter] = address;
    frame.registers[frame.processor->stack_pointer] = STACK;
    memcpy(jvm->facts, memory, sizeof jvm->facts);
    jvm->now = ++jvm->time;
    jvm_read_ahead(jvm, frame, true);
    jvm->now = 0;
    uint64_t lines = 0;
    struct java_step step;
    for (int i = 0; i < 2; i++) {
        const struct java_site *site =
            jvm_site(jvm, frame.registers[frame.processor->program_counter], i > 0);
        if (!site)
            break;
        for (const struct java_call *call = site->calls; call < site->calls + site->call_count;
             call++) {
            require(strlen(site->text + call->name) > 0 && strlen(site->text + call->path) > 0);
            lines = lines * 10 + call->line;
        }
        bool has_caller = jvm_step(jvm, site, &frame, i == 0, &step);
        lines = step.method ? lines * 10 + step.line : lines;
        if (!has_caller)
            break;
    }
    require(!jvm->has_missed);
    return lines;
}

/* A table that never ends is read for thousands of rows, which would take most of the time. */
struct rationed {
    uint8_t *memory;
    int reads_left;
};

static bool read_rationed(void *context, uint64_t address, void *bytes, size_t size)
{
    struct rationed *rationed = context;
    return rationed->reads_left-- > 0 && read_memory(rationed->memory, address, bytes, size);
}

/* Gives the fact that the one row tells. */
static uint64_t read_tables(uint8_t *memory)
{
    struct jvm jvm = {read_rationed, read_rationed, .context = &(struct rationed){memory, 64}};
    uint64_t exports[EXPORT_COUNT];
    memcpy(exports, memory + EXPORTS, sizeof exports);
    jvm_read_exported(&jvm, exports);
    return jvm.facts[JVM_SYMBOL_LENGTH];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0 || !processor_for_elf(EM_X86_64))
        return 0;
    uint8_t *memory = calloc(1, MEMORY_SIZE);
    build(memory);
    struct jvm jvm = {read_memory, read_memory, memory, .version = 17, .has_all_scopes = true};
    require(walk(&jvm, memory, CODE + 16) == 878 && read_tables(memory) == 77);
    jvm.has_all_scopes = size % 2;
    for (size_t i = 1; i + 3 <= size; i += 3)
        memory[(bytes[i] << 8 | bytes[i + 1]) % MEMORY_SIZE] = bytes[i + 2];
    read_tables(memory);
    walk(&jvm, memory, CODE + 16);
    jvm_forget(&jvm);
    jvm.version = bytes[0] & 0x80 ? 21 : 17;
    walk(&jvm, memory, (bytes[0] & 0x40 ? INTERPRETER_CODE : CODE) + (bytes[0] & 0x3fU));
    jvm_forget(&jvm);
    free(memory);
    return 0;
}
