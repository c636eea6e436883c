"""Callbacks that write to disk as training goes."""

import csv
import math
import os
from collections import ChainMap, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from potatolemon import saving
from potatolemon.callbacks.base import Callback, Logs
from potatolemon.callbacks.monitors import Monitor
from potatolemon.saving import files
from potatolemon.support.arguments import hint, number, strict


class ModelCheckpoint(Monitor):
    """Saves after each epoch, or after each best one, even across calls of `fit`.

    `filepath` may name `{epoch}`, counted from 1, and any logged value, as in `{val_loss:.2f}`.
    A model that goes on training must beat the best file that is already there. A new model
    replaces it. With `initial_value_threshold`, nothing is saved until that value is beaten.
    """

    @strict
    def __init__(
        self,
        filepath: str | os.PathLike[str],
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        *,
        initial_value_threshold: float | None = None,
    ) -> None:
        super().__init__(monitor, mode, 0, verbose)
        self.filepath = os.fspath(filepath)
        self.save_best_only, self.save_weights_only = save_best_only, save_weights_only
        if initial_value_threshold is not None:
            self.best = number("initial_value_threshold", initial_value_threshold)

    def require_usable(self) -> None:
        # Whatever would fail at the first save should fail now, before any time is spent.
        if self.save_best_only or self.monitor != "val_loss":
            super().require_usable()
        if not self.save_weights_only:
            saving.require_savable(self.model)
        logs = dict.fromkeys([*self.params["logs"], "learning_rate"], 0.0)
        if self.params["more_logs"]:  # whose names are not known yet
            logs = defaultdict(float, logs)
        files.require_writable(self._path(0, logs))

    def on_train_begin(self, logs: Logs) -> None:
        if not self.save_best_only:
            return
        path = Path(self.filepath)
        resumed = self.params["initial_epoch"] or path.resolve() in self.model.own_files
        if resumed and path.is_file():
            self._beats_best(self._score_of(path))
        elif "{" in self.filepath:  # each best has a file of its own, so go by what the run knew
            self._beats_best(self.model.trainer.memory.get(self._key, {}).get("best", math.nan))

    def _score_of(self, path: Path) -> float:
        """Score a file on this run's validation data, or else go by what it scored when saved."""
        if self.monitor.startswith("val_") and self.monitor in self.params["logs"]:
            return float(self.params["validate_file"](path)[self.monitor.removeprefix("val_")])
        score = saving.recorded_scores(path).get(self.monitor)
        if score is None and self.best is None:
            raise ValueError(
                f"{path} may hold the best model so far, but does not record its {self.monitor!r}. "
                "Give ModelCheckpoint that value as initial_value_threshold, or another path."
            )
        return math.nan if score is None else score

    def _path(self, epoch: int, logs: Logs) -> Path:
        try:
            return Path(self.filepath.format_map(ChainMap({"epoch": epoch + 1}, logs)))
        except KeyError as error:
            name = error.args[0]
            message = f"The file name uses {name!r}, which is not logged. {hint(name, logs)}"
            raise ValueError(message) from None

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self.save_best_only and not self.improved(logs):
            return
        path, scores = self._path(epoch, logs), {}
        if self.save_best_only:
            self.remember(best=self.best)
            scores[self.monitor] = float(logs[self.monitor])
        path.parent.mkdir(parents=True, exist_ok=True)
        save = saving.save_weights if self.save_weights_only else saving.save_model
        save(self.model, path, scores)
        self.say(epoch, f"saved to {path}.")

    def on_train_end(self, logs: Logs) -> None:
        if self.save_best_only and self.best is None and logs:
            print(f"Nothing was saved to {self.filepath}: {self.monitor} was never defined.")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a name such as "=A1" as a formula, but not after an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith((*"=+-@",)) else cell


class CSVLogger(Callback):
    """Writes a row of logs for each epoch. A run that resumes at `initial_epoch` always appends."""

    @strict
    def __init__(
        self, filename: str | os.PathLike[str], separator: str = ",", append: bool = False
    ) -> None:
        self.path, self.separator, self.append = Path(filename), separator, append

    def require_usable(self) -> None:
        files.require_writable(self.path, in_place=True)
        self.fields: list[str] = []
        if (self.append or self.params["initial_epoch"]) and self.path.exists():
            with self.path.open(newline="", encoding="utf-8") as file:
                self.fields = next(csv.reader(file, delimiter=self.separator), [])
        self._require_columns(self.params["logs"])

    def _require_columns(self, names: Iterable[str]) -> None:
        if self.fields and (new := [name for name in names if _as_text(name) not in self.fields]):
            raise ValueError(
                f"{self.path} has no columns for {new}. Start a new file, and log the same names "
                "in every epoch."
            )

    def on_train_begin(self, logs: Logs) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._require_columns(logs)
        fresh = not self.fields
        self.fields = self.fields or ["epoch", *map(_as_text, sorted(logs))]
        mode = "w" if fresh else "a"
        with files.patiently(lambda: self.path.open(mode, newline="", encoding="utf-8")) as file:
            writer = csv.DictWriter(file, self.fields, delimiter=self.separator)
            if fresh:
                writer.writeheader()
            writer.writerow({"epoch": epoch} | {_as_text(k): _as_text(logs[k]) for k in logs})
