/*
 * Clocks and some facts have a unit, which sums, differences and choices keep. A variable has the
 * unit of all that is assigned to it, so the program is read again until no variable changes.
 */
#include "analyze/formats/measures.h"

#include "base/glob.h"
#include "base/map.h"
#include "base/units.h"

enum measure {
    ANY, /* a constant, which fits every unit */
    NANOSECONDS,
    MICROSECONDS,
    MILLISECONDS,
    SECONDS,
    BYTES,
    UNKNOWN,
};

static const struct {
    const char *unit, *suffix; /* of an aggregation's name, for where the program does not tell */
} units[] = {
    [ANY] = {"count", NULL},
    [NANOSECONDS] = {"nanoseconds", "ns"},
    [MICROSECONDS] = {"microseconds", "us"},
    [MILLISECONDS] = {"milliseconds", "ms"},
    [SECONDS] = {"seconds", "seconds"},
    [BYTES] = {"bytes", "bytes"},
    [UNKNOWN] = {"count", NULL},
};

static const struct {
    const char *member;
    enum measure measure;
} facts[] = {
    {"b_bcount", BYTES},   {"b_bufsize", BYTES},       {"ip_plength", BYTES},
    {"tcp_offset", BYTES}, {"cs_waited", NANOSECONDS}, {"udp_length", BYTES},
};

static const struct {
    const char *provider, *function, *name; /* globs */
    uint32_t arguments;                     /* a bit for each */
    enum measure measure;
} arguments[] = {
    {"syscall", "read", "return", 3, BYTES},     {"syscall", "write", "return", 3, BYTES},
    {"syscall", "readv", "return", 3, BYTES},    {"syscall", "writev", "return", 3, BYTES},
    {"syscall", "pread*", "return", 3, BYTES},   {"syscall", "pwrite*", "return", 3, BYTES},
    {"syscall", "recvfrom", "return", 3, BYTES}, {"syscall", "sendto", "return", 3, BYTES},
    {"syscall", "recvmsg", "return", 3, BYTES},  {"syscall", "sendmsg", "return", 3, BYTES},
    {"syscall", "read", "entry", 4, BYTES},      {"syscall", "write", "entry", 4, BYTES},
    {"syscall", "pread64", "entry", 4, BYTES},   {"syscall", "pwrite64", "entry", 4, BYTES},
    {"syscall", "recvfrom", "entry", 4, BYTES},  {"syscall", "sendto", "entry", 4, BYTES},
    {"syscall", "mmap", "entry", 2, BYTES},      {"fsinfo", "*", "read", 2, BYTES},
    {"fsinfo", "*", "write", 2, BYTES},          {"pid*", "malloc", "entry", 1, BYTES},
    {"sched", "*", "throttled", 1, NANOSECONDS},
};

struct reading {
    const struct catalog *catalog;
    const struct d_clause *clause;
    const struct d_aggregation *aggregation;
    enum measure measure; /* of the aggregation */
    struct map variables; /* by address: an enum measure */
    bool has_changed;
};

static enum measure join(enum measure a, enum measure b)
{
    return a == ANY ? b : b == ANY || a == b ? a : UNKNOWN;
}

static enum measure divided(enum measure measure, const struct d_node *divisor)
{
    uint64_t rest = divisor->kind == D_NODE_INTEGER ? divisor->integer : 0;

    for (; measure >= NANOSECONDS && measure < SECONDS && rest > 0 && rest % 1000 == 0; measure++)
        rest /= 1000;
    return rest == 1 || measure == ANY ? measure : UNKNOWN;
}

static enum measure of_fact(const char *name)
{
    const char *member = strrchr(name, '>');

    for (size_t i = 0; member && i < COUNT_OF(facts); i++)
        if (strcmp(member + 1, facts[i].member) == 0)
            return facts[i].measure;
    return UNKNOWN;
}

static enum measure of_probe_argument(const struct capture_probe *probe, uint64_t index)
{
    for (size_t i = 0; index < 32 && i < COUNT_OF(arguments); i++)
        if ((arguments[i].arguments >> index & 1) &&
            glob_matches(arguments[i].provider, probe->provider) &&
            glob_matches(arguments[i].function, probe->function) &&
            strcmp(arguments[i].name, probe->name) == 0)
            return arguments[i].measure;
    return UNKNOWN;
}

static enum measure of_argument(const struct reading *reading, uint64_t index)
{
    enum measure measure = ANY;

    for (uint32_t i = 0; measure != UNKNOWN && i < catalog_probe_count(reading->catalog); i++)
        if (catalog_clause_matches(reading->clause, catalog_probe(reading->catalog, i)))
            measure = join(measure, of_probe_argument(catalog_probe(reading->catalog, i), index));
    return measure;
}

static enum measure of_node(const struct reading *reading, const struct d_node *node)
{
    const struct d_node *const *children = node->children;
    const struct map_entry *entry;

    switch (node->kind) {
    case D_NODE_INTEGER:
        return ANY;
    case D_NODE_BUILTIN:
        return node->builtin == D_VAR_TIMESTAMP || node->builtin == D_VAR_VTIMESTAMP ||
                       node->builtin == D_VAR_WALLTIMESTAMP
                   ? NANOSECONDS
                   : UNKNOWN;
    case D_NODE_FACT:
        return of_fact(node->text);
    case D_NODE_ARGUMENT:
        return of_argument(reading, node->integer);
    case D_NODE_VARIABLE:
        entry = map_find(&reading->variables, (uintptr_t)node->variable);
        return entry ? (enum measure)entry->number : ANY;
    case D_NODE_UNARY:
        return node->operation == D_OP_NEGATE ? of_node(reading, children[0]) : UNKNOWN;
    case D_NODE_CONVERT:
    case D_NODE_SEQUENCE:
    case D_NODE_ASSIGN:
        return of_node(reading, children[node->child_count - 1]);
    case D_NODE_CHOICE:
        return join(of_node(reading, children[1]), of_node(reading, children[2]));
    case D_NODE_BINARY:
    case D_NODE_UPDATE:
        if (node->operation == D_OP_DIVIDE)
            return divided(of_node(reading, children[0]), children[1]);
        return node->operation == D_OP_ADD || node->operation == D_OP_SUBTRACT
                   ? join(of_node(reading, children[0]), of_node(reading, children[1]))
                   : UNKNOWN;
    default:
        return UNKNOWN;
    }
}

static bool read_node(void *context, const struct d_node *node)
{
    struct reading *reading = context;

    if (node->kind == D_NODE_AGGREGATE && node->aggregation == reading->aggregation)
        reading->measure =
            join(reading->measure, of_node(reading, node->children[node->aggregation->key_count]));
    if ((node->kind != D_NODE_ASSIGN && node->kind != D_NODE_UPDATE) ||
        node->children[0]->kind != D_NODE_VARIABLE)
        return true;

    enum measure measure = join(of_node(reading, node->children[0]), of_node(reading, node));
    struct map_entry *entry =
        map_insert(&reading->variables, (uintptr_t)node->children[0]->variable);
    if (!entry)
        return false;
    reading->has_changed |= entry->number != measure;
    entry->number = measure;
    return true;
}

static bool read_program(struct reading *reading, const struct d_program *program)
{
    for (reading->has_changed = true; reading->has_changed;) {
        reading->has_changed = false;
        for (uint32_t i = 0; i < program->clause_count; i++) {
            const struct d_clause *clause = reading->clause = &program->clauses[i];
            if ((clause->predicate && !d_node_walk(clause->predicate, read_node, reading)) ||
                !d_node_walk(clause->body, read_node, reading))
                return false;
        }
    }
    return true;
}

static enum measure of_name(const char *name)
{
    const char *last = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;

    for (enum measure measure = NANOSECONDS; measure < UNKNOWN; measure++)
        if (strcmp(last, units[measure].suffix) == 0)
            return measure;
    return UNKNOWN;
}

const char *measure_unit(const struct d_program *program, const struct catalog *catalog,
                         const struct d_aggregation *aggregation)
{
    struct reading reading = {.catalog = catalog, .aggregation = aggregation};

    if (aggregation->function != D_AGG_SUM)
        return units[UNKNOWN].unit;
    bool ok = measure_is_normalized(program, aggregation) || read_program(&reading, program);
    map_free(&reading.variables);
    if (reading.measure == ANY || reading.measure == UNKNOWN)
        reading.measure = of_name(aggregation->name);
    return ok ? units[reading.measure].unit : NULL;
}

static bool keeps_scale(void *aggregation, const struct d_node *node)
{
    return node->kind != D_NODE_ACTION || node->action != D_ACTION_NORMALIZE ||
           node->children[0]->aggregation != aggregation;
}

bool measure_is_normalized(const struct d_program *program, const struct d_aggregation *aggregation)
{
    for (uint32_t i = 0; i < program->clause_count; i++)
        if (!d_node_walk(program->clauses[i].body, keeps_scale, (void *)aggregation))
            return true;
    return false;
}

static bool leaves_alone(void *aggregation, const struct d_node *node)
{
    return node->kind != D_NODE_AGGREGATE || node->aggregation != aggregation;
}

double measure_sample_rate(const struct d_program *program, const struct catalog *catalog,
                           const struct d_aggregation *aggregation)
{
    static const char prefix[] = "profile-";
    double rate = 0;

    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        if (d_node_walk(clause->body, leaves_alone, (void *)aggregation))
            continue;
        for (uint32_t index = 0; index < catalog_probe_count(catalog); index++) {
            const struct capture_probe *probe = catalog_probe(catalog, index);
            uint64_t period;
            if (!catalog_clause_matches(clause, probe))
                continue;
            if (strncmp(probe->name, prefix, strlen(prefix)) != 0 ||
                !units_parse_period(probe->name + strlen(prefix), &period))
                return 0;
            rate += (double)NS_PER_SECOND / (double)period;
        }
    }
    return rate;
}
