"""Gradient checks for parts of your own, to call from your tests.

Each compares a derivative with finite differences in float64, and raises `GradientError` with the
worst point if they differ. `fit` runs the first three on first use.
"""

import copy
from typing import Any

import numpy as np

from potatolemon import activations, losses
from potatolemon.layers import Layer
from potatolemon.layers.symbols import as_shape
from potatolemon.models import Model
from potatolemon.optimizers import Optimizer
from potatolemon.support import gradcheck
from potatolemon.support.arrays import Array
from potatolemon.support.gradcheck import GradientError
from potatolemon.training import verify

__all__ = ["GradientError", "check_activation", "check_layer", "check_loss", "check_model"]


def check_activation(activation: Any) -> None:
    """Check an activation, given by name, function, class or instance."""
    verify.check_activation(activations.get(activation))


def check_layer(layer: Layer, input_shape: Any) -> None:
    """Check a layer's gradients for its input and its weights, given one example's shape."""
    verify.check_layer(layer, as_shape(input_shape))
    if layer.by_hand and not isinstance(layer.activation, Layer):
        verify.check_activation(layer.activation)


def check_loss(loss: Any, output_shape: Any = (3,)) -> None:
    """Check a loss, given by name, class or instance.

    It is tried on values up to 10, or up to 1 if its `targets` are "binary" or "categorical".
    """
    verify.check_loss(losses.get(loss), as_shape(output_shape), unbounded=True)


def check_model(model: Model, x: Any, y: Any, sample_weight: Any = None) -> None:
    """Check the gradients that a compiled model would train with, on a few examples.

    It works on a copy, so the model is left as it was.
    """
    model = copy.deepcopy(model)
    model.dtype = np.dtype(np.float64)
    for one in model.inventory.variables:
        if one.drawn:
            one.value = one.value.astype(np.float64)
    model.optimizer, model.jit_compile = _Recorder(), False

    def loss() -> float:
        model.own_rng = np.random.default_rng(0)  # the same dropout each time
        return float(model.train_on_batch(x, y, sample_weight, return_dict=True)["loss"])

    loss()
    start, gradients = 0, model.optimizer.state["gradients"].copy()
    for w in model.trainable_weights:
        claimed = gradients[start : start + w.size].reshape(w.shape)
        what = f"The gradient of {model.inventory.owners[w]} for {w.name}"
        gradcheck.check_gradient(what, loss, w.value, claimed)
        start += w.size


class _Recorder(Optimizer):
    """Keeps the gradient that it is handed, and leaves the weights alone."""

    def slots(self) -> dict[str, float]:
        return {"gradients": 0.0}

    def update(self, w: Array, dw: Array, state: dict[str, Array], rate: float, t: int) -> None:
        state["gradients"][...] = dw
