/* The vminfo provider. As in DTrace, arg0 is the amount by which the statistic grows. */
#include <linux/perf_event.h>
#include <unistd.h>

#include "record/bpf/frame.h"
#include "record/providers/io/transfer.h"
#include "record/providers/sampler.h"
#include "record/providers/traced.h"

/* R0 = the pages of the bio, which must move data in this direction. */
static void emit_pages(struct emitter *e, const char *operation)
{
    int32_t page_size = (int32_t)sysconf(_SC_PAGESIZE);
    emit_load(e, 8, R1, R1, 0);
    emit_member(e, R0, R1, "bio", "bi_opf");
    emit_alu_constant(e, BPF_AND, R0, transfer_operation_mask(e));
    emit_exit_if_constant(e, BPF_JNE, R0, emit_enumerator(e, operation));
    emit_member(e, R0, R1, "bio", "bi_iter.bi_size");
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
    emit_alu_constant(e, BPF_ADD, R0, page_size - 1);
    emit_alu_constant(e, BPF_DIV, R0, page_size);
    emit_fill_slot(e, 0, R0);
}

static void emit_pages_in(struct emitter *e)
{
    emit_pages(e, "REQ_OP_READ");
}

static void emit_pages_out(struct emitter *e)
{
    emit_pages(e, "REQ_OP_WRITE");
}

static void emit_page_in(struct emitter *e)
{
    emit_pages_in(e);
    emit_fill_slot_constant(e, 0, 1);
}

static void emit_page_out(struct emitter *e)
{
    emit_pages_out(e);
    emit_fill_slot_constant(e, 0, 1);
}

#define AMOUNT(source) .arguments = {{source, .type = "uint64_t"}}, .is_fragile = true

static const struct traced_probe rows[] = {
    {"pgin", "block_bio_queue", emit_page_in, AMOUNT(0)},
    {"pgpgin", "block_bio_queue", emit_pages_in, AMOUNT(0)},
    {"pgout", "block_bio_queue", emit_page_out, AMOUNT(0)},
    {"pgpgout", "block_bio_queue", emit_pages_out, AMOUNT(0)},
    {"scan", "mm_vmscan_lru_shrink_inactive", AMOUNT(FROM_TRACEPOINT(1))},
    {"dfree", "mm_vmscan_lru_shrink_inactive", AMOUNT(FROM_TRACEPOINT(2))},
};

static const struct traced_provider table = {"vminfo", rows, COUNT_OF(rows), NULL};

/* Faults have a tracepoint only on x86, and a software counter everywhere. */
static const struct {
    const char *name;
    uint64_t counter;
} faults[] = {
    {"as_fault", PERF_COUNT_SW_PAGE_FAULTS},
    {"maj_fault", PERF_COUNT_SW_PAGE_FAULTS_MAJ},
};

static bool offer(struct provider_context *context, const struct probe_pattern *pattern,
                  struct error *error)
{
    (void)pattern;
    if (!traced_offer(&table, context, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sampler sampler = {PERF_TYPE_SOFTWARE, faults[i].counter, 1, .is_fault = true};
        if (!sampler_offer(context, "vminfo", faults[i].name, &sampler, error))
            return false;
    }
    return true;
}

static bool place_one(struct provider_context *context, struct enabling *enabling,
                      struct sites *sites, struct error *error)
{
    return strstr(enabling->probe->name, "_fault")
               ? sampler_place(context, enabling, sites, error)
               : traced_place(context, &enabling, 1, sites, error);
}

const struct provider vminfo_provider = {
    .name = "vminfo",
    .first_id = 3200,
    .offer = offer,
    .place_one = place_one,
};
