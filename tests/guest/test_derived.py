"""Derived probes over a whole machine, where the idle threads switch too."""

SOURCES = ["sched:::off-cpu", "sched:::on-cpu", "sched:::enqueue"]
DERIVED = ["sched:::sleep", "sched:::preempt", "sched:::dequeue", "sysinfo:::pswitch",
           "sysinfo:::inv_swtch"]


def test_switches_imply_what_the_real_probes_fire(shared_guest, dttool, dtanalyze, tmp_path):
    real = shared_guest("6.12").run(f"""dtrec -n '{", ".join(SOURCES + DERIVED)}' -o out/a.dtr \\
        -c 'sh -c "for i in 1 2 3; do head -c 300000 /dev/zero | gzip | wc & done; wait; sleep 0.1"'
        """).out / "a.dtr"
    dttool("cut", *(f"--probe={probe}" for probe in SOURCES), real, "-o", tmp_path / "cut.dtr")
    # The probes of one switch have times of their own, so one at an edge may be cut in two.
    program = ", ".join(DERIVED) + " { @[probename, pid == 0] = count(); }"
    counts = [{(name, idle): int(n) for name, idle, n in dtanalyze("-qn", program, each).rows}
              for each in (real, tmp_path / "cut.dtr")]
    assert counts[0].keys() == counts[1].keys() and ("pswitch", "1") in counts[0]
    assert all(abs(count - counts[1][key]) <= 4 for key, count in counts[0].items())
