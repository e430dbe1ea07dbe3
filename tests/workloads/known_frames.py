"""Calls getppid() from many kinds of frame, and prints before each call what its stack holds."""

import asyncio
import ctypes
import importlib
import json
import os
import sys
import threading


def tell():
    frames, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    print(json.dumps(frames), flush=True)
    return ()


def leaf(*_):
    os.getppid(*tell())
    return 0


def generator():
    yield leaf()


def delegating():
    yield from generator()


async def coroutine():
    await asyncio.sleep(0)
    leaf()


def recurse(depth):
    return recurse(depth - 1) if depth else leaf()


def größe_λ():
    leaf()


class Cart:
    def __init__(self, is_telling):
        if is_telling:
            leaf()


def construct():
    """The interpreter specializes a call that it has made often."""
    for turn in range(100):
        Cart(turn == 99)


def compare(*_):
    return leaf()


def through_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def generated():
    """Each function is freed before the next is made, most likely at the same address."""
    for number, path in enumerate(["a.py", "a.py", "é.py", "🙂.py"]):
        body = "\n" * 300 * number + "    x = 1\n" * 50 + "    for _ in 'x':\n        leaf()\n"
        names = {"leaf": leaf}
        exec(compile(f"def made_{number}():\n{body}made_{number}()", path, "exec"), names)
        names.clear()


def ring():
    """Goes twice round functions of several files, enough for some to share a walk's slot."""
    names = {"leaf": leaf}
    for i in range(30):
        code = f"def link_{i}(n):\n if n: link_{(i + 1) % 30}(n - 1)\n else: leaf()"
        exec(compile("\n" * i + code, f"{i // 2 % 3}.py", "exec"), names)
    names["link_0"](60)


class Finder:
    """The import machinery's own code is built into the interpreter's file."""
    def find_spec(self, *_):
        sys.meta_path.remove(self)
        leaf()


def importing():
    sys.meta_path.insert(0, Finder())
    importlib.import_module("colorsys")


def threaded():
    done = threading.Event()
    idle = [threading.Thread(target=done.wait) for _ in range(20)]
    busy = threading.Thread(target=leaf)
    for thread in [*idle[:10], busy, *idle[10:]]:
        thread.start()
    busy.join()
    leaf()
    done.set()
    for thread in idle:
        thread.join()


def forked():
    if os.fork() == 0:
        leaf()
        os._exit(0)
    os.wait()


def main():
    leaf()
    through_c()
    list(delegating())
    asyncio.run(coroutine())
    recurse(20)
    größe_λ()
    construct()
    generated()
    ring()
    importing()
    forked()
    threaded()


main()
