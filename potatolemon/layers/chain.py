"""Backpropagation: run the layers forward, then hand the gradient back through them in reverse."""

from collections.abc import Sequence

from potatolemon import activations
from potatolemon.activations import Activation
from potatolemon.layers.base import Backward, Context, Gradients, Layer
from potatolemon.layers.pooling import MaxPooling1D, MaxPooling2D
from potatolemon.support.arrays import Array

Stage = tuple[Layer, Activation]
Tape = list[tuple[Backward, Activation, Array, Array]]  # for each stage: backward, activation, z, a


def forward(stages: Sequence[Stage], x: Array, context: Context, tape: Tape | None = None) -> Array:
    """Return the last output. On `tape`, note what `backward` will need."""
    dtype = x.dtype
    for layer, activation in stages:
        z, layer_backward = layer.forward(x, context)
        x = activation.forward(z)
        if x.dtype != dtype:  # a user's formula may have widened it
            x = x.astype(dtype)
        if tape is not None:
            tape.append((layer_backward, activation, z, x))
    return x


def backward(tape: Tape, da: Array, gradients: Sequence[Gradients]) -> Array:
    """Fill in `gradients`, which run from the last stage back to the first that needs any."""
    for layer_gradients in gradients:
        layer_backward, activation, z, a = tape.pop()
        if da.dtype != a.dtype:
            da = da.astype(a.dtype)
        dz = activation.backward(z, a, da)
        da = layer_backward(dz, layer_gradients)
    return da


def plan(layers: Sequence[Layer]) -> list[Stage]:
    """Pair each layer with the activation that follows it."""
    if not layers:
        raise ValueError("The model has no layers. Add one.")
    stages: list[Stage] = []
    for layer in layers:
        activation = layer.activation
        pools = (
            type(layer) in (MaxPooling1D, MaxPooling2D) and type(activation) is activations.Linear
        )
        if pools and stages and type(stages[-1][1]) is activations.ReLU:
            # ReLU keeps the order of its inputs, so it can wait until pooling has left fewer.
            stages[-1], activation = (stages[-1][0], activations.linear), activations.relu
        stages.append((layer, activation))
    return stages
