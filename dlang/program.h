/* A compiled D program. Everything in it is read-only and lasts until d_program_free(). */
#ifndef DLANG_PROGRAM_H
#define DLANG_PROGRAM_H

#include "dlang/options.h"
#include "dlang/tree.h"

/* Each field is a glob with macros expanded; "" matches anything. */
struct d_description {
    const char *provider, *module, *function, *name;
    uint32_t id;      /* not 0 if the probe is named by its number; the fields are then "" */
    const char *text; /* all four fields with their colons, or the number */
    struct d_location where;
};

struct d_clause {
    uint32_t index;
    uint32_t source; /* which of the program's sources holds it */
    const struct d_description *descriptions;
    uint32_t description_count;
    const struct d_node *predicate; /* a scalar, or NULL */
    const struct d_node *body;      /* a D_NODE_BLOCK; without statements, the default action */
    bool records_data;              /* it has the default action or one that is D_RECORDS_DATA */
    uint32_t needs;                 /* enum d_need, over the whole clause */
    uint32_t traits;                /* enum d_trait, over the whole clause */
    struct d_location where;
};

struct d_kernel_symbol {
    const char *name;
    uint64_t address;
};

struct d_program {
    const struct d_clause *clauses;
    uint32_t clause_count;
    const struct d_variable *const *variables[D_STORAGE_COUNT];
    uint32_t variable_counts[D_STORAGE_COUNT];
    const struct d_aggregation *const *aggregations;
    uint32_t aggregation_count;

    struct d_options options;     /* the request's, then the #! line's and the pragmas' */
    const struct d_text *sources; /* one for each source of the request */
    uint32_t source_count;
    const struct d_text *const *libraries; /* files of -L, in the order that they were read */
    uint32_t library_count;
    const struct d_kernel_symbol *kernel_symbols; /* every `name in use */
    uint32_t kernel_symbol_count;

    struct d_compiler *compiler; /* owns all of the above */
};

void d_program_free(struct d_program *program);

bool d_program_reads(const struct d_program *program, enum d_builtin_variable variable);

/* For d_error_begin(): `tag` under -x errtags, else NULL. */
static inline const char *d_program_tag(const struct d_program *program, const char *tag)
{
    return program->options.values[D_OPTION_ERRTAGS] ? tag : NULL;
}

#endif
