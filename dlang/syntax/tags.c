/* Structs, unions and enums. */
#include "dlang/syntax/parser.h"

#include "dlang/check/check.h"
#include "dlang/typing/build.h"

struct layout {
    struct d_type *type;
    VECTOR(struct d_member) members;
    struct map names;
    uint64_t next_bit, size_in_bits;
    uint32_t alignment, depth;
};

static bool check_member_type(struct d_compiler *compiler, const struct d_declarator *member)
{
    const struct d_type *type = member->type;
    if (member->key_count > 0)
        return d_refuse(compiler, member->where, "D_DECL_DYNOBJ",
                        "a member cannot be an associative array");
    if (type->kind == D_TYPE_VOID || type->kind == D_TYPE_FUNCTION)
        return d_refuse(compiler, member->where, "D_DECL_VOIDOBJ",
                        "a member cannot have the type %s", type->name);
    if (!d_type_complete(compiler, type, member->where))
        return d_refuse(compiler, member->where, "D_DECL_INCOMPLETE",
                        "%s must be defined before it can be a member", type->name);
    if (type->depth >= D_MAX_TYPE_DEPTH)
        return d_refuse(compiler, member->where, "D_NESTING",
                        "types may nest at most %d levels deep", D_MAX_TYPE_DEPTH);
    return true;
}

static bool claim_name(struct d_compiler *compiler, struct layout *layout,
                       const struct d_declarator *member)
{
    struct map_entry *entry = map_insert(&layout->names, (uintptr_t)member->name);
    if (!entry) {
        d_report_no_memory(compiler);
        return false;
    }
    return entry->number++ == 0 || d_refuse(compiler, member->where, "D_UNKNOWN",
                                            "there is already a member '%s'", member->name->text);
}

/* A bit-field starts a new unit of its type only if it would otherwise lie across two. */
static struct d_member place_member(struct layout *layout, const struct d_type *type, uint8_t width)
{
    uint64_t unit = 8 * (uint64_t)type->alignment;
    uint64_t bit = layout->type->kind == D_TYPE_UNION ? 0 : layout->next_bit;
    if (width == 0 || bit % unit + width > unit)
        bit = (bit + unit - 1) / unit * unit;
    layout->next_bit = bit + (width ? width : 8 * (uint64_t)type->size);
    layout->size_in_bits = MAX_OF(layout->size_in_bits, layout->next_bit);
    layout->alignment = MAX_OF(layout->alignment, type->alignment);
    layout->depth = MAX_OF(layout->depth, type->depth + 1);
    return (struct d_member){"", type, (uint32_t)((bit - bit % unit) / 8), (uint8_t)(bit % unit),
                             width};
}

static bool add_member(struct d_compiler *compiler, struct layout *layout,
                       const struct d_declarator *declarator, uint8_t width)
{
    if (!check_member_type(compiler, declarator) ||
        (declarator->name && !claim_name(compiler, layout, declarator)))
        return false;
    struct d_member member = place_member(layout, declarator->type, width);
    if (layout->size_in_bits / 8 > D_MAX_TYPE_SIZE)
        return d_refuse(compiler, declarator->where, "D_DECL_ARRBIG",
                        "a struct may take at most %d bytes", D_MAX_TYPE_SIZE);
    if (declarator->name)
        member.name = declarator->name->text;
    bool is_padding = !declarator->name && !d_type_is_record(member.type);
    return is_padding || D_PUSH(compiler, &layout->members, member);
}

static bool parse_bit_field(struct d_parser *parser, struct layout *layout,
                            const struct d_declarator *member)
{
    struct d_compiler *compiler = parser->compiler;
    const struct d_syntax *syntax = d_parse_assignment(parser);
    int64_t width;
    if (!syntax)
        return false;
    if (!d_check_constant(compiler, syntax, &width) || width < 0 || (width == 0 && member->name))
        return d_refuse(compiler, syntax->where, "D_DECL_BFCONST",
                        "a bit-field's width must be a positive integer constant");
    if (member->type->kind != D_TYPE_INTEGER)
        return d_refuse(compiler, member->where, "D_DECL_BFTYPE",
                        "a bit-field must be an integer, not %s", member->type->name);
    if (width > 8 * (int64_t)member->type->size)
        return d_refuse(compiler, syntax->where, "D_DECL_BFSIZE", "%s has only %u bits",
                        member->type->name, 8 * member->type->size);
    if (width > 0)
        return add_member(compiler, layout, member, (uint8_t)width);
    layout->next_bit = ROUND_UP(layout->next_bit, 8 * (uint64_t)member->type->alignment);
    return true;
}

/* members: specifiers (declarator (: constant)?),* ; */
static bool parse_members(struct d_parser *parser, struct layout *layout)
{
    struct d_specifiers specifiers;
    if (!d_parse_specifiers(parser, &specifiers))
        return false;
    if (specifiers.storage)
        return d_refuse(parser->compiler, specifiers.where, "D_DECL_BADCLASS",
                        "a member has no storage class");
    do {
        struct d_declarator member;
        if (!d_parse_declarator(parser, specifiers.type, &member))
            return false;
        if (d_accept(parser, ':'))
            parse_bit_field(parser, layout, &member);
        else if (member.name || (specifiers.declares_tag && d_type_is_record(member.type)))
            add_member(parser->compiler, layout, &member, 0);
        else
            d_syntax_error(parser, "a member's name");
    } while (d_accept(parser, ','));
    return d_expect(parser, ';');
}

static bool parse_record_body(struct d_parser *parser, struct d_type *type, struct d_location where)
{
    struct layout layout = {.type = type, .alignment = 1};
    while (parse_members(parser, &layout) && !d_accept(parser, '}'))
        continue;
    if (type->is_complete)
        d_report(parser->compiler, where, "D_DECL_TYPERED", "%s is defined inside itself",
                 type->name);
    type->members = D_KEEP_ITEMS(parser->compiler, &layout.members);
    type->member_count = type->members ? (uint32_t)layout.members.count : 0;
    type->alignment = layout.alignment;
    type->size = ROUND_UP((uint32_t)((layout.size_in_bits + 7) / 8), layout.alignment);
    type->depth = layout.depth;
    type->is_complete = true;
    type->is_recorded = parser->lexer.are_recorded;
    VECTOR_FREE(&layout.members);
    map_free(&layout.names);
    return !parser->compiler->failed;
}

static bool parse_enumerator_value(struct d_parser *parser, int64_t *value)
{
    const struct d_syntax *syntax = d_parse_assignment(parser);
    return syntax && (d_check_constant(parser->compiler, syntax, value) ||
                      d_refuse(parser->compiler, syntax->where, "D_DECL_ENCONST",
                               "an enumerator's value must be an integer constant"));
}

/* enumerator: NAME (= constant)? */
static bool parse_enumerator(struct d_parser *parser, const struct d_type *type,
                             struct d_enumerator *enumerator)
{
    if (d_peek(parser)->kind != TOKEN_NAME)
        return d_syntax_error(parser, "an enumerator's name") != NULL;
    struct d_token token = d_take(parser);
    if (d_accept(parser, '=') && !parse_enumerator_value(parser, &enumerator->value))
        return false;
    if (enumerator->value < INT32_MIN || enumerator->value > INT32_MAX)
        return d_refuse(parser->compiler, token.where, "D_DECL_ENOFLOW",
                        "the value of %s does not fit in an int", token.name->text);
    if (token.name->enumeration == type)
        return d_refuse(parser->compiler, token.where, "D_UNKNOWN", "this enum already has %s",
                        token.name->text);
    if (!d_claim_name(parser->compiler, token.name, D_MEANS_ENUMERATOR, token.where))
        return false;
    enumerator->name = token.name->text;
    token.name->value = enumerator->value;
    token.name->enumeration = type;
    return true;
}

static bool parse_enum_body(struct d_parser *parser, struct d_type *type)
{
    VECTOR(struct d_enumerator) enumerators = {0};
    struct d_enumerator next = {0};
    while (parse_enumerator(parser, type, &next) && D_PUSH(parser->compiler, &enumerators, next) &&
           d_accept(parser, ',') && d_peek(parser)->kind != '}')
        next.value++;
    type->enumerators = D_KEEP_ITEMS(parser->compiler, &enumerators);
    type->enumerator_count = type->enumerators ? (uint32_t)enumerators.count : 0;
    VECTOR_FREE(&enumerators);
    return d_expect(parser, '}');
}

/* The type that a body is about to define. One of the kernel or the standard library is hidden. */
static struct d_type *type_to_define(struct d_compiler *compiler, enum d_tag_kind kind,
                                     const struct d_token *tag)
{
    if (!tag->name)
        return d_tagged_type(compiler, kind, "");
    struct d_type **type = &tag->name->tags[kind];
    bool is_defined = *type && ((*type)->member_count > 0 || (*type)->enumerator_count > 0 ||
                                (kind != D_TAG_ENUM && (*type)->is_complete));
    if (!*type || (*type)->kernel_id || (is_defined && tag->name->is_standard_tag))
        *type = d_tagged_type(compiler, kind, tag->name->text);
    else if (is_defined)
        return d_fail(compiler, tag->where, "D_DECL_TYPERED", "%s is already defined",
                      (*type)->name);
    tag->name->is_standard_tag = compiler->in_standard_library;
    return *type;
}

/* tagged-type: (struct | union | enum) (NAME | NAME? { ... }) */
const struct d_type *d_parse_tagged_type(struct d_parser *parser)
{
    struct d_compiler *compiler = parser->compiler;
    struct d_token keyword = d_take(parser), tag = {.where = keyword.where};
    enum d_tag_kind kind = (enum d_tag_kind)(keyword.kind - TOKEN_STRUCT);
    if (d_peek(parser)->kind == TOKEN_NAME || d_peek(parser)->kind == TOKEN_KERNEL_NAME)
        tag = d_take(parser);
    if (!d_accept(parser, '{')) {
        if (!tag.name)
            return d_syntax_error(parser, "a name or '{'");
        if (!tag.name->tags[kind])
            tag.name->tags[kind] = d_tagged_type(compiler, kind, tag.name->text);
        return tag.name->tags[kind];
    }
    struct d_type *type = type_to_define(compiler, kind, &tag);
    if (!type || !d_enter(compiler, keyword.where))
        return NULL;
    bool ok = kind == D_TAG_ENUM ? parse_enum_body(parser, type)
                                 : parse_record_body(parser, type, tag.where);
    d_leave(compiler);
    return ok ? type : NULL;
}
