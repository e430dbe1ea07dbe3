"""A process has one name, whatever its threads call themselves."""
import pytest

CALLS = "syscall::getppid:entry"


def test_every_thread_knows_the_name_of_its_process(record, dtanalyze, workload):
    capture = record(CALLS, str(workload("named_threads")))
    names = CALLS + "{ @[execname, procname, curpsinfo->pr_fname, curlwpsinfo->pr_name] = count() }"
    main = ["named_threads"] * 4 + ["1"]
    assert dtanalyze("--strict", "-qn", names, capture).rows == [
        main, ["worker", "named_threads", "named_threads", "worker", "2"]]
    assert dtanalyze("--strict", "-x", "execname=process", "-qn", names, capture).rows == [
        main, ["named_threads", "named_threads", "named_threads", "worker", "2"]]


@pytest.mark.parametrize("variable, flags", [
    ("procname", []), ("curpsinfo->pr_fname", []), ("execname", ["-x", "execname=process"])])
def test_the_kernel_filters_by_process_name(record, dtanalyze, workload, variable, flags):
    program = f'{CALLS} /{variable} == "named_threads"/ {{ @ = count(); }}'
    capture = record(program, f"sh -c '{workload('named_threads')}; true'", *flags)
    assert dtanalyze("--strict", "-q", capture).rows == [["3"]]
    everything = dtanalyze("-qn", CALLS + "{ @[procname] = count(); }", capture)
    assert everything.rows == [["named_threads", "3"]]
    assert 'procname == "named_threads"' in everything.stderr


def test_a_program_may_have_a_procname_of_its_own(dtanalyze):
    program = 'BEGIN { procname = 7; printf("%d %s", procname, curpsinfo->pr_fname); exit(0); }'
    assert dtanalyze("-qn", program).rows == [["7", "dtrace"]]
    assert dtanalyze("-qn", "int procname; " + program).rows == [["7", "dtrace"]]
