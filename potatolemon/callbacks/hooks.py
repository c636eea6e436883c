"""Calling a list of callbacks."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from potatolemon.callbacks.base import Callback
from potatolemon.callbacks.monitors import EarlyStopping, ReduceLROnPlateau
from potatolemon.callbacks.records import ModelCheckpoint
from potatolemon.support import progress, registry
from potatolemon.support.arguments import hint

if TYPE_CHECKING:
    from potatolemon.models import Model

Callbacks = Iterable[Callback] | Callback | None

_HOOKS = {name: name for name in vars(Callback) if name.startswith("on_")}
_HOOKS |= {"on_batch_begin": "on_train_batch_begin", "on_batch_end": "on_train_batch_end"}


def _in_calling_order(callbacks: list[Callback]) -> list[Callback]:
    """Let checkpoints wait for the decisions that they must record, such as a cut in the rate."""
    deciding = [isinstance(one, EarlyStopping | ReduceLROnPlateau) for one in callbacks]
    end = max((i + 1 for i, decides in enumerate(deciding) if decides), default=0)
    checkpoints_last = sorted(callbacks[:end], key=lambda one: isinstance(one, ModelCheckpoint))
    return checkpoints_last + callbacks[end:]


class Hooks:
    """The methods that a list of callbacks really defines. The others cost nothing."""

    def __init__(
        self, given: Callbacks, model: "Model", params: dict[str, Any], more_logs: bool = False
    ) -> None:
        listed = list(given or []) if isinstance(given, Iterable | None) else [given]
        self.callbacks = _in_calling_order(listed)
        self.methods: defaultdict[str, list[Any]] = defaultdict(list)
        self.from_users = False
        self.bar: Any = None  # the progress bar, while there is one
        for callback in self.callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(f"Expected an instance of a Callback; received {callback!r}.")
            # A user's callback may add keys to the logs, for those that come after it.
            callback.params = params | {"more_logs": more_logs or self.from_users}
            callback.model = model
            self.from_users |= not registry.is_built_in(callback)
            self._find_methods(callback)

    def _find_methods(self, callback: Callback) -> None:
        for name in dir(callback):
            if not (name.startswith("on_") and callable(method := getattr(callback, name))):
                continue
            if name not in _HOOKS:
                raise ValueError(
                    f"{type(callback).__name__} defines {name}, which is not supported and "
                    f"would never be called. {hint(name, _HOOKS)}"
                )
            if getattr(method, "__func__", method) is not vars(Callback).get(name):
                self.methods[_HOOKS[name]].append(method)

    def want_batches(self, job: str) -> bool:
        """Say if any callback follows each batch of "train", "test" or "predict"."""
        return bool(self.methods[f"on_{job}_batch_begin"] or self.methods[f"on_{job}_batch_end"])

    def call(self, name: str, *arguments: Any) -> None:
        for method in self.methods[name]:
            with contextlib.nullcontext() if self.bar is None else progress.above(self.bar):
                method(*arguments)
