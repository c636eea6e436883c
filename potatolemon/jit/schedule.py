"""Which thread makes which calls. They come in stages, and each stage waits for the one before."""

import itertools
import math

from potatolemon.jit.code import Call
from potatolemon.jit.fuse import Group, fuse
from potatolemon.jit.loops import fused, indexed
from potatolemon.jit.product import product
from potatolemon.jit.recording import Recording
from potatolemon.jit.simplify import SHARED_FROM, Readers, simplified

Stage = list[list[Call]]  # the calls of each piece

# Work is counted in the time that a fused loop takes for one element.
_MULTIPLICATIONS = 36  # that a matrix product does in that time
_FETCHED = 4  # the work of fetching one element by its index


def schedule(recording: Recording, threads: int) -> list[Stage]:
    """Share out the lanes that were recorded side by side, and cut up other large operations."""
    readers, lowered = Readers(recording), []
    for group in reversed(fuse(simplified(recording))):
        lowered.append(
            (group.lane, _pieces(group, recording, readers, 1 if group.lane else threads))
        )
        for operation in group.operations:
            readers.add(operation)

    stages: list[Stage] = []
    for fork, members in itertools.groupby(reversed(lowered), lambda pair: pair[0][:1]):
        if fork:  # its lanes make one stage together
            shared: Stage = [[] for _ in range(threads)]
            for lane, (calls,) in members:
                shared[lane[1] % threads] += calls
            new = [[piece for piece in shared if piece]]
        else:
            new = [stage for _, stage in members]
        for stage in new:
            if stages and len(stage) == len(stages[-1]) == 1:  # one thread need not wait for itself
                stages[-1][0] += stage[0]
            elif stage:
                stages.append(stage)
    return stages


def _pieces(group: Group, recording: Recording, readers: Readers, threads: int) -> Stage:
    first = group.operations[0]
    work = first.out.size * (_FETCHED if first.name == "take" else 1)
    if first.name == "dot":
        a, b = first.inputs[:2]
        work = max(work, a.size * b.shape[-1] // _MULTIPLICATIONS)
    # Each further thread has less to gain, and as much to wait for.
    count = min(threads, 1 + math.isqrt(work // SHARED_FROM))
    if first.name == "dot":
        return product(first, recording, count)
    return indexed(first, count) if group.alone else fused(group.operations, readers.need, count)
