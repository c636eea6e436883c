"""`compile`, and what a model knows once it has been called."""

from typing import Any

from potatolemon import optimizers
from potatolemon.layers.graph import Graph
from potatolemon.metrics import Metric
from potatolemon.optimizers import Optimizer
from potatolemon.support import nest, registry
from potatolemon.support.arguments import choice, strict
from potatolemon.training.heads import resolved
from potatolemon.training.trainer import Trainer


def _checked_jit(jit: Any) -> bool | str:
    return "auto" if choice("jit_compile", jit, ("auto", False, True)) == "auto" else bool(jit)


class Compilable(Graph):
    """A graph of layers, with a `Trainer` once it is compiled."""

    unlisted = True
    _trainer: Trainer | None = None

    def overrides(self, *methods: str) -> bool:
        """Say if a user's subclass has its own version of any of these."""
        return not all(registry.is_built_in(getattr(self, name)) for name in methods)

    @property
    def has_own_calls(self) -> bool:
        """Whether the model, or a layer in it, is of a user's class that does without `forward`."""
        return not all(one.by_hand or registry.is_built_in(one) for one in self.inventory.layers)

    @strict
    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        *,
        loss_weights: Any = None,
        metrics: Any = None,
        jit_compile: bool | str = "auto",
    ) -> None:
        """Choose how to learn. Each part may be a name, a class, an instance or a function.

        For several outputs, `loss`, `loss_weights` and `metrics` may be lists, or dicts by name.
        With the `jit` extra, steps are compiled once that pays. `jit_compile=True` compiles from
        the first step, also your own layers, and `False` never does.
        """
        if loss is None and not self.has_own_calls:  # which might add losses
            raise TypeError("compile needs a loss, such as loss='mse'.")
        loss, metrics = resolved(loss, metrics)
        weights = list(loss_weights) if isinstance(loss_weights, tuple) else loss_weights
        jit = _checked_jit(jit_compile)
        trainer = Trainer(optimizers.get(optimizer), loss, weights, metrics, jit)
        if self.wired and self.has_call:
            trainer.set_outputs(self.wiring.output_ports, nest.leaves(self.wiring.outputs))
        if self._trainer and trainer.optimizer is self.optimizer:
            trainer.trained = self._trainer.trained
        self._trainer = trainer

    @property
    def compiled(self) -> bool:
        return self._trainer is not None

    @property
    def trainer(self) -> Trainer:
        if self._trainer is None:
            raise ValueError(
                "The model is not compiled. Call model.compile(optimizer, loss) first."
            )
        return self._trainer

    @property
    def optimizer(self) -> Optimizer:
        return self.trainer.optimizer

    @optimizer.setter
    def optimizer(self, optimizer: Any) -> None:
        self.trainer.optimizer, self.trainer.trained = optimizers.get(optimizer), []

    def all_optimizers(self) -> dict[str, Optimizer]:
        """Return the compiled optimizer, and any that a subclass keeps in attributes."""
        own = {name: one for name, one in vars(self).items() if isinstance(one, Optimizer)}
        return {"optimizer": self.optimizer} | own

    @property
    def loss(self) -> Any:
        return self.trainer.loss

    @property
    def metrics(self) -> list[Metric]:
        """For your own `train_step`: a mean named "loss", the compiled metrics, and any others."""
        own = self.own_metrics()
        has_loss = self.loss is not None and all(one.name != "loss" for one in own)
        first = [self.trainer.loss_tracker] if has_loss else []
        return [*first, *self.trainer.metrics.values(), *own]

    def own_metrics(self) -> list[Metric]:
        """List the metrics that the model and its layers keep in attributes."""
        users = [layer for layer in self.inventory.layers if not registry.is_built_in(layer)]
        held = nest.leaves([list(vars(layer).values()) for layer in users])
        return list({id(one): one for one in held if isinstance(one, Metric)}.values())

    @property
    def metrics_names(self) -> list[str]:
        """What the values from `evaluate` are, in order."""
        return self.trainer.names

    @property
    def jit_compile(self) -> bool | str:
        """Either "auto", True or False. Files do not say, so a loaded model starts with "auto"."""
        return self._trainer.jit if self._trainer else "auto"

    @jit_compile.setter
    def jit_compile(self, jit: bool | str) -> None:
        self.trainer.jit = _checked_jit(jit)
        self.trainer.compiled_steps = None

    @property
    def jit_source(self) -> str:
        """The loops and products of the compiled training step, spelt as Python."""
        if not (self.trainer.compiled_steps and self.trainer.compiled_steps.source):
            raise ValueError("No step is compiled yet. Train for longer, or with jit_compile=True.")
        return str(self.trainer.compiled_steps.source)
