"""Keeping score. This is done once a chunk, outside the step, where it costs almost nothing."""

import functools
from typing import Any

import numpy as np

from potatolemon import activations
from potatolemon.callbacks.base import Logs
from potatolemon.metrics import Metric
from potatolemon.metrics.deferred import Deferred, DeferringDict
from potatolemon.support.arrays import Array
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
        withheld, to_probabilities = self.objective.withheld, self.objective.to_probabilities
        if withheld is not activations.linear:
            to_probabilities = withheld
        for name, metric in self.metrics.items():
            if metric.takes_probabilities:
                tally = metric.tally_logits(y, outputs, to_probabilities)
            else:
                tally = metric.tally(y, withheld.forward(outputs))
            self.totals[name] = metric.add(self.totals.get(name), tally)

    def logs(self) -> Logs:
        """Return the scores so far. One that goes through every row waits until it is read."""
        logs: Logs = {"loss": self.loss / self.rows}
        for name, metric in self.metrics.items():
            total = self.totals[name]
            if metric.gathers:
                logs[name] = Deferred(functools.partial(_score_first, metric, total, len(total)))
            else:
                logs[name] = float(metric.score(total))
        return DeferringDict(logs) if any(m.gathers for m in self.metrics.values()) else logs


def _score_first(metric: Metric, tallies: list[Any], count: int) -> float:
    """Score the tallies that there were when the logs were made. More may have come since."""
    with np.errstate(all="ignore"):
        return float(metric.score(tallies[:count]))
