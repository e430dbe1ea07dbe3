#include "analyze/report/panels.h"

#include "report_panels.h"
#include "report_rules.h"

#define HEAT_MAP(title)                                                        \
    {                                                                          \
        VIEW_HEAT_MAP, title, .columns = { {"", UNIT_NANOSECONDS, "columns"} } \
    }

#define CALL_TABLE(title, prefix)                             \
    {                                                         \
        VIEW_TABLE, title, .keys = {{"Call"}}, .columns = {   \
            {"Total time", UNIT_NANOSECONDS, prefix "total"}, \
            {"Calls", UNIT_COUNT, prefix "calls"},            \
            {"Median", UNIT_NANOSECONDS, prefix "median"},    \
            {"99%", UNIT_NANOSECONDS, prefix "p99"},          \
            {"Longest", UNIT_NANOSECONDS, prefix "longest"},  \
            {"Latency", UNIT_NANOSECONDS, prefix "latency"}   \
        }                                                     \
    }

const struct panel report_panels[] = {
    {"activity", "Activity", activity_d, .subject = SUBJECT_RECORDED_EVENTS,
     .views = {{VIEW_ACTIVITY, "Events", .keys = {{"Provider"}},
                .columns = {{"", UNIT_COUNT, "events"}, {"", UNIT_COUNT, "columns"}}}}},
    {"cpu-time", "CPU over time", cpu_time_d,
     .views = {{VIEW_ACTIVITY, "CPU time", .keys = {{"Process"}},
                .columns = {{"", UNIT_NANOSECONDS, "running"}, {"", UNIT_NANOSECONDS, "columns"}},
                .is_for_page = true}}},
    {"cpu", "CPU", cpu_d,
     .views = {{VIEW_FLAME, "CPU samples", .keys = {{"Command"}},
                .columns = {{"samples", UNIT_COUNT, "samples"}}}}},
    {"processes", "Processes", processes_d, .subject = SUBJECT_RECORDED_EVENTS, .is_narrow = true,
     .views = {{VIEW_TABLE, "Events by process", .keys = {{"Command"}, {"PID"}},
                .columns = {{"Events", UNIT_COUNT, "events"}}}}},
    {"probes", "Probes", probes_d, .subject = SUBJECT_RECORDED_EVENTS, .is_narrow = true,
     .views = {{VIEW_TABLE, "Events by probe", .keys = {{"Provider"}, {"Function"}, {"Name"}},
                .columns = {{"Events", UNIT_COUNT, "events"}}}}},
    {"syscalls", "System calls", syscalls_d,
     .views = {CALL_TABLE("Time in system calls", ""),
               CALL_TABLE("Waiting for others", "wait_"),
               HEAT_MAP("System call latency"),
               {VIEW_LIST, "The slowest calls",
                .keys = {{"Began", UNIT_MOMENT}, {"Command"}, {"TID"}, {"Call"}},
                .columns = {{"Took", UNIT_NANOSECONDS, "slowest"}}, .is_for_page = true}}},
    {"errors", "Errors", errors_d,
     .views = {{VIEW_TABLE, "Failed system calls",
                .keys = {{"Command"}, {"Call"}, {"Error", UNIT_ERRNO}},
                .columns = {{"Failures", UNIT_COUNT, "failures"}}}}},
    {"scheduler", "Scheduler", scheduler_d,
     .views = {{VIEW_TABLE, "Time on a CPU", .keys = {{"Command"}},
                .columns = {{"Running", UNIT_NANOSECONDS, "running"},
                            {"Switches", UNIT_COUNT, "switches"},
                            {"Waiting for a CPU", UNIT_NANOSECONDS, "waiting"},
                            {"Longest wait", UNIT_NANOSECONDS, "longest"}}},
               HEAT_MAP("Run queue latency")}},
    {"off-cpu", "Off-CPU", off_cpu_d, .stack_probe = "on-cpu",
     .views = {{VIEW_FLAME, "Time off the CPU", .keys = {{"Command"}},
                .columns = {{"", UNIT_NANOSECONDS, "away"}}}}},
    {"disk", "Disk", disk_d, .is_ordered = true,
     .views = {{VIEW_TABLE, "Disk I/O", .keys = {{"Device"}, {"Direction"}},
                .columns = {{"Bytes", UNIT_BYTES, "bytes"},
                            {"Operations", UNIT_COUNT, "operations"},
                            {"Median", UNIT_NANOSECONDS, "median"},
                            {"99%", UNIT_NANOSECONDS, "p99"},
                            {"Latency", UNIT_NANOSECONDS, "latency"}}},
               HEAT_MAP("Disk latency")}},
    {"files", "Files", files_d,
     .views = {{VIEW_TABLE, "File I/O", .keys = {{"Command"}, {"Direction"}, {"File"}},
                .columns = {{"Bytes", UNIT_BYTES, "bytes"}, {"Calls", UNIT_COUNT, "calls"}}}}},
    {"cgroups", "Cgroups", cgroups_d,
     .views = {{VIEW_TABLE, "CPU time by cgroup", .keys = {{"Cgroup"}},
                .columns = {{"CPU time", UNIT_NANOSECONDS, "running"},
                            {"Throttled", UNIT_NANOSECONDS, "throttled"},
                            {"Disk I/O", UNIT_BYTES, "disk"},
                            {"Major faults", UNIT_COUNT, "faults"},
                            {"New processes", UNIT_COUNT, "processes"}}}}},
    {"peers", "Peers", peers_d,
     .views = {{VIEW_TABLE, "Who talks to whom",
                .keys = {{"Client"}, {"Server", UNIT_SERVICE, "servers"}},
                .columns = {{"Messages", UNIT_COUNT, "messages"}}}}},
    {"tcp", "TCP", tcp_d, .is_narrow = true,
     .views = {{VIEW_TABLE, "TCP data", .keys = {{"Command"}, {"Direction"}, {"Peer"}},
                .columns = {{"Bytes", UNIT_BYTES, "bytes"},
                            {"Segments", UNIT_COUNT, "segments"}}}}},
    {"connections", "Connections", connections_d, .subject = SUBJECT_RECORDED_PROBES,
     .is_narrow = true,
     .views = {{VIEW_TABLE, "TCP events", .keys = {{"Command"}, {"Event"}, {"Peer"}},
                .columns = {{"Count", UNIT_COUNT, "events"}}}}},
};

const size_t report_panel_count = COUNT_OF(report_panels);

const struct panel report_rules[] = {
    {"out-of-memory", "OOM kills", .program = out_of_memory_d},
    {"crash", "crashes", .program = crash_d},
    {"stuck", "stuck threads", .program = stuck_d},
    {"failed-calls", "errors", .program = failed_calls_d},
    {"throttling", "throttling", .program = throttling_d},
    {"slow-disk", "slow disks", .program = slow_disk_d},
    {"refused", "refused connections", .program = refused_d},
    {"udp-timeout", "UDP timeouts", .program = udp_timeout_d},
    {"slow-answer", "slow TCP answers", .program = slow_answer_d},
    {"slow-peer", "slow peers", .program = slow_peer_d},
    {"slow-call", "slow calls", .program = slow_call_d},
    {"hung-child", "hung children", .program = hung_child_d},
    {"missing-file", "missing files", .program = missing_file_d},
    {"descriptor-leak", "descriptor leaks", .program = descriptor_leak_d},
    {"memory-growth", "memory growth", .program = memory_growth_d},
    {"slow-step", "slow steps", .program = slow_step_d},
    {"cpu-hog", "CPU hogs", .program = cpu_hog_d},
    {"starvation", "waits for a CPU", .program = starvation_d},
};

const size_t report_rule_count = COUNT_OF(report_rules);
