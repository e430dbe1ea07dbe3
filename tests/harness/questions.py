"""Questions that every build of the analyzer must answer alike, and the captures to ask."""

from harness.build import ROOT

ARM64_CAPTURE = ROOT / "tests/format/golden/arm64.dtr"
X86_CAPTURE = ROOT / "samples/grep.dtr"

SYSCALL_QUESTIONS = {
    "counts": "syscall:::entry { @[execname, probefunc] = count(); }",
    "paths": r'syscall::openat:entry { printf("%d %d %s\n", pid, (int)arg0, copyinstr(arg1)); }',
    "times": "syscall:::entry { self->t = timestamp; } syscall:::return /self->t/ { "
             "@q = quantize(timestamp - self->t); @s[errno] = stddev(timestamp - self->t); }",
    "signs": "syscall:::return { @[(char)arg0, (short)arg0 / 7, (int)arg0 >> 1] = sum(arg0); }",
}
STACK_QUESTION = "profile::: { @[stack(), ustack()] = count(); }"

ALL = {**{f"{machine}-{name}": (capture, program) for name, program in SYSCALL_QUESTIONS.items()
          for machine, capture in (("arm64", ARM64_CAPTURE), ("x86", X86_CAPTURE))},
       "arm64-stacks": (ARM64_CAPTURE, STACK_QUESTION)}
