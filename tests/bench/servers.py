"""Servers under a load that keeps every CPU busy, until their `with` block ends."""

import re
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from bench.lab import Lab
from bench.measure import Missing, cores, peer
from bench.spells import SETTLING_SECONDS, Counter
from harness.process import Process, run, wait_until

ENDLESS = 2_000_000_000


@dataclass
class Load:
    pids: list[int]  # with their descendants, the server and its clients
    count: Counter
    unit: str


def writes_of(pid: int) -> Counter:
    def count() -> tuple[float, int]:
        words = Path(f"/proc/{pid}/io").read_text().split()
        return time.monotonic(), int(words[words.index("syscw:") + 1])
    return count


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def await_listener(port: int) -> None:
    def accepts() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0
    wait_until(accepts, "the server to listen")


@contextmanager
def pgbench(lab: Lab) -> Iterator[Load]:
    workload = lab.workload("pgbench")
    if not workload:
        raise Missing("PostgreSQL")
    home = lab.work / "postgres"
    with Process([*workload.command[:-1], ENDLESS]) as both:
        wait_until(lambda: run("pg_isready", "-h", home, status=None).status == 0, "PostgreSQL")
        with Process(["psql", "-XAtq", "-h", home, "-U", "bench", "postgres"], bufsize=0,
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE) as psql:
            def transactions() -> tuple[float, int]:
                assert psql.popen.stdin and psql.popen.stdout
                psql.popen.stdin.write(
                    b"SELECT extract(epoch FROM clock_timestamp()), txid_current();\n")
                now, count = psql.popen.stdout.readline().split(b"|")
                return float(now), int(count)
            time.sleep(SETTLING_SECONDS)
            yield Load([both.pid], transactions, "tps")
        server = int((home / "data/postmaster.pid").read_text().split()[0])
        run("kill", "-INT", server)
        both.finish(None)


@contextmanager
def redis(lab: Lab) -> Iterator[Load]:
    """The server answers each request with one write."""
    port = free_port()
    with Process([peer("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""],
                 cwd=lab.work) as server:
        await_listener(port)
        with Process([peer("redis-benchmark"), "-p", port, "-q", "-l", "-n", 20_000_000,
                      "-r", 100_000, "-t", "set"]) as client:
            time.sleep(SETTLING_SECONDS)
            yield Load([server.pid, client.pid], writes_of(server.pid), "requests/s")


NGINX = """daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; keepalive_requests %d; root .;
    server { listen 127.0.0.1:%d; }
}"""


@contextmanager
def nginx(lab: Lab) -> Iterator[Load]:
    """The client sends each request with one write."""
    port = free_port()
    home = lab.work / f"nginx-{port}"
    home.mkdir()
    (home / "index.html").write_text("x" * 1000)
    (home / "nginx.conf").write_text(NGINX % (ENDLESS, port))
    with Process([peer("nginx"), "-p", home, "-c", "nginx.conf", "-e", "stderr"]) as server:
        await_listener(port)
        url = f"http://127.0.0.1:{port}/index.html"
        trial = run(peer("wrk"), "-t1", "-c1", "-d1s", url).stdout
        assert not re.search("Non-2xx|errors", trial), trial
        with Process(["wrk", "-t", max(1, cores() // 2), "-c", 50, "-d", "1h", url]) as client:
            time.sleep(SETTLING_SECONDS)
            yield Load([server.pid, client.pid], writes_of(client.pid), "requests/s")


SERVERS: dict[str, Callable[[Lab], ContextManager[Load]]] = {
    "pgbench": pgbench, "Redis": redis, "nginx": nginx}
