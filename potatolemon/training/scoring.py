"""Keeping score. This is done once a chunk, outside the step, where it costs almost nothing."""

from typing import Any

import numpy as np

from potatolemon.arrays import Array
from potatolemon.callbacks.base import Logs
from potatolemon.metrics import Metric
from potatolemon.training.objective import Objective


class Scoreboard:
    """The loss and the metrics of all the rows that were added."""

    def __init__(self, objective: Objective, metrics: dict[str, Metric]) -> None:
        self.objective, self.metrics = objective, metrics
        self.loss, self.rows = 0.0, 0
        self.totals: dict[str, Any] = {}

    def add(self, y: Array, losses: Array, outputs: Array) -> None:
        self.loss += float(np.add.reduce(losses, dtype=np.float64))
        self.rows += len(losses)
        if self.metrics:
            a = self.objective.withheld.forward(outputs)
        for name, metric in self.metrics.items():
            seen = self.objective.to_probabilities.forward(a) if metric.takes_probabilities else a
            tally = metric.tally(y, seen)
            self.totals[name] = metric.add(self.totals.get(name), tally)

    def logs(self) -> Logs:
        logs = {"loss": self.loss / self.rows}
        for name, metric in self.metrics.items():
            logs[name] = float(metric.score(self.totals[name]))
        return logs
