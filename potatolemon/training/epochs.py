"""The loop over epochs: train, validate, tell the callbacks."""

import copy
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from potatolemon.callbacks import EarlyStopping, History, ModelCheckpoint
from potatolemon.callbacks.base import Logs
from potatolemon.callbacks.display import Display
from potatolemon.callbacks.hooks import Callbacks, Hooks
from potatolemon.data.examples import Examples
from potatolemon.data.reader import Reader
from potatolemon.data.streams import Dataset
from potatolemon.training import evaluation, resuming
from potatolemon.training.objective import Objective
from potatolemon.training.rollback import DivergenceError
from potatolemon.training.runner import Watcher
from potatolemon.training.scoring import Scoreboard

if TYPE_CHECKING:
    from potatolemon.models import Model


def _in_order(logs: Logs) -> Logs:
    return dict(sorted(logs.items()))  # as in Keras


class Run(Watcher):
    """One call of `fit`."""

    def __init__(
        self,
        model: "Model",
        reader: Reader,
        training: Dataset,
        validation: Dataset | None,
        callbacks: Callbacks,
        params: dict[str, Any],
    ) -> None:
        self.model, self.reader, self.params = model, reader, params
        self.training, self.validation = training, validation
        self.batch_size, self.shuffle = params["batch_size"], params["shuffle"]
        self.hooks = Hooks(callbacks, model, params)
        for callback in self.hooks.callbacks:
            callback.params |= {"user_callbacks": self.hooks.from_users}
            if isinstance(callback, ModelCheckpoint):
                callback.params["validate_file"] = self._validate_file
            callback.require_usable()
        resuming.require_lasting_rate(model, self.hooks.callbacks, params)
        self.every_batch = self.hooks.want_batches("train")
        self.watched = bool(self.hooks.callbacks) or validation is not None
        self.display = Display(params, self.hooks)

    def go(self) -> History:
        model, hooks, logs = self.model, self.hooks, {}
        self.objective = model.trainer.prepare(self.reader, self.training)
        if hooks.callbacks:
            data = self.training, self.validation
            resuming.recall(model.trainer.memory, self.params["initial_epoch"], *data)
        else:
            model.trainer.memory.clear()
        history = model.history = History(self.params)
        model.stop_training, model.trained_here = False, True
        hooks.call("on_train_begin", {})
        epoch = self.params["initial_epoch"]
        try:
            while epoch < self.params["epochs"] and not model.stop_training:
                hooks.call("on_epoch_begin", epoch, {})
                for logs in self._several_epochs(epoch) or [self._one_epoch(epoch)]:
                    try:
                        hooks.call("on_epoch_end", epoch, logs)
                    finally:
                        history.record(epoch, logs)
                    self.display.end_epoch(epoch, logs)
                    epoch += 1
        except KeyboardInterrupt as interrupt:
            hooks.call("on_train_end", logs)
            interrupt.add_note("The model is usable, and model.history has the epochs so far.")
            raise
        except Exception as error:
            for callback in hooks.callbacks:
                if isinstance(callback, EarlyStopping) and callback.best_arrays:
                    callback.restore()
                    best = callback.best_epoch + 1
                    error.add_note(f"EarlyStopping then restored the weights of epoch {best}.")
            raise
        finally:
            self.display.close()
        hooks.call("on_train_end", logs)
        return history

    def _board(self) -> Scoreboard:
        return Scoreboard(self.objective, self.model.trainer.metrics_for(self.reader))

    def _validate_file(self, path: Path) -> Logs:
        twin = copy.deepcopy(self.model, {id(self.model.history): None})
        twin.load_weights(path)
        board = Scoreboard(Objective(twin, twin.loss), twin.trainer.metrics_for(self.reader))
        assert self.validation is not None
        return evaluation.evaluate(twin, board, self.validation, Hooks(None, twin, {}), 1)

    def _one_epoch(self, epoch: int) -> Logs:
        trainer = self.model.trainer
        if self.hooks.from_users:  # which may have frozen layers, or changed any setting
            self.objective = Objective(self.model, trainer.loss)
            trainer.bind(self.objective)
        with trainer.runner.guarded(f"epoch {epoch + 1}"):
            board = self._board()
            trainer.runner.learn(self.training, self.batch_size, self.shuffle, board, self)
            logs = _in_order(board.logs())
            if self.validation is not None:
                scores = evaluation.evaluate(
                    self.model, self._board(), self.validation, self.hooks, self.batch_size
                )
                if not math.isfinite(scores["loss"]):
                    raise DivergenceError("the validation loss")
                logs |= {f"val_{name}": score for name, score in _in_order(scores).items()}
        return logs

    def _several_epochs(self, epoch: int) -> list[Logs]:
        """Take short compiled epochs together, to the same bits, if nobody looks in between.

        Ten compiled steps of a tiny network take less time than the Python around an epoch.
        """
        runner, data = self.model.trainer.runner, self.training
        if self.watched or not isinstance(data, Examples):
            return []
        count = min(runner.passes_at_once(data, self.batch_size), self.params["epochs"] - epoch)
        if count < 2:
            return []
        metrics = self.model.trainer.metrics_for(self.reader)
        boards = [Scoreboard(self.objective, metrics) for _ in range(count)]
        try:
            with runner.guarded("these epochs"):
                chunk = data.passes(
                    count, self.batch_size, self.model.rng if self.shuffle else None
                )
                self.display.advance(runner.take_steps(runner.compiled, chunk, boards))
        except DivergenceError:
            return []  # they are undone, and one by one we shall find the last good one
        return [_in_order(board.logs()) for board in boards]

    def before_chunk(self, done: int) -> None:
        if self.every_batch:
            self.hooks.call("on_train_batch_begin", done, {})

    def after_chunk(self, done: int, steps: int, board: Scoreboard) -> bool:
        self.display.advance(steps)
        if self.every_batch:
            self.hooks.call("on_train_batch_end", done - 1, board.logs())
        return self.model.stop_training
