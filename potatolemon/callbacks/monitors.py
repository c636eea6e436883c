"""Callbacks that act when a logged value stops improving."""

import math
from collections.abc import Collection
from typing import Any, ClassVar

from potatolemon.callbacks.base import Callback, Logs
from potatolemon.support.arguments import choice, hint, number, strict, whole
from potatolemon.support.arrays import Array


class Monitor(Callback):
    """Follows one logged value, and remembers the best that it has been.

    What it knows goes into the model's files, so that a run that resumes goes on from there.
    """

    fresh: ClassVar[dict[str, Any]] = {}  # what it knows before the first epoch

    def __init__(self, monitor: str, mode: str, min_delta: float, verbose: int) -> None:
        self.monitor, self.mode = monitor, choice("mode", mode, ("auto", "min", "max"))
        self.min_delta, self.verbose = abs(number("min_delta", min_delta)), verbose
        self.best: float | None = None

    def require_usable(self) -> None:
        if not self.params["more_logs"]:
            self._require_logged(self.params["logs"])
        rises = self._should_rise() if self.mode == "auto" else self.mode == "max"
        if rises is None:
            raise ValueError(
                f"{type(self).__name__} cannot tell if {self.monitor!r} should rise or fall. Check "
                f"the name against {self.params['logs']}, or give mode='max' or mode='min'."
            )
        self.sign = 1 if rises else -1

    def _should_rise(self) -> bool | None:
        name = self.monitor.removeprefix("val_")
        if metric := self.model.trainer.metrics.get(name):
            return metric.higher_is_better
        return False if name.endswith("loss") else None

    def _require_logged(self, names: Collection[str]) -> None:
        if self.monitor not in names:
            advice = hint(self.monitor, names)
            if self.monitor.removeprefix("val_") in names:
                advice = "Give fit a validation_split or validation_data, or change monitor=."
            raise ValueError(
                f"{type(self).__name__} monitors {self.monitor!r}, which is not logged. {advice}"
            )

    def on_train_begin(self, logs: Logs) -> None:
        vars(self).update(self.fresh | self.model.trainer.memory.get(self._key, {}))

    def remember(self, **instead: Any) -> None:
        """Leave with the model the attributes that `fresh` names, or other values for them."""
        known = {name: getattr(self, name) for name in self.fresh}
        self.model.trainer.memory[self._key] = known | instead

    @property
    def _key(self) -> str:
        return f"{type(self).__name__} {'max' if self.sign > 0 else 'min'} {self.monitor}"

    def improved(self, logs: Logs) -> bool:
        """Say if the value is a new best, and note it if so. One that is undefined never is."""
        self._require_logged(logs)
        return self._beats_best(float(logs[self.monitor]))

    def _beats_best(self, value: float) -> bool:
        better = self.best is None or self.sign * (value - self.best) > self.min_delta
        if better and math.isfinite(value):
            self.best = value
            return True
        return False

    def say(self, epoch: int, message: str) -> None:
        if self.verbose:
            print(f"Epoch {epoch + 1}: {message}")


class EarlyStopping(Monitor):
    """Stops after `patience` epochs without improvement, and goes back to the best weights."""

    fresh: ClassVar[dict[str, Any]] = {"best": None, "wait": 0, "best_epoch": 0, "best_arrays": {}}
    wait: int
    best_arrays: dict[str, Array]  # by their position among the model's variables

    @strict
    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0.0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        *,
        restore_best_weights: bool = True,
        start_from_epoch: int = 0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, verbose)
        self.patience = whole("patience", patience, 0)
        self.restore_best_weights = restore_best_weights
        self.start_from_epoch = whole("start_from_epoch", start_from_epoch, 0)

    def on_train_begin(self, logs: Logs) -> None:
        super().on_train_begin(logs)
        self.stopped_epoch = 0
        if self.best is not None and not self.best_arrays:
            self._keep_weights()  # the run that we resume was left at its best

    def _keep_weights(self) -> None:
        if self.restore_best_weights:
            # Frozen weights may be vast, and stay as they are unless a user unfreezes them.
            owners, may_unfreeze = self.model.inventory.owners, self.params["user_callbacks"]
            self.best_arrays = {
                str(i): one.value.copy()
                for i, (one, layer) in enumerate(owners.items())
                if may_unfreeze or layer.trainable or one.trainable
            }

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if epoch < self.start_from_epoch:
            return
        self.wait += 1
        if self.improved(logs):
            self.wait, self.best_epoch = 0, epoch
            self._keep_weights()
        elif self.wait >= self.patience:
            self.model.stop_training, self.stopped_epoch = True, epoch
            best = self.best_epoch + 1
            self.say(epoch, f"stopping early; {self.monitor} was best in epoch {best}.")
        self.remember(best_arrays=self.best_arrays if self.wait else {})  # or the model has them

    def on_train_end(self, logs: Logs) -> None:
        self.restore()

    def restore(self) -> None:
        """Go back to the best weights. This is also done when training ends in an error."""
        variables = self.model.inventory.variables
        for position, best in self.best_arrays.items():
            variables[int(position)][...] = best
        self.remember(best_arrays={}, wait=0 if self.model.stop_training else self.wait)


class ReduceLROnPlateau(Monitor):
    """Multiplies the learning rate by `factor` after `patience` epochs without improvement."""

    fresh: ClassVar[dict[str, Any]] = {"best": None, "wait": 0, "cooling": 0}
    wait: int
    cooling: int

    @strict
    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0.0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, verbose)
        self.factor = number("factor", factor, 0, 1, zero=False)
        self.min_lr = number("min_lr", min_lr, 0)
        self.patience = whole("patience", patience, 0)
        self.cooldown = whole("cooldown", cooldown, 0)

    def require_usable(self) -> None:
        super().require_usable()
        self.model.optimizer.require_settable_rate()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        optimizer = self.model.optimizer
        rate = logs["learning_rate"] = optimizer.learning_rate
        if self.cooling:
            self.cooling, self.wait = self.cooling - 1, 0
        if self.improved(logs):
            self.wait = 0
        elif not self.cooling:
            self.wait += 1
            if self.wait >= self.patience and rate > self.min_lr:
                optimizer.learning_rate = max(rate * self.factor, self.min_lr)
                self.cooling, self.wait = self.cooldown, 0
                self.say(epoch, f"the learning rate is now {optimizer.learning_rate:g}.")
        self.remember()
