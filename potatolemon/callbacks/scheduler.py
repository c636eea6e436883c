"""Setting the learning rate epoch by epoch."""

import inspect
from collections.abc import Callable

import numpy as np

from potatolemon.callbacks.base import Callback, Logs
from potatolemon.support.arguments import number, strict


class LearningRateScheduler(Callback):
    """Starts each epoch at the rate `schedule(epoch, rate)`, or `schedule(epoch)`."""

    @strict
    def __init__(self, schedule: Callable[..., float], verbose: int = 0) -> None:
        self.schedule, self.verbose = schedule, verbose
        try:
            inspect.signature(schedule).bind("epoch", "rate")
            self.takes_rate = True
        except TypeError:
            inspect.signature(schedule).bind("epoch")
            self.takes_rate = False

    def require_usable(self) -> None:
        self.model.optimizer.require_settable_rate()

    def builds_on_rate(self) -> bool:
        """Say if a change of rate by someone else would last, by trying the run's final epochs."""
        last, rate = self.params["epochs"] - 1, self.model.optimizer.learning_rate
        return self.takes_rate and any(
            self.schedule(epoch, rate) != self.schedule(epoch, rate / 1000)
            for epoch in (last, max(last - 1, 0))
        )

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        optimizer = self.model.optimizer
        arguments = (epoch, optimizer.learning_rate) if self.takes_rate else (epoch,)
        rate = np.asarray(self.schedule(*arguments))[()]  # np.where, say, returns a 0-d array
        optimizer.learning_rate = number(f"The schedule's rate for epoch {epoch}", rate, 0)
        if self.verbose:
            print(f"Epoch {epoch + 1}: the learning rate is {optimizer.learning_rate:g}.")

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        logs["learning_rate"] = self.model.optimizer.learning_rate
