"""Facts behind `timestamp - self->t > N` are taken for every slow operation, and for few others."""

import pytest

# 300 quick calls of poll() and three that take 300 ms.
COMMAND = ["/usr/bin/python3", "-Sc",
           "import select\np = select.poll()\nfor ms in ([0] * 100 + [300]) * 3: p.poll(ms)"]
ENTRY, RETURN = "syscall::poll:entry", "syscall::poll:return"
START, CLEAR = f"{ENTRY} {{ self->t = timestamp; }}", f"{RETURN} {{ self->t = 0; }}"
TAKE = "{ this->s = ustack(); @ = count(); }"
SLOW = "timestamp - self->t > 250000000"

SPARING = {
    "plain": f"{START} {RETURN} /{SLOW}/ {TAKE}",
    "divided": f"{START} {RETURN} /self->t && (timestamp - self->t) / 1000000 >= 250/ {TAKE}",
    "clause-local": f"{START} {RETURN} /self->t/ {{ this->d = timestamp - self->t; }} "
                    f"{RETURN} /this->d > 250000000/ {TAKE}",
    "time kept": f"{START} {RETURN} {{ this->now = timestamp; }} "
                 f"{RETURN} /this->now - self->t > 250000000/ {TAKE}",
    "if": f"{START} {RETURN} /self->t/ {{ if ({SLOW}) {TAKE} }}",
    "unsure start": f"{ENTRY} {{ self->name = strjoin(execname, \"!\"); self->t = timestamp; }} "
                    f"{RETURN} /self->t && {SLOW}/ {TAKE} {CLEAR}",
}

# What the variable holds is not the time of the latest entry, though the kernel may think so.
MISLEADING = {
    "backdated": (f"{START} {ENTRY} {{ self->t -= 1000000000; }} {RETURN} /{SLOW}/ {TAKE}", 303),
    "never set": (f"{ENTRY} /strlen(execname) == 0/ {{ self->t = timestamp; }} "
                  f"{RETURN} /{SLOW}/ {TAKE} {RETURN} /self->t/ {{ self->t = 0; }}", 303),
    "other time": (f"{START} {RETURN} {{ this->now = timestamp + 1000000000; }} "
                   f"{RETURN} /this->now - self->t > 250000000/ {TAKE}", 303),
    "set once": (f"{ENTRY} /n++ == 0/ {{ self->t = timestamp; }} "
                 f"{RETURN} /self->t && {SLOW}/ {TAKE}", 203),
}


def answer(record, dtanalyze, program):
    capture = record(program, COMMAND)
    result = dtanalyze("--strict", "-qn", program, capture)
    assert not result.stderr
    return capture, int(result.stdout)


@pytest.mark.parametrize("name", SPARING)
def test_only_slow_calls_get_stacks(record, dtanalyze, name):
    capture, slow = answer(record, dtanalyze, SPARING[name])
    assert 3 <= slow < 303
    with_stacks = dtanalyze("--strict", "-qn", f"{RETURN} {TAKE}", capture, status=3)
    assert int(with_stacks.stdout) == slow


@pytest.mark.parametrize("name", MISLEADING)
def test_no_stack_that_the_program_needs_is_left_out(record, dtanalyze, name):
    program, least = MISLEADING[name]
    assert answer(record, dtanalyze, program)[1] >= least


def test_the_plan_shows_it(dtrec):
    plan = dtrec("--plan", "-n", SPARING["divided"]).stdout
    assert "timestamp - self->t >= 250000000" in plan
