#include "record/shedding.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "record/bpf/load.h"
#include "record/stacks/background.h"

enum {
    PERIOD_MS = 400,
    PERIODS_OVER = 2,    /* in a row, before anything is shed */
    FRUITLESS_TRIES = 3, /* at shedding, in a row, before the user is told */
    /* What the kernel spends to reach a program cannot be timed from inside it. In nanoseconds: */
    HOOK_COST = 100,
    TRAP_COST = 2000,
};

static const uint64_t shortest_pause = 2 * NS_PER_SECOND, longest_pause = 64 * NS_PER_SECOND;
#define STILL_OFF UINT64_MAX

struct group {
    const struct site *example; /* NULL if it has no sites */
    struct meter_reading last;
    double run_cost; /* the latest mean */
    double cost;     /* nanoseconds in the last period */
    double saving;   /* of those and the recorder's, if it were shed */
    uint64_t changed, pause;
};

struct outage {
    uint32_t group;
    uint64_t from, until;
};

struct shedding {
    struct attachment *attachment;
    struct meter *meter;
    double percent;
    struct background *thread;
    int quit_fd;
    struct group groups[METER_GROUPS];
    uint64_t last_time, last_cpu_time;
    uint32_t periods_over, fruitless_tries;
    bool has_noted_excess;

    pthread_mutex_t lock;
    VECTOR(struct outage) outages; /* what remains to be written of them */
};

static uint64_t now(const struct shedding *shedding)
{
    return identity_now(&shedding->attachment->machine->identity);
}

struct group_name {
    char text[128];
};

/* It follows "the probes". A group that is not one tracepoint's is one provider's. */
static struct group_name group_name(const struct shedding *shedding, uint32_t index)
{
    const struct site *site = shedding->groups[index].example;
    struct group_name name;
    if (index == METER_SYSCALLS || site->kind->attach_type == BPF_TRACE_RAW_TP)
        snprintf(name.text, sizeof name.text, "on %s",
                 index == METER_SYSCALLS ? "system calls" : site->name);
    else
        snprintf(name.text, sizeof name.text, "of %s", meter_sheddable(site)->probe->owner->name);
    return name;
}

static double measure_group(struct shedding *shedding, uint32_t index)
{
    struct group *group = &shedding->groups[index];
    struct meter_reading reading;
    if (!meter_read(shedding->meter, index, &reading))
        return group->cost;
    if (reading.timed_runs > group->last.timed_runs)
        group->run_cost = (double)(reading.nanoseconds - group->last.nanoseconds) /
                          (double)(reading.timed_runs - group->last.timed_runs);
    bool traps = index != METER_KEPT && group->example->kind->program_type != BPF_PROG_TYPE_TRACING;
    double runs = (double)(reading.runs - group->last.runs);
    group->cost = runs * (group->run_cost + (traps ? TRAP_COST : HOOK_COST));
    /* It is taken to cause as much work in the recorder as in its programs. Most hooks stay. */
    group->saving = 2 * (index == METER_SYSCALLS ? group->cost : runs * group->run_cost);
    group->last = reading;
    return group->cost;
}

/*
 * Merely hooking system calls slows them all, so those programs are detached. The link's number
 * is kept taken meanwhile, as the machine owns it. Others stay, for the state that they keep.
 */
static bool set_links(const struct shedding *shedding, uint32_t index, bool are_attached)
{
    struct error ignored;
    bool ok = true;
    VECTOR_EACH(each, &shedding->attachment->first_sites) {
        const struct site *site = *each;
        if (index != METER_SYSCALLS || site->shed_group != index || site->link_fd < 0)
            continue;
        int fd = are_attached ? load_tracing_link(site->program_fd, &ignored) : site->program_fd;
        ok &= fd >= 0 && dup3(fd, site->link_fd, O_CLOEXEC) >= 0;
        if (are_attached && fd >= 0)
            close(fd);
    }
    return ok;
}

/* The clock is read under the lock, so no round that is already written can reach past it. */
static void shed(struct shedding *shedding, uint32_t index, double percent)
{
    struct group *group = &shedding->groups[index];
    pthread_mutex_lock(&shedding->lock);
    uint64_t time = now(shedding);
    bool is_noted = VECTOR_PUSH(&shedding->outages, ((struct outage){index, time, STILL_OFF}));
    pthread_mutex_unlock(&shedding->lock);
    if (!is_noted)
        return;
    __atomic_store_n(&shedding->meter->is_shed[index], true, __ATOMIC_SEQ_CST);
    set_links(shedding, index, false);
    bool is_relapse = group->pause && time < group->changed + longest_pause;
    group->pause = is_relapse ? MIN_OF(2 * group->pause, longest_pause) : shortest_pause;
    group->changed = time;
    note(shedding->attachment->notes,
         "recording takes %.2g%% of the CPUs, and --overhead is %g%%: the probes %s are off "
         "for %s or more",
         percent, shedding->percent, group_name(shedding, index).text,
         units_duration_text(group->pause).text);
}

static bool catch_up(const struct shedding *shedding, uint32_t index)
{
    struct error ignored;
    VECTOR_EACH(site, &shedding->attachment->first_sites)
        if ((*site)->shed_group == index && (*site)->catch_up &&
            !(*site)->catch_up(*site, shedding->attachment->machine, &ignored))
            return false;
    return true;
}

static void take_back(struct shedding *shedding, uint32_t index)
{
    shedding->groups[index].changed = now(shedding);
    if (!set_links(shedding, index, true) || !catch_up(shedding, index)) {
        set_links(shedding, index, false);
        return;
    }
    __atomic_store_n(&shedding->meter->is_shed[index], false, __ATOMIC_SEQ_CST);
    pthread_mutex_lock(&shedding->lock);
    VECTOR_EACH(outage, &shedding->outages)
        if (outage->group == index && outage->until == STILL_OFF)
            outage->until = now(shedding);
    pthread_mutex_unlock(&shedding->lock);
    note(shedding->attachment->notes, "the probes %s are on again",
         group_name(shedding, index).text);
}

/*
 * A group that would save little of the excess stays: the cause is then elsewhere, such as in
 * symbols that load only once.
 */
static void shed_costliest(struct shedding *shedding, double excess, double percent)
{
    for (double left = excess; left > 0;) {
        uint32_t worst = METER_KEPT;
        double saving = excess / 10;
        for (uint32_t i = METER_KEPT + 1; i < METER_GROUPS; i++) {
            if (!shedding->meter->is_shed[i] && shedding->groups[i].saving > saving) {
                worst = i;
                saving = shedding->groups[i].saving;
            }
        }
        if (worst == METER_KEPT)
            return;
        shed(shedding, worst, percent);
        shedding->fruitless_tries = 0;
        left -= saving;
    }
}

static void note_excess(struct shedding *shedding, double percent)
{
    if (!shedding->has_noted_excess)
        note(
            shedding->attachment->notes,
            "recording still takes %.2g%% of the CPUs, and turning more probes off would not help; "
            "any that are off stay so until it is within --overhead, so raise that or record less",
            percent);
    shedding->has_noted_excess = true;
}

static void take_back_one(struct shedding *shedding, uint64_t time)
{
    for (uint32_t i = 0; i < METER_GROUPS; i++) {
        const struct group *group = &shedding->groups[i];
        if (shedding->meter->is_shed[i] && time >= group->changed + group->pause) {
            take_back(shedding, i);
            return;
        }
    }
}

static void review(struct shedding *shedding)
{
    uint64_t time = now(shedding), used = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    double cost = (double)(used - shedding->last_cpu_time);
    for (uint32_t i = 0; i < METER_GROUPS; i++)
        if (i == METER_KEPT || shedding->groups[i].example)
            cost += measure_group(shedding, i);
    double whole = (double)(time - shedding->last_time) * (double)sysconf(_SC_NPROCESSORS_ONLN);
    double excess = cost - whole * shedding->percent / 100;
    shedding->last_time = time;
    shedding->last_cpu_time = used;
    shedding->periods_over = excess > 0 ? shedding->periods_over + 1 : 0;
    if (excess <= 0) {
        shedding->fruitless_tries = 0;
        take_back_one(shedding, time);
    } else if (shedding->periods_over == PERIODS_OVER) {
        shedding->periods_over = 0;
        shedding->fruitless_tries++;
        shed_costliest(shedding, excess, 100 * cost / whole);
        if (shedding->fruitless_tries == FRUITLESS_TRIES)
            note_excess(shedding, 100 * cost / whole);
    }
}

static void run(void *context)
{
    struct shedding *shedding = context;
    while (poll(&(struct pollfd){shedding->quit_fd, POLLIN, 0}, 1, PERIOD_MS) <= 0 &&
           !shedding->attachment->machine->is_stopped)
        review(shedding);
}

struct shedding *shedding_start(struct attachment *attachment, double percent, struct error *error)
{
    struct shedding *shedding = calloc(1, sizeof *shedding);
    if (!shedding) {
        error_begin_no_memory(error);
        return NULL;
    }
    *shedding = (struct shedding){attachment,
                                  &attachment->machine->meter,
                                  percent,
                                  .quit_fd = eventfd(0, EFD_CLOEXEC),
                                  .last_cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID),
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    shedding->last_time = now(shedding);
    VECTOR_EACH(site, &attachment->first_sites)
        shedding->groups[(*site)->shed_group].example = *site;
    if (shedding->quit_fd >= 0 ? background_start(&shedding->thread, run, shedding, error)
                               : error_system(error, errno, "cannot make an event descriptor"))
        return shedding;
    shedding_close(shedding);
    return NULL;
}

static bool follows(const struct capture_loss *run, const struct capture_loss *next)
{
    return run->first_probe + run->probe_count == next->first_probe && run->flags == next->flags;
}

/* A group's probes of one provider mostly have numbers in a row, and then make a single record. */
static bool write_outage(const struct shedding *shedding, struct capture_writer *writer,
                         struct outage outage, struct loss_cover_hook cover)
{
    struct map members = {0};
    bool ok = true;
    VECTOR_EACH(site, &shedding->attachment->first_sites) {
        if ((*site)->shed_group != outage.group)
            continue;
        ok = ok && (!(*site)->informs || map_insert(&members, (uintptr_t)(*site)->informs));
        VECTOR_EACH(route, &(*site)->routes)
            ok = ok && (!route->enabling || map_insert(&members, (uintptr_t)route->enabling));
    }
    struct capture_loss run = {0};
    const struct provider *provider = NULL;
    VECTOR_EACH(each, &shedding->attachment->first_enablings) {
        struct capture_loss loss = {LOSS_SKIPPED, CAPTURE_ANY_CPU, 0,
                                    outage.from,  outage.until,    .flags = LOSS_SHED};
        if (!map_find(&members, (uintptr_t)*each) || !cover.call(cover.context, *each, &loss))
            continue;
        if ((*each)->probe->owner == provider && follows(&run, &loss)) {
            run.probe_count++;
            continue;
        }
        if (provider)
            capture_writer_add_loss(writer, &run);
        run = loss;
        provider = (*each)->probe->owner;
    }
    if (provider)
        capture_writer_add_loss(writer, &run);
    map_free(&members);
    return ok;
}

bool shedding_write_losses(struct shedding *shedding, struct capture_writer *writer, uint64_t until,
                           struct loss_cover_hook cover)
{
    bool ok = true;
    size_t kept = 0;
    pthread_mutex_lock(&shedding->lock);
    VECTOR_EACH(outage, &shedding->outages) {
        struct outage part = {outage->group, outage->from, MIN_OF(outage->until, until)};
        if (part.from < part.until) {
            ok = write_outage(shedding, writer, part, cover) && ok;
            outage->from = part.until;
        }
        if (outage->from < outage->until)
            shedding->outages.items[kept++] = *outage;
    }
    shedding->outages.count = kept;
    pthread_mutex_unlock(&shedding->lock);
    return ok;
}

void shedding_close(struct shedding *shedding)
{
    if (!shedding)
        return;
    if (shedding->quit_fd >= 0) {
        eventfd_write(shedding->quit_fd, 1);
        background_join(shedding->thread);
        close(shedding->quit_fd);
    }
    VECTOR_FREE(&shedding->outages);
    free(shedding);
}
