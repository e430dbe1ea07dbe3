/*
 * libdw runs a function's CFI program from its start for every question, which takes microseconds.
 * Hot code asks about the same addresses again and again, and a whole file has only a few hundred
 * different rules, so answers are remembered by address and equal rules are stored once.
 */
#include "symbolize/unwind/rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/interner.h"
#include "base/map.h"
#include "symbolize/go/rules.h"
#include "symbolize/unwind/debug_frame.h"
#include "symbolize/unwind/validate.h"

enum {
    MAX_REMEMBERED_ADDRESSES = 1 << 16,
    MAX_DISTINCT_RULES = 1 << 14,
    MAX_OPERATIONS = 64,
};

struct frame_rules {
    Dwarf_CFI *table;          /* .eh_frame, or NULL */
    const struct go_table *go; /* or NULL */
    struct elf_file *debug_frame;
    Dwarf *debug_handle;    /* of `debug_frame` */
    Dwarf_CFI *debug_table; /* NULL without; it belongs to the handle */
    const struct processor *processor;
    struct map by_address;  /* to a struct frame_rule, or to NULL for none */
    struct interner stored; /* rules, and the operations that they point to */
};

struct frame_rules *frame_rules_open(const struct elf_file *file, const struct go_table *go)
{
    const struct processor *processor = processor_for_elf(elf_file_machine(file));
    struct frame_rules *rules = processor ? calloc(1, sizeof *rules) : NULL;
    if (!rules)
        return NULL;
    rules->processor = processor;
    rules->go = processor->elf_machine == EM_X86_64 ? go : NULL;
    rules->table = unwind_table_is_safe(file) ? dwarf_getcfi_elf(elf_file_handle(file)) : NULL;
    return rules;
}

void frame_rules_add_debug_frame(struct frame_rules *rules, const struct elf_file *file)
{
    if (rules->debug_frame || !(rules->debug_frame = debug_frame_extract(file)))
        return;
    rules->debug_handle = dwarf_begin_elf(elf_file_handle(rules->debug_frame), DWARF_C_READ, NULL);
    rules->debug_table = dwarf_getcfi(rules->debug_handle);
}

static void forget(struct frame_rules *rules)
{
    map_free(&rules->by_address);
    interner_free(&rules->stored);
}

void frame_rules_close(struct frame_rules *rules)
{
    if (!rules)
        return;
    forget(rules);
    dwarf_cfi_end(rules->table);
    dwarf_end(rules->debug_handle);
    elf_file_close(rules->debug_frame);
    free(rules);
}

static const void *store(struct frame_rules *rules, const void *bytes, size_t size)
{
    uint32_t number = interner_add(&rules->stored, bytes, size);
    return number == INTERNER_NONE ? NULL : rules->stored.entries.items[number].bytes;
}

/* libdw gives a register's location; what we store always yields the value. */
static bool translate(struct frame_rules *rules, const Dwarf_Op *source, size_t count,
                      bool is_location, struct expression *expression)
{
    struct operation operations[MAX_OPERATIONS + 1];
    if (count == 0 || count > MAX_OPERATIONS)
        return false;
    for (size_t i = 0; i < count; i++)
        operations[i] = (struct operation){source[i].atom, source[i].number, source[i].number2};
    struct operation *last = &operations[count - 1];
    if (last->code == DW_OP_regx)
        *last = (struct operation){DW_OP_bregx, last->first, 0};
    else if (last->code == DW_OP_stack_value)
        count--;
    else if (is_location)
        operations[count++] = (struct operation){DW_OP_deref, 0, 0};
    expression->operations = store(rules, operations, count * sizeof *operations);
    expression->count = count;
    return expression->operations != NULL;
}

static bool is_near_cfa(const Dwarf_Op *operations, size_t count)
{
    return count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
           operations[1].atom == DW_OP_plus_uconst &&
           (int64_t)operations[1].number == (int32_t)operations[1].number;
}

static bool read_register(struct frame_rules *rules, Dwarf_Frame *frame, uint32_t number,
                          struct register_rule *rule)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, (int)number, room, &operations, &count) != 0)
        return false;
    if (count == 0) {
        /* libdw's own list of preserved registers lacks %rbx. */
        bool is_unchanged = !operations || (rules->processor->preserved >> number & 1);
        rule->source = is_unchanged ? REGISTER_UNCHANGED : REGISTER_UNDEFINED;
        return true;
    }
    if (is_near_cfa(operations, count)) {
        rule->source = REGISTER_NEAR_CFA;
        rule->offset = (int32_t)operations[1].number;
        return true;
    }
    rule->source = REGISTER_COMPUTED;
    return translate(rules, operations, count, true, &rule->value);
}

static const struct frame_rule *read_rule(struct frame_rules *rules, Dwarf_Frame *frame)
{
    struct frame_rule rule;
    memset(&rule, 0, sizeof rule); /* padding too, since rules are compared as bytes */
    int return_register = dwarf_frame_info(frame, NULL, NULL, &rule.is_signal);
    Dwarf_Op *operations;
    size_t count;
    if (return_register < 0 || return_register >= rules->processor->register_count ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 ||
        !translate(rules, operations, count, false, &rule.cfa))
        return NULL;
    rule.return_register = (uint32_t)return_register;
    for (uint32_t i = 0; i < rules->processor->register_count; i++)
        if (!read_register(rules, frame, i, &rule.registers[i]))
            return NULL;
    return store(rules, &rule, sizeof rule);
}

static const struct frame_rule *look_up(struct frame_rules *rules, uint64_t address)
{
    struct go_frame go;
    if (rules->go && go_frame_at(rules->go, address, &go)) {
        struct frame_rule rule;
        memset(&rule, 0, sizeof rule);
        go_rule_of(&go, &rule);
        return store(rules, &rule, sizeof rule);
    }
    Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(rules->table, address, &frame) != 0 &&
        dwarf_cfi_addrframe(rules->debug_table, address, &frame) != 0)
        return NULL;
    const struct frame_rule *rule = read_rule(rules, frame);
    free(frame);
    return rule;
}

const struct frame_rule *frame_rules_find(struct frame_rules *rules, uint64_t address)
{
    struct map_entry *known = map_find(&rules->by_address, address);
    if (known)
        return known->pointer;
    if (rules->by_address.count >= MAX_REMEMBERED_ADDRESSES ||
        rules->stored.entries.count >= MAX_DISTINCT_RULES)
        forget(rules);
    const struct frame_rule *rule = look_up(rules, address);
    known = map_insert(&rules->by_address, address);
    if (known)
        known->pointer = (void *)rule;
    return rule;
}
