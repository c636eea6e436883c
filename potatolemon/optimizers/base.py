"""What all optimizers share: a learning rate, state, clipping and weight decay."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.optimizers.schedules import LearningRateSchedule
from potatolemon.support import registry
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array, aligned_zeros

Rate = float | LearningRateSchedule
State = dict[str, Array]


class Optimizer(registry.Configurable):
    """Subclass this with `update`, and with `slots` if it keeps something for each weight.

    Args:
        learning_rate: A number, or a schedule.
        weight_decay: Each step first multiplies the weights by 1 − rate · weight_decay.
        clipnorm: The longest that the gradient of any one weight array may be.
        clipvalue: The largest that any one number in the gradient may be.
        global_clipnorm: The longest that the whole gradient may be.
    """

    kind = "optimizer"
    # An elementwise rule is given long runs of weights, regardless of layers, which is quicker.
    elementwise: ClassVar[bool] = False
    # With these, a subclass works even if it does not call this constructor.
    schedule: Rate = 0.001
    weight_decay: float | None = None
    clipnorm: float | None = None
    clipvalue: float | None = None
    global_clipnorm: float | None = None
    state: State = {}  # noqa: RUF012 (`start` replaces it)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        *,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay and number("weight_decay", weight_decay, 0)
        limits = {"clipnorm": clipnorm, "clipvalue": clipvalue, "global_clipnorm": global_clipnorm}
        given = {k: number(k, v, 0, zero=False) for k, v in limits.items() if v is not None}
        if len(given) > 1:
            raise ValueError(f"Use one kind of clipping at most; received {' and '.join(given)}.")
        self.clipnorm, self.clipvalue, self.global_clipnorm = map(given.get, limits)
        self.state = {}

    def slots(self) -> dict[str, float]:
        """Name the arrays that the rule keeps beside the weights, with their starting values."""
        return {}

    @abstractmethod
    def update(self, w: Array, dw: Array, state: State, rate: float, t: int) -> None:
        """Take step number `t`, counted from 1. Change `w` and `state` in place.

        `dw` may be overwritten, which saves making new arrays.
        """

    def start(self, size: int, dtype: DTypeLike) -> None:
        """Make fresh state for this many weights."""
        # A schedule goes on from where it was, or freezing a layer would raise the rate again.
        steps = self.iterations if isinstance(self.schedule, LearningRateSchedule) else 0
        self.state = {"iterations": np.array(steps, np.int64)}
        for name, value in self.slots().items():
            self.state[name] = aligned_zeros(size, dtype)
            self.state[name] += value

    def clip(self, whole: Array, parts: list[Array]) -> None:
        """Limit a gradient in place. `parts` are the views of it for each weight array."""
        if self.clipvalue:
            np.minimum(np.maximum(whole, -self.clipvalue), self.clipvalue, out=whole)
        elif limit := self.clipnorm or self.global_clipnorm:
            for dw in parts if self.clipnorm else [whole]:
                wide = dw.astype(np.float64)  # an exploding gradient's squares overflow float32
                dw *= (limit / np.maximum(np.sqrt(wide.dot(wide)), limit)).astype(dw.dtype)

    def flush(self) -> None:
        """Zero state that is fading away, before it turns subnormal and slows the processor."""
        for name in self.slots():
            slot = self.state[name]
            # At a decay of 0.9, what is kept is over 300 steps away from subnormal.
            slot *= np.abs(slot) > np.finfo(slot.dtype).tiny ** 0.62

    @property
    def iterations(self) -> int:
        """The number of steps taken."""
        return int(self.state.get("iterations", 0))

    @property
    def learning_rate(self) -> float:
        """The rate of the next step. Assign a number or a schedule to change it."""
        return self.rates(self.iterations, 1)[0]

    @learning_rate.setter
    def learning_rate(self, rate: Rate) -> None:
        if not isinstance(rate, LearningRateSchedule):
            self.require_settable_rate()
            rate = number("learning_rate", rate, 0)
        self.schedule = rate

    def require_settable_rate(self) -> None:
        if isinstance(self.schedule, LearningRateSchedule):
            raise TypeError("This optimizer follows a schedule, so its rate cannot be set as well.")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "lr" and "state" in vars(self) and name not in vars(self):
            raise AttributeError("An optimizer has no 'lr'. Did you mean 'learning_rate'?")
        super().__setattr__(name, value)

    def rates(self, first: int, count: int) -> list[float]:
        """Return the learning rates of `count` steps in a row."""
        if not isinstance(self.schedule, LearningRateSchedule):
            return [self.schedule] * count
        steps = range(first, first + count)
        return [number("The scheduled rate", float(self.schedule(step)), 0) for step in steps]

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if "learning_rate" in registry.keywords(type(self)):
            settings["learning_rate"] = self.schedule
        return settings


def get(spec: Any) -> Optimizer:
    """Turn a name or a class into an optimizer."""
    return Optimizer.resolve(spec)
