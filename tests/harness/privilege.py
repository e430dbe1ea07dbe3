"""Whether this process may trace. The kernel is asked directly, so no fault of dtrec's can turn
its own tests into skips."""

import ctypes
import os
import platform
import struct
from functools import cache

NOBODY = 65534
BPF_SYSCALL = {"x86_64": 321, "aarch64": 280}
BPF_PROG_LOAD = 5
BPF_PROG_TYPE_RAW_TRACEPOINT = 17
RETURN_ZERO = bytes.fromhex("b700000000000000" "9500000000000000")


@cache
def why_no_bpf() -> str | None:
    if not os.path.exists("/sys/kernel/btf/vmlinux"):
        return "the kernel has no BTF"
    code = ctypes.create_string_buffer(RETURN_ZERO)
    licence = ctypes.create_string_buffer(b"Dual MIT/GPL")
    request = struct.pack("IIQQ", BPF_PROG_TYPE_RAW_TRACEPOINT, len(RETURN_ZERO) // 8,
                          ctypes.addressof(code), ctypes.addressof(licence))
    libc = ctypes.CDLL(None, use_errno=True)
    fd = libc.syscall(BPF_SYSCALL[platform.machine()], BPF_PROG_LOAD, request, len(request))
    if fd < 0:
        return f"this user may not load BPF ({os.strerror(ctypes.get_errno())})"
    os.close(fd)
    return None
