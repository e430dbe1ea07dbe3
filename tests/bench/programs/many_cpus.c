/*
 * many_cpus EVENTS > CAPTURE: what a machine of 128 CPUs would record, with every fourth CPU idle.
 * Each busy CPU runs one thread that calls read() over and over.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"
#include "format/writer.h"

enum {
    CPUS = 128,
    BUSY_CPUS = CPUS / 4 * 3,
    FIELDS = 3,
    EVENT_WEIGHT = 16 + 8 * FIELDS,
    CALLS_A_ROUND = CAPTURE_ROUND_WEIGHT / EVENT_WEIGHT / BUSY_CPUS / 2, /* on each CPU */
    CALL_PERIOD = 4000,
};

static bool add_probe(struct capture_writer *writer, uint32_t id, const char *name,
                      struct error *error)
{
    static const struct capture_field fields[FIELDS] = {
        {.name = "arg0"}, {.name = "arg1"}, {.name = "arg2"}};
    static const struct capture_argument arguments[FIELDS] = {
        {"long", 0}, {"long", 1}, {"long", 2}};
    struct capture_probe probe = {
        .id = id,
        .provider = "syscall",
        .module = "vmlinux",
        .function = "read",
        .name = name,
        .arguments = arguments,
        .argument_count = FIELDS,
        .fields = fields,
        .field_count = FIELDS,
    };
    return capture_writer_add_probe(writer, &probe, error);
}

static void fill_stream(struct capture_writer *writer, uint32_t cpu, uint64_t time)
{
    struct capture_thread definition = {
        .incarnation = cpu + 1, .space = 1, .pid = 1000, .tid = 1000 + cpu, .execname = "server"};
    uint32_t thread = capture_define_thread(writer, &definition);
    struct capture_stream *stream = capture_writer_stream(writer, cpu);
    for (int call = 0; call < CALLS_A_ROUND; call++, time += CALL_PERIOD) {
        uint64_t noise = hash_integer(time + cpu);
        uint64_t values[FIELDS] = {noise >> 60, 0x7f0000000000 + cpu * MIB, 4096};
        capture_stream_append(stream, 0, time + 1 + noise % 1000, thread, values);
        capture_stream_append(stream, 1, time + 1001 + (noise >> 16) % 2000, thread, values);
    }
}

static bool generate(struct capture_writer *writer, uint64_t time, long events, struct error *error)
{
    if (!add_probe(writer, 4, "entry", error) || !add_probe(writer, 5, "return", error))
        return false;
    for (; events > 0; events -= 2L * CALLS_A_ROUND * BUSY_CPUS) {
        for (uint32_t cpu = 0; cpu < CPUS; cpu++)
            if (cpu % 4 != 3)
                fill_stream(writer, cpu, time);
        time += (uint64_t)CALLS_A_ROUND * CALL_PERIOD;
        if (!capture_writer_end_round(writer, time, 0, error))
            return false;
    }
    return capture_writer_finish(writer, "generated", error);
}

int main(int count, char **words)
{
    if (count != 2)
        return 2;
    struct capture_info info = {
        .recorder = "many_cpus", .cpu_count = CPUS, .start_time = NS_PER_SECOND};
    struct error error;
    int fd = STDOUT_FILENO;
    struct capture_writer *writer = capture_writer_open(&info, capture_sink_for_fd(&fd), &error);
    bool ok = writer && generate(writer, info.start_time, strtol(words[1], NULL, 10), &error);
    if (writer)
        capture_writer_close(writer);
    if (!ok)
        fprintf(stderr, "many_cpus: %s\n", error.message);
    return !ok;
}
