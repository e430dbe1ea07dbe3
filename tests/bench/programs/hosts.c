/*
 * hosts DIRECTORY HOSTS CALLS [LOST]: what that many hosts would record, as DIRECTORY/hNNN-P.dtr.
 *
 * Host H makes CALLS + H calls of read(), one a millisecond, starting H microseconds after host 0
 * by the wall clock. Call C takes 1000 + 10 H + C % 7 nanoseconds and has arg0 = C % 100 - 20. All
 * hosts use the same thread, segment and stack ids, on unlike clocks, kernels and probe numbers.
 * Every tenth host rotates its file in the middle of a call. Host 1 loses LOST events.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "format/writer.h"

#define WALL_START (UINT64_C(1772334765) * NS_PER_SECOND)

enum {
    EVENTS_A_ROUND = 100000
};

struct host {
    const char *directory;
    uint64_t number, calls, lost;
    struct capture_info info;
    struct capture_writer *writer;
    int fd;
    uint32_t thread, stacks[3];
};

static bool open_file(struct host *host, int part, struct error *error)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%d.dtr", host->directory, host->info.host, part);
    if (host->fd >= 0)
        close(host->fd);
    host->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return host->fd >= 0 || error_system(error, errno, "cannot create %s", path);
}

static bool add_probe(struct host *host, bool is_return, struct error *error)
{
    static const struct capture_field fields[] = {
        {.name = "arg0"}, {.name = "ustack", .kind = FIELD_STACK, .limit = 100}};
    static const struct capture_argument arguments[] = {{"long", 0}};
    struct capture_probe probe = {
        .id = 4 + is_return,
        .provider = "syscall",
        .module = "vmlinux",
        .function = "read",
        .name = is_return ? "return" : "entry",
        .arguments = arguments,
        .argument_count = 1,
        .fields = fields,
        .field_count = 2,
    };
    return capture_writer_add_probe(host->writer, &probe, error);
}

static void define(struct host *host)
{
    static const char *const functions[] = {"main", "parse", "serve", "flush", "load"};
    struct capture_writer *writer = host->writer;
    struct capture_thread thread = {.incarnation = 1,
                                    .space = 1,
                                    .pid = 1000,
                                    .tid = 1000,
                                    .execname = host->number % 3 ? "web" : "db"};
    host->thread = capture_define_thread(writer, &thread);
    uint32_t file = capture_define_file(writer, &(struct capture_file){.path = "/bin/server"});
    uint64_t base = 0x1000 * (1 + host->number % 4);
    for (uint64_t i = 0; i < 5; i++)
        capture_define_symbol(writer,
                              &(struct capture_symbol){file, base + 64 * i, 64, functions[i]});
    for (uint64_t i = 0; i < 3; i++) {
        struct capture_frame frames[] = {{file, base + 64 * (1 + (i + host->number) % 4) + 8},
                                         {file, base + 16}};
        host->stacks[i] =
            capture_define_stack(writer, &(struct capture_stack){frames, 2, .end = STACK_WHOLE});
    }
}

static bool write_events(struct host *host, struct error *error)
{
    struct capture_writer *writer = host->writer;
    struct capture_stream *stream = capture_writer_stream(writer, 0);
    uint64_t time = host->info.start_time, count = 2 * host->calls;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t call = i / 2, values[] = {call % 100 - 20, host->stacks[call % 3]};
        time = host->info.start_time + (call + 1) * NS_PER_MS +
               (i % 2 ? 1000 + 10 * host->number + call % 7 : 0);
        capture_stream_append(stream, (uint32_t)((i + host->number) % 2), time, host->thread,
                              values);
        bool rotates = host->number % 10 == 0 && i == host->calls / 2 * 2;
        if (!rotates && (i + 1) % EVENTS_A_ROUND != 0)
            continue;
        if (!capture_writer_end_round(writer, time, host->info.wall_offset, error) ||
            (rotates &&
             !(capture_writer_finish(writer, "rotated", error) && open_file(host, 1, error))))
            return false;
        define(host);
    }
    if (host->lost > 0)
        capture_writer_add_loss(
            writer,
            &(struct capture_loss){.cause = LOSS_RING_FULL, 0, host->lost, time + 1, time + 2});
    return capture_writer_end_round(writer, time + NS_PER_MS, host->info.wall_offset, error) &&
           capture_writer_finish(writer, "generated", error);
}

static bool write_host(struct host *host, struct error *error)
{
    char name[32];
    bool is_odd = host->number % 2;
    snprintf(name, sizeof name, "h%03u", (unsigned)host->number);
    uint64_t start = (1 + (host->number * 37 + 50) % 101) * NS_PER_SECOND;
    host->info = (struct capture_info){
        .recorder = "hosts",
        .host = name,
        .kernel = is_odd ? "6.12.0" : "6.1.0",
        .architecture = is_odd ? "aarch64" : "x86_64",
        .cpu_count = 1,
        .start_time = start,
        .wall_offset = (int64_t)(WALL_START + host->number * 1000 - start),
    };
    memcpy(host->info.recording, name, strlen(name));
    if (!open_file(host, 0, error) ||
        !(host->writer = capture_writer_open(&host->info, capture_sink_for_fd(&host->fd), error)))
        return false;
    define(host);
    bool ok = add_probe(host, is_odd, error) && add_probe(host, !is_odd, error) &&
              write_events(host, error);
    capture_writer_close(host->writer);
    close(host->fd);
    return ok;
}

int main(int count, char **words)
{
    if (count != 4 && count != 5)
        return 2;
    for (uint64_t number = 0; number < strtoull(words[2], NULL, 10); number++) {
        struct host host = {.directory = words[1],
                            .number = number,
                            .calls = strtoull(words[3], NULL, 10) + number,
                            .lost = count == 5 && number == 1 ? strtoull(words[4], NULL, 10) : 0,
                            .fd = -1};
        struct error error;
        if (!write_host(&host, &error)) {
            fprintf(stderr, "hosts: %s\n", error.message);
            return 1;
        }
    }
    return 0;
}
