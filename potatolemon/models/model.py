"""`Model`: the names that users call, wired to the parts that do the work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon import losses, optimizers, saving
from potatolemon import metrics as metrics_module
from potatolemon.callbacks import History
from potatolemon.callbacks.base import Logs
from potatolemon.callbacks.hooks import Callbacks, Hooks
from potatolemon.data import labels
from potatolemon.data.examples import Examples
from potatolemon.data.streams import read_dataset, read_validation
from potatolemon.layers import Context, chain
from potatolemon.layers.stack import Stack
from potatolemon.models import predicting, summary
from potatolemon.saving.files import FilePath
from potatolemon.support import progress
from potatolemon.support.arguments import choice, hint, number, strict, whole
from potatolemon.support.arrays import Array
from potatolemon.training import epochs as epoch_loop
from potatolemon.training import evaluation
from potatolemon.training.objective import Objective
from potatolemon.training.runner import Watcher
from potatolemon.training.scoring import Scoreboard
from potatolemon.training.trainer import Trainer


class Model(Stack):
    """Layers in a row, which learn with `fit`. `Sequential` is another name for it.

    Args:
        layers: Layers and other models, perhaps after an `Input`.
        name: Shown by `summary`.
        seed: Fixes the first weights, the shuffling, the validation split and dropout.
        dtype: "float32" or "float64".
    """

    _trainer: Trainer | None = None
    history: History | None = None
    stop_training = False
    trained_here = False  # False while the weights come from elsewhere than this model's `fit`
    own_files: frozenset[Path] = frozenset()  # it was loaded from these, or they hold its best
    _split_seed: int | None = None

    @property
    def split_seed(self) -> int:
        """What chooses the rows of `validation_split`. It travels with the weights."""
        return self.seed if self._split_seed is None else self._split_seed

    @split_seed.setter
    def split_seed(self, seed: int) -> None:
        self._split_seed = seed

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Copy in a list such as `get_weights` gives. If any is wrong, none is set."""
        super().set_weights(weights)
        self.trained_here, self.own_files = False, frozenset()
        if self._trainer:
            self._trainer.memory.clear()

    @strict
    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        *,
        metrics: Any = None,
        jit_compile: bool = False,
    ) -> None:
        """Choose how to learn. Each part may be a name, a class or an instance.

        With `jit_compile=True`, numba compiles the training step, which needs the `jit` extra.
        """
        if loss is None:
            raise TypeError("compile needs a loss, such as loss='mse'.")
        specs = metrics if isinstance(metrics, list | tuple) else [metrics] if metrics else []
        trainer = Trainer(
            self,
            optimizers.get(optimizer),
            losses.get(loss),
            [metrics_module.get(spec) for spec in specs],
            choice("jit_compile", jit_compile, (False, True)),
        )
        if self.layers:
            Objective(self, trainer.loss)  # refuses a loss that cannot follow the last activation
        if self._trainer and trainer.optimizer is self.optimizer:
            trainer.trained = self._trainer.trained
        self._trainer = trainer

    @strict
    def fit(
        self,
        x: Any,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Callbacks = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[Any, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
    ) -> History:
        """Train, going on from the present weights and optimizer state.

        Args:
            x: An array, list, frame or memory map, with a row for each example. Or, without `y`,
                a source of `(x, y)` batches that can be iterated again for each epoch.
            y: Quantities, labels of any type, one-hot rows or probabilities.
            batch_size: Rows for each step; 32 by default.
            epochs: The epoch to stop at.
            verbose: 0 for silence, 1 for a bar where someone is watching, 2 for a line an epoch.
            callbacks: Called in order, between epochs or batches.
            validation_split: A share of the rows to hold out: random, stratified for classes, and
                the same on every call. For windows of a series, or with `shuffle=False`, the
                last rows.
            validation_data: `(x, y)`, `(x, y, sample_weight)` or a source of batches.
            shuffle: Whether to go through the rows in a new order each epoch.
            class_weight: `{label: weight}`, for the training loss. Other labels weigh 1.
            sample_weight: A weight for each row's loss.
            initial_epoch: The epoch to count from, when resuming.

        Raises:
            DivergenceError: If the loss or the weights stop being finite.
        """
        size = whole("batch_size", 32 if batch_size is None else batch_size)
        first = whole("initial_epoch", initial_epoch, 0)
        reader = self.trainer.reader()
        training = read_dataset(reader, x, y, sample_weight, class_weight, complete=True)
        if not isinstance(training, Examples) and (batch_size or validation_split):
            raise ValueError(
                "A source makes its own batches: drop batch_size and validation_split."
            )
        validation = None if validation_data is None else read_validation(reader, validation_data)
        if number("validation_split", validation_split, 0, 1) and isinstance(training, Examples):
            if validation is not None:
                raise ValueError("Pass validation_split or validation_data, but not both.")
            rng = np.random.default_rng([self.split_seed, 1]) if shuffle else None
            training, validation = training.split(validation_split, rng, reader.schema.task.kind)
            if class_weight is not None:
                validation.weight = None
        names = ["loss", *self.trainer.metrics]
        params = {
            "epochs": whole("epochs", epochs, first),
            "initial_epoch": first,
            "steps": training.batches(size),
            "batch_size": size,
            "shuffle": shuffle,
            "verbose": verbose,
            "logs": names + [f"val_{name}" for name in names if validation is not None],
        }
        return epoch_loop.Run(self, reader, training, validation, callbacks, params).go()

    @strict
    def train_on_batch(
        self,
        x: Any,
        y: Any,
        sample_weight: Any = None,
        class_weight: Mapping[Any, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """Take one step on these rows. Return their scores from before it, as `evaluate` would."""
        trainer = self.trainer
        reader = trainer.reader()
        batch = reader.examples(x, y, sample_weight, class_weight)
        board = Scoreboard(trainer.prepare(reader, batch), trainer.metrics_for(reader))
        with trainer.runner.guarded("this batch"):
            trainer.runner.learn(batch, len(batch), False, board, Watcher())
        return _scores(board.logs(), return_dict)

    @strict
    def evaluate(
        self,
        x: Any,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        *,
        callbacks: Callbacks = None,
        return_dict: bool = False,
    ) -> Any:
        """Return the loss, or `[loss, *metrics]` if there are metrics, or a dict of them.

        The scores are those of the whole set. `batch_size` only limits the rows held at once.
        """
        trainer, speaks = self.trainer, progress.level(verbose)
        reader = trainer.reader()
        data = read_dataset(reader, x, y, sample_weight)
        predicting.require_weights(self)
        board = Scoreboard(Objective(self, trainer.loss), trainer.metrics_for(reader))
        size = _limit(batch_size) or 32
        hooks = Hooks(
            callbacks, self, {"verbose": verbose, "epochs": 1, "steps": data.batches(size)}
        )
        logs = evaluation.evaluate(self, board, data, hooks, size, _limit(batch_size))
        if not np.isfinite(logs["loss"]):
            raise FloatingPointError("The loss is not finite. Are some inputs far too large?")
        if speaks:
            print(progress.describe(logs))
        return _scores(logs, return_dict)

    @strict
    def row_losses(self, x: Any, y: Any = None, batch_size: int | None = None) -> Array:
        """Return each row's loss, without penalties on the weights, to find the worst errors."""
        data = read_dataset(self.trainer.reader(), x, y, None)
        predicting.require_weights(self)
        objective, limit = Objective(self, self.loss), _limit(batch_size)
        chunks = evaluation.chunks(data)
        return np.concatenate(
            [evaluation.losses_and_outputs(objective, c, limit)[0] for c in chunks]
        )

    @strict
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        *,
        callbacks: Callbacks = None,
    ) -> Array:
        """Return the output for each row. `batch_size` only limits the rows held at once."""
        hooks = Hooks(callbacks, self, {"verbose": verbose, "epochs": 1}) if callbacks else None
        return predicting.outputs(self, x, _limit(batch_size), verbose, hooks)

    @strict
    def predict_classes(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        *,
        threshold: float = 0.5,
    ) -> Array:
        """Return the likeliest of your own labels for each row; if multi-label, rows of 0 and 1.

        A sigmoid output says yes when its probability is above `threshold`.
        """
        loss = self._trainer.loss if self._trainer else None
        decide = partial(predicting.classes, self, loss, number("threshold", threshold, 0, 1))
        return predicting.outputs(self, x, _limit(batch_size), verbose, None, decide)

    @strict
    def __call__(self, x: Any, training: bool = False) -> Array:
        """`predict`, building the model if need be. `training` turns on dropout and the like."""
        if training or not self.built:
            table = predicting.read_inputs(self, x).checked()
            self.build_for(table.shape[1:])
        if not training:
            return self.predict(x, verbose=0)
        predicting.require_weights(self)
        with np.errstate(over="ignore", under="ignore"):
            stages, context = chain.plan(self.leaves()), Context(True, self.rng)
            return np.array(chain.forward(stages, table.take(slice(None)), context))

    def up_to(self, layer: str | int) -> "Model":
        """Return the layers up to this name or index as a model, to `predict` a hidden output."""
        if isinstance(layer, str):
            layer = self.layers.index(self.get_layer(layer))
        self.get_layer(index=layer)  # which explains an index that is out of range
        front = Model(seed=self.seed, dtype=self.dtype)
        front.layers, front.schema = self.layers[: layer + 1 or None], self.schema.without_task()
        return front

    @property
    def classes(self) -> Array | None:
        """The label that each output stands for. The first `fit` sets it, unless you do."""
        task = self.schema.task
        if task.classes is None and task.kind == "categorical" and self.output_shape:
            return np.arange(self.output_shape[-1])
        return None if task.classes is None else task.classes.copy()

    @classes.setter
    def classes(self, classes: Any) -> None:
        new, old = labels.as_classes(classes), self.classes
        if self.schema.task.kind and old is not None and len(new) < len(old):
            raise ValueError(f"The model was trained on {len(old)} classes; received {len(new)}.")
        labelled = self.schema.task.kind and self.schema.task.classes is not None
        if (
            labelled
            and old is not None
            and (before := old.tolist()) != new.tolist()
            and set(before) == set(new.tolist())
        ):
            raise ValueError(
                f"The model was trained with the classes {before}, so another order "
                "would swap their outputs. Set classes on a new model, before its first fit."
            )
        task = replace(self.schema.task, classes=new, ordered_by_user=True)
        self.schema = replace(self.schema, task=task)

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
    def optimizer(self) -> optimizers.Optimizer:
        return self.trainer.optimizer

    if not TYPE_CHECKING:  # which would otherwise accept any attribute

        def __getattr__(self, name: str) -> Any:
            public = [known for known in dir(Model) if known[0] != "_"]
            raise AttributeError(f"model.{name} is not supported. {hint(name, public)}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("lr", "learning_rate"):
            raise AttributeError(f"A model has no {name!r}. Set model.optimizer.learning_rate.")
        super().__setattr__(name, value)

    @property
    def loss(self) -> losses.Loss:
        return self.trainer.loss

    @property
    def metrics_names(self) -> list[str]:
        """What the values from `evaluate` are, in order."""
        return ["loss", *self.trainer.metrics]

    @property
    def jit_compile(self) -> bool:
        """Whether steps are compiled. Files do not say, so set it to resume a loaded model so."""
        return self.trainer.jit

    @jit_compile.setter
    def jit_compile(self, jit: bool) -> None:
        self.trainer.jit = choice("jit_compile", jit, (False, True))
        self.trainer.runner = None

    @property
    def jit_source(self) -> str:
        """The Python source that `jit_compile=True` generated for the latest `fit`."""
        runner = self.trainer.runner
        source = runner and runner.compiled and runner.compiled.source
        if not source:
            raise ValueError("Nothing is compiled. Compile with jit_compile=True, then call fit.")
        return str(source)

    @strict
    def summary(self, *, print_fn: Callable[[str], object] = print) -> None:
        """Print each layer's output shape and number of parameters."""
        for line in summary.as_text(self):
            print_fn(line)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def __str__(self) -> str:
        return f"Model {self.name!r}" if self.name else "Model"

    def diagnose(self, x: Any, y: Any) -> Any:
        """Report in plain words on why the model may not learn. The model is left as it was."""
        from potatolemon.diagnostics import diagnose

        return diagnose(self, x, y)

    @strict
    def save(self, filepath: FilePath) -> None:
        """Write the whole model, ready to predict or to train on. An older file is never harmed."""
        saving.save_model(self, filepath)

    @strict
    def save_weights(self, filepath: FilePath) -> None:
        """Write the weights, with the labels and column names that give them their meaning."""
        saving.save_weights(self, filepath)

    @strict
    def load_weights(self, filepath: FilePath) -> None:
        """Take the weights, labels and column names from a file of `save` or `save_weights`."""
        saving.load_weights(self, filepath)

    @strict
    def export(self, filepath: FilePath) -> None:
        """Write the model as ONNX, for other runtimes. This needs the `onnx` extra."""
        from potatolemon.export import to_onnx

        to_onnx(self, filepath)


def _limit(batch_size: int | None) -> int | None:
    return None if batch_size is None else whole("batch_size", batch_size)


def _scores(logs: Logs, as_dict: bool) -> Any:
    if as_dict:
        return logs
    return list(logs.values()) if len(logs) > 1 else logs["loss"]
