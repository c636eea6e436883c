"""What a callback is, and the history that `fit` returns."""

from typing import TYPE_CHECKING, Any

from potatolemon.support.registry import brief

if TYPE_CHECKING:
    from potatolemon.models import Model

Logs = dict[str, Any]


class Callback:
    """Subclass this with any of its methods. Set `self.model.stop_training = True` to stop.

    In `fit`, `params` holds `epochs`, `initial_epoch`, `steps` (a pass), `verbose`, and the keys of
    `logs`. Validation calls the `on_test_…` methods, as `evaluate` does.
    """

    model: "Model"
    params: dict[str, Any]

    def require_usable(self) -> None:
        """Raise if this `fit` cannot work. It is called before the model is changed in any way."""

    def on_train_begin(self, logs: Logs) -> None: ...

    def on_train_end(self, logs: Logs) -> None:
        """Also called after Ctrl-C."""

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        """`epoch` counts from 0."""

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """`logs` holds the epoch's loss and metrics. What is added to it goes into the history."""

    def on_train_batch_begin(self, batch: int, logs: Logs) -> None: ...

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        """`logs` holds the means of the epoch so far."""

    def on_test_begin(self, logs: Logs) -> None: ...

    def on_test_end(self, logs: Logs) -> None:
        """`logs` holds the scores of the whole set."""

    def on_test_batch_begin(self, batch: int, logs: Logs) -> None: ...

    def on_test_batch_end(self, batch: int, logs: Logs) -> None:
        """`logs` holds the scores of the batches so far."""

    def on_predict_begin(self, logs: Logs) -> None: ...

    def on_predict_end(self, logs: Logs) -> None: ...

    def on_predict_batch_begin(self, batch: int, logs: Logs) -> None: ...

    def on_predict_batch_end(self, batch: int, logs: Logs) -> None:
        """`logs["outputs"]` holds the batch's outputs."""


class History:
    """`history[name]` lists each logged value by epoch, and `epoch` lists those epochs."""

    def __init__(self, params: dict[str, Any]) -> None:
        self.params = params
        self.history: dict[str, list[Any]] = {}
        self.epoch: list[int] = []

    def record(self, epoch: int, logs: Logs) -> None:
        self.epoch.append(epoch)
        for name, value in logs.items():
            self.history.setdefault(name, []).append(value)

    def __repr__(self) -> str:
        last = [(name, value) for name, values in self.history.items() for value in values[-1:]]
        shown = [f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={brief(v)}" for k, v in last[:8]]
        more = ", ..." if len(last) > 8 else ""
        scores = f"; the last has {', '.join(shown)}{more}" if last else ""
        return f"<History of {len(self.epoch):,} epoch{'s' * (len(self.epoch) != 1)}{scores}>"
