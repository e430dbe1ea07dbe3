"""The census on each kernel, over the whole system."""

from harness.build import ROOT

QUESTION = """census:::closing /execname == "hung" || execname == "kthreadd"/ {
    printf("%s [%s] %s %d %d %d\\n", execname, args[0]->cs_call, args[1]->fi_name,
        args[0]->cs_nfds > 100, args[0]->cs_rss > 0, args[0]->cs_waited > 500000000); }"""


def test_always_on_finds_a_thread_that_hung_before_it(guest, workload, dtanalyze):
    result = guest.run("./hung >/dev/null & sleep 1; dtrec -s always-on.d -d 200ms -o out/c.dtr; "
                       "kill $!", [workload("hung"), ROOT / "samples/always-on.d"], timeout=400)
    rows = dtanalyze("-qn", QUESTION, result.out / "c.dtr").rows
    assert [row[:5] for row in rows] == [["kthreadd", "[]", "<none>", "0", "0"],
                                         ["hung", "[flock]", "lock", "1", "1"]]
    assert rows[1][5] == "1"
    assert "`lock_again" in dtanalyze("-s", "stuck", result.out / "c.dtr").stdout
