"""What `fit` prints: one bar for the whole run, or a line for each epoch."""

from typing import Any

from potatolemon.callbacks.base import Logs
from potatolemon.callbacks.hooks import Hooks
from potatolemon.support import progress

# The figures come last, where a narrow terminal cuts them. The closing line has them all.
_BAR = "{percentage:3.0f}%|{bar:10}| {remaining} left {desc}"


class Display:
    def __init__(self, params: dict[str, Any], hooks: Hooks) -> None:
        self.level, self.epochs = progress.level(params["verbose"]), params["epochs"]
        self.steps = params["steps"] and params["steps"] * (self.epochs - params["initial_epoch"])
        self.hooks = hooks
        self.bar: Any = None
        self.line = ""

    def advance(self, steps: int) -> None:
        if self.level == 1:
            if self.bar is None:
                layout = _BAR if self.steps else "{n} steps {desc}"
                self.bar = progress.bar(total=self.steps, bar_format=layout, leave=False)
                self.hooks.bar = self.bar
            self.bar.update(steps)

    def end_epoch(self, epoch: int, logs: Logs) -> None:
        if self.level:
            self.line = f"Epoch {epoch + 1}/{self.epochs} - {progress.describe(logs)}"
        if self.level == 1:
            self.bar.set_description_str(self.line, refresh=False)
        elif self.level == 2:
            print(self.line, flush=True)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.hooks.bar = None
            print(self.line)
