#include "tests/support/compiling.h"

#include <inttypes.h>

#include "base/glob.h"
#include "dlang/typing/btf.h"

struct btf_writer {
    struct buffer types, strings;
};

static void add_word(struct buffer *out, uint32_t word)
{
    for (int shift = 0; shift < 32; shift += 8)
        buffer_add_char(out, (char)(word >> shift));
}

static void add_named(struct btf_writer *writer, const char *name, uint32_t second)
{
    add_word(&writer->types, *name ? (uint32_t)writer->strings.size : 0);
    buffer_add(&writer->strings, name, strlen(name) + 1);
    add_word(&writer->types, second);
}

/* A type's head and a member have the same shape. */
static void add_item(struct btf_writer *writer, const char *name, uint32_t second, uint32_t third)
{
    add_named(writer, name, second);
    add_word(&writer->types, third);
}

#define KIND(kind, count) ((uint32_t)(kind) << 24 | (count))

enum {
    INT = 1,
    CHAR,
    LONG,
    UNSIGNED,
    U32,
    MOOD,
    FILE_STRUCT,
    FILE_POINTER,
    MM,
    MM_POINTER,
    COMM,
    FLAGS,
    TASK,
    CONST_TASK,
    TASK_POINTER
};

static void add_scalars(struct btf_writer *writer)
{
    static const struct {
        const char *name;
        uint32_t size, is_signed;
    } integers[] = {{"int", 4, 1}, {"char", 1, 0}, {"long int", 8, 1}, {"unsigned int", 4, 0}};
    for (size_t i = 0; i < COUNT_OF(integers); i++) {
        add_item(writer, integers[i].name, KIND(D_BTF_INT, 0), integers[i].size);
        add_word(&writer->types, integers[i].is_signed << 24 | 8 * integers[i].size);
    }
    add_item(writer, "u32", KIND(D_BTF_TYPEDEF, 0), UNSIGNED);
    add_item(writer, "mood", KIND(D_BTF_ENUM, 2), 4);
    add_named(writer, "CALM", 0);
    add_named(writer, "CROSS", 5);
}

static void add_records(struct btf_writer *writer)
{
    add_item(writer, "file", KIND(D_BTF_STRUCT, 1), 8);
    add_item(writer, "position", LONG, 0);
    add_item(writer, "", KIND(D_BTF_POINTER, 0), FILE_STRUCT);
    add_item(writer, "mm_struct", KIND(D_BTF_STRUCT, 2), 16);
    add_item(writer, "total_vm", LONG, 0);
    add_item(writer, "exe_file", FILE_POINTER, 64);
    add_item(writer, "", KIND(D_BTF_POINTER, 0), MM);
    add_item(writer, "", KIND(D_BTF_ARRAY, 0), 0);
    add_word(&writer->types, CHAR);
    add_word(&writer->types, INT);
    add_word(&writer->types, 16);
    add_item(writer, "", KIND(D_BTF_UNION, 2), 4);
    add_item(writer, "flags", U32, 0);
    add_item(writer, "mood", MOOD, 0);
    add_item(writer, "task_struct", 1U << 31 | KIND(D_BTF_STRUCT, 7), 48);
    add_item(writer, "pid", INT, 0);
    add_item(writer, "comm", COMM, 8 * 4);
    add_item(writer, "mm", MM_POINTER, 8 * 24);
    add_item(writer, "parent", TASK_POINTER, 8 * 32);
    add_item(writer, "", FLAGS, 8 * 40);
    add_item(writer, "low", U32, 3 << 24 | 8 * 44);
    add_item(writer, "high", U32, 9 << 24 | (8 * 44 + 3));
    add_item(writer, "", KIND(D_BTF_CONST, 0), TASK);
    add_item(writer, "", KIND(D_BTF_POINTER, 0), CONST_TASK);
}

void compiling_add_kernel_types(struct buffer *btf)
{
    struct btf_writer writer = {0};
    buffer_add_char(&writer.strings, '\0');
    add_scalars(&writer);
    add_records(&writer);
    uint32_t size = (uint32_t)writer.types.size;
    const uint32_t header[] = {
        D_BTF_MAGIC, D_BTF_HEADER_SIZE, 0, size, size, (uint32_t)writer.strings.size};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        add_word(btf, header[i]);
    buffer_add(btf, writer.types.data, writer.types.size);
    buffer_add(btf, writer.strings.data, writer.strings.size);
    buffer_free(&writer.types);
    buffer_free(&writer.strings);
}

#define TYPES(...) \
    (const char *const[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)

static bool match(void *context, const struct d_description *description, d_probe_visitor *visit,
                  void *state, struct error *error)
{
    (void)context;
    (void)error;
    const struct d_probe probes[] = {
        {"io", "vmlinux", "", "start", TYPES("bufinfo_t *", "devinfo_t *")},
        {"syscall", "vmlinux", "read", "entry", TYPES("int", "char *", "size_t")},
        {"syscall", "vmlinux", "write", "entry", TYPES("int", "const char *", "unsigned long")},
        {"sdt", "vmlinux", "", "wake", TYPES("struct task_struct *", "string")},
        {"fbt", "vmlinux", "f", "entry", TYPES("int")},
        {"fbt", "vmlinux", "g", "entry", TYPES("char *")},
    };
    for (const struct d_probe *probe = probes; probe < probes + COUNT_OF(probes); probe++) {
        if (glob_matches(description->provider, probe->provider) &&
            glob_matches(description->module, probe->module) &&
            glob_matches(description->function, probe->function) &&
            glob_matches(description->name, probe->name))
            visit(state, probe);
    }
    return true;
}

static bool kernel_types(void *context, const void **bytes, size_t *size, struct error *error)
{
    (void)error;
    struct compiling *compiling = context;
    compiling->btf_requests++;
    *bytes = compiling->btf.data;
    *size = compiling->btf.size;
    return true;
}

static bool kernel_symbol(void *context, const char *name, uint64_t *address, struct error *error)
{
    (void)context;
    *address = 4096;
    return strcmp(name, "jiffies") == 0 || strcmp(name, "mystery") == 0 ||
           strcmp(name, "avenrun") == 0 || error_set(error, "the kernel has no %s", name);
}

static void keep_note(void *context, const char *text)
{
    buffer_printf(context, "%s\n", text);
}

bool compiling_run(struct compiling *compiling, const char *text, size_t size)
{
    static const char *const options[] = {"errtags", "argref"}, *const arguments[] = {"7", "word"};
    struct d_request request = {
        .sources = &(struct d_source){.flag = 'n', .name = "", .text = text, .size = size},
        .source_count = 1,
        .options = {options, COUNT_OF(options)},
        .macro_arguments = {arguments, COUNT_OF(arguments)},
        .target = 42,
        .is_untrusted = true,
        .catalog = {compiling, match, kernel_types, kernel_symbol},
        .notes = {keep_note, &compiling->notes},
    };
    d_program_free(compiling->program);
    compiling->error.message[0] = '\0';
    compiling->program = d_compile(&request, &compiling->error);
    return compiling->program != NULL;
}

void compiling_free(struct compiling *compiling)
{
    d_program_free(compiling->program);
    buffer_free(&compiling->btf);
    buffer_free(&compiling->notes);
}

static void show_label(const struct d_node *node, struct buffer *out)
{
    static const char *const words[] = {
        [D_NODE_MEMBER] = "member", [D_NODE_ELEMENT] = "element",    [D_NODE_LOAD] = "load",
        [D_NODE_ADDRESS] = "&",     [D_NODE_TO_STRING] = "stringof", [D_NODE_CHOICE] = "?",
        [D_NODE_SEQUENCE] = ",",    [D_NODE_COMPOSE] = "compose",    [D_NODE_ASSIGN] = "=",
        [D_NODE_IF] = "if",         [D_NODE_BLOCK] = "block",
    };
    enum d_node_kind kind = node->kind;
    if (d_node_builtin(node))
        buffer_add_string(out, d_node_builtin(node)->name);
    else if (kind == D_NODE_INTEGER || kind == D_NODE_ARGUMENT)
        buffer_printf(out, "%s%" PRId64, kind == D_NODE_ARGUMENT ? "arg" : "",
                      (int64_t)node->integer);
    else if (node->text)
        buffer_printf(out, kind == D_NODE_STRING ? "\"%s\"" : "<%s>", node->text);
    else if (kind == D_NODE_VARIABLE)
        buffer_add_string(out, node->variable->name);
    else if (kind == D_NODE_AGGREGATE || kind == D_NODE_AGGREGATION)
        buffer_printf(out, "@%s", node->aggregation->name);
    else if (kind == D_NODE_CONVERT)
        buffer_add_string(out, node->type->name);
    else if (words[kind])
        buffer_add_string(out, words[kind]);
    else
        buffer_printf(out, "%s%s", d_operator_text(node->operation),
                      kind == D_NODE_UPDATE ? "=" : "");
    if (kind == D_NODE_MEMBER || kind == D_NODE_LOAD)
        buffer_printf(out, node->access.bit_width ? "+%u.%u:%u" : "+%u", node->access.offset,
                      node->access.bit_offset, node->access.bit_width);
}

void compiling_show(const struct d_node *node, struct buffer *out)
{
    buffer_add_string(out, node->child_count ? "(" : "");
    show_label(node, out);
    for (uint32_t i = 0; i < node->child_count; i++) {
        buffer_add_char(out, ' ');
        compiling_show(node->children[i], out);
    }
    buffer_add_string(out, node->child_count ? ")" : "");
}

static bool are_alike(const struct d_type *a, const struct d_type *b)
{
    return a->kind == b->kind && a->size == b->size && a->is_signed == b->is_signed;
}

static bool has_right_operands(const struct d_node *node)
{
    const struct d_type *first = node->child_count ? node->children[0]->type : NULL;
    switch (node->kind) {
    case D_NODE_BINARY:
    case D_NODE_ASSIGN:
        return first && are_alike(first, node->children[1]->type);
    case D_NODE_CONVERT:
    case D_NODE_UNARY:
    case D_NODE_LOGICAL:
    case D_NODE_IF:
        return first && d_type_is_scalar(first);
    case D_NODE_LOAD:
        return first && first->kind == D_TYPE_POINTER;
    case D_NODE_MEMBER:
        return first && (uint64_t)node->access.offset + node->type->size <= first->size;
    case D_NODE_VARIABLE:
        return node->child_count == node->variable->key_count;
    case D_NODE_COMPOSE:
        return d_type_is_record(node->type) && node->child_count == node->type->member_count;
    case D_NODE_FACT:
        return node->text && !d_type_is_record(node->type);
    case D_NODE_FILE_FACT:
        return node->text && first;
    default:
        return true;
    }
}

static bool find_flaw(void *context, const struct d_node *node)
{
    const char **flaw = context;
    for (uint32_t i = 0; i < node->child_count && node->kind < D_NODE_IF; i++) {
        if (node->children[i]->kind >= D_NODE_ACTION)
            *flaw = "a statement is an operand";
    }
    if (node->depth > D_MAX_DEPTH)
        *flaw = "the tree is too deep";
    if (!node->where.text || node->where.offset + node->where.length > node->where.text->size)
        *flaw = "a location is outside its text";
    if (!has_right_operands(node))
        *flaw = "a node has the wrong operands";
    return *flaw == NULL;
}

const char *compiling_find_flaw(const struct d_program *program)
{
    const char *flaw = NULL;
    for (uint32_t i = 0; i < program->clause_count; i++) {
        if (program->clauses[i].predicate)
            d_node_walk(program->clauses[i].predicate, find_flaw, (void *)&flaw);
        d_node_walk(program->clauses[i].body, find_flaw, (void *)&flaw);
    }
    return flaw;
}
