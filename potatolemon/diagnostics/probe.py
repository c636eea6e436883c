"""The measuring: what one step of training would see, without taking it."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from potatolemon.activations import Activation, linear
from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.tape import GradientTape
from potatolemon.layers import Layer
from potatolemon.layers.wiring import give_name
from potatolemon.losses import Crossentropy
from potatolemon.support.arrays import Array, in_shape_of
from potatolemon.training.preparing import require_reachable, stepping, symbols_for

if TYPE_CHECKING:
    from potatolemon.models import Model

_LEAST_ROWS, _MOST_ROWS = 32, 512
_MOST_VALUES = 1 << 24  # in all the layers' outputs for the sample


def rms(values: Array, axis: int | None = None) -> Any:
    return np.sqrt(np.mean(np.square(values, dtype=np.float64), axis))


class Visit(NamedTuple):
    """What a layer took and gave."""

    layer: Layer
    x: Array
    activation: Activation
    z: Array
    a: Array


class Probe:
    """One pass forward and back, as in training, over a sample of rows and on a copy of a model."""

    @np.errstate(all="ignore")
    def __init__(self, model: "Model", x: Any, y: Any) -> None:
        self.model = model = copy.deepcopy(model)
        if model.loss is None:
            raise ValueError("The model must be compiled with a loss, to be diagnosed.")
        reader = model.reader()
        examples = reader.examples(x, y)
        model.trainer.metrics_for(reader)
        require_reachable(model.trainer.heads, examples)
        model.build_directly(symbols_for(reader))
        model.schema = replace(reader.schema, tasks=())  # the sample's labels are already decoded

        fitting = _MOST_VALUES // model.survey((symbols_for(reader),), {})[1]
        count = min(_MOST_ROWS, max(_LEAST_ROWS, fitting))
        rows = np.random.default_rng(0).permutation(len(examples))[:count]
        (self.x, self.y), self.rows = examples.take(rows), len(rows)
        self.visits: list[Visit] = []
        self._measure(copy.deepcopy(model))

    def _measure(self, model: "Model") -> None:
        taken = {layer.name for layer in model.inventory.layers}
        for layer in model.inventory.layers[1:]:
            give_name(layer, taken)
            vars(layer)["heavy"] = False  # so that the batch is not cut into pieces
            if layer.by_hand:
                vars(layer)["call"] = self._noting(layer)
        weights = model.trainable_weights
        with stepping(model, True, np.random.default_rng(0)):
            with GradientTape() as tape:
                loss, paired = self._loss(model)
            used: list[Any] = [one for _, inputs, _ in tape.steps for one in inputs]
            gradients = dict(zip(weights, tape.gradient(loss, weights)))
            # For each output that has a loss: its head, its targets and its values.
            self.ends: list[Any] = [(head, in_shape_of(a, y), a) for head, y, a in paired]
            self.end_losses = [float(head.loss.average(y, a).value) for head, y, a in self.ends]
        self.loss = float(value_of(loss))
        # The root mean square of the gradient for each learning layer's main weights, in order
        # of use: a subclass may declare its last layer first.
        owners: dict[Any, Layer] = {}
        for layer in model.inventory.layers:
            if learning := [one for one in layer.own_variables().values() if one.trainable]:
                owners[learning[0]] = layer
        self.gradient_sizes = [
            (owners[one], 0.0 if gradients[one] is None else float(rms(gradients[one])))
            for one in dict.fromkeys([*used, *owners])
            if one in owners
        ]

    def _noting(self, layer: Layer) -> Any:
        def call(x: Any) -> Any:
            a = type(layer).call(layer, x)
            activated = a.activation is not None and a.activation is layer.activation
            activation, z = (a.activation, a.logits) if activated else (linear, a)
            self.visits.append(Visit(layer, x.value, activation, z.value, a.value))
            return a

        return call

    def _loss(self, model: "Model") -> tuple[Any, Any]:
        paired = model.trainer.paired(self.y, model(self.x))
        scored: list[Any] = [(head, y, a) for head, y, a, _ in paired if head.loss]
        return sum(head.weight * head.loss.average(y, a) for head, y, a in scored), scored

    def score(self, model: "Model") -> float:
        """Return a model's mean loss on the sample."""
        with stepping(model, True, np.random.default_rng(0)):
            return float(value_of(self._loss(model)[0]))

    def baseline(self) -> float:
        """Return the loss of ignoring the inputs and always answering with the mean target."""
        total = 0.0
        for head, y, a in self.ends:
            y = y if a.mask is None else y[a.mask]
            guess = np.zeros_like(y) + y.mean(axis=0)
            guess = head.loss.to_logits(guess) if isinstance(head.loss, Crossentropy) else guess
            total += head.weight * float(np.mean(head.loss.forward(y, guess)[0]))
        return total
