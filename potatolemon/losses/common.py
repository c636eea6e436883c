"""What a loss does beside its formula: reading a user's arguments, and weighting the examples."""

from typing import Any, ClassVar

import numpy as np

from potatolemon.autodiff.following import Follower, is_followed, value_of
from potatolemon.autodiff.masks import widened
from potatolemon.autodiff.tape import GradientTape, Tracked
from potatolemon.autodiff.thread import this_thread, thread_state
from potatolemon.data.pairs import read_pair
from potatolemon.data.targets import Kind, Task, read_targets, without_filler
from potatolemon.data.weighting import read_weights
from potatolemon.support.arrays import Array, Shape, in_shape_of
from potatolemon.support.lookalike import Lookalike


def _are_shares(y: Any, shape: Shape) -> bool:
    """Say if these are soft yeses and noes. A GAN's noisy labels may lie a little past 1."""
    floats = type(y) is np.ndarray and y.dtype.kind == "f" and y.shape == shape
    return floats and bool(((y >= 0) & (y <= 1.2)).all())


class Common:
    """The base class of `Loss`, with all that a training step's reader can skip."""

    check_gradient = True
    targets: ClassVar[Kind] = "regression"  # or "binary" or "categorical", to be given labels
    takes_ids = False  # True if class ids need not become one-hot rows for it
    by_hand = True  # False if the class writes `call`
    # `Loss` defines these.
    call: Any
    forward: Any
    average: Any

    def __init__(self, *, name: str | None = None) -> None:
        self.name = name  # which subclasses written for Keras pass on

    def __init_subclass__(cls, **options: Any) -> None:
        if "__call__" in vars(cls):
            raise TypeError("fit would not use a loss's __call__. Write call(y_true, y_pred).")
        super().__init_subclass__(**options)
        if "forward" not in vars(cls) and "call" in vars(cls):
            cls.by_hand = False
        if not cls.__module__.startswith("potatolemon.") and vars(cls).keys() & {"forward", "call"}:
            cls.takes_ids = False

    def argument(self, a: Tracked) -> Tracked:
        """Return what `forward` takes for the outputs `a`."""
        return a

    def as_taken(self, y: Any, a: Any) -> Any:
        """Return the targets as `call` takes them: class ids may have to become one-hot rows."""
        return y if self.takes_ids else in_shape_of(a, y)

    def by_tape(self, y: Array, a: Array) -> tuple[Array, Array]:
        """`forward`, for a class that writes only `call`."""
        if self.by_hand:
            raise TypeError(f"{type(self).__name__} needs a call(y_true, y_pred) or a forward.")
        with thread_state(tapes=()), GradientTape() as tape:
            outputs = tape.watch(a)
            losses = self.call(y, outputs)
            losses = losses.mean(axis=-1) if losses.shape == a.shape else losses
        return losses.value, tape.gradient(losses, outputs)

    def weighted(self, losses: Any, a: Tracked, weight: Array | None) -> tuple[Tracked, Any]:
        """Return the losses times their weights, with none for padding, and how many count."""
        losses = losses if isinstance(losses, Tracked) else Tracked(losses)
        shape, rank = np.shape(losses.value), np.ndim(losses.value)
        factors = [factor for factor in (weight, a.mask) if factor is not None]
        if shape != a.shape[:rank] or any(factor.ndim > rank for factor in factors):
            raise ValueError(
                f"The loss gave shape {shape} for outputs of shape {a.shape}. It must give one "
                f"value for each example, as a mean over axis=-1 does: {a.shape[:-1]}."
            )
        count = np.size(losses.value)
        if weight is not None:
            losses = losses * widened(weight, rank)
        if a.mask is not None:
            losses = np.where(widened(a.mask, rank), losses, 0)
            real = np.sum(a.mask.astype(losses.dtype)) * (count // a.mask.size)
            count = np.maximum(real, 1e-30)  # a batch of padding has a loss of 0
        return losses, count

    def read(self, y_true: Any, y_pred: Any) -> tuple[Any, Tracked]:
        """Check a user's arguments and return those of `call`."""
        if not isinstance(y_pred, Follower):
            logits = getattr(self, "from_logits", False)
            y_true, y_pred = read_pair(y_true, y_pred, self.targets, logits)
            return y_true, Tracked(y_pred)
        a: Any = y_pred if y_pred.ndim > 1 else y_pred[:, None]
        # Targets that are being compiled, or that need a gradient, can be checked only for shape.
        if isinstance(value_of(y_true), Lookalike) or getattr(y_true, "watched", False):
            if y_true.shape not in (a.shape, a.shape[:-1]):
                raise ValueError(f"y_true has shape {y_true.shape}, but y_pred has {a.shape}.")
            flat = y_true.ndim < a.ndim and a.shape[-1] == 1
            y = y_true[..., None] if flat else y_true
            return y if getattr(y, "watched", False) else value_of(y), a
        if type(a.mask) is np.ndarray:
            y_true = without_filler(value_of(y_true), a.mask)
        if self.targets == "binary" and _are_shares(y := value_of(y_true), a.shape):
            return y.astype(a.dtype), a
        # One batch cannot show which label is which class, so labels must be the classes' ids.
        task = Task(None if self.targets == "regression" else self.targets)
        targets, _ = read_targets(value_of(y_true), a.shape[1:], self.targets, task, a.dtype, False)
        if len(targets) != len(a):
            raise ValueError(f"y_true has {len(targets)} rows, but y_pred has {len(a)}.")
        return targets.take(slice(None)), a

    @np.errstate(over="ignore", under="ignore")
    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        """Return the mean loss: as a number, or for tracked outputs as a tracked value."""
        with thread_state(context=this_thread.context or self):  # any context keeps values tracked
            y, a = self.read(y_true, y_pred)
            weight = value_of(sample_weight)
            if not isinstance(weight, Lookalike | None):
                weight = read_weights(weight, a.shape[:-1], a.dtype)
            mean = self.average(y, a, weight)
        return mean if is_followed(y_pred) else float(mean.value)
