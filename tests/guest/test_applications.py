"""Probes in applications on each kernel, and across a whole machine. 6.1 has no bulk links."""

FUNCTIONS = ["if_less", "pointer_call", "ten"]


def test_functions_of_a_thread(guest, workload, dtanalyze):
    probes = ",".join(f"pid$target:a.out:{function}:{name}"
                      for function in FUNCTIONS for name in ("entry", "return"))
    result = guest.run(f"""
        dtrec -n '{probes} {{ @[probefunc, probename] = count(); }}' --with ustack \
            -c ./ways_out -o out/a.dtr
        dtrec --plan -n 'pid$target::ten:entry' -c ./ways_out > out/plan
        uname -r > out/kernel""", [workload("ways_out")])
    assert dtanalyze("--strict", "-q", result.out / "a.dtr").rows == [
        [function, name, "100"] for function in FUNCTIONS for name in ("entry", "return")]
    assert ("to remove them" in (result.out / "plan").read_text()) == (
        (result.out / "kernel").read_text().startswith("6.1."))


def test_operands_and_new_processes_of_a_whole_machine(guest, workload, dtanalyze):
    result = guest.run("""
        dtrec -n 'places { trace(arg0); trace(arg2); } text { trace(copyinstr(arg0)); }' \
            -c './static_probes operands' -o out/a.dtr
        dtrec -n 'demo*:::tick { @[probeprov, pid] = count(); }' \
            -c './static_probes fork 5 9' -o out/b.dtr""", [workload("static_probes")])
    assert dtanalyze("--strict", "-q", result.out / "a.dtr").stdout.strip() == (
        "never read by the program-70000-40")
    rows = dtanalyze("--strict", "-q", result.out / "b.dtr").rows
    assert len(rows) == 5 and all(row == [f"demo{row[1]}", row[1], "9"] for row in rows)


def test_a_cgroup_takes_in_only_its_own_processes(guest, workload, dtanalyze):
    result = guest.run("""
        mkdir /sys/fs/cgroup/served
        mkfifo in other
        sh -c 'echo 0 > /sys/fs/cgroup/served/cgroup.procs; exec ./static_probes serve' \
            < in > out/inside &
        ./static_probes serve < other > out/outside &
        exec 3> in 4> other
        until grep -q ready out/inside && grep -q ready out/outside; do sleep 0.1; done
        dtrec --cgroup /served -n 'tick { @ = count(); }' -o out/a.dtr -c "sh -c '
            echo > in; echo > other
            until grep -q 1: out/inside && grep -q 1: out/outside; do sleep 0.1; done'" 3>&- 4>&-
        exec 3>&- 4>&-
        wait
        rmdir /sys/fs/cgroup/served""", [workload("static_probes")])
    assert [(result.out / name).read_text() for name in ("inside", "outside")] == [
        "ready\n1:1\n", "ready\n1:0\n"]
    assert dtanalyze("--strict", "-q", result.out / "a.dtr").rows == [["1"]]
