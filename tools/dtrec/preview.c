/* -l, -e and --plan: what dtrec can say without attaching anything. */
#include "analyze/analyze.h"
#include "base/escape.h"
#include "base/units.h"
#include "record/limits.h"
#include "record/output/description.h"
#include "record/plan/run_time.h"
#include "tools/cli/listing.h"
#include "tools/cli/report.h"
#include "tools/dtrec/job.h"

struct listing {
    struct buffer text;
    bool verbose, failed;
    struct error *error;
};

static void flush(struct listing *listing)
{
    listing->failed = listing->failed || !cli_print(&listing->text, listing->error);
    listing->text.size = 0;
}

static void add_row(void *context, const struct capture_probe *probe)
{
    struct listing *listing = context;
    cli_listing_row(&listing->text, probe, listing->verbose);
}

static void list_probe(void *context, const struct probe *probe)
{
    struct listing *listing = context;
    struct capture_probe names = describe_names(probe);
    if (!analyze_is_hidden(&names))
        add_row(listing, &names);
    if (listing->text.size > 64 * KIB)
        flush(listing);
}

bool job_print_probes(const struct job *job, struct error *error)
{
    struct listing listing = {.verbose = job->settings->program.verbose, .error = error};
    cli_listing_header(&listing.text);
    analyze_list_builtin(job->program, add_row, &listing);
    struct probe_lister lister = {list_probe, &listing, listing.verbose};
    VECTOR_EACH(probe, &job->selection.probes)
        list_probe(&listing, *probe);
    bool ok = job->program || registry_list(job->registry, &lister, error);
    if (ok)
        flush(&listing);
    buffer_free(&listing.text);
    return ok && !listing.failed;
}

static void add_scope(const struct job *job, struct buffer *text)
{
    if (job->scope.cgroup) {
        buffer_add_string(text, "Scope: the processes in and below the cgroup ");
        escape_line(text, job->scope.cgroup, strlen(job->scope.cgroup));
        buffer_add_char(text, '\n');
        return;
    }
    if (!job->scope.is_tree) {
        buffer_add_string(text, "Scope: every process but dtrec itself\n");
        return;
    }
    buffer_add_string(text, "Scope: these processes and their descendants\n");
    VECTOR_EACH(option, &job->settings->targets.list) {
        buffer_add_string(text, option->letter == 'c' ? "  command " : "  pid ");
        escape_line(text, option->text, strlen(option->text));
        buffer_add_char(text, '\n');
    }
}

static bool place(const struct job *job, struct sites *sites, struct error *error)
{
    size_t count;
    struct enabling *const *enablings = plan_enablings(job->plan, &count);
    return registry_place(job->registry, enablings, count, sites, error) &&
           limits_check_descriptors(sites, error) && limits_check_programs(sites, error);
}

/* Without the kernel's types nothing can be placed, and -e only compiles. */
bool job_check_sites(const struct job *job, struct error *error)
{
    struct sites sites = {0};
    struct error ignored;
    bool ok = !registry_kernel(job->registry, &ignored) || place(job, &sites, error);
    sites_free(&sites);
    return ok;
}

static bool add_sites(const struct job *job, struct buffer *text, struct error *error)
{
    struct sites sites = {0};
    bool ok = place(job, &sites, error);
    buffer_add_string(text, "\nAttaches to:\n");
    buffer_add_string(text, "  tracepoint sched_process_free (forgets threads that are gone)\n");
    if (job->scope.is_tree)
        buffer_add_string(text, "  tracepoint sched_process_fork (follows descendants)\n");
    if (job->scope.held_count > 0)
        buffer_add_string(text, "  tracepoint sched_process_exec (sees the command start)\n");
    if (plan_follows_switches(job->plan))
        run_time_describe_hooks(registry_kernel(job->registry, &(struct error){0}), text);
    sites_describe(&sites, text);
    sites_free(&sites);
    return ok;
}

bool job_print_plan(const struct job *job, struct error *error)
{
    struct buffer text = {0};
    add_scope(job, &text);
    bool ok = add_sites(job, &text, error);
    buffer_add_string(&text,
                      "\nFor each thread with a recorded event: its ids, user, name, command "
                      "line, directory, cgroup\nand namespaces. Never its environment.\n\n");
    plan_print(job->plan, &text);
    ok = ok && cli_print(&text, error);
    buffer_free(&text);
    return ok;
}
