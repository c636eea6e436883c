"""The compiled loop that makes a program's calls, step after step, on one or more threads.

Each thread keeps to its own piece of a stage, whose data is in its cache. Thread 0 then takes any
piece that is still unclaimed, so it never waits for a thread that a busy machine has set aside.
"""

import ctypes
import functools
import os
import sys
from typing import Any, NamedTuple

from potatolemon.jit.code import Code
from potatolemon.jit.machine import addresses, c_function

MOST_THREADS = 8
MOST_STREAMS = 256
STAGE = MOST_THREADS + 2  # words: the number of pieces, and the addresses between their calls
_LINE = 16  # counters lie this far apart, so that each has its own cache line
_PATIENCE = 20_000  # looks at a counter: some microseconds
# The first counts finished pieces. The others hold the last turn in which each piece was claimed.
Counters = ctypes.c_int64 * (_LINE * (MOST_THREADS + 1))


class Worker(NamedTuple):
    """A job is a table: the numbers of streams and of parts, and then four words for each part.

    Those are its steps, its stages, and the addresses of its stages and of its streams' strides.
    """

    def write(self) -> Code:
        code = Code("ptr %job, ptr %starts, ptr %counters, i64 %thread")
        code.locals.append(f"%streams = alloca [{MOST_STREAMS} x ptr]")
        streams, parts = code.entry("%job", 0), code.entry("%job", 1)
        with code.count(streams) as s:
            _set_stream(code, s, code.entry("%starts", s, "ptr"))
        turn, due = code.local("i64", 0), code.local("i64", 0)
        with code.count(parts) as p:
            part = code.at(code.at("%job", 2, "i64"), p, "[4 x i64]")
            steps, count = code.entry(part, 0), code.entry(part, 1)
            stages, strides = code.entry(part, 2, "ptr"), code.entry(part, 3, "ptr")
            with code.count(steps):
                with code.count(count) as i:
                    stage = code.at(stages, i, f"[{STAGE} x i64]")
                    turn.set(code.value(f"add i64 {turn.get()}, 1"))
                    due.set(code.value(f"add i64 {due.get()}, {code.entry(stage, 0)}"))
                    _take_pieces(code, stage, turn.get())
                    _wait(code, due.get())
                with code.count(streams) as s:
                    here = code.entry("%streams", s, "ptr")
                    _set_stream(code, s, code.at(here, code.entry(strides, s)))
        return code


def _set_stream(code: Code, number: str, pointer: str) -> None:
    code.do(f"store ptr {pointer}, ptr {code.at('%streams', number, 'ptr')}")


def _take_pieces(code: Code, stage: str, turn: str) -> None:
    pieces, following = code.entry(stage, 0), code.value("add i64 %thread, 1")
    own = code.call("i64", "llvm.smin.i64", ("i64", following), ("i64", pieces))
    stop = code.value(f"select i1 {code.value('icmp eq i64 %thread, 0')}, i64 {pieces}, i64 {own}")
    with code.count(stop, "%thread") as piece:
        counter = code.at(code.at("%counters", _LINE, "i64"), piece, f"[{_LINE} x i64]")
        before = code.value(f"atomicrmw max ptr {counter}, i64 {turn} seq_cst")
        with code.when(code.value(f"icmp slt i64 {before}, {turn}")):  # true for one thread only
            bounds = code.at(stage, piece, "i64")
            _make_calls(code, code.entry(bounds, 1, "ptr"), code.entry(bounds, 2, "ptr"))
            code.value("atomicrmw add ptr %counters, i64 1 seq_cst")


def _make_calls(code: Code, first: str, end: str) -> None:
    """A call is its kernel's address, its own length in words, and the arguments."""
    place = code.local("ptr", first)
    top, call = code.label(), place.get()
    with code.when(code.value(f"icmp ne ptr {call}, {end}"), again=top):
        kernel, words = code.entry(call, 0, "ptr"), code.at(call, 2, "i64")
        code.do(f"call void {kernel}(ptr {words}, ptr %streams)")
        place.set(code.at(call, code.entry(call, 1), "i64"))


def _wait(code: Code, due: str) -> None:
    if sys.platform == "win32":
        give_way = c_function("SwitchToThread", ctypes.CDLL("kernel32"))
    else:
        give_way = c_function("sched_yield")
    looks = code.local("i64", 0)
    top, done = code.label(), code.value("load atomic i64, ptr %counters seq_cst, align 8")
    with code.when(code.value(f"icmp slt i64 {done}, {due}"), again=top):
        looks.set(code.value(f"add i64 {looks.get()}, 1"))
        with code.when(code.value(f"icmp sgt i64 {looks.get()}, {_PATIENCE}")):
            code.value(f"call i32 {give_way}()")  # the thread that we wait for may need this core


@functools.cache
def _work() -> Any:
    """ctypes lets go of Python's lock while this runs."""
    kinds = ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int64
    return ctypes.CFUNCTYPE(None, *kinds)(addresses([Worker()])[Worker()])


@functools.cache
def _helpers(process: int) -> Any:
    """Threads that outlive a job, as starting one takes many steps' time. A fork needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(MOST_THREADS - 1)


def _help(keep_alive: object, *arguments: Any) -> None:
    _work()(*arguments)  # if it comes late, it claims nothing, but still reads the tables


def run(job: bytes, starts: bytes, threads: int, tables: object) -> None:
    counters = Counters()
    try:
        for thread in range(1, threads):
            _helpers(os.getpid()).submit(_help, tables, job, starts, counters, thread)
    except RuntimeError:  # Python is shutting down, or has no thread to spare
        pass
    finally:  # even after Ctrl-C, since a helper that has begun waits for this thread
        _work()(job, starts, counters, 0)
