/*
 * libdw sizes a frame by the highest register that its program names, and copies the frame each
 * time the program remembers its state. Five bad bytes can so ask for gigabytes. This reads through
 * the programs beforehand, without running them, and fails the table if any would.
 */
#include "symbolize/unwind/validate.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"

enum {
    MAX_REGISTER = 255,
    MAX_REMEMBERED = 64,
    PRIMARY_MASK = 0xc0,
    INDEX_HEADER_SIZE = 12,
};

/* r: a register, n: another LEB128 number, b: a block, a: an address, 1 to 8: so many bytes. */
static const char *const operands_of[DW_CFA_GNU_negative_offset_extended + 1] = {
    [DW_CFA_nop] = "",
    [DW_CFA_set_loc] = "a",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "rb",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "rb",
    [DW_CFA_GNU_window_save] = "",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

struct cfi_cursor {
    const uint8_t *at, *end;
};

struct cfi_table {
    const struct elf_file *file;
    Elf_Data frames; /* .eh_frame or .debug_frame */
    bool is_debug_frame;
    uint64_t address;
    struct cfi_cursor index; /* .eh_frame_hdr; empty without one */
    uint64_t index_address;
    struct map commons; /* from a CIE's offset to its address size * 2 + whether FDEs have extras */
};

static bool skip(struct cfi_cursor *cursor, uint64_t size)
{
    bool fits = size <= (size_t)(cursor->end - cursor->at);
    cursor->at += fits ? size : 0;
    return fits;
}

static bool read_number(struct cfi_cursor *cursor, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        *number |= (uint64_t)(*cursor->at & 0x7f) << shift;
        if (!(*cursor->at++ & 0x80))
            return true;
    }
    return false;
}

static bool skip_operand(struct cfi_cursor *cursor, char kind, size_t address_size)
{
    uint64_t number;
    if (kind == 'a' || (kind >= '1' && kind <= '8'))
        return skip(cursor, kind == 'a' ? address_size : (size_t)(kind - '0'));
    if (!read_number(cursor, &number))
        return false;
    return kind == 'b' ? skip(cursor, number) : kind == 'n' || number <= MAX_REGISTER;
}

static bool is_safe_program(struct cfi_cursor program, size_t address_size)
{
    for (int remembered = 0; program.at < program.end;) {
        uint8_t code = *program.at++;
        const char *operands = (code & PRIMARY_MASK) == DW_CFA_offset ? "n"
                               : code & PRIMARY_MASK                  ? ""
                               : code < COUNT_OF(operands_of)         ? operands_of[code]
                                                                      : NULL;
        remembered +=
            (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state && remembered > 0);
        if (!operands || remembered > MAX_REMEMBERED)
            return false;
        for (; *operands; operands++)
            if (!skip_operand(&program, *operands, address_size))
                return false;
    }
    return true;
}

/* 0 for an encoding of no fixed size, which no linker writes. */
static size_t encoded_size(const struct cfi_table *table, uint8_t encoding)
{
    static const size_t sizes[8] = {
        [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    if ((encoding & 0x70) == DW_EH_PE_aligned)
        return 0;
    if ((encoding & 7) == DW_EH_PE_absptr)
        return elf_file_is_32_bit(table->file) ? 4 : 8;
    return sizes[encoding & 7];
}

/* Each letter after "z" announces a piece of data, and that of "R" is the encoding of addresses. */
static size_t address_size_of(const struct cfi_table *table, const Dwarf_CIE *common)
{
    uint8_t addresses = DW_EH_PE_absptr;
    if (common->augmentation[0] != 'z')
        return common->augmentation[0] ? 0 : encoded_size(table, addresses);
    struct cfi_cursor data = {common->augmentation_data,
                              common->augmentation_data + common->augmentation_data_size};
    for (const char *letter = common->augmentation + 1; *letter; letter++) {
        if (*letter == 'S')
            continue;
        if (!strchr("LPR", *letter) || !skip(&data, 1))
            return 0;
        uint8_t encoding = data.at[-1];
        if (*letter == 'R')
            addresses = encoding;
        if (*letter == 'P' &&
            (!encoded_size(table, encoding) || !skip(&data, encoded_size(table, encoding))))
            return 0;
    }
    return encoded_size(table, addresses);
}

static bool is_safe_common(struct cfi_table *table, Dwarf_Off offset, const Dwarf_CIE *common)
{
    size_t size = address_size_of(table, common);
    struct cfi_cursor program = {common->initial_instructions, common->initial_instructions_end};
    struct map_entry *known = map_insert(&table->commons, offset);
    if (known)
        known->number = size * 2 + (common->augmentation[0] == 'z');
    return known && size > 0 && is_safe_program(program, size);
}

static bool is_safe_function(const struct cfi_table *table, const Dwarf_FDE *function)
{
    const struct map_entry *common = map_find(&table->commons, function->CIE_pointer);
    struct cfi_cursor program = {function->start, function->end};
    return common && skip(&program, 2 * (common->number / 2)) &&
           (common->number % 2 == 0 || skip_operand(&program, 'b', 0)) &&
           is_safe_program(program, common->number / 2);
}

/* The entry is a safe one, so it starts with its function's address and size. */
static void empty_if_discarded(const struct cfi_table *table, const Dwarf_FDE *function)
{
    static const uint8_t zeros[8];
    size_t size = map_find(&table->commons, function->CIE_pointer)->number / 2;
    if (memcmp(function->start, zeros, size) == 0)
        memset((uint8_t *)function->start + size, 0, size);
}

/* Sets a bit in `starts` for the offset of each entry. */
static bool are_safe_entries(struct cfi_table *table, uint8_t *starts)
{
    const unsigned char *identity =
        (const unsigned char *)elf_getident(elf_file_handle(table->file), NULL);
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; at < table->frames.d_size; at = next) {
        int status =
            dwarf_next_cfi(identity, &table->frames, !table->is_debug_frame, at, &next, &entry);
        if (status != 0)
            return status > 0;
        if (dwarf_cfi_cie_p(&entry) ? !is_safe_common(table, at, &entry.cie)
                                    : !is_safe_function(table, &entry.fde))
            return false;
        if (table->is_debug_frame && !dwarf_cfi_cie_p(&entry))
            empty_if_discarded(table, &entry.fde);
        starts[at / 8] |= (uint8_t)(1 << at % 8);
    }
    return true;
}

static uint64_t signed_word_at(const uint8_t *bytes)
{
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return (uint64_t)word;
}

static bool has_usual_index(const struct cfi_table *table)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    return table->index.end - table->index.at >= INDEX_HEADER_SIZE &&
           memcmp(table->index.at, usual, sizeof usual) == 0;
}

/* The index is a count, then pairs of a function's address and its entry's. */
static bool is_safe_index(const struct cfi_table *table, const uint8_t *starts)
{
    struct cfi_cursor index = table->index;
    if (!has_usual_index(table))
        return index.end - index.at < INDEX_HEADER_SIZE || index.at[2] == DW_EH_PE_omit;
    skip(&index, INDEX_HEADER_SIZE);
    for (uint64_t left = signed_word_at(index.at - 4); left > 0; left--) {
        if (!skip(&index, 8))
            return false;
        uint64_t at = table->index_address + signed_word_at(index.at - 4) - table->address;
        if (at >= table->frames.d_size || !(starts[at / 8] >> at % 8 & 1))
            return false;
    }
    return true;
}

static bool find_by_sections(struct cfi_table *table)
{
    struct elf_section section;
    size_t size = 0;
    const uint8_t *index = elf_file_section_bytes(table->file, ".eh_frame_hdr", &size);
    if (index && elf_file_find_section(table->file, ".eh_frame_hdr", &section)) {
        table->index = (struct cfi_cursor){index, index + size};
        table->index_address = section.address;
    }
    table->frames.d_buf =
        (void *)elf_file_section_bytes(table->file, ".eh_frame", &table->frames.d_size);
    if (!table->frames.d_buf || !elf_file_find_section(table->file, ".eh_frame", &section))
        return false;
    table->address = section.address;
    return true;
}

/* With no section headers, the index says where the entries start, and they end by themselves. */
static bool find_by_segments(struct cfi_table *table)
{
    Elf *elf = elf_file_handle(table->file);
    GElf_Phdr header = {0};
    for (int i = 0; header.p_type != PT_GNU_EH_FRAME; i++)
        if (!gelf_getphdr(elf, i, &header))
            return false;
    if (header.p_filesz > ELF_MAX_READ)
        return false;
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz, ELF_T_BYTE);
    if (!data || !data->d_buf)
        return false;
    table->index = (struct cfi_cursor){data->d_buf, (const uint8_t *)data->d_buf + data->d_size};
    if (!has_usual_index(table))
        return false;
    uint64_t distance = 4 + signed_word_at(table->index.at + 4),
             offset = header.p_offset + distance;
    table->index_address = header.p_vaddr;
    table->address = header.p_vaddr + distance;
    data = elf_getdata_rawchunk(elf, (int64_t)offset,
                                MIN_OF(elf_file_size(table->file) - offset, (uint64_t)ELF_MAX_READ),
                                ELF_T_BYTE);
    if (data)
        table->frames = *data;
    return data != NULL;
}

static bool is_safe_table(struct cfi_table *table)
{
    uint8_t *starts = calloc(table->frames.d_size / 8 + 1, 1);
    bool is_safe = starts && are_safe_entries(table, starts) && is_safe_index(table, starts);
    free(starts);
    map_free(&table->commons);
    return is_safe;
}

bool debug_frame_make_safe(const struct elf_file *file, void *bytes, size_t size)
{
    return is_safe_table(&(struct cfi_table){
        .file = file, .frames = {.d_buf = bytes, .d_size = size}, .is_debug_frame = true});
}

bool unwind_table_is_safe(const struct elf_file *file)
{
    struct cfi_table table = {.file = file};
    bool has_sections = elf_nextscn(elf_file_handle(file), NULL) != NULL;
    return (has_sections ? find_by_sections(&table) : find_by_segments(&table)) &&
           is_safe_table(&table);
}
