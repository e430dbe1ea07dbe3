/*
 * HotSpot exports two arrays for debuggers: gHotSpotVMStructs has a row for each field of its C++
 * classes, and gHotSpotVMTypes one for each class. More symbols give the layout of those rows.
 */
#include "base/clock.h"
#include "record/stacks/runtimes/hotspot/jvm.h"
#include "symbolize/elf/symbols.h"

enum {
    MAX_ROWS = 4096,
    MAX_WORD = 48,
};

/* A row without a field asks for the type's size. A fact may have other names in other versions. */
static const struct wanted {
    enum jvm_fact fact;
    const char *type, *field;
} wanted[] = {
    {JVM_VERSION, "Abstract_VM_Version", "_vm_major_version"},
    {JVM_HEAPS, "CodeCache", "_heaps"},
    {JVM_ARRAY_LENGTH, "GrowableArrayBase", "_len"},
    {JVM_ARRAY_DATA, "GrowableArray<int>", "_data"},
    {JVM_HEAP_MEMORY, "CodeHeap", "_memory"},
    {JVM_HEAP_SEGMENT_MAP, "CodeHeap", "_segmap"},
    {JVM_HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size"},
    {JVM_SPACE_LOW, "VirtualSpace", "_low"},
    {JVM_SPACE_HIGH, "VirtualSpace", "_high"},
    {JVM_BLOCK_USED, "HeapBlock::Header", "_used"},
    {JVM_BLOCK_SIZE, "HeapBlock", ""},
    {JVM_BLOB_NAME, "CodeBlob", "_name"},
    {JVM_BLOB_CODE_BEGIN, "CodeBlob", "_code_begin"},
    {JVM_BLOB_CODE_END, "CodeBlob", "_code_end"},
    {JVM_BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset"},
    {JVM_BLOB_FRAME_WORDS, "CodeBlob", "_frame_size"},
    {JVM_NMETHOD_METHOD, "CompiledMethod", "_method"},
    {JVM_NMETHOD_ID, "nmethod", "_compile_id"},
    {JVM_NMETHOD_ENTRY, "nmethod", "_verified_entry_point"},
    {JVM_NMETHOD_STUBS, "nmethod", "_stub_offset"},
    {JVM_NMETHOD_DEOPT_HANDLER, "CompiledMethod", "_deopt_handler_begin"},
    {JVM_NMETHOD_DEOPT_MH_HANDLER, "CompiledMethod", "_deopt_mh_handler_begin"},
    {JVM_NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset"},
    {JVM_NMETHOD_METADATA, "nmethod", "_metadata_offset"},
    {JVM_NMETHOD_SCOPES, "CompiledMethod", "_scopes_data_begin"},
    {JVM_NMETHOD_PCS, "nmethod", "_scopes_pcs_offset"},
    {JVM_NMETHOD_PCS_END, "nmethod", "_dependencies_offset"},
    {JVM_PC_OFFSET, "PcDesc", "_pc_offset"},
    {JVM_PC_SCOPE, "PcDesc", "_scope_decode_offset"},
    {JVM_PC_SIZE, "PcDesc", ""},
    {JVM_METHOD_CONST, "Method", "_constMethod"},
    {JVM_CONST_POOL, "ConstMethod", "_constants"},
    {JVM_CONST_FLAGS, "ConstMethod", "_flags"},
    {JVM_CONST_FLAGS, "ConstMethod", "_flags._flags"},
    {JVM_CONST_CODE_SIZE, "ConstMethod", "_code_size"},
    {JVM_CONST_NAME, "ConstMethod", "_name_index"},
    {JVM_CONST_WORDS, "ConstMethod", "_constMethod_size"},
    {JVM_CONST_SIZE, "ConstMethod", ""},
    {JVM_POOL_HOLDER, "ConstantPool", "_pool_holder"},
    {JVM_POOL_FILE, "ConstantPool", "_source_file_name_index"},
    {JVM_POOL_SIZE, "ConstantPool", ""},
    {JVM_CLASS_NAME, "Klass", "_name"},
    {JVM_SYMBOL_LENGTH, "Symbol", "_length"},
    {JVM_SYMBOL_BODY, "Symbol", "_body"},
    {JVM_ARCHIVE_START, "MetaspaceObj", "_shared_metaspace_base"},
    {JVM_ARCHIVE_END, "MetaspaceObj", "_shared_metaspace_top"},
    {JVM_COUNTERS, "PerfMemory", "_start"},
    {JVM_COUNTERS_FIRST, "PerfDataPrologue", "entry_offset"},
    {JVM_COUNTER_SIZE, "PerfDataEntry", "entry_length"},
    {JVM_COUNTER_NAME, "PerfDataEntry", "name_offset"},
    {JVM_COUNTER_VALUE, "PerfDataEntry", "data_offset"},
    {JVM_FLAGS, "JVMFlag", "flags"},
    {JVM_FLAG_SIZE, "JVMFlag", ""},
    {JVM_FLAG_NAME, "JVMFlag", "_name"},
    {JVM_FLAG_VALUE, "JVMFlag", "_addr"},
};

static const char *const export_names[EXPORT_COUNT] = {
    [EXPORT_FIELDS] = "gHotSpotVMStructs",
    [EXPORT_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [EXPORT_FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
    [EXPORT_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [EXPORT_FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
    [EXPORT_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [EXPORT_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [EXPORT_TYPES] = "gHotSpotVMTypes",
    [EXPORT_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [EXPORT_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [EXPORT_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

struct search {
    struct jvm *jvm;
    uint64_t bias;
    uint64_t exports[EXPORT_COUNT];
    uint64_t found; /* a bit for each fact */
};

uint64_t jvm_number(const struct jvm *jvm, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return jvm->read(jvm->context, address, &number, size) ? number : 0;
}

uint64_t jvm_number_afresh(const struct jvm *jvm, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return jvm->read_afresh(jvm->context, address, &number, size) ? number : 0;
}

void jvm_string(const struct jvm *jvm, uint64_t address, char *text, size_t size)
{
    text[jvm->read(jvm->context, address, text, size - 1) ? size - 1 : 0] = '\0';
}

static bool take_export(void *context, const struct elf_symbol *symbol)
{
    struct search *search = context;
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        if (strlen(export_names[i]) == symbol->name_length &&
            memcmp(export_names[i], symbol->name, symbol->name_length) == 0)
            search->exports[i] = jvm_number(search->jvm, search->bias + symbol->address, 8);
    return true;
}

static uint64_t cell(const struct search *search, uint64_t row, enum jvm_export column, size_t size)
{
    return jvm_number(search->jvm, row + search->exports[column], size);
}

static void take_row(struct search *search, uint64_t row, const char *type, const char *field)
{
    for (const struct wanted *want = wanted; want < wanted + COUNT_OF(wanted); want++) {
        if (strcmp(want->type, type) != 0 || strcmp(want->field, field) != 0)
            continue;
        enum jvm_export column = EXPORT_TYPE_SIZE;
        if (*field)
            column = cell(search, row, EXPORT_FIELD_IS_STATIC, 4) ? EXPORT_FIELD_ADDRESS
                                                                  : EXPORT_FIELD_OFFSET;
        search->jvm->facts[want->fact] = cell(search, row, column, 8);
        search->found |= UINT64_C(1) << want->fact;
    }
}

static void take_rows(struct search *search, enum jvm_export table, enum jvm_export stride,
                      enum jvm_export type_column)
{
    for (uint64_t i = 0; i < MAX_ROWS; i++) {
        uint64_t row = search->exports[table] + i * search->exports[stride];
        char type[MAX_WORD], field[MAX_WORD] = "";
        jvm_string(search->jvm, cell(search, row, type_column, 8), type, sizeof type);
        if (!*type)
            return;
        if (table == EXPORT_FIELDS)
            jvm_string(search->jvm, cell(search, row, EXPORT_FIELD_NAME, 8), field, sizeof field);
        take_row(search, row, type, field);
    }
}

/* These are the counters that jstat shows. */
static uint64_t find_counter(const struct jvm *jvm, const char *wanted_name)
{
    const uint64_t *facts = jvm->facts;
    uint64_t entry = jvm_number(jvm, facts[JVM_COUNTERS], 8);
    uint64_t step = jvm_number(jvm, entry + facts[JVM_COUNTERS_FIRST], 4);
    for (int i = 0; i < MAX_ROWS && step != 0; i++) {
        char name[MAX_WORD];
        entry += step;
        jvm_string(jvm, entry + jvm_number(jvm, entry + facts[JVM_COUNTER_NAME], 4), name,
                   sizeof name);
        if (strcmp(name, wanted_name) == 0)
            return entry + jvm_number(jvm, entry + facts[JVM_COUNTER_VALUE], 4);
        step = jvm_number(jvm, entry + facts[JVM_COUNTER_SIZE], 4);
    }
    return 0;
}

/* The last of the JVM's options has no name. */
static bool is_flag_set(const struct jvm *jvm, const char *wanted_name)
{
    const uint64_t *facts = jvm->facts;
    uint64_t flag = jvm_number(jvm, facts[JVM_FLAGS], 8);
    char name[MAX_WORD] = "?";
    for (int i = 0; i < MAX_ROWS && *name; i++, flag += facts[JVM_FLAG_SIZE]) {
        jvm_string(jvm, jvm_number(jvm, flag + facts[JVM_FLAG_NAME], 8), name, sizeof name);
        if (strcmp(name, wanted_name) == 0)
            return jvm_number(jvm, jvm_number(jvm, flag + facts[JVM_FLAG_VALUE], 8), 1) != 0;
    }
    return false;
}

uint64_t jvm_last_unloading(struct jvm *jvm)
{
    uint64_t count = jvm->unload_counter ? jvm_number_afresh(jvm, jvm->unload_counter, 8) : 0;
    if (count > jvm->unload_count) {
        jvm->unload_count = count;
        jvm->unloaded_at = clock_read(CLOCK_MONOTONIC);
    }
    return jvm->unloaded_at;
}

/* The tables do not describe frames or compressed numbers, so only tested versions are read. */
bool jvm_read_exported(struct jvm *jvm, const uint64_t exports[EXPORT_COUNT])
{
    struct search search = {.jvm = jvm};
    memcpy(search.exports, exports, sizeof search.exports);
    take_rows(&search, EXPORT_FIELDS, EXPORT_FIELD_STRIDE, EXPORT_FIELD_TYPE);
    take_rows(&search, EXPORT_TYPES, EXPORT_TYPE_STRIDE, EXPORT_TYPE_NAME);
    jvm->version = (uint32_t)jvm_number(jvm, jvm->facts[JVM_VERSION], 4);
    jvm->has_all_scopes = is_flag_set(jvm, "DebugNonSafepoints");
    jvm->unload_counter = find_counter(jvm, "java.cls.unloadedClasses");
    jvm->unload_count = jvm_number(jvm, jvm->unload_counter, 8);
    return search.found == (UINT64_C(1) << JVM_FACT_COUNT) - 1 &&
           (jvm->version == 17 || jvm->version == 21);
}

bool jvm_read_tables(struct jvm *jvm, const struct elf_file *library, uint64_t bias)
{
    struct search search = {jvm, bias, .found = 0};
    elf_each_symbol(library, take_export, &search);
    return jvm_read_exported(jvm, search.exports);
}
