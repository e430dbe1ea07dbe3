"""Random D programs about the workload seeded_work, whose answers are the same on every run."""

import random
from dataclasses import dataclass, replace

ON_FILES = ["read", "write", "lseek", "close", "dup3"]
ON_PATHS = ["openat", "faccessat", "unlinkat"]
CALLS = ON_FILES + ON_PATHS

# The order of these among other threads' events, or their number, varies from run to run.
WILDCARDS = ["syscall:::entry", "syscall:::return", "syscall::*at:entry", "syscall::[rw]*e*:"]
STEADY = 'probefunc != "futex"'
ELSEWHERE = ["proc:::create", "proc:::lwp-create", "proc:::exit", "proc:::signal-send",
             "proc:::signal-handle", "proc:::exec-success", ":::lwp-start", "fsinfo:::write",
             "fsinfo:::read", "fsinfo:::", "sysinfo:::syswrite"]

WHO = ['execname == "worker"', 'execname == "seeded_work"', 'execname != "other"',
       'procname == "seeded_work"', 'procname != "worker"', "pid == $target", "pid != $target",
       "tid != pid", "ppid == $target", "progenyof($target)", "pid != 0", "pid != $pid"]
ABOUT_THREAD = ["execname", "procname", "pid == $target", "tid == pid", "basename(cwd)", "uid",
                "strlen(execargs) > 1500", "curpsinfo->pr_fname", "probefunc"]
OPTIONS = ["strsize=16", "strsize=1k", "strsize=4k", "execname=process", "execname=thread",
           "nofilter"]


@dataclass(frozen=True)
class Topic:
    """Clauses in which TEST stands for a predicate, KEY for a value, and # for a number."""
    text: str
    tests: list[str]
    keys: list[str]
    has_memory: bool = False  # whether it keeps state from one call to another


@dataclass(frozen=True)
class Part:
    topic: Topic
    test: str
    key: str


@dataclass(frozen=True)
class Program:
    parts: list[Part]
    options: list[str]

    @property
    def has_memory(self) -> bool:
        return any(part.topic.has_memory for part in self.parts)

    @property
    def arguments(self) -> list[str]:
        text = "\n".join(
            part.topic.text.replace("TEST", part.test).replace("KEY", part.key).replace("#", str(n))
            for n, part in enumerate(self.parts))
        return [word for option in self.options for word in ("-x", option)] + ["-qn", text]


def probes(calls: list[str], name: str) -> str:
    return ", ".join(f"syscall::{call}:{name}" for call in calls)


def topics(chance: random.Random) -> list[Topic]:
    files, paths, calls = (chance.sample(names, chance.randint(1, len(names)))
                           for names in (ON_FILES, ON_PATHS, CALLS))
    by_fd = ["arg0 == 10", "arg0 > 10", "arg0 >= 12", "arg0 != 11", 'fds[arg0].fi_name == "a"']
    by_path = ['copyinstr(arg1) == "a"', "strlen(copyinstr(arg1)) > 300"]
    count = "{ @a#[KEY] = count(); }"
    return [
        Topic(f"{probes(files, 'entry')} /TEST/ {count}", by_fd,
              ["arg0", "fds[arg0].fi_name", "fds[arg0].fi_offset", "fds[arg0].fi_fs", "ustack(1)"]),
        Topic(f'{probes(paths, "entry")} /TEST/ {{ trace(KEY); printf("\\n"); }}', by_path,
              ["copyinstr(arg1)", "strlen(copyinstr(arg1))", "copyinstr(arg1 + 1)",
               "*(char *)copyin(arg1, 1)", "arg2"]),
        Topic(f"{probes(calls, 'return')} /TEST/ {count}",
              ["errno != 0", "errno == EBADF", "arg0 > 3", "arg0 > 10"], ["errno", "arg0"]),
        Topic(f"syscall::write:entry /TEST/ {count}", by_fd + ["arg2 > 4", "arg2 > 100"],
              ["copyinstr(arg1)", "copyinstr(arg1, 3)", "strlen(copyinstr(arg1, arg2))",
               "*(char *)copyin(arg1 + arg2 - 1, 1)", "stringof(copyin(arg1, 1))"]),
        Topic(f"{probes(files, 'entry')} /TEST/ {{ self->fd# = arg0 + 1; }}\n"
              f"{probes(files, 'return')} /self->fd#/ {{ @a#[KEY] = sum(arg0); self->fd# = 0; }}",
              by_fd, ["self->fd#", "errno", "fds[self->fd# - 1].fi_name"]),
        Topic("syscall::read:entry /TEST/ { self->p# = arg1; }\n"
              f"syscall::read:return /self->p# && arg0 > 0/ {count}\n"
              "syscall::read:return { self->p# = 0; }", by_fd,
              ["copyinstr(self->p#)", "copyinstr(self->p#, arg0)", "*(char *)copyin(self->p#, 1)"]),
        Topic(f"{probes(paths, 'entry')} /TEST/ {{ self->p# = arg1; }}\n"
              f"{probes(paths, 'return')} /self->p#/ {{ @a#[KEY] = count(); self->p# = 0; }}",
              by_path, ["copyinstr(self->p#)", "strlen(copyinstr(self->p#))", "errno"]),
        Topic(f"syscall::{calls[0]}:return /TEST/ {{ self->seen# = 1; }}\n"
              f"syscall::{calls[-1]}:entry /self->seen#/ {count}\n"
              f"syscall::{files[0]}:return /errno/ {{ self->seen# = 0; }}",
              ["errno == 0", "arg0 > 0"], [], has_memory=True),
        Topic("syscall::dup3:entry /TEST/ { age#[arg1] = ++opens#; }\n"
              f"{probes(files, 'entry')} /age#[arg0]/ {count}",
              ["arg1 == 10", "arg1 > 10"], ["age#[arg0]", "opens#"], has_memory=True),
        Topic(f"{chance.choice(WILDCARDS)} /{STEADY} && TEST/ {count}", [], []),
        Topic(f"{chance.choice(ELSEWHERE)} /TEST/ {count}", [], ["probename"]),
    ]


class Questions:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def test(self, topic: Topic) -> str:
        first, second = (self.random.choice(self.random.choice([WHO, topic.tests or WHO]))
                         for _ in "ab")
        return self.random.choice(["1", first, first, f"({first} && {second})",
                                   f"({first} || {second})", f"!({first})"])

    def key(self, topic: Topic) -> str:
        own = topic.keys or ABOUT_THREAD
        return self.random.choice(self.random.choice([own, own, ABOUT_THREAD]))

    def options(self) -> list[str]:
        return self.random.sample(OPTIONS, self.random.choice([0, 0, 1]))

    def program(self) -> Program:
        chosen = self.random.sample(topics(self.random), self.random.randint(1, 3))
        return Program([Part(topic, self.test(topic), self.key(topic)) for topic in chosen],
                       self.options())

    def variation(self, program: Program) -> Program:
        """Something like it, for which a recording of it may or may not be enough."""
        part = self.random.choice(program.parts)
        test = self.test(part.topic)
        changed = self.random.choice([
            part, replace(part, key=self.key(part.topic)), replace(part, test=test),
            replace(part, test=f"({part.test} && {test})")])
        return Program([changed], self.random.choice([program.options, self.options()]))
