/*
 * The state that the compiler's passes share. Nothing outside dlang/ includes this.
 *
 * Every source is parsed first. Declarations take effect as they are parsed, since the grammar
 * depends on which names are types; clauses are kept as syntax and checked afterwards, in order.
 *
 * Failure is sticky: the first error is kept, and the function that meets it returns NULL or
 * false. Functions that build on a result take NULL for it and pass the failure on.
 */
#ifndef DLANG_COMPILER_H
#define DLANG_COMPILER_H

#include "base/arena.h"
#include "base/interner.h"
#include "base/map.h"
#include "dlang/compile.h"

enum {
    D_MAX_TYPE_DEPTH = 64,
    D_MAX_TYPE_SIZE = 16 << 20,
    D_MAX_KEYS = 64,
    D_MAX_EXPANSION = 1 << 20, /* steps of checking, beyond those that the text itself takes */
};

enum d_tag_kind {
    D_TAG_STRUCT,
    D_TAG_UNION,
    D_TAG_ENUM,
    D_TAG_COUNT
};

enum d_basic_type {
    D_VOID,
    D_CHAR,
    D_SIGNED_CHAR,
    D_UNSIGNED_CHAR,
    D_SHORT,
    D_UNSIGNED_SHORT,
    D_INT,
    D_UNSIGNED_INT,
    D_LONG,
    D_UNSIGNED_LONG,
    D_LONG_LONG,
    D_UNSIGNED_LONG_LONG,
    D_BOOL,
    D_FLOAT,
    D_DOUBLE,
    D_LONG_DOUBLE,
    D_STRING,
    D_FUNCTION,
    D_AGGREGATION_NAME,
    D_TRANSLATED_POINTER,
    D_FIRST_HANDLE,
    D_BASIC_COUNT = D_FIRST_HANDLE + D_TYPE_USER_ADDRESS - D_TYPE_STACK + 1
};

/* What a plain identifier means in an expression. */
enum d_meaning {
    D_MEANS_NOTHING, /* or a global variable */
    D_MEANS_BUILTIN,
    D_MEANS_ARGUMENT,
    D_MEANS_ARGS,
    D_MEANS_FDS,
    D_MEANS_ENUMERATOR,
    D_MEANS_INLINE,
};

enum d_function_kind {
    D_NOT_FUNCTION,
    D_SUBROUTINE,
    D_ACTION,
    D_AGGREGATING,
};

struct d_parameter {
    struct d_name *name; /* may be NULL */
    const struct d_type *type;
};

struct d_inline {
    const struct d_type *type;
    const struct d_parameter *parameters;
    uint32_t parameter_count;
    const struct d_syntax *value;
};

struct d_translator {
    const struct d_type *output;
    struct d_parameter input;
    const struct d_syntax **values; /* one for each member of the output, or NULL */
    bool is_standard;
    const struct d_translator *next; /* with the same output */
};

/* A variable with what only the checker needs. */
struct d_slot {
    struct d_variable variable;
    bool is_assigned;
    bool is_declared_by_use;
    size_t number;    /* among the slots of every storage class */
    const char *fact; /* the recorded argument that every assignment so far gave it */
    bool is_fact_used;
};

/* An identifier, with its meaning in each of D's name spaces. There is one for each spelling. */
struct d_name {
    const char *text;
    int keyword;        /* enum d_token_kind, or 0 */
    uint32_t companion; /* the companion program whose name it is, or 0 */

    enum d_meaning meaning;
    int64_t value; /* a builtin's id, an argument's number or an enumerator's value */
    const struct d_inline *definition;
    const struct d_type *enumeration;
    struct d_slot *slots[D_STORAGE_COUNT];
    struct d_aggregation *aggregation;
    bool is_aggregation_defined;

    enum d_function_kind function_kind;
    uint32_t function;

    const struct d_type *type; /* a typedef */
    struct d_type *tags[D_TAG_COUNT];
    const struct d_type *external; /* the declared type of `name */

    /* The program may redefine what the standard library defines. */
    bool is_standard_value, is_standard_type, is_standard_tag;
    bool is_library_loaded;

    /* Caches, for names that are the text of a type or of a probe description. */
    const struct d_type *spelled_type;
    const struct d_argument_types *argument_types;
    const struct d_kernel_symbol *kernel_symbol;
};

struct d_parsed_clause {
    struct d_clause clause;
    const struct d_syntax *predicate, *body;
};

struct d_compiler {
    struct d_program program;
    struct arena arena;
    struct d_catalog catalog;
    const struct d_request *request; /* only during d_compile() */

    struct error *error;
    bool failed;
    bool is_out_of_memory;
    uint64_t steps_left;
    struct d_location use; /* the innermost expression being checked that is not a library's */
    uint32_t depth;        /* of recursion, in the parser and the checker together */

    struct interner spellings;
    VECTOR(struct d_name *) names;
    struct d_type basic[D_BASIC_COUNT];
    struct map translators; /* by output type */
    struct d_kernel_types *kernel;

    struct d_options requested; /* what the request set, which pragmas leave alone */
    VECTOR(const char *) preprocessor_arguments;
    VECTOR(const char *) library_directories;
    bool *is_macro_used;
    bool in_standard_library;

    /* While a source of a companion program is parsed: see struct d_source. */
    const struct d_source *companion;
    struct d_options *companion_options;
    struct map companion_names; /* by the number of their spelling */

    VECTOR(struct d_parsed_clause) parsed;
    VECTOR(struct d_slot *) slots;
    struct map *widths; /* by slot number: twice the size of its widest value, plus 1 if signed */
    bool has_widened;   /* some variable is too narrow, so this result is to be thrown away */
    VECTOR(const struct d_aggregation *) aggregations;
    VECTOR(const struct d_node *) printa_actions;
    VECTOR(const struct d_text *) libraries;
    VECTOR(struct d_kernel_symbol) kernel_symbols;
    struct d_clause_state *clause; /* the one being checked, or NULL */
};

/* Reports an error, unless there is one already. `tag` is DTrace's name for it. */
void d_report(struct d_compiler *compiler, struct d_location where, const char *tag,
              const char *format, ...) PRINTF_LIKE(4, 5);
/* Makes an error that is already in `cause` the compiler's, at this place. */
void d_report_cause(struct d_compiler *compiler, struct d_location where, const char *tag,
                    const struct error *cause);
void d_report_no_memory(struct d_compiler *compiler);

/* The same as expressions: NULL, and false. */
#define d_fail(...) (d_report(__VA_ARGS__), NULL)
#define d_refuse(...) (d_report(__VA_ARGS__), error_false())

/* Counts one more level of recursion; each success is paired with d_leave(). */
bool d_enter(struct d_compiler *compiler, struct d_location where);
void d_leave(struct d_compiler *compiler);
/* Counts one step of work, which inlines and kernel types could otherwise multiply without end. */
bool d_step(struct d_compiler *compiler, struct d_location where);

/* Zeroed memory and text that last as long as the program. */
void *d_allocate(struct d_compiler *compiler, size_t count, size_t size);
#define D_NEW(compiler, type) ((type *)d_allocate(compiler, 1, sizeof(type)))
void *d_keep(struct d_compiler *compiler, const void *bytes, size_t size);
const char *d_print(struct d_compiler *compiler, const char *format, ...) PRINTF_LIKE(2, 3);
#define D_KEEP_ITEMS(compiler, vector) \
    d_keep(compiler, (vector)->items, (vector)->count * sizeof(__typeof__(*(vector)->items)))
#define D_PUSH(compiler, vector, ...) \
    (VECTOR_PUSH(vector, __VA_ARGS__) || (d_report_no_memory(compiler), error_false()))

struct d_name *d_name_of(struct d_compiler *compiler, const char *text, size_t size);
struct d_name *d_name_for(struct d_compiler *compiler, const char *text);

static inline int64_t d_option(const struct d_compiler *compiler, enum d_option option)
{
    return compiler->program.options.values[option];
}

#endif
