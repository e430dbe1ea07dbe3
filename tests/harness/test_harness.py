"""The harness fails what it should: a check that cannot fail is worse than none."""

import pytest

from harness import sanitizers
from harness.process import run

FAULTY = r"""
#include <stdlib.h>
int main(int count, char **words)
{
    char *volatile bytes = malloc(1);
    if (words[1][0] == 'l')
        bytes = NULL;
    free(bytes);
    if (words[1][0] == 'u')
        return bytes[0];
    return words[1][0] == 's' ? count << (count * 20) : 1;
}
"""


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    program = tmp_path_factory.mktemp("faulty") / "faulty"
    run("gcc", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-static-libasan",
        "-static-libubsan", "-xc", "-", "-o", program, input=FAULTY)
    return program


def test_an_expected_failure_passes(faulty):
    assert run(faulty, "none", status=1).stderr == ""


@pytest.mark.parametrize("fault", ["leak", "use-after-free", "shift"])
def test_a_report_fails_even_with_status_and_stderr_hidden(faulty, fault):
    with pytest.raises(AssertionError, match="a sanitizer reported"):
        run("sh", "-c", f"{faulty} {fault} 2>/dev/null | cat")
    sanitizers.check()


def test_a_crash_is_not_any_status():
    with pytest.raises(AssertionError, match="crashed"):
        run("sh", "-c", "ulimit -c 0; kill -SEGV $$", status=None)


def test_a_hang_is_ended():
    with pytest.raises(AssertionError, match="still running"):
        run("sleep", 30, timeout=0.05)
