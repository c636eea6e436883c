"""Losses as functions, functions as losses, and finding a loss by its name."""

from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon.autodiff.following import is_followed
from potatolemon.autodiff.thread import this_thread, thread_state
from potatolemon.losses.base import Loss
from potatolemon.support import registry


class FunctionLoss(Loss):
    """A function of `(y_true, y_pred)`."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return self.function(y_true, y_pred)


class PerExample:
    """A loss in the form of a function, which gives one value for each example."""

    def __init__(self, loss: Callable[..., Loss]) -> None:
        self.loss = loss
        self.__name__ = registry.snake_case(loss.__name__)

    @np.errstate(over="ignore", under="ignore")
    def __call__(self, y_true: Any, y_pred: Any, **settings: Any) -> Any:
        loss = self.loss(**settings)
        with thread_state(context=this_thread.context or loss):  # any context keeps values tracked
            y, a = loss.read(y_true, y_pred)
            losses = loss.call(loss.as_taken(y, a), a)
            if a.mask is not None:  # the mask goes along, so that no mean can count the padding
                losses, _ = loss.weighted(losses, a, None)
                losses.mask = a.mask
        return losses if is_followed(y_pred) or a.mask is not None else losses.value


def register(function: registry.Entry) -> registry.Entry:
    """Give a function of `(y_true, y_pred)` a name, so that models that use it can be saved."""
    return registry.register("loss", function)


def get(spec: Any) -> Loss:
    """Turn a name, a class or a function into a loss."""
    return Loss.resolve(spec.loss if isinstance(spec, PerExample) else spec, FunctionLoss)
