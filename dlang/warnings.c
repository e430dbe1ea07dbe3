#include "dlang/warnings.h"

#include <string.h>

#include "base/glob.h"

enum {
    LONGEST_PROCESS_NAME = 15,
    LARGEST_ERRNO = 4095
};

/* Calls that the C library has stopped making, and what it makes instead. */
static const struct successor {
    const char *old, *current;
} successors[] = {
    {"open", "openat"},
    {"stat", "newfstatat"},
    {"lstat", "newfstatat"},
    {"fork", "clone"},
};

/* The arguments that are not paths, in calls whose names a wildcard for a path call also matches.
 */
static const struct {
    const char *name;
    uint32_t arguments; /* a bit for each */
} not_paths[] = {
    {"openat", 1},     {"openat2", 1},    {"open_by_handle_at", 3},
    {"open_tree", 1},  {"execveat", 1},   {"mkdirat", 1},
    {"mknodat", 1},    {"unlinkat", 1},   {"renameat", 5},
    {"renameat2", 5},  {"linkat", 5},     {"symlinkat", 2},
    {"readlinkat", 1}, {"fchmodat", 1},   {"fchownat", 1},
    {"faccessat", 1},  {"faccessat2", 1}, {"newfstatat", 1},
    {"statx", 1},      {"utimensat", 1},  {"fstat", 1},
    {"fstatfs", 1},    {"fchmod", 1},     {"fchown", 1},
    {"fchdir", 1},     {"ftruncate", 1},  {"mount_setattr", 1},
    {"open", 2},       {"mkdir", 2},      {"unlink", 2},
    {"stat", 2},       {"lstat", 2},      {"access", 2},
    {"execve", 2},
};

static bool names_call(const struct d_description *description, const char *call)
{
    return description->id == 0 && *description->provider &&
           glob_matches(description->provider, "syscall") &&
           glob_matches(description->function, call) && glob_matches(description->name, "entry");
}

struct reading {
    uint32_t arguments; /* those that the clause reads as strings */
    bool tests_function;
};

static const struct d_node *unconverted(const struct d_node *node)
{
    while (node->kind == D_NODE_CONVERT)
        node = node->children[0];
    return node;
}

static bool find_reading(void *context, const struct d_node *node)
{
    struct reading *reading = context;
    if (node->kind == D_NODE_CALL && node->subroutine == D_SUB_COPYINSTR) {
        const struct d_node *address = unconverted(node->children[0]);
        if (address->kind == D_NODE_ARGUMENT)
            reading->arguments |= 1U << address->integer;
    }
    for (uint32_t i = 0; node->kind == D_NODE_BINARY && i < node->child_count; i++)
        reading->tests_function |= node->children[i]->kind == D_NODE_BUILTIN &&
                                   node->children[i]->builtin == D_VAR_PROBEFUNC;
    return true;
}

static void note_at(const struct notes *notes, struct d_location where, struct buffer *text)
{
    struct buffer place = {0};
    d_location_describe(where, &place);
    note(notes, "%s: %s", buffer_text(&place), buffer_text(text));
    buffer_free(&place);
    buffer_free(text);
}

static void check_wildcard(const struct d_description *description, uint32_t arguments,
                           const struct notes *notes)
{
    if (!*description->function || glob_is_literal(description->function))
        return;
    for (size_t i = 0; i < COUNT_OF(not_paths); i++) {
        uint32_t wrong = not_paths[i].arguments & arguments;
        if (!wrong || !names_call(description, not_paths[i].name))
            continue;
        struct buffer text = {0};
        d_location_quote(description->where, &text);
        buffer_printf(
            &text,
            " also matches %s, whose arg%d is not a path; give that call a clause of its own",
            not_paths[i].name, __builtin_ctz(wrong));
        note_at(notes, description->where, &text);
        return;
    }
}

/* Says nothing if the program also has the call that replaced it. */
static void check_successor(const struct d_program *program, const struct successor *row,
                            const struct notes *notes)
{
    const struct d_description *old = NULL;
    for (uint32_t c = 0; c < program->clause_count; c++) {
        for (uint32_t d = 0; d < program->clauses[c].description_count; d++) {
            const struct d_description *description = &program->clauses[c].descriptions[d];
            if (!glob_matches(description->provider, "syscall") || !*description->function)
                continue;
            if (glob_matches(description->function, row->current))
                return;
            if (!old && strcmp(description->function, row->old) == 0)
                old = description;
        }
    }
    if (old) {
        struct buffer text = {0};
        buffer_printf(&text, "most programs on Linux call %s, not %s", row->current, row->old);
        note_at(notes, old->where, &text);
    }
}

struct inspection {
    const struct notes *notes;
    bool is_at_return; /* of system calls, and nowhere else */
};

static bool is_process_name(const struct d_node *node)
{
    if (node->kind == D_NODE_BUILTIN) {
        const struct thread_member *member = d_node_builtin(node)->member;
        return member && member->reader == READS_NAME;
    }
    return node->kind == D_NODE_FACT && glob_matches("*->pr_fname", node->text);
}

static void check_equality(const struct inspection *inspection, const struct d_node *value,
                           const struct d_node *constant)
{
    struct buffer text = {0};
    int64_t number = (int64_t)constant->integer;
    if (constant->kind == D_NODE_STRING && is_process_name(value) &&
        strlen(constant->text) > LONGEST_PROCESS_NAME)
        buffer_printf(&text, "Linux keeps %d bytes of a process's name, so none equals this one",
                      LONGEST_PROCESS_NAME);
    else if (constant->kind == D_NODE_INTEGER && value->kind == D_NODE_ARGUMENT &&
             inspection->is_at_return && number < -1 && number >= -LARGEST_ERRNO)
        buffer_printf(&text, "a call that fails returns -1, never %d; test errno == %d",
                      (int)number, (int)-number);
    else
        return;
    note_at(inspection->notes, constant->where, &text);
}

static bool check_comparison(void *context, const struct d_node *node)
{
    if (node->kind != D_NODE_BINARY ||
        (node->operation != D_OP_EQUAL && node->operation != D_OP_NOT_EQUAL))
        return true;
    for (int side = 0; side < 2; side++)
        check_equality(context, unconverted(node->children[side]),
                       unconverted(node->children[!side]));
    return true;
}

static void check_comparisons(const struct d_clause *clause, const struct notes *notes)
{
    struct inspection inspection = {notes, true};
    for (uint32_t i = 0; i < clause->description_count; i++)
        inspection.is_at_return &= strcmp(clause->descriptions[i].provider, "syscall") == 0 &&
                                   strcmp(clause->descriptions[i].name, "return") == 0;
    if (clause->predicate)
        d_node_walk(clause->predicate, check_comparison, &inspection);
    d_node_walk(clause->body, check_comparison, &inspection);
}

void d_note_warnings(const struct d_program *program, const struct notes *notes)
{
    for (const struct d_clause *clause = program->clauses;
         clause < program->clauses + program->clause_count; clause++) {
        struct reading reading = {0};
        if (clause->predicate)
            d_node_walk(clause->predicate, find_reading, &reading);
        d_node_walk(clause->body, find_reading, &reading);
        for (uint32_t i = 0; i < clause->description_count && !reading.tests_function; i++)
            check_wildcard(&clause->descriptions[i], reading.arguments, notes);
        check_comparisons(clause, notes);
    }
    for (size_t i = 0; i < COUNT_OF(successors); i++)
        check_successor(program, &successors[i], notes);
}
