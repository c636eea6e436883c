"""What a metric is.

Each reduces a batch to a tally, and tallies add up. So a score is that of the whole set, however
the set was cut into batches. A score that the data leaves undefined is NaN.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from potatolemon.activations import Activation
from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.tape import Tracked
from potatolemon.data.containers import as_array
from potatolemon.data.pairs import PairReader
from potatolemon.data.targets import Kind, Task
from potatolemon.support import registry
from potatolemon.support.arguments import strict
from potatolemon.support.arrays import Array
from potatolemon.support.lookalike import Lookalike


class Metric(registry.Configurable):
    """Subclass this with `tally`, and with `score` unless the metric is a plain mean."""

    kind = "metric"
    targets: ClassVar[Kind] = "regression"  # or "binary" or "categorical", to be given labels
    higher_is_better: bool | None = None  # lets callbacks monitor it without a `mode`
    takes_probabilities = False  # even from a model that outputs logits
    takes_ids = False  # True if class ids need not become one-hot rows for it
    gathers = False  # True if tallies are lists to be joined, and not numbers to be added
    name = ""
    _total: Any = None
    _reader: PairReader | None = None  # remembers the labels from batch to batch

    def __init__(self, name: str | None = None) -> None:
        self.name = name or self.label

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.takes_ids = cls.takes_ids and registry.is_built_in(cls)

    @abstractmethod
    def tally(self, y: Array, a: Array) -> Any:
        """Sum up a batch as an array. The targets `y` have the shape of the outputs `a`."""

    def tally_logits(self, y: Array, z: Array, activation: Activation) -> Any:
        """`tally`, for a metric that takes probabilities, which `activation` makes from `z`."""
        return self.tally(y, activation.forward(z))

    def add(self, total: Any, tally: Any) -> Any:
        if total is None:
            return list(tally) if self.gathers else tally
        if self.gathers:
            total.extend(tally)  # in place, since a copy for each batch would take quadratic time
            return total
        return np.add(total, tally)

    def score(self, total: Any) -> float:
        """Turn the added tallies into the score. By default a tally is `[sum, count]`."""
        return float(total[0] / total[1])

    def for_task(self, task: Task, outputs: int) -> "Metric":
        """Return the metric that does this job for a task, or say that none can."""
        if self.targets != "regression" and task.kind == "regression":
            raise ValueError(
                f"The metric {self.label!r} scores classes, but y holds quantities, so this is "
                "regression. Use 'mae' or 'r2_score', or a cross-entropy if y holds labels."
            )
        if self.targets == "categorical" and task.kind == "binary":
            raise ValueError(
                f"The metric {self.label!r} picks one of several outputs, but here each output "
                "is its own yes or no. Use 'accuracy'."
            )
        return self

    @property
    def label(self) -> str:
        """The metric's key in logs and histories."""
        return self.name or registry.snake_case(type(self).__name__)

    @property
    def task_so_far(self) -> Task:
        """What the targets have shown, when using the metric on its own."""
        return Task() if self._reader is None else self._reader.task

    def read(self, y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Array, Array]:
        """Check a user's arguments and return those of `tally`."""
        if self._reader is None or self._total is None:  # a batch that failed leaves no labels
            self._reader = PairReader(self.targets, not self.takes_probabilities)
        y, a = self._reader.read(y_true, y_pred)
        if self.targets == "categorical" and a.shape[-1] == 1:
            raise ValueError(
                f"The metric {self.label!r} needs a score for each class, but y_pred has one value "
                "a row. Pass what predict returns, or for a yes or a no use BinaryAccuracy."
            )
        return y, a

    def read_and_tally(self, y_true: ArrayLike, y_pred: ArrayLike) -> Any:
        y, a = self.read(y_true, y_pred)
        return self.for_task(Task(self.task_so_far.kind), y.shape[-1]).tally(y, a)

    @strict
    def update_state(self, y_true: ArrayLike, y_pred: ArrayLike) -> None:
        """Add a batch, when using the metric on its own."""
        y, a = value_of(y_true), value_of(y_pred)
        if isinstance(a, Lookalike):
            raise TypeError(
                f"A compiled step cannot update the metric {self.label!r}. Give it to compile, and "
                "return self.compute_metrics(x, y, y_pred) among the logs, or drop jit_compile."
            )
        if isinstance(y_pred, Tracked) and (real := y_pred.mask) is not None:
            y = as_array(y, "y_true")
            if y.shape[: real.ndim] != real.shape:
                raise ValueError(f"y_true has shape {y.shape}, but y_pred has {a.shape}.")
            if not real.any():
                return
            y, a = y[real], a[real]  # padded steps count no more than they do in `fit`
        self._total = self.add(self._total, self.read_and_tally(y, a))

    def result(self) -> float:
        """Return the score of the batches so far."""
        if self._total is None:
            raise ValueError("The metric has seen no data. Call update_state(y_true, y_pred).")
        return self.score(self._total)

    def reset_state(self) -> None:
        self._total = None

    @strict
    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> float:
        self.update_state(y_true, y_pred)
        return self.result()


def joined(batches: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Join gathered pairs of targets and outputs into one pair."""
    y, a = map(np.concatenate, zip(*batches))
    return y, a


class FunctionMetric(Metric):
    """A function of `(y, a)`. It may not be a mean, so it is called once, on all the outputs."""

    gathers = True

    def __init__(self, function: Callable[[Array, Array], Any], name: str | None = None) -> None:
        super().__init__(name or getattr(function, "__name__", "metric"))
        self.function = function

    def tally(self, y: Array, a: Array) -> list[tuple[Array, Array]]:
        return [(y.copy(), a.copy())]

    def score(self, total: list[tuple[Array, Array]]) -> float:
        return float(np.mean(self.function(*joined(total))))


def register(function: registry.Entry) -> registry.Entry:
    """Give a function of `(y, a)` a name, so that models compiled with it can be saved."""
    return registry.register("metric", function)


def get(spec: Any) -> Metric:
    """Turn a name, a class or a function into a metric. A name stays its key in logs."""
    if registry.is_built_in(spec) and not isinstance(spec, type):
        spec = getattr(spec, "__name__", spec)  # our functions stand for the classes of their names
    metric = Metric.resolve(spec, FunctionMetric)
    if isinstance(spec, str):
        metric.name = spec
    return metric
