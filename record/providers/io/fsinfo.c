/*
 * The fsinfo provider. The VFS has no tracepoints, so its probes fire from the system calls that
 * act on a descriptor, once these have succeeded. One call may fire both read and write.
 */
#include "record/bpf/frame.h"
#include "record/providers/syscall/kernel.h"
#include "record/providers/traced.h"

enum {
    SLOT_FILE,
    SLOT_AMOUNT,
    SLOT_OFFSET,
    REG_FLAGS = R8,
};

/* A route's flags: the argument that is the descriptor, and the one that says where in the file. */
enum {
    DESCRIPTOR_MASK = 3,
    OFFSET_SHIFT = 2,
    OFFSET_MASK = 3 << OFFSET_SHIFT,
    OFFSET_IS_POINTER = 1 << 4, /* which is NULL, or is left past the bytes that were moved */
    OFFSET_IS_LONG = 1 << 5,
    ROUTE_IS_USED = 1 << 6, /* a prelude also runs for the keys between the routed ones */
};

#define AT(argument) ((argument) << OFFSET_SHIFT)
#define THROUGH(argument) (AT(argument) | OFFSET_IS_POINTER)

static const struct route {
    const char *probe;
    uint16_t flags;
    const char *calls[5];
} routes[] = {
    {"open", 0, {"open", "openat", "openat2", "creat"}},
    {"open", 0, {"open_by_handle_at"}},
    {"close", 0, {"close"}},
    {"read", 0, {"read", "readv"}},
    {"read", AT(3), {"pread64", "preadv", "preadv2"}},
    {"read", THROUGH(1), {"splice", "copy_file_range"}},
    {"read", 1 | THROUGH(2) | OFFSET_IS_LONG, {"sendfile"}},
    {"read", 1 | THROUGH(2), {"sendfile64"}},
    {"write", 0, {"write", "writev", "sendfile", "sendfile64"}},
    {"write", AT(3), {"pwrite64", "pwritev", "pwritev2"}},
    {"write", 2 | THROUGH(3), {"splice", "copy_file_range"}},
    {"readdir", 0, {"getdents", "getdents64"}},
    {"seek", 0, {"lseek", "_llseek"}},
    {"fsync", 0, {"fsync", "fdatasync"}},
};

static void emit_from_file(struct emitter *e, const char *member)
{
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_FILE));
    emit_read_member(e, R0, R0, "file", member);
}

/* For the descriptor in R0. */
static void emit_describe(struct emitter *e)
{
    emit_extend(e, R0, sizeof(int), false);
    emit_find_file(e);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_fill_slot(e, SLOT_FILE, R0);
    emit_from_file(e, "f_pos");
    emit_fill_slot(e, SLOT_OFFSET, R0);
}

/* Given the route's flags in R0, it leaves the call's result there. */
static void emit_require_success(struct emitter *e)
{
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_RESULT));
    emit_exit_if_constant(e, BPF_JSLT, R0, 0);
    emit_fill_slot(e, SLOT_AMOUNT, R0);
}

static void emit_open(struct emitter *e)
{
    emit_require_success(e);
    emit_describe(e);
    emit_fill_slot_constant(e, SLOT_AMOUNT, 0);
}

/* At entry, while the descriptor still has a file. */
static void emit_close(struct emitter *e)
{
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_load(e, 8, R0, FP, FRAME_SLOT(0));
    emit_describe(e);
    emit_fill_slot_constant(e, SLOT_AMOUNT, 0);
}

static void emit_plain(struct emitter *e)
{
    emit_require_success(e);
    emit_call_argument(e, 0);
    emit_describe(e);
}

/* R0 = the argument whose number is in the flags' two bits at `shift`. */
static void emit_chosen_argument(struct emitter *e, int shift)
{
    struct label done = emit_new_label(e);
    emit_move(e, R9, REG_FLAGS);
    emit_alu_constant(e, BPF_RSH, R9, shift);
    emit_alu_constant(e, BPF_AND, R9, DESCRIPTOR_MASK);
    for (int i = 0; i <= DESCRIPTOR_MASK; i++) {
        struct label next = emit_new_label(e);
        if (i < DESCRIPTOR_MASK)
            emit_jump_if_constant(e, BPF_JNE, R9, i, next);
        emit_call_argument(e, i);
        emit_jump(e, done);
        emit_label(e, next);
    }
    emit_label(e, done);
}

/* Takes the offset that R0 points to. */
static void emit_user_offset(struct emitter *e)
{
    struct label narrow = emit_new_label(e), read = emit_new_label(e);
    emit_move(e, R3, R0);
    emit_fill_slot_constant(e, SLOT_OFFSET, 0);
    emit_jump_if_narrow(e, narrow);
    emit_constant(e, R2, 8);
    emit_jump(e, read);
    emit_label(e, narrow);
    emit_constant(e, R2, 4);
    emit_jump_if_constant(e, BPF_JSET, REG_FLAGS, OFFSET_IS_LONG, read);
    emit_constant(e, R2, 8);
    emit_label(e, read);
    emit_address(e, R1, FP, FRAME_SLOT(SLOT_OFFSET));
    emit_call(e, BPF_FUNC_probe_read_user);
}

/* For the offset in R0, whose upper half a 32-bit process passes apart. -1 means the file's own. */
static void emit_given_offset(struct emitter *e, struct label own)
{
    struct label narrow = emit_new_label(e), whole = emit_new_label(e);
    emit_jump_if_narrow(e, narrow);
    emit_jump(e, whole);
    emit_label(e, narrow);
    emit_move(e, R9, R0);
    emit_call_argument(e, 4);
    emit_alu_constant(e, BPF_LSH, R0, 32);
    emit_alu(e, BPF_OR, R0, R9);
    emit_label(e, whole);
    emit_jump_if_constant(e, BPF_JEQ, R0, -1, own);
    emit_fill_slot(e, SLOT_OFFSET, R0);
}

/* fi_offset is where the transfer began. A pipe or a socket stays at 0. */
static void emit_transfer(struct emitter *e)
{
    struct label pointer = emit_new_label(e), step_back = emit_new_label(e);
    struct label done = emit_new_label(e);
    emit_move(e, REG_FLAGS, R0);
    emit_require_success(e);
    emit_chosen_argument(e, 0);
    emit_describe(e);
    emit_move(e, R0, REG_FLAGS);
    emit_alu_constant(e, BPF_AND, R0, OFFSET_MASK);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, step_back);
    emit_chosen_argument(e, OFFSET_SHIFT);
    emit_jump_if_constant(e, BPF_JSET, REG_FLAGS, OFFSET_IS_POINTER, pointer);
    emit_given_offset(e, step_back);
    emit_jump(e, done);
    emit_label(e, pointer);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, step_back);
    emit_user_offset(e);
    emit_label(e, step_back);
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_OFFSET));
    emit_load(e, 8, R1, FP, FRAME_SLOT(SLOT_AMOUNT));
    emit_jump_if(e, BPF_JLT, R0, R1, done);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_fill_slot(e, SLOT_OFFSET, R0);
    emit_label(e, done);
}

static void emit_file(struct emitter *e, const struct file_source *source)
{
    emit_load(e, 8, R0, FP, FRAME_SLOT(source->slot));
}

static void emit_file_offset(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_OFFSET));
}

static const struct member file_members[] = {{"fi_offset", {.emit = emit_file_offset}, false}};

static const struct translator file_translator = {"fileinfo_t *", .members = file_members,
                                                  COUNT_OF(file_members), emit_file};

#define ARGUMENTS .arguments = {{.translator = &file_translator}, {.type = "ssize_t"}}

/* Each row's `emit` is the prelude of a syscall site. */
static const struct traced_probe rows[] = {
    {"open", "sys_exit", emit_open, ARGUMENTS},     {"close", "sys_enter", emit_close, ARGUMENTS},
    {"read", "sys_exit", emit_transfer, ARGUMENTS}, {"write", "sys_exit", emit_transfer, ARGUMENTS},
    {"readdir", "sys_exit", emit_plain, ARGUMENTS}, {"seek", "sys_exit", emit_plain, ARGUMENTS},
    {"fsync", "sys_exit", emit_plain, ARGUMENTS},
};

static const struct traced_provider table = {"fsinfo", rows, COUNT_OF(rows), NULL};

static bool offer(struct provider_context *context, const struct probe_pattern *pattern,
                  struct error *error)
{
    (void)pattern;
    return traced_offer(&table, context, error);
}

static bool place_one(struct provider_context *context, struct enabling *enabling,
                      struct sites *sites, struct error *error)
{
    (void)context;
    const struct traced_probe *row = traced_first_row(enabling->probe);
    struct site *site =
        syscall_add_site(sites, strcmp(row->tracepoint, "sys_exit") == 0, row->emit, error);
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (strcmp(route->probe, row->name) == 0 &&
            !syscall_route(site, route->calls, enabling, route->flags | ROUTE_IS_USED, error))
            return false;
    return true;
}

const struct provider fsinfo_provider = {
    .name = "fsinfo",
    .first_id = 3550,
    .offer = offer,
    .place_one = place_one,
};
