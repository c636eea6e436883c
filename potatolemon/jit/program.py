"""A recording as a table of calls to machine code, ready to run many times."""

import itertools
import struct
from collections import deque
from typing import Any

import numpy as np

from potatolemon.jit import worker
from potatolemon.jit.listing import listing
from potatolemon.jit.machine import addresses
from potatolemon.jit.memory import lay_out
from potatolemon.jit.recording import (
    FaultError,
    Recording,
    RecordingError,
    address,
    allocate,
    owner,
)
from potatolemon.jit.schedule import schedule
from potatolemon.support.arrays import Array

# A call finds each array by a stream and a distance. A stream is an address that is given for each
# run, and moves on by its stride after each step. After these two come inputs, outputs and draws.
_NOWHERE, _WORKSPACE = 0, 1


class Program:
    """One step. It holds no memory of its own, so several threads can run it at once."""

    def __init__(self, recording: Recording, threads: int) -> None:
        stages = schedule(recording, min(threads, worker.MOST_THREADS))
        calls = [call for stage in stages for piece in stage for call in piece]
        kernels = addresses([worker.Worker(), *(call.kernel for call in calls)])
        distances, self.workspace_bytes = lay_out(stages, recording.temporaries)
        # For each owner of memory: its stream, and what to add to an address for the distance.
        homes = {
            k: (_WORKSPACE, at - address(recording.temporaries[k])) for k, at in distances.items()
        }
        homes[owner(recording.failed)] = _WORKSPACE, -address(recording.failed)
        self.strides = [0, 0]
        for array in *recording.inputs, *recording.outputs:
            homes[owner(array)] = len(self.strides), -address(array)
            self.strides.append(0 if owner(array) in recording.sources else array.nbytes)
        self.strides.append(0)
        for draw in recording.draws:  # which share one stream, to be drawn in the generator's order
            homes[owner(draw)] = len(self.strides) - 1, self.strides[-1] - address(draw)
            self.strides[-1] += draw.nbytes
        if len(self.strides) > worker.MOST_STREAMS:
            raise RecordingError(f"Can't compile {len(self.strides)} inputs and outputs.")

        self.held: dict[int, Array] = {}  # the state, constants and tables that the calls point to
        words: list[int] = []
        bounds = np.zeros((len(stages), worker.STAGE), np.int64)
        for row, stage in zip(bounds, stages):
            row[1] = len(words)
            for p, piece in enumerate(stage):
                for kernel, arrays, numbers in piece:
                    words += kernels[kernel], 2 + 2 * len(arrays) + len(numbers)
                    for array in arrays:
                        stream, shift = homes.get(owner(array), (_NOWHERE, 0))
                        words += stream, address(array) + shift
                        if stream == _NOWHERE:
                            self.held[owner(array)] = array
                    words += numbers
                row[p + 2] = len(words)
        self.calls = np.array(words, np.int64)
        self.stages = address(self.calls) + self.calls.itemsize * bounds
        self.stages[:, 0] = [len(stage) for stage in stages]
        self.stride_table = np.array(self.strides, np.int64)
        self.threads = max([1, *map(len, stages)])
        self.inputs = [array.dtype for array in recording.inputs]
        self.outputs = [(np.atleast_1d(array).shape, array.dtype) for array in recording.outputs]
        self.log = recording.log
        self.order = [
            [(call.kernel, call.arrays[0].shape, len(stage)) for call in stage[0]]
            for stage in stages
        ]

    @property
    def source(self) -> str:
        return listing([call for stage in self.order for call in stage])


class Workspaces:
    """Memory for temporaries, shared by the programs of one owner: a block for each run at once."""

    def __init__(self) -> None:
        self.spare: deque[tuple[memoryview, int]] = deque()

    def take(self, size: int) -> tuple[memoryview, int]:
        """Return a block and its address."""
        try:
            block = self.spare.pop()
        except IndexError:
            array = allocate((size + 512,), np.uint8)
            array[0] = False  # the byte that a step sets if it meets a fault
            return array.data, address(array)
        return block if len(block[0]) >= size else self.take(size)


class Run:
    """Some steps of one program, then some of the next, along the same streams.

    Each input and output holds the rows of one step after those of another. For `Gather`, pass the
    source and then the numbers.
    """

    def __init__(self, *parts: tuple[Program, int], workspaces: Workspaces | None = None) -> None:
        self.parts, self.workspaces, first = parts, workspaces or Workspaces(), parts[0][0]
        job = [len(first.strides), len(parts)]
        for program, steps in parts:
            stages = program.stages
            job += steps, len(stages), address(stages), address(program.stride_table)
        self.job = struct.pack(f"{len(job)}q", *job)
        self.pack = struct.Struct(f"{len(first.strides)}q").pack
        _, _, *sizes = np.sum([steps * one.stride_table for one, steps in parts], 0).tolist()
        self.inputs = list(zip(sizes, first.inputs))
        self.outputs = [
            ((sum(steps * p.outputs[i][0][0] for p, steps in parts), *shape[1:]), dtype)
            for i, (shape, dtype) in enumerate(first.outputs)
        ]
        self.draws = sizes[-1] // np.float32().itemsize
        self.workspace_bytes = max(program.workspace_bytes for program, _ in parts)
        self.threads = max(program.threads for program, _ in parts)

    def __call__(self, inputs: list[Array], rng: Any = None) -> list[Array]:
        addresses = []
        for array, (size, dtype) in zip(inputs, self.inputs, strict=True):
            # The kernels would read whatever lies at an address. A source may have any length.
            fits = array.dtype == dtype and size in (array.nbytes, 0)
            if not (fits and array.flags.c_contiguous):
                raise ValueError(f"An input of {array.shape} {array.dtype} is not as recorded.")
            addresses.append(address(array))
        outputs = list(itertools.starmap(np.empty, self.outputs))
        memory, at = workspace = self.workspaces.take(self.workspace_bytes)
        draws: Any = rng.random(self.draws, dtype=np.float32) if self.draws else None
        starts = self.pack(0, at, *addresses, *map(address, outputs), self.draws and address(draws))
        worker.run(self.job, starts, self.threads, self.parts)
        if memory[0]:
            raise FaultError("An index is out of bounds.")
        self.workspaces.spare.append(workspace)
        return outputs
