/* Variables, typedefs, inlines and translators. */
#include "dlang/syntax/parser.h"

#include "dlang/check/check.h"
#include "dlang/typing/build.h"

static bool declare_typedef(struct d_compiler *compiler, const struct d_declarator *declarator)
{
    struct d_name *name = declarator->name;
    if (declarator->key_count > 0)
        return d_refuse(compiler, declarator->where, "D_DECL_DYNOBJ",
                        "a typedef cannot be an associative array");
    if (name->type && !name->is_standard_type && !d_types_equal(name->type, declarator->type))
        return d_refuse(compiler, declarator->where, "D_DECL_IDRED",
                        "the type %s is already defined", name->text);
    name->type = d_alias_of(compiler, declarator->type, name->text);
    name->is_standard_type = compiler->in_standard_library;
    return name->type != NULL;
}

static bool is_same_variable(const struct d_variable *variable,
                             const struct d_declarator *declarator)
{
    if (!d_types_equal(variable->type, declarator->type) ||
        variable->key_count != declarator->key_count)
        return false;
    for (uint32_t i = 0; i < variable->key_count; i++) {
        if (!d_types_equal(variable->key_types[i], declarator->keys[i].type))
            return false;
    }
    return true;
}

static bool check_variable_type(struct d_compiler *compiler, enum d_storage storage,
                                const struct d_declarator *declarator)
{
    struct d_location where = declarator->where;
    if (declarator->lacks_size)
        return d_refuse(compiler, where, "D_DECL_ARRNULL",
                        "an array needs a size, or the types of its keys");
    if (declarator->key_count > 0 && storage == D_CLAUSE)
        return d_refuse(compiler, where, "D_DECL_LOCASSC",
                        "a this-> variable cannot be an associative array");
    if (declarator->type->size > D_MAX_TYPE_SIZE)
        return d_refuse(compiler, where, "D_DECL_ARRBIG", "a variable may take at most %d bytes",
                        D_MAX_TYPE_SIZE);
    if (declarator->type->kind == D_TYPE_VOID)
        return d_refuse(compiler, where, "D_DECL_VOIDOBJ", "a variable cannot be void");
    return d_type_complete(compiler, declarator->type, where) ||
           d_refuse(compiler, where, "D_DECL_INCOMPLETE",
                    "%s must be defined before a variable can have it", declarator->type->name);
}

static bool declare_variable(struct d_compiler *compiler, enum d_storage storage,
                             const struct d_declarator *declarator)
{
    struct d_name *name = declarator->name;
    if (!check_variable_type(compiler, storage, declarator))
        return false;
    if (name->slots[storage])
        return is_same_variable(&name->slots[storage]->variable, declarator) ||
               d_refuse(compiler, declarator->where, "D_DECL_IDRED",
                        "%s is already declared, as %s", name->text,
                        name->slots[storage]->variable.type->name);
    if (storage == D_GLOBAL && !d_claim_name(compiler, name, D_MEANS_NOTHING, declarator->where))
        return false;
    const struct d_type *key_types[D_MAX_KEYS];
    for (uint32_t i = 0; i < declarator->key_count; i++)
        key_types[i] = declarator->keys[i].type;
    struct d_variable variable = {.storage = storage,
                                  .type = declarator->type,
                                  .key_types = key_types,
                                  .key_count = declarator->key_count,
                                  .where = declarator->where};
    return d_add_variable(compiler, name, &variable) != NULL;
}

/* An extern or a function is the kernel's, and gives `name its type. */
static bool declare(struct d_compiler *compiler, int storage, const struct d_declarator *declarator)
{
    if (storage == TOKEN_TYPEDEF)
        return declare_typedef(compiler, declarator);
    if (storage == TOKEN_EXTERN || declarator->type->kind == D_TYPE_FUNCTION) {
        declarator->name->external = declarator->type;
        return true;
    }
    return declare_variable(compiler,
                            storage == TOKEN_SELF   ? D_THREAD
                            : storage == TOKEN_THIS ? D_CLAUSE
                                                    : D_GLOBAL,
                            declarator);
}

static bool parse_named_declarator(struct d_parser *parser, const struct d_type *base,
                                   struct d_declarator *declarator)
{
    if (!d_parse_declarator(parser, base, declarator))
        return false;
    if (!declarator->name)
        d_syntax_error(parser, "a name");
    return declarator->name != NULL;
}

/* C's headers define small static functions, which a D program has no way to call. */
static bool skip_static_function(struct d_parser *parser)
{
    struct d_lexer ahead = d_look_ahead(parser);
    int previous = 0, kind;
    while ((kind = d_lexer_next(&ahead).kind) != '{' && kind != ';' && kind != TOKEN_END)
        previous = kind;
    if (kind != '{' || previous != ')')
        return false;
    for (uint32_t depth = 0; (kind = d_take(parser).kind) != TOKEN_END;) {
        depth += kind == '{';
        if (kind == '}' && --depth == 0)
            return true;
    }
    return d_expect(parser, '}');
}

/* plain: specifiers (declarator (, declarator)*)? ; */
static bool parse_plain(struct d_parser *parser)
{
    struct d_specifiers specifiers;
    struct d_declarator declarator;
    if (!d_parse_specifiers(parser, &specifiers))
        return false;
    if (specifiers.storage == TOKEN_REGISTER || specifiers.storage == TOKEN_STATIC)
        return d_refuse(parser->compiler, specifiers.where, "D_DECL_BADCLASS",
                        "D's storage classes are self, this, extern and typedef");
    if (d_accept(parser, ';'))
        return specifiers.declares_tag || d_refuse(parser->compiler, specifiers.where,
                                                   "D_DECL_USELESS", "this declares nothing");
    while (parse_named_declarator(parser, specifiers.type, &declarator) &&
           declare(parser->compiler, specifiers.storage, &declarator) && d_accept(parser, ','))
        continue;
    if (d_peek(parser)->kind == '=')
        return d_syntax_error(parser, "';'; give the variable its first value in BEGIN") != NULL;
    return d_expect(parser, ';');
}

/* inline: inline specifiers declarator = assignment ; */
static bool parse_inline(struct d_parser *parser)
{
    struct d_compiler *compiler = parser->compiler;
    struct d_specifiers specifiers;
    struct d_declarator declarator;
    if (!d_parse_specifiers(parser, &specifiers) ||
        !parse_named_declarator(parser, specifiers.type, &declarator) || !d_expect(parser, '='))
        return false;
    struct d_inline definition = {declarator.type, declarator.keys, declarator.key_count,
                                  d_parse_assignment(parser)};
    if (!d_expect(parser, ';'))
        return false;
    if (declarator.name->function_kind != D_NOT_FUNCTION)
        return d_refuse(compiler, declarator.where, "D_DECL_IDRED", "%s is already a function",
                        declarator.name->text);
    if (!d_check_inline(compiler, &definition) ||
        !d_claim_name(compiler, declarator.name, D_MEANS_INLINE, declarator.where))
        return false;
    declarator.name->definition = d_keep(compiler, &definition, sizeof(definition));
    return !compiler->failed;
}

/* translation: NAME = assignment ; */
static bool parse_translation(struct d_parser *parser, struct d_translator *translator)
{
    struct d_location where = d_peek(parser)->where;
    struct d_name *name = d_expect_name(parser, "a member's name");
    const struct d_syntax *value =
        name && d_expect(parser, '=') ? d_parse_assignment(parser) : NULL;
    if (!value || !d_expect(parser, ';'))
        return false;
    const struct d_type *output = translator->output;
    for (uint32_t i = 0; i < output->member_count && d_step(parser->compiler, where); i++) {
        if (strcmp(output->members[i].name, name->text) == 0) {
            translator->values[i] = value;
            return true;
        }
    }
    return d_refuse(parser->compiler, where, "D_XLATE_MEMB", "%s has no member '%s'", output->name,
                    name->text);
}

/* translator: translator specifiers < parameter > { translation* } ; */
static bool parse_translator(struct d_parser *parser)
{
    struct d_compiler *compiler = parser->compiler;
    struct d_specifiers output;
    struct d_translator *translator = D_NEW(compiler, struct d_translator);
    if (!translator || !d_parse_specifiers(parser, &output) || !d_expect(parser, '<') ||
        !d_parse_parameter(parser, &translator->input) || !d_expect(parser, '>') ||
        !d_expect(parser, '{'))
        return false;
    if (!d_type_is_record(output.type) || !d_type_complete(compiler, output.type, output.where))
        return d_refuse(compiler, output.where, "D_XLATE_SOU",
                        "a translator must yield a defined struct or union");
    translator->output = output.type;
    translator->is_standard = compiler->in_standard_library;
    translator->values =
        d_allocate(compiler, output.type->member_count, sizeof(const struct d_syntax *));
    while (translator->values && !d_accept(parser, '}') && parse_translation(parser, translator))
        continue;
    return d_expect(parser, ';') && d_add_translator(compiler, translator, output.where);
}

bool d_parse_declaration(struct d_parser *parser)
{
    if (d_peek(parser)->kind == TOKEN_STATIC && skip_static_function(parser))
        return true;
    if (d_accept(parser, TOKEN_INLINE))
        return parse_inline(parser);
    return d_accept(parser, TOKEN_TRANSLATOR) ? parse_translator(parser) : parse_plain(parser);
}
