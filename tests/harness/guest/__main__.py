"""Runs a shell script in a guest. Its output and status become this command's."""

import argparse
import shutil
import sys
from pathlib import Path

from harness.guest.kernels import SERIES, NoKernel
from harness.guest.machine import Guest


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/guest/run.sh", description=__doc__)
    parser.add_argument("script", help="shell text, or - to read it from standard input")
    parser.add_argument("files", nargs="*", type=Path, help="copied to the script's directory")
    parser.add_argument("--kernel", choices=SERIES, default=SERIES[0])
    parser.add_argument("--cpus", type=int, default=2)
    parser.add_argument("--disk", type=int, default=0, metavar="MB", help="an ext4 disk on /mnt")
    parser.add_argument("--module", action="append", default=[], help="a kernel module to load")
    parser.add_argument("--out", type=Path, help="receives what the script leaves in out/")
    parser.add_argument("--timeout", type=float, default=120, metavar="SECONDS")
    return parser.parse_args()


def main(options: argparse.Namespace) -> int:
    script = sys.stdin.read() if options.script == "-" else options.script
    with Guest(options.kernel, options.cpus, disk_mb=options.disk, modules=options.module) as guest:
        result = guest.run(script, options.files, status=None, timeout=options.timeout)
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
            shutil.copytree(result.out, options.out, dirs_exist_ok=True)
    sys.stdout.buffer.write(result.stdout_bytes)
    sys.stderr.write(result.stderr)
    return result.status


if __name__ == "__main__":
    try:
        sys.exit(main(parse_arguments()))
    except (NoKernel, AssertionError, OSError) as error:
        sys.exit(f"guest: {error}")
