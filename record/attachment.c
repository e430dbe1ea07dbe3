#include "record/attachment.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "record/bpf/bundles.h"
#include "record/bpf/load.h"
#include "record/bpf/program.h"
#include "record/limits.h"

enum {
    MOST_NAMED_IN_NOTE = 5
};

/* The optional sites of one provider that could not be attached. */
struct refusals {
    const struct provider *provider;
    size_t count, tried;
    struct buffer names;
    struct error first;
};

uint32_t attachment_spare_number(struct attachment *attachment)
{
    return attachment->number_count++;
}

bool attachment_number(struct attachment *attachment, const struct enabling *enabling)
{
    if (!enabling || map_find(&attachment->numbers, (uintptr_t)enabling))
        return true;
    struct map_entry *entry = map_insert(&attachment->numbers, (uintptr_t)enabling);
    if (!entry)
        return false;
    struct numbered_enabling numbered = {enabling, attachment_spare_number(attachment)};
    entry->number = numbered.number;
    return VECTOR_PUSH(&attachment->enablings, numbered);
}

bool attachment_place(struct attachment *attachment, struct error *error)
{
    size_t count;
    struct enabling *const *planned = plan_enablings(attachment->plan, &count);
    size_t first = attachment->planned;
    size_t first_site = attachment->sites.list.count;
    if (first < count && !registry_place(attachment->registry, planned + first, count - first,
                                         &attachment->sites, error))
        return false;
    attachment->planned = count;
    if (first == 0 && !limits_check_descriptors(&attachment->sites, error))
        return false;
    bool ok = true;
    for (size_t i = first; i < count; i++)
        ok = ok && attachment_number(attachment, planned[i]);
    for (size_t i = first_site; i < attachment->sites.list.count; i++)
        VECTOR_EACH(route, &attachment->sites.list.items[i]->routes)
            ok = ok && attachment_number(attachment, route->enabling);
    return ok || error_no_memory(error);
}

static bool try_kind(struct attachment *attachment, struct site *site, struct error *error)
{
    struct machine *machine = attachment->machine;
    if (site->program_fd < 0 && !program_load(site, machine, &attachment->numbers, error))
        return false;
    if (site->kind->attach)
        return site->kind->attach(site, machine, error);
    site->link_fd = load_tracing_link(site->program_fd, error);
    return machine_keep(machine, site->link_fd, error);
}

static bool give_storage(struct attachment *attachment, const struct site *site,
                         struct error *error)
{
    if (!site->is_fragile || attachment->has_given_storage)
        return true;
    attachment->has_given_storage = true;
    return storage_give_in_advance(attachment->machine, error);
}

/* Sites that come after the start are metered, and never shed. */
static bool enrol(struct attachment *attachment, struct site *site, struct error *error)
{
    struct machine *machine = attachment->machine;
    return !machine->meter.is_shed || attachment->is_settled ||
           meter_enrol(&machine->meter, machine->kernel, site) || error_no_memory(error);
}

static bool prepare(struct attachment *attachment, struct site *site, struct error *error)
{
    return !site->kind->prepare || site->kind->prepare(site, attachment->machine, error) ||
           error_wrap(error, "%s", site->name);
}

static bool try_kinds(struct attachment *attachment, struct site *site, struct error *error)
{
    while (!try_kind(attachment, site, error)) {
        if (!site->kind->fallback || site->is_past_fallback) {
            if (site->kind->explain)
                site->kind->explain(site, error);
            return error_wrap(error, "%s", site->name);
        }
        site->kind = site->kind->fallback;
        site->program_fd = -1;
    }
    return true;
}

static bool attach(struct attachment *attachment, struct site *site, struct error *error)
{
    struct machine *machine = attachment->machine;
    if ((site->is_bundled && site->program_fd < 0) || machine->is_stopped ||
        (site->kind->is_obsolete && site->kind->is_obsolete(site)))
        return true;
    size_t owned = machine->owned.count;
    bool ok = try_kinds(attachment, site, error);
    if (site->is_kept_by_links) {
        machine_release(machine, owned);
        site->program_fd = -1;
    }
    return ok;
}

static void refuse(struct refusals *refusals, struct site *site, const struct error *error)
{
    if (refusals->count++ == 0)
        refusals->first = *error;
    VECTOR_EACH(route, &site->routes) {
        /* The plan's enablings are the recorder's to change; sites only read them. */
        ((struct enabling *)route->enabling)->is_hidden = true;
        const struct probe *probe = route->enabling->probe;
        if (refusals->count <= MOST_NAMED_IN_NOTE)
            buffer_printf(&refusals->names, " %s:%s", probe->function, probe->name);
    }
}

/* If the kernel took none of them, the provider is not to be had. */
static bool settle(struct refusals *refusals, const struct notes *notes, struct error *error)
{
    bool ok = refusals->count == 0 || refusals->count < refusals->tried;
    if (!ok)
        *error = refusals->first;
    else if (refusals->count > 0)
        note(notes, "left out %zu probes that the kernel will not attach:%s%s", refusals->count,
             buffer_text(&refusals->names), refusals->count > MOST_NAMED_IN_NOTE ? " ..." : "");
    buffer_free(&refusals->names);
    refusals->count = refusals->tried = 0;
    return ok;
}

static bool attach_optional(struct attachment *attachment, struct site *site,
                            struct refusals *refusals, struct error *error)
{
    const struct provider *provider = site->routes.items[0].enabling->probe->owner;
    if (provider != refusals->provider && !settle(refusals, attachment->notes, error))
        return false;
    refusals->provider = provider;
    refusals->tried++;
    if (attach(attachment, site, error))
        return true;
    if (error->system_code == EPERM || error->system_code == ENOMEM || error->system_code == EMFILE)
        return false;
    refuse(refusals, site, error);
    return true;
}

bool attachment_attach(struct attachment *attachment, struct error *error)
{
    size_t first = attachment->attached, count = attachment->sites.list.count - first;
    if (count == 0)
        return true;
    attachment->attached += count;
    struct refusals refusals = {0};
    bool ok = true;
    struct site **sites = attachment->sites.list.items + first;
    for (size_t i = 0; ok && i < count; i++)
        ok = give_storage(attachment, sites[i], error) && enrol(attachment, sites[i], error) &&
             prepare(attachment, sites[i], error);
    ok = ok && bundles_load(sites, count, attachment->machine, &attachment->numbers, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = sites[i]->is_optional ? attach_optional(attachment, sites[i], &refusals, error)
                                   : attach(attachment, sites[i], error);
    ok = ok && settle(&refusals, attachment->notes, error);
    buffer_free(&refusals.names);
    return ok;
}

bool attachment_settle(struct attachment *attachment, struct error *error)
{
    VECTOR_EACH(site, &attachment->sites.list)
        if (!VECTOR_PUSH(&attachment->first_sites, *site))
            return error_no_memory(error);
    VECTOR_EACH(numbered, &attachment->enablings)
        if (!VECTOR_PUSH(&attachment->first_enablings, numbered->enabling))
            return error_no_memory(error);
    attachment->is_settled = true;
    return true;
}

/* The kernel will not run a program on a CPU where it is running already, and counts such cases. */
uint64_t attachment_maintain(struct attachment *attachment, struct site *site)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;
    if (site->kind->maintain)
        site->kind->maintain(site, attachment->machine);
    if (site->program_fd < 0 || bpf_obj_get_info_by_fd(site->program_fd, &info, &size) != 0)
        return 0;
    uint64_t before = site->skipped_runs;
    site->skipped_runs = info.recursion_misses;
    return site->skipped_runs - before;
}

void attachment_close(struct attachment *attachment)
{
    sites_free(&attachment->sites);
    VECTOR_FREE(&attachment->first_sites);
    VECTOR_FREE(&attachment->first_enablings);
    VECTOR_FREE(&attachment->enablings);
    map_free(&attachment->numbers);
}
