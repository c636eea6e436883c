"""Each output with its loss and metrics, and refusing those that cannot work together."""

from dataclasses import dataclass
from typing import Any

from potatolemon import activations, losses, metrics
from potatolemon.activations import Activation
from potatolemon.data.ports import Ports
from potatolemon.data.targets import Kind, Task
from potatolemon.layers.symbols import Ending
from potatolemon.losses import Crossentropy, Loss
from potatolemon.metrics import Metric
from potatolemon.metrics.confusion import require_known_positive
from potatolemon.support import nest
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array

_SLACK = 1e-3  # for targets that were scaled to an activation's range, and rounded


@dataclass(eq=False)
class Head:
    """One output of a model, and how it is scored."""

    index: int
    prefix: str  # of its names in the logs, if there are several outputs
    loss: Loss | None
    weight: float
    metrics: dict[str, Metric]  # by their names in the logs
    ending: Ending | None = None  # the layer and the activation that give the output

    @property
    def wanted(self) -> Kind | None:
        """The targets to read. After a softmax, a loss of the user's own is given labels too."""
        if self.loss is None:
            return "regression" if self.metrics else None
        softmax = self.ending is not None and type(self.ending.activation) is activations.Softmax
        return "categorical" if softmax and not self.loss.by_hand else self.loss.targets

    @property
    def to_probabilities(self) -> Activation:
        if isinstance(self.loss, Crossentropy) and self.loss.from_logits:
            return self.loss.activation
        return activations.linear

    def require_match(self) -> None:
        """Refuse a last activation that does not give what a cross-entropy needs."""
        loss = self.loss
        if not (isinstance(loss, Crossentropy) and self.ending):
            return  # the loss will look at the outputs themselves
        layer, activation, before = self.ending
        low, high = activation.bounds()
        start = f"The model ends in {layer} with the activation {activation.label!r}"
        if loss.from_logits and low >= 0 and high <= 1:
            raise ValueError(
                f"{start}, which gives probabilities, but the loss has from_logits=True. "
                "Drop from_logits, or drop the activation."
            )
        if not loss.from_logits and (low < 0 or high > 1):
            raise ValueError(
                f"{start}, but a cross-entropy needs probabilities. End in "
                f"activation={loss.activation.label!r}, or pass "
                f"losses.{type(loss).__name__}(from_logits=True)."
            )
        if type(activation) is type(before) is activations.Softmax:
            raise ValueError(f"{start}, straight after another softmax. Drop one of the two.")
        if loss.targets == "categorical" and type(activation) is activations.Sigmoid:
            raise ValueError(
                f"{start}, whose outputs do not add up to 1, as a categorical cross-entropy needs. "
                "Use 'softmax', or keep 'sigmoid' and use 'binary_crossentropy'."
            )

    def metrics_for(self, task: Task, outputs: int) -> dict[str, Metric]:
        """Fit the metrics to a task, and refuse a loss that would have to guess at its labels."""
        if outputs == 1 and getattr(self.loss, "apply_class_balancing", False):
            advice = "Set model.classes = [negative, positive] before the model is first trained."
            require_known_positive("A focal loss's alpha", task, outputs, advice)
        return {name: one.for_task(task, outputs) for name, one in self.metrics.items()}

    @property
    def is_bounded(self) -> bool:
        """Whether the loss measures a distance from an activation that cannot reach everywhere."""
        distance = self.loss and self.loss.by_hand and not isinstance(self.loss, Crossentropy)
        bends = self.ending and type(self.ending.activation) is not activations.Linear
        return bool(distance and bends)

    def require_reachable(self, y: Array) -> None:
        """Refuse training targets that lie where the last activation never goes."""
        if self.ending and self.is_bounded and y.dtype.kind == "f":
            low, high = self.ending.activation.bounds()
            if (beyond := (y < low - _SLACK) | (y > high + _SLACK)).any():
                raise ValueError(
                    f"y has the target {y[beyond][0]:g}, which the last activation, "
                    f"{self.ending.activation.label!r}, can never reach: it stays within "
                    f"[{low:.3g}, {high:.3g}]. Drop the activation of {self.ending.layer}, or "
                    "scale y."
                )


def make_heads(outputs: Ports, loss: Any, weights: Any, given_metrics: Any) -> list[Head]:
    """Deal out what `compile` was given. One loss serves for all the outputs."""
    several = len(outputs.names) > 1

    def for_each(given: Any, what: str, optional: bool) -> list[Any]:
        by_position = isinstance(given, list) and (several or what != "metrics")
        if not (by_position or isinstance(given, dict)):
            return [given] * len(outputs.names)
        return Ports(outputs.names, "list").split(given, what, outputs.names if optional else ())

    heads = []
    each_loss = for_each(loss, "loss", optional=False)
    each_weight = for_each(weights, "loss_weights", optional=True)
    each_metrics = for_each(given_metrics or None, "metrics", optional=True)
    for i, name in enumerate(outputs.names):
        prefix, weight = f"{name}_" if several else "", each_weight[i]
        listed = [] if each_metrics[i] is None else nest.leaves(each_metrics[i])
        labels = ["loss", *(metric.label for metric in listed)]
        if len(set(labels)) < len(labels):
            raise ValueError(
                f"Each metric needs a name of its own; give one name=. Found {labels}."
            )
        weight = 1.0 if weight is None else number("Each of loss_weights", weight, 0)
        named = {prefix + one.label: one for one in listed}
        heads.append(Head(i, prefix, each_loss[i], weight, named))
    return heads


def resolved(loss: Any, given_metrics: Any) -> tuple[Any, Any]:
    """Turn names and functions into parts, wherever they are in lists and dicts."""

    def each(get: Any, specs: Any) -> Any:
        specs = list(specs) if isinstance(specs, tuple) else specs
        return nest.mapped(lambda spec: None if spec is None else get(spec), specs)

    return each(losses.get, loss), each(metrics.get, given_metrics)
