"""Optimizers: how a gradient becomes a change of weights."""

from potatolemon.optimizers import schedules
from potatolemon.optimizers.adam import Adam
from potatolemon.optimizers.base import Optimizer
from potatolemon.optimizers.rules import SGD, Adagrad, AdamW, RMSprop

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "get", "schedules"]


def get(spec: object) -> Optimizer:
    """Turn a name or a class into an optimizer."""
    return Optimizer.resolve(spec)
