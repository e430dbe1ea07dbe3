/*
 * The fsinfo provider. The VFS has no tracepoints, so its probes fire from the system calls that
 * act on a descriptor, once these have succeeded. One call may fire both read and write. Requests
 * to io_uring fire them as they complete.
 */
#include <fcntl.h>
#include <linux/fs.h>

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
    MAY_APPEND = 1 << 7,    /* and then ignores the offset that it was given */
    HAS_WRITE_FLAGS = 1 << 8,
};

/* Of pwritev2(). Older headers lack RWF_NOAPPEND. */
enum {
    WRITE_FLAGS_ARGUMENT = 5,
    WRITE_DOES_NOT_APPEND = 0x20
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
    {"write", AT(3) | MAY_APPEND, {"pwrite64", "pwritev"}},
    {"write", AT(3) | MAY_APPEND | HAS_WRITE_FLAGS, {"pwritev2"}},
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

/* If the write went to the file's end, goes to `appended` with that end as the offset. */
static void emit_find_appended(struct emitter *e, struct label appended)
{
    struct label by_file = emit_new_label(e), appends = emit_new_label(e);
    struct label in_place = emit_new_label(e);
    emit_move(e, R0, REG_FLAGS);
    emit_alu_constant(e, BPF_AND, R0, MAY_APPEND | HAS_WRITE_FLAGS);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, in_place);
    emit_jump_if_constant(e, BPF_JEQ, R0, MAY_APPEND, by_file);
    emit_call_argument(e, WRITE_FLAGS_ARGUMENT);
    emit_jump_if_constant(e, BPF_JSET, R0, RWF_APPEND, appends);
    emit_jump_if_constant(e, BPF_JSET, R0, WRITE_DOES_NOT_APPEND, in_place);
    emit_label(e, by_file);
    emit_from_file(e, "f_flags");
    emit_alu_constant(e, BPF_AND, R0, O_APPEND);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, in_place);
    emit_label(e, appends);
    emit_from_file(e, "f_inode->i_size");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, in_place); /* a device has no end */
    emit_fill_slot(e, SLOT_OFFSET, R0);
    emit_jump(e, appended);
    emit_label(e, in_place);
}

/* From the offset at which the transfer ended. */
static void emit_step_back(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_load(e, 8, R0, FP, FRAME_SLOT(SLOT_OFFSET));
    emit_load(e, 8, R1, FP, FRAME_SLOT(SLOT_AMOUNT));
    emit_jump_if(e, BPF_JLT, R0, R1, done);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_fill_slot(e, SLOT_OFFSET, R0);
    emit_label(e, done);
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
    emit_find_appended(e, step_back);
    emit_jump(e, done);
    emit_label(e, pointer);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, step_back);
    emit_user_offset(e);
    emit_label(e, step_back);
    emit_step_back(e);
    emit_label(e, done);
}

/* A kernel that lacks one of these has no such requests. */
static const struct {
    const char *probe, *operation;
} ring_operations[] = {
    {"read", "IORING_OP_READ"},         {"read", "IORING_OP_READV"},
    {"read", "IORING_OP_READ_FIXED"},   {"read", "IORING_OP_READV_FIXED"},
    {"write", "IORING_OP_WRITE"},       {"write", "IORING_OP_WRITEV"},
    {"write", "IORING_OP_WRITE_FIXED"}, {"write", "IORING_OP_WRITEV_FIXED"},
    {"fsync", "IORING_OP_FSYNC"},
};

/* For a request of io_uring that has succeeded, which it leaves in R8. */
static void emit_completion(struct emitter *e)
{
    const struct traced_probe *row = e->site->data;
    struct label wanted = emit_new_label(e);
    emit_tracepoint_argument(e, R0, 1);
    emit_forget(e);
    emit_move(e, R8, R0);
    emit_read_member(e, R0, R8, "io_kiocb", "opcode");
    for (size_t i = 0; i < COUNT_OF(ring_operations); i++) {
        int64_t code;
        if (strcmp(ring_operations[i].probe, row->name) == 0 &&
            kernel_types_enumerator(e->kernel, ring_operations[i].operation, &code))
            emit_jump_if_constant(e, BPF_JEQ, R0, (int32_t)code, wanted);
    }
    emit_exit(e);
    emit_label(e, wanted);
    emit_read_member(e, R0, R8, "io_kiocb", "cqe.res");
    emit_exit_if_constant(e, BPF_JSLT, R0, 0);
    emit_fill_slot(e, SLOT_AMOUNT, R0);
    emit_read_member(e, R0, R8, "io_kiocb", "file");
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_fill_slot(e, SLOT_FILE, R0);
    emit_from_file(e, "f_pos");
    emit_fill_slot(e, SLOT_OFFSET, R0);
}

static void emit_ring_transfer(struct emitter *e)
{
    struct label placed = emit_new_label(e);
    emit_completion(e);
    emit_address(e, R0, R8, emit_offset(e, "io_kiocb", "cmd"));
    emit_read_member(e, R0, R0, "io_rw", "kiocb.ki_pos");
    emit_jump_if_constant(e, BPF_JSLT, R0, 0, placed);
    emit_fill_slot(e, SLOT_OFFSET, R0);
    emit_label(e, placed);
    emit_step_back(e);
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

static const struct traced_probe ring_rows[] = {
    {"read", "io_uring_complete", .emit = emit_ring_transfer},
    {"write", "io_uring_complete", .emit = emit_ring_transfer},
    {"fsync", "io_uring_complete", .emit = emit_completion},
};

static const struct traced_provider table = {"fsinfo", rows, COUNT_OF(rows), NULL};

static bool place_one(struct provider_context *context, struct enabling *enabling,
                      struct sites *sites, struct error *error)
{
    const struct traced_probe *row = traced_first_row(enabling->probe);
    struct site *site =
        syscall_add_site(sites, strcmp(row->tracepoint, "sys_exit") == 0, row->emit, error);
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (strcmp(route->probe, row->name) == 0 &&
            !syscall_route(site, route->calls, enabling, route->flags | ROUTE_IS_USED, error))
            return false;
    for (const struct traced_probe *ring = ring_rows; ring < ring_rows + COUNT_OF(ring_rows);
         ring++)
        if (strcmp(ring->name, row->name) == 0 && traced_is_present(context->kernel, ring))
            return traced_place_row(ring, enabling, sites, error);
    return true;
}

const struct provider fsinfo_provider = {
    .name = "fsinfo",
    .first_id = 3550,
    .table = &table,
    .offer = traced_offer_table,
    .place_one = place_one,
};
