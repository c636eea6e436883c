"""Compiled programs for `predict` and `evaluate`. Each takes one piece of the rows, on one thread."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.autodiff.following import thread_state
from potatolemon.jit.record import record
from potatolemon.jit.tape import Tape
from potatolemon.layers.context import Context
from potatolemon.support import nest
from potatolemon.support.interrupts import HeldInterrupt
from potatolemon.training.programs import Program, Programs, is_near
from potatolemon.training.snapshot import arrays_of

if TYPE_CHECKING:
    from potatolemon.models import Model

Work = Callable[["Model", Any], Any]  # from a batch to arrays, in any lists or dicts


class _Recorded:
    def __init__(self, model: "Model", work: Work, layout: Any) -> None:
        self.model, self.work, self.layout = model, work, layout

    def __call__(self, rng: Any, *arrays: Any) -> list[Any]:
        with thread_state(context=Context(False, rng, self.model.dtype), tapes=(), added=()):
            return nest.leaves(self.work(self.model, nest.refilled(self.layout, arrays)))


class CompiledInference(Programs):
    def __init__(self, model: "Model") -> None:
        super().__init__(model, threads=1)
        self.layouts: dict[object, Any] = {}  # the shapes of each program's results, in their nest
        self.lock = threading.Lock()

    def __call__(self, work: Work, batch: Any) -> Any:
        """Return `work(model, batch)`, through compiled code if there can be any."""
        given = nest.leaves(batch)
        key = work, *(a is None or (a.shape, a.dtype) for a in given)
        arrays = [np.ascontiguousarray(one) for one in given if one is not None]
        if key not in self.current:
            with HeldInterrupt(), self.lock:
                if key not in self.current:
                    self._renew(key, work, batch, arrays)
        if program := self.programs.get(key):
            try:
                results = self.run_of((program, 1))(arrays)
            except IndexError:
                return work(self.model, batch)  # whose layers can say which index is wrong
            layout, shapes = self.layouts[key]
            return nest.refilled(layout, map(np.ndarray.reshape, results, shapes))
        return work(self.model, batch)

    def _renew(self, key: object, work: Work, batch: Any, arrays: list[Any]) -> None:
        model = self.model
        found = work(model, batch)
        expected = nest.leaves(found)
        self.layouts[key] = nest.mapped(lambda _: None, found), list(map(np.shape, expected))

        def recorded() -> Tape:
            function = _Recorded(model, work, nest.mapped(lambda _: None, batch))
            unused = [model.history, *([model.optimizer.state] if model.compiled else [])]
            arguments = [model.own_rng, *nest.leaves(batch)]
            tape = record(function, arguments, arrays_of(model), unused, not self.snapshot.complete)
            tape.require_pure()
            return tape

        def agrees(program: Program) -> bool:
            results = self.run_of((program, 1))(arrays)
            return all(is_near([a], [b], 0.01) for a, b in zip(results, expected, strict=True))

        self.renew(key, recorded, agrees, must=False)
