"""One step of training: forward, loss, backward, update.

It never branches on an array's values, so `jit` can record it.
"""

from typing import Any

from potatolemon.autodiff.tape import GradientTape, Tracked
from potatolemon.losses.base import BatchMean
from potatolemon.training.compiling import Compilable
from potatolemon.training.heads import Head
from potatolemon.training.scoring import Scored, running_means


class Steps(Compilable):
    """Override these to train your own way. `fit` averages the tracked values they return."""

    unlisted = True

    def train_step(self, data: Any) -> dict[str, Any]:
        """Learn from one batch: `(x, y)`, `(x, y, sample_weight)`, or without `y` just `x`."""
        x, y, sample_weight = _unpack(data)
        with GradientTape() as tape:
            y_pred = self(x, training=True)
            loss = self.compute_loss(x, y, y_pred, sample_weight)
        weights = self.trainable_weights
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        return {"loss": loss, **self.compute_metrics(x, y, y_pred)}

    def test_step(self, data: Any) -> dict[str, Any]:
        """Score one batch."""
        x, y, sample_weight = _unpack(data)
        y_pred = self(x, training=False)
        loss = self.compute_loss(x, y, y_pred, sample_weight)
        return {"loss": loss, **self.compute_metrics(x, y, y_pred)}

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None
    ) -> Any:
        """Add up the outputs' losses, the penalties on weights, and what layers gave `add_loss`."""
        heads = self.trainer.paired(y, y_pred, sample_weight)
        means = [
            (head, head.loss.average(y, a, weight)) for head, y, a, weight in heads if head.loss
        ]
        return _weighted_total(means, self.losses)

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> dict[str, Any]:
        """Return the batch for each compiled metric. For speed, `fit` scores many at once."""
        heads = self.trainer.paired(y, y_pred) if self.trainer.metrics else []
        scored = {name: Scored(head, y, a) for head, y, a, _ in heads for name in head.metrics}
        return scored if self.inventory.built_in else scored | running_means(self.own_metrics())


def _weighted_total(means: list[tuple[Head, BatchMean]], others: list[Any]) -> Any:
    """Add up a batch's losses, in a way that keeps each for the logs."""
    if len(means) == 1 and not others and means[0][0].weight == 1 and not means[0][0].prefix:
        return means[0][1]
    terms: list[Any] = [(head.prefix, head.weight, mean) for head, mean in means]
    terms += [(None, 1.0, one if isinstance(one, Tracked) else Tracked(one)) for one in others]
    if not terms:
        raise ValueError("There is no loss. Give compile one, or call add_loss in a layer.")
    total = BatchMean(sum(weight * one.value for _, weight, one in terms))
    total.terms = terms
    return total.record(
        [one for *_, one in terms], lambda d: [d * weight for _, weight, _ in terms]
    )


def _unpack(data: Any) -> tuple[Any, ...]:
    return (*data, None)[:3] if type(data) is tuple else (data, None, None)
