"""PostgreSQL under samples/blackbox.d."""

from functools import partial
from typing import Iterator

from bench import tracers
from bench.lab import Lab
from bench.measure import MISSING, interleave, median
from bench.report import Row, Target, at_least, paired_row
from bench.workloads import pgbench_transactions
from harness.build import ROOT

ORDER = 2
MEASURE = "throughput"

# The tracepoints behind the script's probes, and its samples with unwound stacks.
PERF_EVENTS = ",".join((
    tracers.SYSCALL_EVENTS, "sched:sched_switch", "sched:sched_wakeup", "sched:sched_process_fork",
    "sched:sched_process_exec", "sched:sched_process_exit", "block:block_rq_issue",
    "block:block_rq_complete", "sock:inet_sock_set_state", "tcp:tcp_retransmit_skb",
    "cpu-clock/freq=99,call-graph=dwarf/"))


def rows(lab: Lab) -> Iterator[Row]:
    workload = lab.workload("pgbench")
    if not workload:
        yield Row(MEASURE, "pgbench", "tps", MISSING, "PostgreSQL", MISSING)
        return
    capture = lab.work / "blackbox.dtr"
    contenders = {"ours": tracers.dtrec(capture, "-s", ROOT / "samples/blackbox.d"),
                  "untraced": tracers.untraced, "empty": tracers.empty_bpf,
                  "perf": tracers.perf_record(lab.work / "timed.data", events=PERF_EVENTS)}
    samples = interleave(lab.runs(9), {name: partial(tracers.trace, tracer, workload)
                                       for name, tracer in contenders.items()}, patience=70)
    rates = {name: [pgbench_transactions(lab.scale) / trace.seconds for trace in each.runs]
             for name, each in samples.items()}
    fault = tracers.capture_fault(capture)
    row = partial(paired_row, MEASURE, "pgbench", "tps", rates["ours"], fault=fault)
    yield row("untraced", rates["untraced"], at_least(0.95))
    yield row("`perf record`", rates["perf"], Target(">", 1))
    yield Row(f"{MEASURE} with only the empty BPF program", "pgbench", "tps",
              median(rates["empty"]), "untraced", median(rates["untraced"]))
