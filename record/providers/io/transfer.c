#include "record/providers/io/transfer.h"

#include <errno.h>

#include "record/bpf/facts.h"
#include "record/bpf/tables.h"
#include "record/kernel/macros.h"

enum {
    DEVICE_NAME_LIMIT = 64,
};

static int32_t request_flag(struct emitter *e, const char *name)
{
    return 1 << emit_enumerator(e, name);
}

/* The operation takes the bits below the first flag. */
int32_t transfer_operation_mask(struct emitter *e)
{
    return request_flag(e, "__REQ_FAILFAST_DEV") - 1;
}

void emit_add_transfer_flags(struct emitter *e, int32_t flags)
{
    emit_load(e, 8, R0, FP, IN_TRANSFER(flags));
    emit_alu_constant(e, BPF_OR, R0, flags);
    emit_store(e, 8, FP, IN_TRANSFER(flags), R0);
}

/* Nobody waits for read-ahead, nor for a write that is not marked synchronous. */
static void emit_direction(struct emitter *e)
{
    struct label writes = emit_new_label(e), done = emit_new_label(e);
    emit_member(e, R1, R8, "bio", "bi_opf");
    emit_move(e, R2, R1);
    emit_alu_constant(e, BPF_AND, R2, transfer_operation_mask(e));
    emit_jump_if_constant(e, BPF_JEQ, R2, emit_enumerator(e, "REQ_OP_WRITE"), writes);
    emit_exit_if_constant(e, BPF_JNE, R2, emit_enumerator(e, "REQ_OP_READ"));
    emit_constant(e, R0, B_BUSY | B_READ | B_ASYNC);
    emit_jump_if_constant(e, BPF_JSET, R1, request_flag(e, "__REQ_RAHEAD"), done);
    emit_constant(e, R0, B_BUSY | B_READ);
    emit_jump(e, done);
    emit_label(e, writes);
    emit_constant(e, R0, B_BUSY | B_WRITE);
    emit_jump_if_constant(e, BPF_JSET, R1,
                          request_flag(e, "__REQ_SYNC") | request_flag(e, "__REQ_PREFLUSH"), done);
    emit_constant(e, R0, B_BUSY | B_WRITE | B_ASYNC);
    emit_label(e, done);
    emit_store(e, 8, FP, IN_TRANSFER(flags), R0);
}

static void emit_keep(struct emitter *e, int32_t place, const char *member)
{
    emit_member(e, R0, R8, "bio", member);
    emit_forget(e);
    emit_store(e, 8, FP, place, R0);
}

void emit_describe_transfer(struct emitter *e)
{
    emit_clear_words(e, FP, FRAME_SLOTS, sizeof(struct transfer));
    emit_tracepoint_argument(e, R8, 0);
    emit_direction(e);
    emit_move(e, R0, R8);
    emit_forget(e);
    emit_store(e, 8, FP, IN_TRANSFER(bio), R0);
    emit_keep(e, IN_TRANSFER(device), "bi_bdev");
    emit_keep(e, IN_TRANSFER(bytes), "bi_iter.bi_size");
    emit_keep(e, IN_TRANSFER(sector), "bi_iter.bi_sector");
    emit_call(e, BPF_FUNC_get_current_task);
    emit_store(e, 8, FP, IN_TRANSFER(thread), R0);
    emit_find_transfer_file(e);
}

/* By blk_status_t. Any other failure is EIO. */
static const int32_t status_errors[] = {
    [KERNEL_BLK_STS_NOTSUPP] = EOPNOTSUPP, [KERNEL_BLK_STS_TIMEOUT] = ETIMEDOUT,
    [KERNEL_BLK_STS_NOSPC] = ENOSPC,       [KERNEL_BLK_STS_TRANSPORT] = ENOLINK,
    [KERNEL_BLK_STS_TARGET] = EREMOTEIO,   [KERNEL_BLK_STS_RESV_CONFLICT] = EBADE,
    [KERNEL_BLK_STS_MEDIUM] = ENODATA,     [KERNEL_BLK_STS_PROTECTION] = EILSEQ,
    [KERNEL_BLK_STS_RESOURCE] = ENOMEM,    [KERNEL_BLK_STS_AGAIN] = EAGAIN,
};

void emit_end_transfer(struct emitter *e)
{
    struct label known = emit_new_label(e), done = emit_new_label(e);
    emit_load(e, 8, R0, FP, IN_TRANSFER(flags));
    emit_alu_constant(e, BPF_XOR, R0, B_BUSY | B_DONE);
    emit_store(e, 8, FP, IN_TRANSFER(flags), R0);
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, done);
    for (int32_t status = 0; status < (int32_t)COUNT_OF(status_errors); status++) {
        if (status_errors[status] == 0)
            continue;
        emit_constant(e, R0, status_errors[status]);
        emit_jump_if_constant(e, BPF_JEQ, R1, status, known);
    }
    emit_constant(e, R0, EIO);
    emit_label(e, known);
    emit_store(e, 8, FP, IN_TRANSFER(error), R0);
    emit_add_transfer_flags(e, B_ERROR);
    emit_label(e, done);
}

static void emit_word(struct emitter *e, const struct fact *fact)
{
    emit_load(e, 8, R0, FP, *(const int32_t *)fact->data);
}

static void emit_untransferred(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    struct label done = emit_new_label(e);
    emit_load(e, 8, R0, FP, IN_TRANSFER(error));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_load(e, 8, R0, FP, IN_TRANSFER(bytes));
    emit_label(e, done);
}

static void emit_from_device(struct emitter *e, const struct fact *fact)
{
    emit_load(e, 8, R0, FP, IN_TRANSFER(device));
    emit_read_member(e, R0, R0, "block_device", fact->data);
}

/* A flush has no place on the disk, and its sector is 0. */
static void emit_sector_in_partition(struct emitter *e, const struct fact *fact)
{
    struct label done = emit_new_label(e);
    emit_from_device(e, fact);
    emit_move(e, R1, R0);
    emit_load(e, 8, R0, FP, IN_TRANSFER(sector));
    emit_jump_if(e, BPF_JLT, R0, R1, done);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_label(e, done);
}

static void emit_major(struct emitter *e, const struct fact *fact)
{
    emit_from_device(e, fact);
    emit_alu_constant(e, BPF_RSH, R0, KERNEL_MINORBITS);
}

static void emit_minor(struct emitter *e, const struct fact *fact)
{
    emit_from_device(e, fact);
    emit_alu_constant(e, BPF_AND, R0, (1 << KERNEL_MINORBITS) - 1);
}

/* The payload is empty if there is no device. */
static void emit_device_name(struct emitter *e, const struct fact *fact)
{
    struct label done = emit_new_label(e);
    emit_from_device(e, fact);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_move(e, R3, R0);
    emit_copy_text(e, false, DEVICE_NAME_LIMIT);
    emit_label(e, done);
}

/* The kernel's name has a '!' where the one under /dev has a slash. */
static uint64_t define_name(const struct taken *taken, struct finishing *event,
                            const char *directory)
{
    struct buffer *text = event->scratch;
    const char *name = taken->bytes;
    text->size = 0;
    buffer_add_string(text, taken->size > 0 ? directory : "<none>");
    for (size_t i = 0; i < taken->size && name[i]; i++)
        buffer_add_char(text, (char)(name[i] == '!' ? '/' : name[i]));
    return capture_define_blob(
        event->writer, &(struct capture_blob){buffer_text(text), (uint32_t)text->size, false});
}

static uint64_t finish_name(const struct fact *fact, const struct taken *taken,
                            struct finishing *event)
{
    (void)fact;
    return define_name(taken, event, "");
}

static uint64_t finish_pathname(const struct fact *fact, const struct taken *taken,
                                struct finishing *event)
{
    (void)fact;
    return define_name(taken, event, "/dev/");
}

/* The facts that name a file read only its f_path, so a "file" is placed around the transfer's. */
static void emit_file(struct emitter *e, const struct file_source *source)
{
    (void)source;
    struct label done = emit_new_label(e);
    emit_load(e, 8, R0, FP, IN_TRANSFER(dentry));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_move(e, R0, FP);
    emit_forget(e);
    emit_alu_constant(e, BPF_ADD, R0, IN_TRANSFER(mount) - emit_offset(e, "file", "f_path"));
    emit_label(e, done);
}

#define WORD(member)                                \
    {                                               \
        .emit = emit_word, .data = &(const int32_t) \
        {                                           \
            IN_TRANSFER(member)                     \
        }                                           \
    }
#define NAME(chain, finisher)                                                                     \
    {                                                                                             \
        .field = {.kind = FIELD_STRING}, .emit = emit_device_name, .room = DEVICE_NAME_LIMIT + 2, \
        .finish = (finisher), .data = (chain)                                                     \
    }

static const struct member bufinfo_members[] = {
    {"b_flags", WORD(flags), false},
    {"b_bcount", WORD(bytes), false},
    {"b_bufsize", WORD(bytes), false},
    {"b_blkno", WORD(sector), false},
    {"b_lblkno", {.emit = emit_sector_in_partition, .data = "bd_start_sect"}, false},
    {"b_resid", {.emit = emit_untransferred}, false},
    {"b_error", WORD(error), false},
    {"b_edev", {.emit = emit_from_device, .data = "bd_dev"}, false},
};

static const struct member devinfo_members[] = {
    {"dev_major", {.emit = emit_major, .data = "bd_dev"}, false},
    {"dev_minor", {.emit = emit_minor, .data = "bd_dev"}, false},
    {"dev_instance", {.emit = emit_from_device, .data = "bd_disk->diskseq"}, false},
    {"dev_name", NAME("bd_disk->part0->bd_device.kobj.name", finish_name), false},
    {"dev_statname", NAME("bd_device.kobj.name", finish_name), false},
    {"dev_pathname", NAME("bd_device.kobj.name", finish_pathname), false},
};

static const struct member file_members[] = {
    {"fi_offset", WORD(offset), false},
    {"fi_oflags", WORD(open_flags), false},
};

const struct translator bufinfo_translator = {"bufinfo_t *", .members = bufinfo_members,
                                              COUNT_OF(bufinfo_members)};
const struct translator devinfo_translator = {"devinfo_t *", .members = devinfo_members,
                                              COUNT_OF(devinfo_members)};
const struct translator transfer_file_translator = {"fileinfo_t *", .members = file_members,
                                                    COUNT_OF(file_members), emit_file};
