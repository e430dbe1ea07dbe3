/* What sdt and fbt share: probes made from the kernel's BTF, whose arguments are a function's. */
#ifndef RECORD_PROVIDERS_TYPED_H
#define RECORD_PROVIDERS_TYPED_H

#include "record/kernel/modules.h"
#include "record/providers/provider.h"

/* Each site takes the kernel some milliseconds to check, and slows what it is attached to. */
enum {
    TYPED_MAX_PROBES = 2500,
    TYPED_MAX_ARGUMENTS = 12
};

/* A provider's `state`. */
struct typed_state {
    struct kernel_modules *modules;
    struct map offered;    /* by probe id */
    struct map signatures; /* by the number of a function type, and a variant */
};

/* A probe's `data`. */
struct typed_origin {
    struct kernel_module *module;
    uint32_t id;
    const struct signature *signature;
    bool is_named; /* some description named it without a wildcard */
};

struct signature {
    uint32_t count;
    struct value_type *types;
    struct capture_argument *arguments;
    struct fact *facts;
};

/* NULL, with the error set, on failure. */
struct typed_state *typed_state(struct provider_context *context, struct error *error);
void typed_close(struct provider_context *context);

enum signature_variant {
    SIGNATURE_CALL,
    SIGNATURE_TRACEPOINT, /* without the first parameter */
    SIGNATURE_RETURN,     /* an offset, which is not known and so 0, then the result */
};

/*
 * Offers the probe, which has its names and id, unless it has been offered. Its signature
 * is made from the BTF_KIND_FUNC_PROTO `prototype`.
 */
bool typed_offer(struct provider_context *context, struct probe probe, struct typed_origin origin,
                 uint32_t prototype, enum signature_variant variant, struct error *error);

/* Fills a slot from R0, cut to the type's size. */
void emit_typed_slot(struct emitter *e, const struct signature *signature, uint32_t index);

/* Adds a site for each enabling, with the probe as its `data`. */
bool typed_place(const struct site_kind *kind, struct enabling *enabling, size_t total,
                 struct sites *sites, struct error *error);

#endif
