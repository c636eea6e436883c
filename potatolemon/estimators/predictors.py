"""The classifier and the regressor: what differs is how they read `y` and answer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets

from potatolemon import layers
from potatolemon.data.labels import reject_stray_spaces
from potatolemon.estimators import reading
from potatolemon.estimators.network import Network, relative
from potatolemon.utils import to_categorical


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkClassifier(ClassifierMixin, Network):  # type: ignore[misc]
    """A dense network with softmax outputs, one for each class.

    It has the settings and attributes of `NetworkRegressor`, with cross-entropy as the default
    `loss`. `class_weight` is "balanced" or `{label: weight}`.
    """

    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new network."""
        (X, table), labels = self._features(X), reading.class_labels(y)
        check_classification_targets(labels)
        classes, ids = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only 1 class, and a classifier needs two or more.")
        x, weight, schema = reading.training_set(
            X, y, sample_weight, len(classes), "categorical", table
        )
        numbers = reading.learn_numbers(x, schema)
        factor = compute_sample_weight(self.class_weight, labels) if self.class_weight else None
        weight = relative(weight, factor)
        model = self._train(
            x, table, to_categorical(ids), weight, "softmax", "categorical_crossentropy"
        )
        model.classes = classes
        self._adopt(model, X, numbers, schema)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Any:
        """Return a probability for each of `classes_`."""
        X = self._rows_to_predict(X)
        return self.model_.predict(X, verbose=0)

    def predict(self, X: Any) -> Any:
        """Return the likeliest label for each row."""
        X = self._rows_to_predict(X)
        return self.model_.predict_classes(X, verbose=0)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. A label that `fit` never saw counts as a miss."""
        predicted, labels = self.predict(X), reading.class_labels(y)
        weight = reading.scoring_weights(X, y, sample_weight, len(labels))
        if labels.dtype.kind == "U":
            reject_stray_spaces([*map(str, self.classes_), *np.unique(labels).tolist()])
        return float(accuracy_score(labels, predicted, sample_weight=weight))


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkRegressor(RegressorMixin, Network):  # type: ignore[misc]
    """A dense network that predicts one quantity or several.

    Args:
        hidden_layer_sizes: The number of units in each hidden layer.
        activation: A name, a function or an instance; or a list with one for each hidden layer.
        dropout: The share to drop after every hidden layer, or a list of shares.
        alpha: The L2 penalty: alpha·Σw² / 2 is added to the sum of all the rows' losses.
        loss: A name or an instance. The default is squared error.
        optimizer: A name or an instance, which is copied.
        learning_rate: A first rate that falls to zero along a cosine, or a schedule. The default
            is 0.01, or the rate of an optimizer instance.
        batch_size: The default is an eighth of the rows, from 32 to 256.
        epochs: Passes over the data.
        validation_split: A share of the rows to hold out, for `validation_curve_`.
        patience: Stop after this many epochs with no better validation loss, and keep the best.
        standardize: Whether to scale inputs and quantities to mean 0 and variance 1 for training.
        table: A `TableVectorization` whose settings to use. By default a frame with text, dates or
            gaps gets one. Each `fit` adapts its own.
        random_state: Fixes the first weights, the shuffling, the split and dropout.
        verbose: As in `Model.fit`.

    Attributes:
        model_: The trained `Model`, scaling included, ready to save, export or plot.
        history_: What `Model.fit` returned.
        loss_curve_: The training loss of each epoch.
        validation_curve_: The validation loss of each epoch, or `None` without a split.
    """

    alpha: float = 3.0  # noisy quantities are easier to overfit than classes
    _target_columns = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new network."""
        (X, table), given = self._features(X), reading.quantities(y)
        targets = given.take(slice(None)).reshape(len(given), -1)
        outputs = targets.shape[1]
        x, weight, schema = reading.training_set(X, y, sample_weight, outputs, "regression", table)
        numbers, weight = reading.learn_numbers(x, schema), relative(weight)
        if self.standardize:
            scaler = StandardScaler()
            targets = scaler.fit_transform(targets, sample_weight=weight)
        model = self._train(x, table, targets, weight, None, "mse")
        if self.standardize:
            model.add(layers.Rescaling(scaler.scale_, scaler.mean_))
        self._adopt(model, X, numbers, schema)
        self._flat, self._target_columns = len(given.shape) == 1, schema.task.columns
        return self

    def predict(self, X: Any) -> Any:
        """Return the quantities for each row, in the units and shape of the training targets."""
        X = self._rows_to_predict(X)
        outputs = self.model_.predict(X, verbose=0)
        return outputs[:, 0] if self._flat else outputs

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the quantities."""
        predicted = self.predict(X)
        targets = reading.quantities(y, self._target_columns).take(slice(None))
        weight = reading.scoring_weights(X, y, sample_weight, len(targets))
        return float(r2_score(targets, predicted, sample_weight=weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
