"""From an estimator's settings to a trained `Model`."""

import copy
import math
import numbers
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from potatolemon import callbacks, layers, optimizers, regularizers
from potatolemon.data.columns import Numbers
from potatolemon.data.containers import Frame, column_names, is_sparse
from potatolemon.data.schema import Inlet, Schema
from potatolemon.data.weighting import require_some_weight
from potatolemon.estimators import reading
from potatolemon.estimators.portable import Portable
from potatolemon.models import Model
from potatolemon.optimizers.schedules import CosineDecay, LearningRateSchedule
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array


@dataclass(eq=False, repr=False)  # for its `__init__`, whose signature scikit-learn reads
class Network(Portable):
    hidden_layer_sizes: Any = (100,)
    activation: Any = "relu"
    _: KW_ONLY
    dropout: Any = 0.0
    alpha: float = 1.0
    loss: Any = None
    optimizer: Any = "adam"
    learning_rate: Any = None
    batch_size: int | None = None
    epochs: int = 60
    validation_split: float = 0.0
    patience: int | None = None
    standardize: bool = True
    table: Any = None
    random_state: Any = None
    verbose: int = 0

    def _layers(self, outputs: int, last: str | None, l2: float) -> list[layers.Layer]:
        sizes = self.hidden_layer_sizes
        sizes = [whole("Each hidden layer size", n) for n in (sizes if np.ndim(sizes) else [sizes])]

        def per_layer(name: str) -> list[Any]:
            value = getattr(self, name)
            values = value if isinstance(value, list | tuple) else [value] * len(sizes)
            if len(values) != len(sizes):
                raise ValueError(
                    f"{name} has {len(values)} entries for {len(sizes)} hidden layers. Give one "
                    "for each, or a single one for all."
                )
            return list(values)

        penalty = regularizers.L2(l2) if l2 else None
        stack: list[layers.Layer] = []
        for size, activation, rate in zip(sizes, per_layer("activation"), per_layer("dropout")):
            activation = self._unpack("activation", activation)
            stack.append(layers.Dense(size, activation, kernel_regularizer=penalty))
            if number("dropout", rate, 0, 1):
                stack.append(layers.Dropout(rate))
        return [*stack, layers.Dense(outputs, last, kernel_regularizer=penalty)]

    def _optimizer(self, steps: int) -> optimizers.Optimizer:
        optimizer = copy.deepcopy(optimizers.get(self._unpack("optimizer", self.optimizer)))
        rate = self.learning_rate
        if rate is None:
            rate = optimizer.schedule if isinstance(self.optimizer, optimizers.Optimizer) else 0.01
        if not isinstance(rate, LearningRateSchedule):
            rate = CosineDecay(number("learning_rate", rate, 0, zero=False), steps)
        optimizer.forget()
        optimizer.learning_rate, optimizer.state = rate, {}
        return optimizer

    def _features(self, X: Any) -> tuple[Any, layers.TableVectorization | None]:
        """Return what to train on, and for a raw table a layer that is adapted to these rows."""
        opened = reading.features(X, self)
        if self.table is None and not reading.is_raw_table(opened):
            return opened, None
        if not isinstance(self.table, layers.TableVectorization | None):
            raise TypeError(f"table must be a layers.TableVectorization; received {self.table!r}.")
        # A fold may well be the only one with some rare category.
        settings = self.table.settings() if self.table else {"new_categories": "warn"}
        table = layers.TableVectorization(**settings)
        table.adapt(X)
        return X, table

    def _scaled(self, x: Any, weight: Array | None) -> tuple[Any, list[Any]]:
        """Return the inputs for training, and the layers that do the same to raw ones."""
        start = layers.Input(x.shape[1:])
        if not self.standardize:
            return x, [start]
        if is_sparse(x):  # whose zeros must stay zeros
            scaler = MaxAbsScaler()
            return scaler.fit_transform(x), [start, layers.Rescaling(1 / scaler.scale_)]
        scaler = StandardScaler()
        x = scaler.fit_transform(x, sample_weight=weight)
        return x, [start, layers.Normalization(mean=scaler.mean_, variance=scaler.scale_**2)]

    def _train(
        self, x: Any, table: Any, y: Array, weight: Array | None, last: str | None, loss: str
    ) -> Model:
        """Learn in float32 on standardized inputs. Return a float64 model that takes raw ones."""
        x, front = (x, [table]) if table else self._scaled(x, weight)
        if self.patience is not None and not self.validation_split:
            raise ValueError("patience watches the validation loss: also set validation_split=0.1.")
        stop = None if self.patience is None else callbacks.EarlyStopping(patience=self.patience)
        held_out = number("validation_split", self.validation_split, 0, 1)
        rows = max(1, math.floor(len(y) * (1 - held_out)))
        size = min(max(rows // 8, 32), 256) if self.batch_size is None else self.batch_size
        steps = whole("epochs", self.epochs) * math.ceil(rows / whole("batch_size", size))
        # The penalty stays the same while the evidence grows, so it fades for large data.
        l2 = number("alpha", self.alpha, 0) / (2 * rows)
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)

        start = table or layers.Input(x.shape[1:])
        pupil = Model([start, *self._layers(y.shape[1], last, l2)], seed=seed)
        pupil.compile(self._optimizer(steps), self._unpack("loss", self.loss or loss))
        options: Any = {"callbacks": stop, "validation_split": held_out, "sample_weight": weight}
        self.history_ = pupil.fit(x, y, size, self.epochs, self.verbose, **options)
        self.loss_curve_ = self.history_.history["loss"]
        self.validation_curve_ = self.history_.history.get("val_loss")

        stack = self._layers(y.shape[1], last, l2)
        model = Model([*front, *stack], seed=seed, dtype="float64")
        model.set_weights(pupil.get_weights())
        return model

    def _adopt(self, model: Model, X: Any, columns: list[Numbers], schema: Schema) -> None:
        """Become fitted, only now that nothing more can go wrong."""
        table = model.inlets()[0].encoder
        model.schema = replace(model.schema, inlets=(Inlet(model.input_shape, schema.columns),))
        self.model_ = model
        self.n_features_in_ = len(model.layers[0].kinds) if table else model.input_shape[0]
        self._numbers = columns
        if (names := column_names(X)) and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _rows_to_predict(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        raw_table = self.model_.inlets()[0].encoder
        X = X if raw_table else reading.features(X, self)
        records = isinstance(X, np.ndarray) and X.dtype.names
        if not (records or isinstance(X, Frame | Mapping) or (raw_table and not column_names(X))):
            validate_data(self, X, reset=False, skip_check_array=True)  # its rules for names
        return reading.filled(X, self._numbers) if self._numbers and column_names(X) else X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def relative(weight: Array | None, factor: Array | None = None) -> Array | None:
    """Scale the rows' weights to a mean of 1, so that only their ratios matter."""
    weights = factor if weight is None else weight if factor is None else weight * factor
    if weights is None:
        return None
    require_some_weight(weights)
    return weights / float(weights.mean())
