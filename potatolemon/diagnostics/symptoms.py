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
from potatolemon.layers.neurons import Neurons
from potatolemon.losses import Crossentropy
from potatolemon.support import nest
from potatolemon.support.arrays import as_matrix


def inputs(probe: Probe) -> Iterator[Finding]:
    """Look at what reaches the first neurons, since layers before them may do the scaling."""
    first = [visit for visit in probe.visits if isinstance(visit.layer, Neurons | Embedding)][:1]
    several = len(probe.model.schema.inlets) > 1
    given = nest.leaves(probe.x) if several else []  # each of which may have its own first neurons
    direct = [v for v in probe.visits if any(np.may_share_memory(v.x, one) for one in given)]
    columns = [] if several else probe.model.columns or []
    for layer, x, *_ in {id(visit): visit for visit in first + direct}.values():
        if not isinstance(layer, Neurons):
            continue
        sizes = rms(as_matrix(x), axis=0)
        if (size := float(sizes.max())) > 25 or size < 0.005:
            column = f", column {columns[sizes.argmax()]!r}," if len(columns) == len(sizes) else ""
            yield Finding(
                "unscaled_inputs",
                layer.name,
                size,
                f"The largest input to {layer}{column} has a typical size of {size:.4g}. The first "
                "weights are chosen for inputs of about 1.",
                "Start the model with layers.Normalization(), after calling its adapt(x). "
                "For pixels, layers.Rescaling(1 / 255) will do.",
            )


def targets(probe: Probe) -> Iterator[Finding]:
    for _, y, a in probe.ends:
        if (size := float(rms(y))) > 100 and rms(a.value) < size / 10:
            yield Finding(
                "unscaled_targets",
                None,
                size,
                f"The targets have a typical size of {size:.4g}. The outputs are far smaller, "
                "and it takes a great many steps to grow them.",
                "End the model with layers.Rescaling(y.std(), y.mean()), or standardize y.",
            )


def first_loss(probe: Probe) -> Iterator[Finding]:
    for (head, y, _), loss in zip(probe.ends, probe.end_losses):
        classes = y.shape[-1] if head.wanted == "categorical" else 2
        untrained = isinstance(head.loss, Crossentropy) and not probe.model.optimizer.iterations
        if untrained and loss > math.log(classes) + 2.5:
            yield Finding(
                "first_loss",
                None,
                loss,
                f"The loss starts at {loss:.3g}. A model with no opinion on {classes} "
                f"classes scores ln {classes} = {math.log(classes):.3g}, so this one is sure of "
                "wrong answers.",
                "Scale the inputs, and use the default initializer in the last layer.",
            )


def units(probe: Probe) -> Iterator[Finding]:
    """Find the worst layer for units that sit where their activation is flat."""
    dead: list[tuple[Layer, float]] = []
    saturated: list[tuple[Layer, float]] = []
    owner = None
    # A cross-entropy takes the logits, so the last activation's slope plays no part.
    ends = [a.value for head, _, a in probe.ends if isinstance(head.loss, Crossentropy)]
    for layer, _, activation, z, a in probe.visits:
        if owner is None or isinstance(layer, Neurons):  # whose activation may come later
            owner = layer
        last = any(np.array_equal(a.ravel(), end.ravel()) for end in ends)
        if last or isinstance(activation, activations.Linear | activations.Softmax):
            continue
        slopes = np.abs(as_matrix(activation.backward(z, a, np.ones_like(a))))
        flat = slopes <= 0.01 * np.abs(activation.gradient(np.linspace(-4, 4, 80)[None])).max()
        if np.abs(activation.bounds()).max() < 1e6:  # flat at both ends, like the sigmoid
            saturated.append((owner, float(flat.mean())))
        else:
            dead.append((owner, float(flat.all(axis=0).mean())))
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


def _worst(shares: list[tuple[Layer, float]], limit: float) -> list[tuple[Layer, float]]:
    return sorted((item for item in shares if item[1] > limit), key=lambda i: -i[1])[:1]


def gradients(probe: Probe) -> Iterator[Finding]:
    # Most rows of an embedding get no gradient from any one sample, which is no fault.
    sizes = [(k, size) for k, size in probe.gradient_sizes if not isinstance(k, Embedding)]
    if not sizes:
        return
    largest, most = max(sizes, key=lambda item: np.nan_to_num(item[1], nan=np.inf))
    first, least = sizes[0]
    if not most < 100 * max(1, *(rms(y) for _, y, _ in probe.ends)) ** 2:
        yield Finding(
            "exploding_gradients",
            largest.name,
            most,
            f"The gradient of {largest} has a typical size of {most:.3g}, where under 1 is usual.",
            "Scale the inputs, and use the default initializer or 'he_normal'. In a deep network, "
            "add layers.BatchNormalization(), or give the optimizer clipnorm=1.",
        )
    elif least < max(2e-4 * most, 1e-7):
        others = f"against {most:.2g} in {largest}"
        yield Finding(
            "vanishing_gradients",
            first.name,
            least,
            f"The gradient of {first} has a typical size of {least:.2g}, "
            f"{others if most > 1e-5 else 'and no layer has much more'}. "
            "That is too little to learn from.",
            "Use 'relu' with kernel_initializer='he_normal', add layers.BatchNormalization(), or "
            "use fewer layers.",
        )
