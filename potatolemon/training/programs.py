"""A model's compiled programs, each checked against NumPy before its first use."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.jit.program import Program, Run, Workspaces
from potatolemon.jit.recording import Recording, RecordingError
from potatolemon.support import cores, nest
from potatolemon.support.arrays import Array
from potatolemon.training.snapshot import Snapshot

if TYPE_CHECKING:
    from potatolemon.models import Model

_MOST_PROGRAMS = 256  # a source's batches may be of any size
MOST_RUNS = 1024


class Programs:
    """Programs by the shapes of their batches. `None` stands for one that can't be made."""

    def __init__(self, model: "Model") -> None:
        self.model, self.threads, self.workspaces = model, cores.allowed(), Workspaces()
        self.programs: dict[object, Program | None] = {}
        self.runs: dict[object, Run] = {}  # by their programs and numbers of steps
        self.refresh()

    def refresh(self) -> None:
        """Record each program again before its next use, since a setting may have changed."""
        self.snapshot = Snapshot(self.model)
        self.current: set[object] = set()  # the keys of those that have been recorded since

    def renew(
        self,
        key: object,
        record: Callable[[], Recording],
        agrees: Callable[[Program], bool],
        must: bool,
    ) -> None:
        """Record a step, and compile it if it has changed. A new program must agree with NumPy.

        Unless it `must` be compiled, whatever stands in the way leaves the work to NumPy.
        """
        if len(self.programs) >= _MOST_PROGRAMS:
            self.programs, self.current = {}, set()
        try:
            recording, program = record(), self.programs.get(key)
            is_new = program is None or program.log != recording.log
            program = Program(recording, self.threads) if is_new else program
        except Exception:
            if must:
                raise
            program = None
        if program and is_new and not agrees(program):
            message = (
                "The compiled code does not give NumPy's result on its first batch. The model may "
                "be very sensitive to rounding, or this is a fault in potatolemon."
            )
            if must:
                raise RecordingError(f"{message} Use jit_compile=False.")
            warnings.warn(f"{message} Going on with NumPy.", RuntimeWarning, stacklevel=2)
            program = None
        self.programs[key] = program
        self.current.add(key)

    def run_of(self, *parts: tuple[Program, int]) -> Run:
        if (run := self.runs.get(parts)) is None:
            if len(self.runs) >= MOST_RUNS:
                self.runs = {}
            run = self.runs[parts] = Run(*parts, workspaces=self.workspaces)
        return run


def contiguous(data: Any) -> list[Array]:
    """List the arrays of a batch, as a program takes them."""
    return [np.ascontiguousarray(one) for one in nest.leaves(data) if one is not None]


@np.errstate(all="ignore")
def is_near(got: Any, expected: Any, share: float, before: Any = 0.0) -> bool:
    """Say if two arrays differ by less than a `share` of how far they have come from `before`."""
    ours, numpys = (np.ravel(one).astype(float) for one in (got, expected))
    if not np.isfinite(numpys).all():
        return True  # the usual checks will say what went wrong
    rounding = 1e-6 * (np.linalg.norm(numpys) + np.sqrt(numpys.size))
    return bool(np.linalg.norm(ours - numpys) <= share * np.linalg.norm(numpys - before) + rounding)
