"""What `compile` sets up: a loss, metrics and an optimizer, bound to one model's weights."""

import warnings
from dataclasses import replace
from typing import Any

from potatolemon.data.reader import Reader
from potatolemon.data.streams import Dataset
from potatolemon.layers.stack import Stack
from potatolemon.layers.weights import Slot
from potatolemon.losses import Loss
from potatolemon.metrics import Metric
from potatolemon.optimizers import Optimizer
from potatolemon.support import registry
from potatolemon.training import inference, verify
from potatolemon.training.objective import Objective
from potatolemon.training.packing import Packed
from potatolemon.training.runner import Runner
from potatolemon.training.split import SplitStep
from potatolemon.training.step import Step
from potatolemon.training.update import Update


class Trainer:
    def __init__(
        self, network: Stack, optimizer: Optimizer, loss: Loss, metrics: list[Metric], jit: bool
    ) -> None:
        self.network, self.optimizer, self.loss, self.jit = network, optimizer, loss, jit
        self.metrics = {metric.label: metric for metric in metrics}
        if len(self.metrics) < len(metrics) or "loss" in self.metrics:
            names = ["loss", *(metric.label for metric in metrics)]
            raise ValueError(f"Each metric needs a name of its own; give one name=. Found {names}.")
        self.trained: list[Slot] = []  # the weights that the optimizer's state belongs to
        self.memory: dict[str, Any] = {}  # what callbacks knew, for a run that resumes
        self.runner: Any = None  # made by `bind`

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"runner": None}  # a copy's views would no longer share their memory

    def reader(self) -> Reader:
        network = self.network
        for layer in network.leaves():
            layer.require_ready()
        schema = replace(network.schema, columns=network.columns)
        return Reader(schema, network.connect, self.loss.targets, network.dtype)

    def metrics_for(self, reader: Reader) -> dict[str, Metric]:
        """Fit the metrics to the task that the data has shown."""
        outputs = reader.output[-1]
        if self.loss.targets == "categorical" and outputs == 1:
            raise ValueError(
                "The model has one output, and a softmax over one unit is always 1. For two "
                "classes, use 'sigmoid' with 'binary_crossentropy', or two units."
            )
        task = reader.schema.task
        return {name: metric.for_task(task, outputs) for name, metric in self.metrics.items()}

    def prepare(self, reader: Reader, training: Dataset) -> Objective:
        """Make the last checks. Only then build the model and let it learn the data's schema."""
        network, objective = self.network, Objective(self.network, self.loss)
        self.metrics_for(reader)
        if self.optimizer.state and not self.trained:
            raise ValueError(
                "This optimizer has trained another model, and holds that model's momentum. "
                "Compile with a new one."
            )
        if not self._runs(objective):
            verify.check_own_parts(network, self.loss, reader.example)
            verify.check_optimizer(self.optimizer)
        training.require(objective.require_reachable)
        if not network.built:
            network.build_for(reader.example)
        self.bind(objective)
        network.schema = reader.schema
        return objective

    def bind(self, objective: Objective) -> None:
        """Make sure that the runner works on the model as it is now."""
        slots_fit = self.optimizer.state.keys() == {"iterations", *self.optimizer.slots()}
        if slots_fit and self._runs(objective) and self.runner.step.packed.holds(self.network):
            if self.runner.compiled:
                self.runner.compiled.refresh()
            return
        packed = Packed(self.network)
        if packed.slots != self.trained or not slots_fit:  # start afresh, as after `compile`
            self.optimizer.start(packed.flat.size, self.network.dtype)
        self.trained = packed.slots
        if self.jit and (plain := next((x for x in packed.layers if not x.compiles), None)):
            self.jit = False
            warnings.warn(
                f"jit_compile has nothing to gain on a model with {plain}, so it trains on the "
                "default path.",
                stacklevel=6,
            )
        # A user's own layer or loss might compare rows, so it must see whole batches.
        formulas = [self.loss.forward, *(layer.forward for layer in packed.layers)]
        split = inference.has_windows(objective.stages) and all(map(registry.is_built_in, formulas))
        update = Update(self.optimizer, packed, in_blocks=not self.jit)
        step = (SplitStep if split else Step)(objective, packed, update)
        self.runner = Runner(self.network, step, self.jit)

    def _runs(self, objective: Objective) -> bool:
        return self.runner is not None and self.runner.step.stages == objective.stages
