"""The measuring: what one step of training would see, without taking it."""

import copy
from typing import Any

import numpy as np

from potatolemon.layers import Context, Layer, chain
from potatolemon.losses import Crossentropy
from potatolemon.models import Model
from potatolemon.support.arrays import Array
from potatolemon.training import inference
from potatolemon.training.objective import Objective
from potatolemon.training.packing import Packed

_LEAST_ROWS, _MOST_ROWS = 32, 512
_MOST_VALUES = 1 << 24  # in all the layers' outputs for the sample


def rms(values: Array, axis: int | None = None) -> Any:
    return np.sqrt(np.mean(np.square(values, dtype=np.float64), axis))


class Probe:
    """One pass forward and back, as in training, over a sample of rows and on a copy of a model."""

    @np.errstate(all="ignore")
    def __init__(self, model: Model, x: Any, y: Any) -> None:
        self.model = model = copy.deepcopy(model)
        reader = model.trainer.reader()
        examples = reader.examples(x, y)
        model.trainer.metrics_for(reader)
        objective = Objective(model, model.loss)
        objective.require_reachable(examples)
        model.build_for(reader.example)
        model.schema = reader.schema.without_task()  # the sample's labels are already decoded

        self.stages = objective.stages
        fitting = _MOST_VALUES // inference.width(self.stages, reader.example)
        count = min(_MOST_ROWS, max(_LEAST_ROWS, fitting))
        rows = np.random.default_rng(0).permutation(len(examples))[:count]
        self.x, self.y = examples.x.take(rows), examples.y.take(rows)

        gradients = Packed(model).gradients.by_stage
        self.tape: chain.Tape = []
        self.loss, d_output = self.score(model, self.tape)
        chain.backward(list(self.tape), d_output, gradients)
        # The root mean square of the gradient for each learning layer's main weights.
        self.gradient_sizes: dict[Layer, float] = {}
        for (layer, _), places in zip(self.stages[-len(gradients) :], reversed(gradients)):
            for _, name in layer.trainable_slots()[:1]:
                self.gradient_sizes.setdefault(layer, float(rms(places[name])))

    def score(self, model: Model, tape: chain.Tape | None = None) -> tuple[float, Array]:
        """Return a model's mean loss on the sample, and its gradient for the outputs."""
        objective = Objective(model, model.loss)
        context = Context(True, np.random.default_rng(0))
        output = chain.forward(objective.stages, self.x, context, tape)
        losses, d_output = objective.loss.over_batch(self.y, output, None, len(output))
        return float(losses.mean()), d_output

    def baseline(self) -> float:
        """Return the loss of ignoring the inputs and always answering with the mean target."""
        loss, guess = self.model.loss, np.zeros_like(self.y) + self.y.mean(axis=0)
        output = loss.to_logits(guess)[0] if isinstance(loss, Crossentropy) else guess
        return float(loss.over_batch(self.y, output, None, len(output))[0].mean())
