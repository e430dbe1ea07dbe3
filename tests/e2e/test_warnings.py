"""What is cut or left out is said, and nothing is said of an answer that is right."""
import pytest

LENGTH = "proc:::exec-success { trace(strlen(execargs)); }"


@pytest.mark.parametrize("size, recorded, asked, kept", [
    (3000, "4k", "4k", 3000), (3000, "256", "256", 256), (3000, "256", "4k", 1024),
    (1023, "256", "4k", 1023), (20000, "32k", "32k", 16384)])
def test_a_command_line_is_whole_or_said_to_be_cut(record, dtanalyze, size, recorded, asked, kept):
    capture = record(LENGTH, ["true", "x" * (size - 5)], "-x", f"strsize={recorded}")
    is_cut = kept < size and recorded != asked or size > 16384
    result = dtanalyze("--strict", "-x", f"strsize={asked}", "-qn", LENGTH, capture,
                       status=3 if is_cut else 0)
    assert result.rows == [[str(kept)]]
    assert ("1 command line cut short" in result.stderr) == is_cut


def test_ancestors_past_the_limit_are_not_taken_for_none(record, dtanalyze, tmp_path):
    script = tmp_path / "nest.sh"
    script.write_text('if [ "$1" -gt 0 ]; then sh "$0" $(($1 - 1)); true; else sync "$0"; fi\n')
    capture = record("syscall::fsync:entry", ["sh", script, "40"])
    result = dtanalyze("--strict", "-qn", "syscall::fsync:entry { trace(progenyof($target)); }",
                       capture, status=3)
    assert result.rows == [] and "32 ancestors" in result.stderr


def test_a_path_past_the_limit_is_said_to_be_cut(record, dtanalyze, tmp_path):
    deep = "import os\nfor _ in range(20): os.mkdir('d' * 250); os.chdir('d' * 250)\nos.getppid()"
    capture = record("syscall::getppid:entry", ["/usr/bin/python3", "-c", deep], cwd=tmp_path)
    said = dtanalyze("--strict", "-qn", "syscall::getppid:entry { trace(cwd); }", capture, status=3)
    assert "longer than 4 KiB" in said.stderr


@pytest.mark.parametrize("recorded, question, provider", [
    ("proc:::start", ":::start", "io"), ("tcp:::receive", "receive", "ip"),
    ("syscall::read:entry", "sys*:::", "sysinfo")])
def test_a_provider_that_was_never_recorded_is_named(record, dtanalyze, recorded, question,
                                                     provider):
    said = dtanalyze("--strict", "-n", question, record(recorded, "true"), status=3).stderr
    assert f"probes of the {provider} provider, which was not recorded" in said


@pytest.mark.parametrize("recorded, question", [
    ("profile-100", "profile-10ms"),
    ("profile-97hz", "profile:::profile-97"),
    ("profile-97 /pid != 0/ {}", "profile-97"),
    ("census::: /pid != 0/ {}", "census:::"),
    ("sched:::off-cpu /pid > 0/ { self->t = 1; } sched:::on-cpu /self->t/ {}",
     "sched:::off-cpu { self->u = 1; } sched:::on-cpu /self->u/ {}"),
    ("syscall::read:entry /pid != $pid/ {}", "syscall::read:entry /pid != $pid/ {}"),
    ("syscall::read:entry /pid != $pid/ {}", "syscall::read:entry"),
    ("syscall::read:entry", "syscall::read:entry, syscall::read_nocancel:entry, mach_trap:::"),
    ("syscall::read:entry, sdt:::no_such", "syscall::read:entry, sdt:::no_such"),
    ("proc:::", ":::"),
    (":::start", ":::start"),
    ("proc:::exit /pid != 0/ {}", "proc:::exit"),
    ("sched:::wakeup /pid != $pid/ {}", "sched:::wakeup /pid != $pid/ {}"),
])
def test_no_false_alarm(record, dtanalyze, recorded, question):
    capture = record(recorded, "true", "-Z")
    assert dtanalyze("--strict", "-Zqn", question, capture).stderr == ""
    assert "undercount" not in dtanalyze("--strict", capture).stderr


@pytest.mark.parametrize("recorded, question", [
    ("profile-100", "profile-101"),
    ("profile-97 /pid > 1/ {}", "profile-97"),
    ("sched:::wakeup /pid != 0/ {}", "sched:::wakeup"),
    ("syscall::read:entry", "syscall::read:entry, syscall::write:entry"),
    ("syscall::read:entry", "syscall::read:entry, io:::start"),
    ("sched:::long-wait", "#pragma D option longwait=1ms\nsched:::long-wait"),
])
def test_true_alarms_stay(record, dtanalyze, recorded, question):
    capture = record(recorded, "true")
    assert "may undercount" in dtanalyze("--strict", "-Zqn", question, capture, status=3).stderr


def test_the_longwait_of_also_is_not_the_first_program_s(record, dtanalyze):
    capture = record("sched:::long-wait { @ = min(arg0); }", ["sh", "-c", "sleep 0.002; sleep 0.1"],
                     "--also", "-x", "longwait=1us", "-n", "sched:::long-wait")
    assert int(dtanalyze("--strict", "-q", capture).rows[0][0]) >= 10e6


def test_a_question_may_raise_longwait(record, dtanalyze):
    capture = record("sched:::long-wait", ["sh", "-c", "sleep 0.02; sleep 0.4"])

    def count(predicate, *words):
        return dtanalyze("--strict", "-qn", f"sched:::long-wait /{predicate}/ {{ @ = count(); }}",
                         *words, capture).rows
    assert count("1", "-x", "longwait=300ms") == count("arg0 >= 300000000") != []
    assert count("1", "-x", "longwait=1h") == []
