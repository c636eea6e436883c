"""Compiled `predict` and `evaluate`. The rows go through in pieces that stay in a core's cache."""

import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.autodiff.thread import apart
from potatolemon.jit.program import Program, Run
from potatolemon.jit.record import record
from potatolemon.jit.recording import FaultError, Recording
from potatolemon.jit.standin import StandIn
from potatolemon.layers.context import Context
from potatolemon.support import nest, parallel
from potatolemon.support.interrupts import HeldInterrupt
from potatolemon.training import inference
from potatolemon.training.inference import Work
from potatolemon.training.programs import MOST_RUNS, Programs, contiguous, is_near
from potatolemon.training.snapshot import arrays_of

if TYPE_CHECKING:
    from potatolemon.models import Model

_PIECE = 1 << 16  # values that the layers hold for one piece
_FEWEST_ROWS = 32  # in a piece, unless the rows are wide
_WIDE = _PIECE // 8  # values for one row


def _shapes(batch: Any) -> list[Any]:
    return [one is None or (one.shape, one.dtype) for one in nest.leaves(batch)]


def _checked(values: Any) -> Any:
    """Have the program raise `FaultError` unless these are all finite."""
    for one in nest.leaves(values):
        if isinstance(one, StandIn) and one.dtype.kind == "f":
            one.recording.faults.append(np.sum(one * 0) != 0)  # 0 times ∞ or NaN is NaN
    return values


class _Piecewise:
    """Does the work on pieces of a batch side by side, and joins their results end to end."""

    def __init__(self, model: "Model", work: Work, batch: Any, pieces: int) -> None:
        self.model, self.work, self.layout = model, work, nest.mapped(lambda _: None, batch)
        self.cuts = parallel.cut(len(nest.leaves(batch)[0]), pieces)

    def __call__(self, rng: Any, *arrays: Any) -> list[Any]:
        batch, recording = nest.refilled(self.layout, arrays), getattr(rng, "recording", None)

        def piece(rows: slice) -> Any:
            # Checking first also fetches the rows into the cache, in the order that is quickest.
            return _checked(self.work(self.model, _checked(inference.rows_of(batch, rows))))

        with apart(Context(False, rng, self.model.dtype)):
            results = [*(recording.map if recording else map)(piece, self.cuts)]
        self.results = nest.mapped(lambda _: None, results[0])
        return [
            np.concatenate([one if np.ndim(one) else np.reshape(one, 1) for one in parts])
            for parts in zip(*map(nest.leaves, results))
        ]


class CompiledInference(Programs):
    """A model's programs for `predict` and `evaluate`."""

    def __init__(self, model: "Model") -> None:
        super().__init__(model)
        self.layouts: dict[object, Any] = {}  # the nest of each program's results
        self.lock = threading.Lock()

    def refresh(self) -> None:
        super().refresh()
        self.calls: dict[object, tuple[Run | None, Any]] = {}

    def __call__(self, work: Work, batch: Any, most_rows: int | None = None) -> Any:
        """Return `work(model, rows)` for all the rows, or `None` to leave them to NumPy.

        That is also the answer to a wrong index or a value that is not finite, which NumPy's
        path can name.
        """
        key: object
        if type(batch) is np.ndarray:  # the same, but sooner, which counts for a single row
            key, arrays = (work, most_rows, batch.shape, batch.dtype), [np.ascontiguousarray(batch)]
        else:
            key, arrays = (work, most_rows, *_shapes(batch)), contiguous(batch)
        run, layout = self.calls.get(key) or self._prepare(key, work, batch, most_rows)
        if run is None:
            return None
        try:
            results = run(arrays)
        except FaultError:
            return None
        return results[0] if layout is None else nest.refilled(layout, results)

    def _prepare(self, key: object, work: Work, batch: Any, most_rows: int | None) -> Any:
        model, count = self.model, len(nest.leaves(batch)[0])
        scoring = type(batch) is tuple  # and not `x` alone
        width = inference.width(model, batch[0] if scoring else batch)
        # A piece reads all the weights, so it should have as many values of its own.
        values = max(_PIECE, sum(one.size for one in model.inventory.variables))
        piece = max(values // width, 1 if width > _WIDE else _FEWEST_ROWS)
        # A mean depends in its last bits on the pieces, so scores are cut alike on any machine.
        pieces = 2 if scoring else self.threads
        size = min(piece * pieces, most_rows or count, count)
        parts: list[Any] = []
        with HeldInterrupt(), self.lock, np.errstate(all="ignore"):
            for rows, steps in (size, count // size), (count % size, 1):
                if not rows:
                    continue
                first = inference.rows_of(batch, slice(rows))
                shapes = work, *_shapes(first)
                if shapes not in self.current:
                    self._renew(shapes, work, first, min(pieces, rows, max(1, 2 * rows // piece)))
                parts.append((self.programs[shapes], steps))
            if len(self.calls) >= MOST_RUNS:
                self.calls = {}
            run = self.run_of(*parts) if all(program for program, _ in parts) else None
            found = self.calls[key] = run, self.layouts[shapes]
        return found

    def _renew(self, key: object, work: Work, batch: Any, pieces: int) -> None:
        model, arguments = self.model, [self.model.own_rng, *nest.leaves(batch)]
        step = _Piecewise(model, work, batch, pieces)

        def recorded() -> Recording:
            unused = [model.history, *([model.optimizer.state] if model.compiled else [])]
            recording = record(
                step, arguments, arrays_of(model), unused, not self.snapshot.complete
            )
            recording.require_pure()
            return recording

        def agrees(program: Program) -> bool:
            expected = step(*arguments)
            self.layouts[key] = step.results
            try:
                results = self.run_of((program, 1))(contiguous(batch))
            except FaultError:
                return True
            return all(is_near(a, b, 0.01) for a, b in zip(results, expected, strict=True))

        self.layouts.setdefault(key, None)
        self.renew(key, recorded, agrees, must=False)
