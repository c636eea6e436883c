"""Backpropagation: note each step on the way forward, then hand the gradient back in reverse."""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from potatolemon.autodiff import checks
from potatolemon.autodiff.following import Follower, Slices
from potatolemon.autodiff.thread import this_thread

# From the loss's gradient for a step's output, the gradient for each of its inputs.
StepBack = Callable[[Any], Sequence[Any]]
T = TypeVar("T", bound="Tracked")


class Tracked(Follower):
    """An array, in `value`. It is `watched` if a gradient may be wanted for it, or through it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def record(self: T, inputs: Sequence["Tracked"], backward: StepBack) -> T:
        """Note on the open tapes that this value was computed from `inputs`."""
        for one in inputs:
            if one.watched:
                for tape in this_thread.tapes:
                    tape.steps.append((self, inputs, backward))
                    self.watched = True
                break
        return self


Follower.wrap = Tracked
TapeStep = tuple[Tracked, Sequence[Tracked], StepBack]


def backpropagate(steps: list[TapeStep], gradients: dict[Tracked, Any], keep: Any = ()) -> None:
    """Use up the steps, last first. Of the gradients on the way, only those to `keep` are kept."""
    while steps:
        output, inputs, backward = steps.pop()
        d_output = gradients.get(output) if output in keep else gradients.pop(output, None)
        if d_output is None:
            continue  # the loss does not depend on this step
        if type(d_output) is Slices:
            d_output = d_output.total()
        for one, gradient in zip(inputs, backward(d_output)):
            if gradient is not None and one.watched:
                # A value that was used twice is to blame for both uses.
                gradients[one] = gradients[one] + gradient if one in gradients else gradient


class GradientTape:
    """Records what is computed from variables inside a `with` block, to find its gradients.

    A tape answers once, unless it is `persistent`.
    """

    doubt: str | None = None  # why gradients for weights would be wrong, if they would
    spent = False

    def __init__(self, persistent: bool = False) -> None:
        self.persistent, self.opened = persistent, checks.clock.time
        self.steps: list[TapeStep] = []

    def __enter__(self) -> Self:
        this_thread.tapes += (self,)
        return self

    def __exit__(self, *_: object) -> None:
        this_thread.tapes = tuple([tape for tape in this_thread.tapes if tape is not self])

    def watch(self, x: Any) -> Tracked:
        """Return `x` as a value whose gradient can be asked for: `x = tape.watch(x)`."""
        watched: Tracked = checks.watched(x)
        return watched

    def gradient(self, target: Tracked, sources: Any) -> Any:
        """Return the gradient of `target`'s sum for each source, or `None` where there is none.

        `sources` is a variable or a watched value, or a list or dict of them.
        """
        wanted = checks.before_gradient(self, target, sources)
        gradients = {target: np.ones_like(target.value) if target.ndim else target.dtype.type(1)}
        steps, self.spent = self.steps[:] if self.persistent else self.steps, not self.persistent
        others, this_thread.tapes = this_thread.tapes, ()
        try:
            with np.errstate(all="ignore"):  # an infinite slope is often harmless
                backpropagate(steps, gradients, keep=wanted)
        finally:
            this_thread.tapes = tuple([tape for tape in others if not tape.spent])
        return checks.after_gradient(self, gradients, sources)
