"""What `compile` sets up: an optimizer, and for each output a loss and metrics."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.tape import Tracked
from potatolemon.autodiff.thread import apart, this_thread
from potatolemon.data.ports import Ports
from potatolemon.data.reader import Outlet, Reader
from potatolemon.layers.graph import Graph
from potatolemon.layers.symbols import Symbol, batch_of
from potatolemon.metrics import Mean, Metric
from potatolemon.optimizers import Optimizer
from potatolemon.support import nest
from potatolemon.support.arrays import Array, Shape
from potatolemon.training.heads import Head, make_heads


def output_symbols(
    model: Graph, ports: Ports, shapes: list[Shape], dtypes: list[Any]
) -> tuple[Ports, list[Symbol]]:
    """Return the ports and the symbols of a model's outputs. A model that is not built stays so."""
    outputs = model.trial().outline(ports.join(list(map(batch_of, shapes, dtypes))))
    return model.ports_of(outputs), nest.leaves(outputs)


@dataclass(eq=False)
class Trainer:
    optimizer: Optimizer
    loss: Any  # each of these three is one for all, or a list or dict by output
    loss_weights: Any
    given_metrics: Any
    jit: bool | str
    outputs: Ports = field(default_factory=Ports)
    heads: list[Head] = field(default_factory=list)  # once the outputs are known
    metrics: dict[str, Metric] = field(default_factory=dict)  # of all heads, by name in the logs
    loss_tracker: Mean = field(default_factory=lambda: Mean("loss"))  # for a user's train_step
    memory: dict[str, Any] = field(default_factory=dict)  # what callbacks knew, for resuming
    trained: list[Any] = field(default_factory=list)  # the trainable weights of the last `fit`
    checked: Any = None  # the model's `inventory.notes` when the user's parts were last checked
    compiled_steps: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"compiled_steps": None, "checked": None}

    def set_outputs(self, outputs: Ports, symbols: list[Symbol]) -> None:
        """Give each of these outputs its loss and its metrics."""
        if outputs != self.outputs or not self.heads:
            self.heads = make_heads(outputs, self.loss, self.loss_weights, self.given_metrics)
            self.outputs = outputs
            self.metrics = {name: one for head in self.heads for name, one in head.metrics.items()}
        for head, symbol in zip(self.heads, symbols):
            head.ending = symbol.ending
            head.require_match()

    @property
    def names(self) -> list[str]:
        """The keys of the logs, in the order of `evaluate`."""
        parts = [f"{head.prefix}loss" for head in self.heads if head.prefix and head.loss]
        return ["loss", *parts, *self.metrics]

    def paired(self, y: Any, y_pred: Any, weight: Any = None) -> list[tuple[Head, Any, Any, Any]]:
        """List each output's head, targets, outputs and sample weights."""
        if type(y) is np.ndarray and isinstance(y_pred, Tracked) and len(self.heads) == 1:
            return [(self.heads[0], y, y_pred, weight)]  # the usual case
        if this_thread.context is None:
            raise ValueError(
                "This belongs in train_step or test_step. In a loop, call a loss itself."
            )
        if y is None and self.loss is None:
            return []
        outputs, names = self.outputs, self.outputs.names
        weights = [weight] * len(names)
        if isinstance(weight, list | dict):
            weights = outputs.split(weight, "sample_weight", optional=names)
        ys = outputs.split(y, "y", optional=names)
        ys = [one if getattr(one, "watched", False) else value_of(one) for one in ys]
        predicted = outputs.split(y_pred, "y_pred")
        found = [a if isinstance(a, Tracked) else Tracked(a) for a in predicted]
        return list(zip(self.heads, ys, found, weights))

    def reader(self, model: Graph, needs_y: bool) -> Reader:
        """Make a reader of data, which asks the model what targets go with the inputs it finds."""
        model.require_all_ready()

        def outlets(*inputs: Any) -> tuple[Ports, list[Outlet]]:
            if not (model.has_call or needs_y):
                return Ports(), []  # it has nothing but steps of its own, as a GAN does
            outputs, symbols = output_symbols(model, *inputs)
            self.set_outputs(outputs, symbols)
            return outputs, [
                Outlet(symbol.shape[1:], head.wanted, symbol.masked_axes > 0)
                for symbol, head in zip(symbols, self.heads)
            ]

        def real_steps(batches: Iterator[Any], index: int) -> Array:
            runner = model if model.built else copy.deepcopy(model)  # reading must build nothing
            with apart(None):  # a source is read during `fit`
                masks = [nest.leaves(runner(x, training=False))[index].mask for x in batches]
            return np.concatenate(masks)

        schema = model.schema_for_reading()
        return Reader(schema, outlets, model.dtype, needs_y, model.reads_sequences, real_steps)

    def metrics_for(self, reader: Reader) -> dict[str, Metric]:
        """Fit the metrics to the tasks that the data has shown."""
        fitted: dict[str, Metric] = {}
        for head, outlet in zip(self.heads, reader.outlets):
            outputs, task = (outlet.shape or (1,))[-1], reader.schema.task_of(head.index)
            if outlet.wanted == "categorical" and outputs == 1:
                raise ValueError(
                    "The model has one output, and a softmax over one unit is always 1. For two "
                    "classes, use 'sigmoid' with 'binary_crossentropy', or two units."
                )
            fitted |= head.metrics_for(task, outputs)
        return fitted
