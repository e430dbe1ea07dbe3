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


@pytest.mark.parametrize("test, count", [("==", "1"), ("!=", "2")])
def test_a_test_that_splits_a_process_is_noted(bpf, dtrec, dtanalyze, workload, tmp_path, test,
                                               count):
    program = f'{CALLS} /execname {test} "named_threads"/ {{ @ = count(); }}'
    capture = tmp_path / "split.dtr"
    said = dtrec("--tree", "-qn", program, "-c", workload("named_threads"), "-o", capture).stderr
    own = dtanalyze("--strict", capture)
    assert own.rows == [[count]]
    for text in (said, own.stderr):
        assert text.count("such as worker") == 1 and "use procname" in text


@pytest.mark.parametrize("path", ["ordered", "columnar"])
def test_only_a_split_that_matters_is_noted(record, dtanalyze, workload, path):
    capture = record("syscall:::entry", [workload("named_threads")])

    def ask(probe, name, *flags, status=0):
        return dtanalyze("--strict", "--path", path, *flags, "-qn",
                         f'{probe} /execname == "{name}"/ {{ @ = count(); }}', capture,
                         status=status).stderr
    assert "such as worker" in ask(CALLS, "named_threads", status=3)
    assert ask(CALLS, "named_threads", "-x", "execname=thread") == ""
    assert ask(CALLS, "worker") == ""
    assert ask(CALLS, 'named_threads" && pid == 1 && probefunc != "') == ""
    assert "such as worker" in ask(CALLS, 'named_threads" && probefunc != "', status=3)
    assert ask("syscall::exit_group:entry", "named_threads") == ""


def test_another_meaning_of_execname_is_another_question(record, dtanalyze, workload):
    capture = record(CALLS + '/execname == "named_threads"/ { @ = count(); }',
                     [workload("named_threads")])
    said = dtanalyze("--strict", "-x", "execname=process", capture, status=3).stderr
    assert "may undercount: the filter" in said


def test_cuts_and_views_take_whole_processes(record, dtanalyze, dttool, workload, tmp_path):
    capture = record(CALLS, [workload("named_threads")])
    part, whole = tmp_path / "part.dtr", tmp_path / "whole.dtr"
    said = dttool("cut", "--execname", "named_*", capture, "-o", part).stderr
    assert "such as worker" in said and "--process" in said and "wrote 1 event " in said
    said = dttool("cut", "--process", "named_*", capture, "-o", whole).stderr
    assert "such as" not in said and "wrote 3 events" in said
    summary = dtanalyze("--summary", capture).stdout
    assert "named_threads" in summary and "worker" not in summary


@pytest.mark.parametrize("path", ["ordered", "columnar"])
def test_a_search_of_execname_is_a_test_too(record, dtanalyze, workload, path):
    capture = record(CALLS, [workload("named_threads")])
    for test, status in (('strstr(execname, "named") != NULL', 3),
                         ('index(execname, "na") == 0', 3),
                         ('strstr(execname, "work") != NULL', 0)):
        said = dtanalyze("--strict", "--path", path, "-qn", f"{CALLS} /{test}/ {{ @ = count(); }}",
                         capture, status=status).stderr
        assert ("such as worker" in said) == (status == 3)


def test_a_script_of_also_was_recorded_for(bpf, dtrec, dtanalyze, workload, tmp_path):
    script, capture = tmp_path / "also.d", tmp_path / "a.dtr"
    script.write_text(CALLS + ' /execname == "named_threads"/ { @ = count(); }\n')
    dtrec("--tree", "-n", CALLS, "--also", "-s", script, "-c", workload("named_threads"),
          "-o", capture)
    assert "such as worker" in dtanalyze("--strict", "-qs", script, capture).stderr


def test_a_list_of_wanted_names_is_a_test_too(record, dtanalyze, workload):
    capture = record(CALLS, [workload("named_threads")])
    for setup, test, count, status in (
            ('w["named_threads"] = 1', "w[execname]", "1", 3),
            ('w[0, "named_threads"] = 1', "w[0, execname] != 1", "2", 3),
            ('w["named_threads"] = w["worker"] = 1', "w[execname]", "3", 0),
            ('w["worker"] = 1', "w[execname]", "2", 0),
            ('w[""] = 0', "!w[execname]++", "2", 0)):
        answer = dtanalyze("--strict", "-qn", f"BEGIN {{ {setup}; }} {CALLS} /{test}/ "
                           "{ @ = count(); }", capture, status=status)
        assert answer.rows == [[count]] and ("such as worker" in answer.stderr) == (status == 3)


@pytest.mark.parametrize("rest", [
    ' || execname == "worker"/ { @ = count(); }',
    '/ { @ = count(); } syscall::exit:entry /execname == "worker"/ {}'])
def test_a_thread_that_the_program_names_is_not_noted(bpf, dtrec, record, dtanalyze, workload,
                                                      tmp_path, rest):
    program = CALLS + ' /execname == "named_threads"' + rest
    capture = record("syscall:::entry", [workload("named_threads")])
    for path in "ordered", "columnar":
        assert dtanalyze("--strict", "--path", path, "-qn", program, capture).stderr == ""
    assert "such as" not in dtrec("--tree", "-qn", program, "-c", workload("named_threads"),
                                  "-o", tmp_path / "own.dtr").stderr
