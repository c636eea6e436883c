"""Pieces of one job on all cores.

NumPy lets go of Python's lock while it computes, so threads are enough. Callers cut their work by
its shape and add the pieces up in order, so no result depends on how many cores there are.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from potatolemon.support import cores
from potatolemon.support.interrupts import HeldInterrupt

R = TypeVar("R")

_borrowers: dict[int, object] = {}  # for a process, the one team that has borrowed BLAS's cores
_this_thread = threading.local()


class Team:
    """Threads that share out pieces of work, and never wait for each other in the middle of one."""

    def __init__(self, interrupt: HeldInterrupt) -> None:
        self.interrupt = interrupt
        self.helpers = 0
        self.threads: list[threading.Thread] = []
        self.jobs: SimpleQueue[Any] = SimpleQueue()  # twice as quick as `concurrent.futures`
        self.done: SimpleQueue[None] = SimpleQueue()

    def help_out(self) -> None:
        _limit_own_blas()
        while job := self.jobs.get():
            job()
            self.done.put(None)

    def dismiss(self) -> None:
        for _ in self.threads:
            self.jobs.put(None)
        for thread in self.threads:
            thread.join()

    def map(self, work: Callable[..., R], *arguments: Iterable[Any]) -> list[R]:
        """`list(map(work, *arguments))`, with the calling thread as one of the team."""
        pieces = list(zip(*arguments))
        results: dict[int, R] = {}
        errors: dict[int, BaseException] = {}
        waiting = iter(range(len(pieces)))

        @np.errstate(all="ignore")  # callers check their results instead
        def take_turns() -> None:
            for i in waiting:
                try:
                    self.interrupt.deliver()
                    results[i] = work(*pieces[i])
                except BaseException as error:
                    errors[i if isinstance(error, Exception) else -1] = error  # Ctrl-C comes first
                if errors:
                    return

        others = min(self.helpers, len(pieces) - 1)
        for _ in range(others):
            if len(self.threads) < others:
                self.threads.append(threading.Thread(target=self.help_out, daemon=True))
                self.threads[-1].start()
            self.jobs.put(take_turns)
        take_turns()
        for _ in range(others):
            self.done.get()
        if errors:
            raise errors[min(errors)]
        return [results[i] for i in range(len(pieces))]


def _limit_own_blas() -> None:
    """Some libraries, such as MKL, keep a limit for each thread."""
    for library in cores.blas().lib_controllers:
        if library.num_threads > 1:
            library.set_num_threads(1)


@contextlib.contextmanager
def team() -> Iterator[Team]:
    """Hold BLAS to one thread, and lend its cores to a team until the block ends.

    BLAS's setting is often the whole process's, so one team borrows at a time, and the thread that
    set the limit is the one to lift it. Meanwhile, any other team is just its calling thread.
    """
    if outer := getattr(_this_thread, "team", None):
        yield outer
        return
    with HeldInterrupt() as interrupt, contextlib.ExitStack() as undo:
        new = _this_thread.team = Team(interrupt)
        undo.callback(delattr, _this_thread, "team")
        if _borrowers.setdefault(os.getpid(), new) is new:
            undo.callback(_borrowers.clear)
            allowed = cores.allowed()
            undo.enter_context(cores.blas().limit(limits=1))
            # The limit does not take while another thread has one of its own in force.
            if allowed > 1 and max(cores.blas_threads(), default=1) == 1:
                new.helpers = allowed - 1
                undo.callback(new.dismiss)
        yield new


def cut(size: int, pieces: int, unit: int = 1) -> list[slice]:
    """Cut `range(size)` into nearly equal slices that start at multiples of `unit`, none empty."""
    units = -(-size // unit)
    starts = sorted({units * i // pieces * unit for i in range(pieces)})
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], size])]
