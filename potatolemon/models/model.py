"""`Model`: the names that users call, wired to the parts that do the work."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon import saving
from potatolemon.callbacks import History
from potatolemon.callbacks.base import Logs
from potatolemon.callbacks.hooks import Callbacks, Hooks
from potatolemon.data.examples import Examples
from potatolemon.data.reader import Reader
from potatolemon.data.streams import read_dataset, read_validation
from potatolemon.layers.symbols import symbols_in
from potatolemon.layers.wiring import Chain
from potatolemon.models import classes, predicting, summary
from potatolemon.saving.files import FilePath
from potatolemon.support import progress
from potatolemon.support.arguments import hint, number, reject_unknown, reject_words, strict, whole
from potatolemon.support.arrays import Array
from potatolemon.support.lookalike import Options
from potatolemon.training import evaluation
from potatolemon.training.epochs import Fit
from potatolemon.training.inference import as_batch
from potatolemon.training.preparing import prepare, reset_trackers, stepping
from potatolemon.training.rollback import Rollback
from potatolemon.training.scoring import Scoreboard, entries
from potatolemon.training.step import Steps


class Model(Steps):
    """Layers that learn with `fit`. `Sequential` is another name for it.

    `Model([layers])` is a chain, `Model(inputs, outputs)` may branch, and a subclass writes `call`.

    Args:
        layers: Layers and other models, perhaps after an `Input`. Or, with `outputs`, the inputs.
        outputs: What layers gave when called on the inputs: a symbol, or a list or dict of them.
        name: Shown by `summary`.
        seed: Fixes the first weights, the shuffling, the validation split and dropout.
        dtype: "float32" or "float64".
    """

    history: History | None = None
    stop_training = False
    trained_here = False  # False while the weights come from elsewhere than this model's `fit`
    own_files: frozenset[Path] = frozenset()  # it was loaded from these, or they hold its best
    _split_seed: int | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        if "predict_step" in vars(cls):
            raise TypeError("A model's predict_step would not be used. Write call(self, inputs).")
        super().__init_subclass__(**options)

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

    def reader(self) -> Reader:
        needs_y = self.loss is not None and not self.overrides("train_step", "compute_loss")
        return self.trainer.reader(self, needs_y)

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
        class_weight: Mapping[Any, float] | str | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        **unknown: Any,
    ) -> History:
        """Train, going on from the present weights and optimizer state.

        Args:
            x: An array, list, frame, memory map or sparse matrix, with a row for each example; for
                several inputs, a list or dict of them. Or, without `y`, a source of `(x, y)`
                batches that can be iterated again for each epoch.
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
            class_weight: `{label: weight}`, for the training loss, where other labels weigh 1. Or
                "balanced", with which each class weighs the same in all.
            sample_weight: A weight for each row's loss.
            initial_epoch: The epoch to count from, when resuming.

        Raises:
            DivergenceError: If the loss or the weights stop being finite.
        """
        reject_unknown("fit", unknown, _FIT.keys() - {"self", "unknown"})
        reject_words(_FIT.values(), {"shuffle": shuffle})
        size = _limit(batch_size) or 32
        first = whole("initial_epoch", initial_epoch, 0)
        reader = self.reader()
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
            training, validation = training.split(validation_split, rng, reader.schema.tasks)
            if class_weight is not None:
                validation.weight = None
        names = self.trainer.names
        params = {
            "epochs": whole("epochs", epochs, first),
            "initial_epoch": first,
            "steps": training.batches(size),
            "batch_size": size,
            "shuffle": shuffle,
            "verbose": verbose,
            "logs": names + [f"val_{name}" for name in names if validation is not None],
        }
        return Fit(self, reader, training, validation, callbacks, params).epochs()

    @strict
    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Mapping[Any, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """Take one step on these rows. Return their scores from before it, as `evaluate` would."""
        reader = self.reader()
        batch = reader.examples(x, y, sample_weight, class_weight)
        metrics = prepare(self, reader, batch)
        board, data = Scoreboard(self.trainer.heads, metrics), as_batch(batch.take(slice(None)))
        with Rollback(self, "this batch"), stepping(self, training=True):
            reset_trackers(self)
            board.add_steps([entries(self.train_step(data), len(batch))])
            board.require_finite()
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
        reader, speaks = self.reader(), progress.level(verbose)
        data = read_dataset(reader, x, y, sample_weight)
        model = predicting.with_weights(self, reader)
        board = Scoreboard(self.trainer.heads, self.trainer.metrics_for(reader))
        size = _limit(batch_size) or 32
        params = {"verbose": verbose, "epochs": 1, "steps": data.batches(size)}
        hooks = Hooks(callbacks, self, params)
        logs = evaluation.evaluate(model, board, data, hooks, size, _limit(batch_size))
        if not np.isfinite(logs.get("loss", 0)):
            raise FloatingPointError("The loss is not finite. Are some inputs far too large?")
        if speaks:
            print(progress.describe(logs))
        return _scores(logs, return_dict)

    @strict
    def row_losses(self, x: Any, y: Any = None, batch_size: int | None = None) -> Array:
        """Return each row's loss, without penalties on the weights, to find the worst errors."""
        reader = self.reader()
        data = read_dataset(reader, x, y, None)
        model = predicting.with_weights(self, reader)
        return evaluation.row_losses(model, data, _limit(batch_size))

    @strict
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        *,
        callbacks: Callbacks = None,
    ) -> Any:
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
    ) -> Any:
        """Return the likeliest of your own labels for each row; if multi-label, rows of 0 and 1.

        A sigmoid output says yes when its probability is above `threshold`.
        """
        decide = partial(classes.decided, self, number("threshold", threshold, 0, 1))
        return predicting.outputs(self, x, _limit(batch_size), verbose, None, decide)

    def call_from_outside(self, inputs: Any, training: bool | None, options: Options) -> Any:
        """`model(x)` is a `predict` that builds the model if need be, and that a tape can see."""
        if symbols_in((inputs, options)):
            return super().call_from_outside(inputs, training, options)
        if self.wired:
            reject_unknown("A model", options, ["training"])
        return predicting.call(self, inputs, training, options)

    def up_to(self, layer: str | int) -> "Model":
        """Return the layers up to this name or index as a model, to `predict` a hidden output."""
        last = self.get_layer(layer) if isinstance(layer, str) else self.get_layer(index=layer)
        if not self.wired:
            raise TypeError("A model with its own call has no symbols. Return the value from call.")
        front = Model(seed=self.seed, dtype=self.dtype)
        if isinstance(self.wiring, Chain):
            end = [*map(id, self.layers)].index(id(last)) if isinstance(layer, str) else layer
            front.set_chain(self.layers[: end + 1 or None], *self.wiring.fresh_inputs())
            front.schema = replace(self.schema, tasks=())
            return front
        front.adopt(self.wiring.leading_to(last))
        inlets = dict(zip(self.wiring.starts, self.schema.inlets))
        needed = tuple(inlets[start] for start in front.wiring.starts)
        front.schema = replace(front.schema, inlets=needed)
        return front

    @property
    def classes(self) -> Any:
        """The label that each output stands for. The first `fit` sets it, unless you do.

        With several outputs it is a dict by their names, and may be set for some of them.
        """
        return classes.known(self)

    @classes.setter
    def classes(self, given: Any) -> None:
        classes.choose(self, given)

    if not TYPE_CHECKING:  # which would otherwise accept any attribute

        def __getattr__(self, name: str) -> Any:
            if isinstance(getattr(type(self), name, None), property):
                return object.__getattribute__(self, name)  # for the property's own error
            raise AttributeError(_unsupported(name))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("lr", "learning_rate"):
            raise AttributeError(f"A model has no {name!r}. Set model.optimizer.learning_rate.")
        super().__setattr__(name, value)

    @strict
    def summary(self, *, print_fn: Callable[[str], object] = print) -> None:
        """Print each layer's output shape and number of parameters."""
        for line in summary.as_text(self):
            print_fn(line)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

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


_FIT = inspect.signature(Model.fit).parameters


@lru_cache  # for `hasattr`, which comes here too
def _unsupported(name: str) -> str:
    public = [known for known in dir(Model) if known[0] != "_"]
    return f"model.{name} is not supported. {hint(name, public)}"


def _limit(batch_size: int | None) -> int | None:
    return None if batch_size is None else whole("batch_size", batch_size)


def _scores(logs: Logs, as_dict: bool) -> Any:
    if as_dict:
        return logs
    return list(logs.values()) if len(logs) > 1 else next(iter(logs.values()))
