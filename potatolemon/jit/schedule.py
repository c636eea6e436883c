"""Which thread makes which calls. They come in stages, and each stage waits for the one before."""

import itertools

from potatolemon.jit.code import Call
from potatolemon.jit.fuse import Group, fuse
from potatolemon.jit.loops import fused, indexed
from potatolemon.jit.product import product
from potatolemon.jit.simplify import Readers, simplified
from potatolemon.jit.tape import Tape

Stage = list[list[Call]]  # the calls of each piece

# Below a few microseconds of work, fetching the data from another core costs more than it saves.
PRODUCT_PER_THREAD = 250_000  # multiplications
LOOP_PER_THREAD = 16_000  # elements
TAKE_PER_THREAD = 8_000  # elements, which come from further away


def schedule(tape: Tape, threads: int) -> list[Stage]:
    """Share out the lanes that the tape has side by side, and cut up large operations elsewhere."""
    readers, lowered = Readers(tape), []
    for group in reversed(fuse(simplified(tape))):
        lowered.append((group.lane, _pieces(group, tape, readers, 1 if group.lane else threads)))
        for operation in group.operations:
            readers.add(operation)

    stages: list[Stage] = []
    for fork, members in itertools.groupby(reversed(lowered), lambda pair: pair[0][:1]):
        if fork:
            shared: Stage = [[] for _ in range(threads)]
            for lane, (calls,) in members:
                shared[lane[1] % threads] += calls
        for stage in [[piece for piece in shared if piece]] if fork else (s for _, s in members):
            if stages and len(stage) == len(stages[-1]) == 1:
                stages[-1][0] += stage[0]
            elif stage:
                stages.append(stage)
    return stages


def _pieces(group: Group, tape: Tape, readers: Readers, threads: int) -> Stage:
    def count(work: int, enough: int) -> int:
        return max(1, min(work // enough, threads))

    first = group.operations[0]
    if first.name == "dot":
        a, b = first.inputs[:2]  # a narrow product still pays for a whole vector
        return product(first, tape, count(a.size * max(b.shape[-1], 16), PRODUCT_PER_THREAD))
    if group.alone:
        return indexed(first, count(first.out.size, TAKE_PER_THREAD))
    return fused(group.operations, readers.need, count(first.out.size, LOOP_PER_THREAD))
