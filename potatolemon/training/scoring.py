"""Keeping score. This is done once for many steps, where it costs almost nothing."""

import functools
import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from potatolemon import activations
from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.tape import Tracked
from potatolemon.callbacks.base import Logs
from potatolemon.losses.base import BatchMean
from potatolemon.metrics import Mean, Metric
from potatolemon.metrics.deferred import Deferred, DeferringDict
from potatolemon.optimizers.settings import DivergenceError
from potatolemon.support.arrays import Array, in_shape_of
from potatolemon.training.heads import Head

# A step's logs as plain numbers and arrays, which are all that a recorded step can return.
#   ("mean", name, i, prefix, weight)  term i of a weighted sum of means, such as the loss
#   ("count", name, i)                 how many values that term is the mean of
#   ("y", output), ("mask", output)    for the metrics: the targets, and which are no padding
#   ("a", output, pending)             the outputs, or their logits if an activation is `pending`
#   ("latest", name)                   a value of which only the last step's counts
Entries = dict[tuple[Any, ...], Any]


class Scored(NamedTuple):
    """A batch that awaits a metric."""

    head: Head
    y: Any
    a: Tracked


def running_means(metrics: list[Metric]) -> Logs:
    """Return the results of the means that a user's layers or `compute_loss` have been keeping."""
    means = [one for one in metrics if isinstance(one, Mean) and one.name != "loss"]
    # A count of 0 shows an unused one. While a step is recorded, the count cannot be read.
    used = [one for one in means if type(one.sums) is not np.ndarray or one.sums[1]]
    return {one.name: one.result() for one in used}


def entries(logs: Any, rows: int) -> Entries:
    """Take apart what a step on so many rows returned."""
    if not isinstance(logs, dict):
        raise TypeError(f'A step must return a dict, such as {{"loss": loss}}; it gave {logs!r}.')
    found: Entries = {}
    for name, value in logs.items():
        if type(value) is BatchMean:
            for i, (prefix, weight, mean) in enumerate(value.terms or [("", 1.0, value)]):
                found["mean", name, i, prefix, weight] = mean.value
                found["count", name, i] = getattr(mean, "count", rows)
        elif type(value) is Scored:
            head, y, a = value
            found["y", head.index] = value_of(y)
            if type(a.activation) in (activations.Softmax, activations.Sigmoid):
                found["a", head.index, type(a.activation)] = a.logits.value
            else:
                found["a", head.index, None] = a.value
            if a.mask is not None:
                found["mask", head.index] = a.mask
        elif isinstance(value, Tracked | np.ndarray | np.generic):
            found["mean", name, 0, "", 1.0] = np.mean(value_of(value))
            found["count", name, 0] = rows
        else:  # such as the result of a metric, which already covers the batches so far
            found["latest", name] = value
    return found


class Scoreboard:
    """The loss and the metrics of all the batches that were added."""

    def __init__(self, heads: list[Head], metrics: dict[str, Metric]) -> None:
        self.heads, self.metrics = heads, metrics
        self.sums: dict[Any, list[float]] = {}  # for each mean: its total and its count
        self.totals: dict[str, Any] = {}  # for each metric
        self.latest: Logs = {}

    def add_steps(self, steps: list[Entries]) -> None:
        columns = defaultdict(list)
        for step in steps:
            for key, value in step.items():
                columns[key].append(value)
        self.add(
            {k: np.concatenate(v) if k[0] in ("y", "a", "mask") else v for k, v in columns.items()}
        )

    def add(self, columns: Entries) -> None:
        """Take the entries of some steps, each joined end to end."""
        for key, values in columns.items():
            if key[0] == "mean":
                counts = np.asarray(columns["count", *key[1:3]], float)
                sums = self.sums.setdefault(key, [0.0, 0.0])
                sums[0] += float(counts.dot(values))
                sums[1] += float(counts.sum())
            elif key[0] == "latest":
                self.latest[key[1]] = float(values[-1])
            elif key[0] == "a":
                _, output, pending = key
                y, real = columns["y", output], columns.get(("mask", output))
                if real is not None:
                    y, values = y[real], values[real]
                if len(y):
                    self._tally(self.heads[output], y, values, pending and pending())

    def _tally(self, head: Head, y: Array, z: Array, pending: Any) -> None:
        """`pending` is the last activation, if it has not been applied to `z`."""
        for name in head.metrics:
            metric = self.metrics[name]
            targets = y if metric.takes_ids else in_shape_of(z, y)
            if metric.takes_probabilities:
                tally = metric.tally_logits(targets, z, pending or head.to_probabilities)
            elif pending is None or (metric.takes_ids and isinstance(pending, activations.Softmax)):
                tally = metric.tally(targets, z)  # a softmax would not change which is largest
            else:
                tally = metric.tally(targets, pending.forward(z))
            self.totals[name] = metric.add(self.totals.get(name), tally)

    def means(self) -> Logs:
        logs: Logs = {}
        for (_, name, _, prefix, weight), (total, count) in self.sums.items():
            logs[name] = logs.get(name, 0.0) + weight * total / count
            if prefix:
                logs[f"{prefix}{name}"] = total / count
        return logs | self.latest

    def require_finite(self, whose: str = "the") -> None:
        for name, value in self.means().items():
            if not math.isfinite(value) and "loss" in name:
                raise DivergenceError(f"{whose} {name}")  # `Rollback` writes the rest

    def logs(self) -> Logs:
        """Return the scores so far. One that goes through every row waits until it is read."""
        logs, deferring = self.means(), False
        for name, total in self.totals.items():
            if (metric := self.metrics[name]).gathers:
                logs[name] = Deferred(functools.partial(_score_first, metric, total, len(total)))
                deferring = True
            else:
                logs[name] = float(metric.score(total))
        return DeferringDict(logs) if deferring else logs


def _score_first(metric: Metric, tallies: list[Any], count: int) -> float:
    """Score the tallies that there were when the logs were made. More may have come since."""
    with np.errstate(all="ignore"):
        return float(metric.score(tallies[:count]))
