"""Learning rates that change from step to step: long strides first, and short ones to settle."""

import math
from abc import abstractmethod

from potatolemon.support import registry
from potatolemon.support.arguments import number, whole


class LearningRateSchedule(registry.Configurable):
    """Subclass this with `__call__`, and pass it to an optimizer as its `learning_rate`."""

    kind = "schedule"

    @abstractmethod
    def __call__(self, step: int) -> float:
        """Return the rate for a step, counting from 0."""


class ExponentialDecay(LearningRateSchedule):
    """Multiply the rate by `decay_rate` over every `decay_steps` steps."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: float,
        decay_rate: float,
        staircase: bool = False,
    ) -> None:
        self.initial_learning_rate = number("initial_learning_rate", initial_learning_rate, 0)
        self.decay_steps = number("decay_steps", decay_steps, 0, zero=False)
        self.decay_rate = number("decay_rate", decay_rate, 0)
        self.staircase = staircase

    def __call__(self, step: int) -> float:
        periods = step // self.decay_steps if self.staircase else step / self.decay_steps
        return self.initial_learning_rate * math.pow(self.decay_rate, periods)


class CosineDecay(LearningRateSchedule):
    """Follow half a cosine wave down to `alpha` times the first rate, and stay there.

    With a `warmup_target`, first rise to it in a straight line over `warmup_steps`. The wave then
    starts from that rate.
    """

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: float,
        alpha: float = 0.0,
        *,
        warmup_target: float | None = None,
        warmup_steps: int = 0,
    ) -> None:
        self.initial_learning_rate = number("initial_learning_rate", initial_learning_rate, 0)
        self.decay_steps = number("decay_steps", decay_steps, 0, zero=False)
        self.alpha = number("alpha", alpha, 0)
        self.warmup_steps = whole("warmup_steps", warmup_steps, 0)
        self.warmup_target = (
            None if warmup_target is None else number("warmup_target", warmup_target, 0)
        )
        if warmup_steps and warmup_target is None:
            raise ValueError("warmup_steps needs a warmup_target: the rate to rise to.")

    def __call__(self, step: int) -> float:
        first = self.initial_learning_rate
        top = first if self.warmup_target is None else self.warmup_target
        if step < self.warmup_steps:
            return first + (top - first) * step / self.warmup_steps
        share = min((step - self.warmup_steps) / self.decay_steps, 1)
        return top * (self.alpha + (1 - self.alpha) * (1 + math.cos(math.pi * share)) / 2)
