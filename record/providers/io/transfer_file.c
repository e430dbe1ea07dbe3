/*
 * Which file a bio belongs to. The block layer does not know, so there are two ways back up:
 *
 * Direct I/O through iomap (ext4, XFS and others) leaves its struct iomap_dio in bi_private, which
 * leads to the open file. I/O of the page cache is known by its first page, which leads to an inode
 * and so to one of its names and one of its filesystem's mounts.
 *
 * Both start from memory that may be something else entirely, so each step is checked.
 */
#include <linux/btf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/providers/io/transfer.h"

enum {
    MOST_MOUNTS = 16,
    MAPPING_TAGS = 3, /* set in the `mapping` of a page that is in no file */

    PAGE = FRAME_SLOTS - 8,
    SUPERBLOCK = FRAME_SLOTS - 16,
    LINK = FRAME_SLOTS - 24,
    MOUNT = FRAME_SLOTS - 32,
    EXPECTED = FRAME_SLOTS - 40,
};

static void emit_from(struct emitter *e, int32_t place, const char *structure, const char *chain)
{
    emit_load(e, 8, R0, FP, place);
    emit_read_member(e, R0, R0, structure, chain);
}

static void emit_add_to_offset(struct emitter *e)
{
    emit_load(e, 8, R1, FP, IN_TRANSFER(offset));
    emit_alu(e, BPF_ADD, R1, R0);
    emit_store(e, 8, FP, IN_TRANSFER(offset), R1);
}

/* Of the iomap_dio in R7. Kernels that can bounce such I/O count a bio after they submit it. */
static void emit_direct_offset(struct emitter *e)
{
    emit_read_member(e, R0, R7, "iomap_dio", "size");
    if (!kernel_types_find(e->kernel, "bio_iov_iter_bounce", BTF_KIND_FUNC)) {
        struct label counted = emit_new_label(e);
        emit_load(e, 8, R1, FP, IN_TRANSFER(bytes));
        emit_jump_if(e, BPF_JLT, R0, R1, counted);
        emit_alu(e, BPF_SUB, R0, R1);
        emit_label(e, counted);
    }
    emit_add_to_offset(e);
}

/* From the kiocb in R9, if it is one: it must lead to a regular file that is its own cache's host.
 */
static void emit_open_file(struct emitter *e, struct label other)
{
    static const struct {
        int32_t place;
        const char *chain;
    } copies[] = {
        {IN_TRANSFER(inode), "ki_filp->f_inode"},
        {IN_TRANSFER(mount), "ki_filp->f_path.mnt"},
        {IN_TRANSFER(dentry), "ki_filp->f_path.dentry"},
        {IN_TRANSFER(open_flags), "ki_filp->f_flags"},
        {IN_TRANSFER(offset), "ki_pos"},
    };
    emit_read_member(e, R0, R9, "kiocb", "ki_filp->f_inode");
    emit_store(e, 8, FP, EXPECTED, R0);
    emit_read_member(e, R0, R9, "kiocb", "ki_filp->f_mapping->host");
    emit_load(e, 8, R1, FP, EXPECTED);
    emit_jump_if(e, BPF_JNE, R0, R1, other);
    emit_from(e, EXPECTED, "inode", "i_mode");
    emit_alu_constant(e, BPF_AND, R0, S_IFMT);
    emit_jump_if_constant(e, BPF_JNE, R0, S_IFREG, other);
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        emit_read_member(e, R0, R9, "kiocb", copies[i].chain);
        emit_store(e, 8, FP, copies[i].place, R0);
    }
    emit_add_transfer_flags(e, B_PHYS);
}

static void emit_direct(struct emitter *e, struct label other)
{
    emit_read_member(e, R7, R8, "bio", "bi_private");
    emit_read_member(e, R9, R7, "iomap_dio", "submit.waiter");
    emit_call(e, BPF_FUNC_get_current_task);
    emit_jump_if(e, BPF_JNE, R0, R9, other);
    emit_read_member(e, R9, R7, "iomap_dio", "iocb");
    emit_open_file(e, other);
    emit_direct_offset(e);
}

/* Newer kernels do a small direct read with one bio, which lies inside its own description. */
static void emit_simple_direct(struct emitter *e, struct label other)
{
    emit_load(e, 8, R7, FP, IN_TRANSFER(bio));
    emit_alu_constant(e, BPF_SUB, R7, emit_offset(e, "iomap_dio_simple", "bio"));
    emit_read_member(e, R0, R7, "iomap_dio_simple", "size");
    emit_load(e, 8, R1, FP, IN_TRANSFER(bytes));
    emit_jump_if(e, BPF_JNE, R0, R1, other);
    emit_read_member(e, R9, R7, "iomap_dio_simple", "iocb");
    emit_read_member(e, R0, R9, "kiocb", "ki_filp->f_inode->i_sb->s_bdev");
    emit_load(e, 8, R1, FP, IN_TRANSFER(device));
    emit_jump_if(e, BPF_JNE, R0, R1, other);
    emit_open_file(e, other);
}

static int32_t size_of(struct emitter *e, const char *structure)
{
    return (int32_t)emit_find_member(e, structure, "").size;
}

/* R7 = the folio of PAGE. A tail page holds its head's address plus 1, or else a mask for it. */
static void emit_folio(struct emitter *e)
{
    struct label masked = emit_new_label(e), done = emit_new_label(e);
    emit_load(e, 8, R7, FP, PAGE);
    emit_read_member(e, R0, R7, "page",
                     emit_has_member(e, "page", "compound_head") ? "compound_head"
                                                                 : "compound_info");
    emit_move(e, R1, R0);
    emit_alu_constant(e, BPF_AND, R1, 1);
    emit_jump_if_constant(e, BPF_JEQ, R1, 0, done);
    emit_move(e, R1, R0);
    emit_alu_constant(e, BPF_ARSH, R1, 32);
    emit_jump_if_constant(e, BPF_JEQ, R1, -1, masked);
    emit_address(e, R7, R0, -1);
    emit_jump(e, done);
    emit_label(e, masked);
    emit_alu(e, BPF_AND, R7, R0);
    emit_label(e, done);
}

/* The page cache moves a folio only while it is locked or under writeback. */
static int32_t busy_flags(struct emitter *e)
{
    return 1 << emit_enumerator(e, "PG_locked") | 1 << emit_enumerator(e, "PG_writeback");
}

/* R0 = the inode whose cache holds the folio in R7. */
static void emit_host(struct emitter *e, struct label none)
{
    emit_read_kernel(e, 8, R0, R7, emit_offset(e, "folio", "flags"));
    emit_alu_constant(e, BPF_AND, R0, busy_flags(e));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, none);
    emit_read_member(e, R0, R7, "folio", "mapping");
    emit_jump_if_constant(e, BPF_JSET, R0, MAPPING_TAGS, none);
    emit_store(e, 8, FP, EXPECTED, R0);
    emit_read_member(e, R0, R0, "address_space", "host->i_mapping");
    emit_load(e, 8, R1, FP, EXPECTED);
    emit_jump_if(e, BPF_JNE, R0, R1, none);
    emit_from(e, EXPECTED, "address_space", "host->i_mode");
    emit_alu_constant(e, BPF_AND, R0, S_IFMT);
    emit_jump_if_constant(e, BPF_JNE, R0, S_IFREG, none);
    emit_from(e, EXPECTED, "address_space", "host");
}

/* Of PAGE in the folio in R7, plus those of the bio_vec in R9 and of the bio's place in that. */
static void emit_cached_offset(struct emitter *e)
{
    emit_read_member(e, R1, R7, "folio", "index");
    emit_load(e, 8, R0, FP, PAGE);
    emit_alu(e, BPF_SUB, R0, R7);
    emit_alu_constant(e, BPF_DIV, R0, size_of(e, "page"));
    emit_alu(e, BPF_ADD, R0, R1);
    emit_alu_constant(e, BPF_MUL, R0, (int32_t)sysconf(_SC_PAGESIZE));
    emit_store(e, 8, FP, IN_TRANSFER(offset), R0);
    emit_read_member(e, R0, R9, "bio_vec", "bv_offset");
    emit_add_to_offset(e);
    emit_member(e, R0, R8, "bio",
                emit_has_member(e, "bvec_iter", "bi_bvec_done") ? "bi_iter.bi_bvec_done"
                                                                : "bi_iter.bi_offset");
    emit_add_to_offset(e);
}

static void emit_name_of_inode(struct emitter *e)
{
    struct label none = emit_new_label(e);
    const char *alias = emit_has_member(e, "dentry", "d_alias") ? "d_alias" : "d_u.d_alias";
    emit_from(e, IN_TRANSFER(inode), "inode", "i_dentry.first");
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, none);
    emit_alu_constant(e, BPF_SUB, R0, emit_offset(e, "dentry", alias));
    emit_label(e, none);
    emit_store(e, 8, FP, IN_TRANSFER(dentry), R0);
}

/* Adds to R7 if the mount's member is what is in R0. */
static void emit_score(struct emitter *e, const char *member, int32_t points)
{
    struct label differs = emit_new_label(e);
    emit_store(e, 8, FP, EXPECTED, R0);
    emit_from(e, MOUNT, "mount", member);
    emit_load(e, 8, R1, FP, EXPECTED);
    emit_jump_if(e, BPF_JNE, R0, R1, differs);
    emit_alu_constant(e, BPF_ADD, R7, points);
    emit_label(e, differs);
}

/* MOUNT = the superblock's next. They were once on a circular list, and now form a plain chain. */
static void emit_next_mount(struct emitter *e, struct label end)
{
    bool is_circular = emit_has_member(e, "mount", "mnt_instance");
    emit_load(e, 8, R0, FP, LINK);
    emit_read_kernel(e, 8, R0, R0, 0);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, end);
    emit_load(e, 8, R1, FP, SUPERBLOCK);
    emit_alu_constant(e, BPF_ADD, R1, emit_offset(e, "super_block", "s_mounts"));
    emit_jump_if(e, BPF_JEQ, R0, R1, end);
    int32_t link = emit_offset(e, "mount", is_circular ? "mnt_instance" : "mnt_next_for_sb");
    if (is_circular)
        emit_alu_constant(e, BPF_SUB, R0, link);
    emit_store(e, 8, FP, MOUNT, R0);
    emit_alu_constant(e, BPF_ADD, R0, link);
    emit_store(e, 8, FP, LINK, R0);
}

/* The best mount shows the whole filesystem, and is in the thread's namespace. */
static void emit_search_mounts(struct emitter *e)
{
    struct label turn = emit_new_label(e), done = emit_new_label(e);
    emit_load(e, 8, R0, FP, SUPERBLOCK);
    emit_alu_constant(e, BPF_ADD, R0, emit_offset(e, "super_block", "s_mounts"));
    emit_store(e, 8, FP, LINK, R0);
    emit_constant(e, R8, 0);
    emit_constant(e, R9, 0);
    emit_label(e, turn);
    emit_alu_constant(e, BPF_ADD, R9, 1);
    emit_jump_if_constant(e, BPF_JGT, R9, MOST_MOUNTS, done);
    emit_next_mount(e, done);
    emit_constant(e, R7, 1);
    emit_from(e, SUPERBLOCK, "super_block", "s_root");
    emit_score(e, "mnt.mnt_root", 2);
    emit_read_member(e, R0, REG_TASK, "task_struct", "nsproxy->mnt_ns");
    emit_score(e, "mnt_ns", 1);
    emit_jump_if(e, BPF_JLE, R7, R8, turn);
    emit_move(e, R8, R7);
    emit_load(e, 8, R0, FP, MOUNT);
    emit_alu_constant(e, BPF_ADD, R0, emit_offset(e, "mount", "mnt"));
    emit_store(e, 8, FP, IN_TRANSFER(mount), R0);
    emit_jump_if_constant(e, BPF_JLT, R8, 4, turn);
    emit_label(e, done);
}

/* The root filesystem is the one with many mounts, and it needs no search. */
static void emit_mount_of_inode(struct emitter *e)
{
    struct label search = emit_new_label(e), done = emit_new_label(e);
    emit_from(e, IN_TRANSFER(inode), "inode", "i_sb");
    emit_store(e, 8, FP, SUPERBLOCK, R0);
    emit_read_member(e, R7, REG_TASK, "task_struct", "fs->root.mnt");
    emit_read_member(e, R0, R7, "vfsmount", "mnt_sb");
    emit_load(e, 8, R1, FP, SUPERBLOCK);
    emit_jump_if(e, BPF_JNE, R0, R1, search);
    emit_store(e, 8, FP, IN_TRANSFER(mount), R7);
    emit_jump(e, done);
    emit_label(e, search);
    emit_search_mounts(e);
    emit_label(e, done);
}

static void emit_cached(struct emitter *e, struct label none)
{
    emit_read_member(e, R9, R8, "bio", "bi_io_vec");
    emit_member(e, R0, R8, "bio", "bi_iter.bi_idx");
    emit_alu_constant(e, BPF_MUL, R0, size_of(e, "bio_vec"));
    emit_alu(e, BPF_ADD, R9, R0);
    emit_read_member(e, R0, R9, "bio_vec", "bv_page");
    emit_store(e, 8, FP, PAGE, R0);
    emit_folio(e);
    emit_host(e, none);
    emit_store(e, 8, FP, IN_TRANSFER(inode), R0);
    emit_cached_offset(e);
    emit_add_transfer_flags(e, B_PAGEIO);
    emit_name_of_inode(e);
    emit_mount_of_inode(e);
}

void emit_find_transfer_file(struct emitter *e)
{
    struct label simple = emit_new_label(e), cached = emit_new_label(e), done = emit_new_label(e);
    emit_store_constant(e, 8, FP, IN_TRANSFER(offset), -1);
    emit_load(e, 8, R0, FP, IN_TRANSFER(bytes));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    if (emit_has_member(e, "iomap_dio", "submit.waiter")) {
        emit_direct(e, simple);
        emit_jump(e, done);
    }
    emit_label(e, simple);
    if (emit_has_member(e, "iomap_dio_simple", "bio")) {
        emit_simple_direct(e, cached);
        emit_jump(e, done);
    }
    emit_label(e, cached);
    emit_cached(e, done);
    emit_label(e, done);
}

void emit_refresh_transfer_file(struct emitter *e)
{
    struct label done = emit_new_label(e);
    emit_load(e, 8, R0, FP, IN_TRANSFER(flags));
    emit_alu_constant(e, BPF_AND, R0, B_PAGEIO);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_from(e, IN_TRANSFER(dentry), "dentry", "d_inode");
    emit_load(e, 8, R1, FP, IN_TRANSFER(inode));
    emit_jump_if(e, BPF_JEQ, R0, R1, done);
    emit_name_of_inode(e);
    emit_label(e, done);
}
