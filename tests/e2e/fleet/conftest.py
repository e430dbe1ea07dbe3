"""Generated hosts: tests/bench/programs/hosts.c says what each one did."""

import pytest

from harness import build
from harness.process import run


@pytest.fixture(scope="session")
def make_hosts(tmp_path_factory):
    def generate(hosts, calls, *lost):
        directory = tmp_path_factory.mktemp("hosts")
        run(build.make(build.RELEASE / "bench" / "hosts"), directory, hosts, calls, *lost)
        return directory
    return generate


@pytest.fixture(scope="session")
def fleet(make_hosts):
    """200 hosts in 220 files."""
    return make_hosts(200, 50)


@pytest.fixture(scope="session")
def everything():
    """A program with every aggregating function and kind of key."""
    return """
    struct pair { int a; char b; }; this struct pair p;
    BEGIN { began = timestamp; least = -15; @begun = count(); printf("begin\\n"); }
    syscall::read:entry { self->t = timestamp; since[hostname, tid] = timestamp; }
    syscall::read:return /self->t && args[0] > least/ {
        this->d = timestamp - self->t; self->t = 0; this->p.a = arg0 % 3; this->p.b = 1;
        @count[hostname] = count(); @sum[execname, arg0 % 2] = sum(arg0);
        @avg[execname] = avg(this->d); @min = min(arg0); @max = max(this->d);
        @stddev = stddev(timestamp - since[hostname, tid]); @stacks[ustack()] = sum(this->d);
        @q[execname] = quantize(arg0); @l = lquantize(arg0, -10, 50, 5);
        @ll = llquantize(this->d, 10, 2, 4, 10); @p[execname] = percentile(this->d, 99);
        @median = percentile(arg0, 50); @pairs[this->p] = count();
    }
    END { trunc(@count, 5); normalize(@stacks, 1000); printf("%d\\n", timestamp - began); }
    """


@pytest.fixture(scope="session")
def answer(dtanalyze, fleet, everything):
    return dtanalyze("-qn", everything, "--strict", fleet).stdout
