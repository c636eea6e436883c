"""The loop over epochs: train, validate, tell the callbacks."""

import copy
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from potatolemon.callbacks import EarlyStopping, History, LearningRateScheduler, ModelCheckpoint
from potatolemon.callbacks.base import Logs
from potatolemon.callbacks.display import Display
from potatolemon.callbacks.hooks import Callbacks, Hooks
from potatolemon.data.examples import Chunk, Examples
from potatolemon.data.reader import Reader
from potatolemon.data.streams import Dataset
from potatolemon.data.table import BLOCK
from potatolemon.optimizers.settings import DivergenceError, unreached_error
from potatolemon.training import evaluation, resuming
from potatolemon.training.automatic import TrainingChoice
from potatolemon.training.preparing import follow_changes, prepare, reset_trackers, stepping
from potatolemon.training.replayed import replay, replayed_steps
from potatolemon.training.rollback import Rollback
from potatolemon.training.scoring import Scoreboard, entries

if TYPE_CHECKING:
    from potatolemon.models import Model

_CHUNK_STEPS = 100  # between checks for divergence, and moves of the progress bar
_CHUNK_WORK = 10**10  # weights times rows: a fraction of a second, so Ctrl-C is soon heard


def _in_order(logs: Logs) -> Logs:
    return dict(sorted(logs.items()))  # as in Keras


class Fit:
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
        self.model, self.params = model, params
        self.training, self.validation = training, validation
        self.batch_size = params["batch_size"]
        self.rng = model.own_rng if params["shuffle"] else None
        own_steps = model.overrides("train_step", "test_step")
        self.hooks = Hooks(callbacks, model, params, more_logs=own_steps)
        for callback in self.hooks.callbacks:
            callback.params |= {"user_callbacks": self.hooks.from_users}
            if isinstance(callback, ModelCheckpoint):
                callback.params["validate_file"] = self._validate_file
            callback.require_usable()
        resuming.require_lasting_rate(model, self.hooks.callbacks, params)
        self.every_batch = self.hooks.want_batches("train")
        self.display = Display(params, self.hooks)
        self.metrics = prepare(model, reader, training)
        self.most_rows = _CHUNK_WORK // sum(one.size for one in model.trainable_weights)
        # Between epochs, a user's code may freeze layers, or change any setting or global.
        scheduled = any(isinstance(one, LearningRateScheduler) for one in self.hooks.callbacks)
        self.may_change = self.hooks.from_users or scheduled or not isinstance(training, Examples)
        self.choice = TrainingChoice(model, training, self.batch_size, self.may_change)

    def epochs(self) -> History:
        model, hooks, logs = self.model, self.hooks, {}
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
            for optimizer in model.all_optimizers().values():
                optimizer.unreached = Counter()  # of the steps in which a weight had no gradient
            while epoch < self.params["epochs"] and not model.stop_training:
                hooks.call("on_epoch_begin", epoch, {})
                for logs in self._several_epochs(epoch) or [self.one_epoch(epoch)]:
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
            self._restore_best(error)
            raise
        finally:
            self.display.close()
            for optimizer in model.all_optimizers().values():
                optimizer.unreached = None
        hooks.call("on_train_end", logs)
        return history

    def one_epoch(self, epoch: int) -> Logs:
        model, hooks, board, done = self.model, self.hooks, self._board(), 0
        if self.may_change:
            follow_changes(model)
        # With a callback for each batch, anything may change between steps, so nothing is compiled.
        compiles = not self.every_batch and self.choice.begin(epoch)
        most = self.choice.chunk_steps if compiles else _CHUNK_STEPS
        most = 1 if self.every_batch else min(most, self.most_rows // self.batch_size)
        with Rollback(model, f"epoch {epoch + 1}"):
            reset_trackers(model)
            for chunk in self.training.chunks(self.batch_size, most, self.rng, gather=not compiles):
                sizes = chunk.sizes()
                if self.every_batch:
                    hooks.call("on_train_batch_begin", done, {})
                    follow_changes(model)
                compiled = None if self.every_batch else self.choice.steps_for(chunk)
                with stepping(model, training=True):
                    if not self._took_shortcut(chunk, board, compiled):
                        steps = map(model.train_step, chunk.gathered(model.dtype).batches())
                        board.add_steps([*map(entries, steps, sizes)])
                board.require_finite()
                done += len(sizes)
                self.display.advance(len(sizes))
                if self.every_batch:
                    hooks.call("on_train_batch_end", done - 1, board.logs())
                if model.stop_training:
                    break
            if epoch == self.params["initial_epoch"]:
                self._require_reached(done)
            return _in_order(board.logs()) | self._validate()

    def _took_shortcut(self, chunk: Chunk, board: Scoreboard, compiled: Any) -> bool:
        """Take the same steps from a recording of `train_step`, if there is to be one."""
        if compiled and (found := compiled.take_steps(chunk)):
            board.add(*found)
            return True
        chunk = chunk.gathered(self.model.dtype)
        if replayed := replayed_steps(self.model, chunk):
            board.add_steps(replay(self.model, chunk, replayed))
        return bool(replayed)

    def _restore_best(self, error: Exception) -> None:
        for callback in self.hooks.callbacks:
            if isinstance(callback, EarlyStopping) and callback.best_arrays:
                callback.restore()
                best = callback.best_epoch + 1
                error.add_note(f"EarlyStopping then restored the weights of epoch {best}.")

    def _require_reached(self, steps: int) -> None:
        """Refuse a weight that has had no gradient in any step, and so would never learn."""
        for optimizer in self.model.all_optimizers().values():
            for variable, misses in (optimizer.unreached or {}).items():
                if misses >= min(steps, optimizer.iterations):
                    raise unreached_error(variable, self.model.inventory.owners.get(variable))

    def _board(self) -> Scoreboard:
        return Scoreboard(self.model.trainer.heads, self.metrics)

    def _validate(self) -> Logs:
        if self.validation is None:
            return {}
        board = self._board()
        logs = evaluation.evaluate(
            self.model, board, self.validation, self.hooks, self.batch_size, None, self.choice.used
        )
        board.require_finite("the validation")
        return {f"val_{name}": score for name, score in _in_order(logs).items()}

    def _validate_file(self, path: Path) -> Logs:
        """Score the weights that an earlier run left in a checkpoint."""
        twin = copy.deepcopy(self.model, {id(self.model.history): None})
        twin.load_weights(path)
        assert self.validation is not None
        return evaluation.evaluate(
            twin, self._board(), self.validation, Hooks(None, twin, {}), self.batch_size
        )

    def _several_epochs(self, epoch: int) -> list[Logs]:
        """Take short compiled epochs together, to the same bits, if nobody looks in between.

        Ten compiled steps of a tiny network take less time than the Python around an epoch.
        """
        model, data, compiled = self.model, self.training, self.model.trainer.compiled_steps
        if self.hooks.callbacks or self.validation is not None or model.overrides("train_step"):
            return []
        # Dropout would draw its masks between one epoch's shuffle and the next.
        if not (isinstance(data, Examples) and self.choice.used and compiled.draws_nothing):
            return []
        batches, most_rows = data.batches(self.batch_size), min(self.most_rows, BLOCK // data.width)
        left = self.params["epochs"] - epoch
        count = min(self.choice.chunk_steps // batches, most_rows // len(data), left)
        if count < 2:
            return []
        boards = [self._board() for _ in range(count)]
        try:
            with Rollback(model), stepping(model, training=True):
                chunk = data.passes(count, self.batch_size, self.rng)
                for board, columns in zip(boards, compiled.take_steps(chunk), strict=True):
                    board.add(columns)
                    board.require_finite()
        except DivergenceError:
            return []  # they are undone, and one by one we shall find the last good one
        self.display.advance(count * batches)
        return [_in_order(board.logs()) for board in boards]
