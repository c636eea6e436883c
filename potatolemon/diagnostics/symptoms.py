"""Faults that one pass over the data shows.

The limits are far from what healthy networks reach, so that a finding is worth acting on.
"""

import math
from collections.abc import Iterator

import numpy as np

from potatolemon import activations
from potatolemon.diagnostics.probe import Probe, rms
from potatolemon.diagnostics.report import Finding
from potatolemon.layers import Embedding, Layer
from potatolemon.layers.dense import Neurons
from potatolemon.losses import Crossentropy
from potatolemon.support.arrays import as_matrix


def inputs(probe: Probe) -> Iterator[Finding]:
    """Look at what reaches the first neurons, since layers before them may do the scaling."""
    arriving = [probe.x, *(a for *_, a in probe.tape)]
    for (layer, _), x in zip(probe.stages, arriving):
        if isinstance(layer, Embedding):
            return
        if isinstance(layer, Neurons):
            sizes = rms(as_matrix(x), axis=0)
            size, columns = float(sizes.max()), probe.model.columns or []
            if size > 25 or size < 0.005:
                name = repr(columns[sizes.argmax()]) if len(columns) == len(sizes) else ""
                yield Finding(
                    "unscaled_inputs",
                    layer.name,
                    size,
                    f"The largest input to {layer}{name and f', column {name},'} has a typical "
                    f"size of {size:.4g}. The first weights are chosen for inputs of about 1.",
                    "Start the model with layers.Normalization(), after calling its adapt(x). "
                    "For pixels, layers.Rescaling(1 / 255) will do.",
                )
            return


def targets(probe: Probe) -> Iterator[Finding]:
    size = float(rms(probe.y))
    if size > 100 and rms(probe.tape[-1][-1]) < size / 10:
        yield Finding(
            "unscaled_targets",
            None,
            size,
            f"The targets have a typical size of {size:.4g}. The outputs are far smaller, "
            "and it takes a great many steps to grow them.",
            "End the model with layers.Rescaling(y.std(), y.mean()), or standardize y.",
        )


def first_loss(probe: Probe) -> Iterator[Finding]:
    loss = probe.model.loss
    if isinstance(loss, Crossentropy) and not probe.model.optimizer.iterations:
        classes = probe.y.shape[-1] if loss.targets == "categorical" else 2
        if probe.loss > math.log(classes) + 2.5:
            yield Finding(
                "first_loss",
                None,
                probe.loss,
                f"The loss starts at {probe.loss:.3g}. A model with no opinion on {classes} "
                f"classes scores ln {classes} = {math.log(classes):.3g}, so this one is sure of "
                "wrong answers.",
                "Scale the inputs, and use the default initializer in the last layer.",
            )


def units(probe: Probe) -> Iterator[Finding]:
    """Find the worst layer for units that sit where their activation is flat."""
    dead: dict[Layer, float] = {}
    saturated: dict[Layer, float] = {}
    owner = probe.stages[0][0]
    for (layer, _), (_, activation, z, a) in zip(probe.stages, probe.tape):
        owner = layer if isinstance(layer, Neurons) else owner  # its activation may come later
        if isinstance(activation, activations.Linear | activations.Softmax):
            continue
        slopes = np.abs(as_matrix(activation.backward(z, a, np.ones_like(a))))
        flat = slopes <= 0.01 * np.abs(activation.gradient(np.linspace(-4, 4, 80)[None])).max()
        if np.abs(activation.bounds()).max() < 1e6:  # flat at both ends, like the sigmoid
            saturated[owner] = float(flat.mean())
        else:
            dead[owner] = float(flat.all(axis=0).mean())
    for layer, share in _worst(saturated, 0.6):
        yield Finding(
            "saturated_units",
            layer.name,
            share,
            f"In {layer}, {share:.0%} of the weighted sums lie where the activation is flat, so "
            "next to no gradient passes through.",
            "Scale the inputs, start from smaller weights or lower the rate. Or use 'relu'.",
        )
    for layer, share in _worst(dead, 0.75):
        yield Finding(
            "dead_units",
            layer.name,
            share,
            f"In {layer}, {share:.0%} of the units have no slope for any row, so cannot learn.",
            "Start again with centred inputs, biases of zero or a lower rate. Or use 'leaky_relu', "
            "which always has a slope.",
        )


def _worst(shares: dict[Layer, float], limit: float) -> list[tuple[Layer, float]]:
    return sorted((item for item in shares.items() if item[1] > limit), key=lambda i: -i[1])[:1]


def gradients(probe: Probe) -> Iterator[Finding]:
    # Most rows of an embedding get no gradient from any one sample, which is no fault.
    sizes = {k: size for k, size in probe.gradient_sizes.items() if not isinstance(k, Embedding)}
    if not sizes:
        return
    largest = max(sizes, key=lambda layer: np.nan_to_num(sizes[layer], nan=np.inf))
    first = next(iter(sizes))
    if not sizes[largest] < 100 * max(1, rms(probe.y)) ** 2:
        yield Finding(
            "exploding_gradients",
            largest.name,
            sizes[largest],
            f"The gradient of {largest} has a typical size of {sizes[largest]:.3g}, where under 1 "
            "is usual.",
            "Scale the inputs, and use the default initializer or 'he_normal'. In a deep network, "
            "add layers.BatchNormalization(), or give the optimizer clipnorm=1.",
        )
    elif sizes[first] < max(2e-4 * sizes[largest], 1e-7):
        others = f"against {sizes[largest]:.2g} in {largest}"
        yield Finding(
            "vanishing_gradients",
            first.name,
            sizes[first],
            f"The gradient of {first} has a typical size of {sizes[first]:.2g}, "
            f"{others if sizes[largest] > 1e-5 else 'and no layer has much more'}. "
            "That is too little to learn from.",
            "Use 'relu' with kernel_initializer='he_normal', add layers.BatchNormalization(), or "
            "use fewer layers.",
        )
