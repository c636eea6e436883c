"""Compiled `predict` and `evaluate`. The rows go through in pieces that stay in a core's cache."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.autodiff.following import thread_state
from potatolemon.jit.record import record
from potatolemon.jit.standin import StandIn
from potatolemon.jit.tape import FaultError, Tape
from potatolemon.layers.context import Context
from potatolemon.support import nest, parallel
from potatolemon.support.arrays import Array
from potatolemon.support.interrupts import HeldInterrupt
from potatolemon.training import inference
from potatolemon.training.programs import MOST_RUNS, Program, Programs, Run, is_near
from potatolemon.training.snapshot import arrays_of

if TYPE_CHECKING:
    from potatolemon.models import Model

Work = Callable[["Model", Any], Any]  # from a batch to arrays, in any lists or dicts
_PIECE = 1 << 16  # values that the layers hold for one piece
_FEWEST_ROWS = 8


def _rows_of(batch: Any, rows: slice) -> Any:
    return nest.mapped(lambda part: None if part is None else part[rows], batch)


def _arrays(batch: Any) -> list[Array]:
    return [np.ascontiguousarray(one) for one in nest.leaves(batch) if one is not None]


def _checked(values: Any) -> Any:
    for one in nest.leaves(values):
        if isinstance(one, StandIn) and one.dtype.kind == "f":
            one.tape.faults.append(np.sum(one * 0) != 0)  # it is not all finite
    return values


class _Step:
    """Does the work on pieces of a batch side by side, and joins their results end to end."""

    def __init__(self, model: "Model", work: Work, batch: Any, pieces: int) -> None:
        self.model, self.work, self.layout = model, work, nest.mapped(lambda _: None, batch)
        self.cuts = parallel.cut(len(nest.leaves(batch)[0]), pieces)

    def __call__(self, rng: Any, *arrays: Any) -> list[Any]:
        batch, tape = nest.refilled(self.layout, arrays), getattr(rng, "tape", None)

        def piece(rows: slice) -> Any:
            # Checking first also fetches the rows into the cache, in the order that is quickest.
            return _checked(self.work(self.model, _checked(_rows_of(batch, rows))))

        with thread_state(context=Context(False, rng, self.model.dtype), tapes=(), added=()):
            results = [*(tape.map if tape else map)(piece, self.cuts)]
        self.results = nest.mapped(lambda _: None, results[0])
        return [
            np.concatenate([one if np.ndim(one) else np.reshape(one, 1) for one in parts])
            for parts in zip(*map(nest.leaves, results))
        ]


class CompiledInference(Programs):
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
        if type(batch) is np.ndarray:
            key, arrays = (work, most_rows, batch.shape, batch.dtype), [np.ascontiguousarray(batch)]
        else:
            key, arrays = (work, most_rows, *_shapes(batch)), _arrays(batch)  # type: ignore[assignment]
        run, layout = self.calls.get(key) or self._prepare(key, work, batch, most_rows)
        try:
            results = run and run(arrays)
        except FaultError:
            return None
        return results and (results[0] if layout is None else nest.refilled(layout, results))

    def _prepare(self, key: object, work: Work, batch: Any, most_rows: int | None) -> Any:
        model, count = self.model, len(nest.leaves(batch)[0])
        width = inference.width(model, batch[0] if type(batch) is tuple else batch)
        # A piece reads all the weights, so it should have as many values of its own.
        values = max(_PIECE, sum(one.size for one in model.inventory.variables))
        piece = max(values // width, 1 if width > _PIECE // _FEWEST_ROWS else _FEWEST_ROWS * 4)
        # A mean depends in its last bits on the pieces, so scores are cut alike on any machine.
        pieces = 2 if type(batch) is tuple else self.threads
        size = min(piece * pieces, most_rows or count, count)
        parts: list[Any] = []
        with HeldInterrupt(), self.lock, np.errstate(all="ignore"):
            for rows, steps in (size, count // size), (count % size, 1):
                first = _rows_of(batch, slice(rows))
                if rows and (own := (work, *_shapes(first))) not in self.current:
                    self._renew(own, work, first, min(pieces, rows, max(1, 2 * rows // piece)))
                parts += [(self.programs[own], steps)] * bool(rows)
            if len(self.calls) >= MOST_RUNS:
                self.calls = {}
            run = self.run_of(*parts) if all(program for program, _ in parts) else None
            found = self.calls[key] = run, self.layouts[own]
        return found

    def _renew(self, key: object, work: Work, batch: Any, pieces: int) -> None:
        model, arguments = self.model, [self.model.own_rng, *nest.leaves(batch)]
        step = _Step(model, work, batch, pieces)

        def recorded() -> Tape:
            unused = [model.history, *([model.optimizer.state] if model.compiled else [])]
            tape = record(step, arguments, arrays_of(model), unused, not self.snapshot.complete)
            tape.require_pure()
            return tape

        def agrees(program: Program) -> bool:
            expected = step(*arguments)
            self.layouts[key] = step.results
            try:
                results = self.run_of((program, 1))(_arrays(batch))
            except FaultError:
                return True
            return all(is_near(a, b, 0.01) for a, b in zip(results, expected, strict=True))

        self.layouts.setdefault(key, None)
        self.renew(key, recorded, agrees, must=False)


def _shapes(batch: Any) -> list[Any]:
    return [one is None or (one.shape, one.dtype) for one in nest.leaves(batch)]
