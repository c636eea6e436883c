"""Joining a model's last activation to its loss, and refusing pairs that cannot work."""

from potatolemon import activations, layers
from potatolemon.activations import Activation
from potatolemon.data.examples import Examples
from potatolemon.layers import Reshape, chain
from potatolemon.layers.stack import Stack
from potatolemon.losses import Crossentropy, Loss
from potatolemon.support.arrays import Array

_SLACK = 1e-3  # for targets that were scaled to an activation's range, and rounded


def last_activation(stages: list[chain.Stage]) -> int:
    """Find the stage whose activation makes the outputs, looking past any that only reshape."""
    index = len(stages) - 1
    while index and isinstance(stages[index][0], Reshape) and _is_linear(stages[index][1]):
        index -= 1
    return index


def _is_linear(activation: Activation) -> bool:
    return type(activation) is activations.Linear


class _OnProbabilities(Loss):
    """A cross-entropy after an activation other than its own, which has no logits to offer."""

    def __init__(self, loss: Crossentropy) -> None:
        self.loss = loss

    def forward(self, y: Array, a: Array) -> tuple[Array, Array]:
        z, dz_da = self.loss.to_logits(a)
        losses, dz = self.loss.forward(y, z)
        return losses, dz * dz_da


class Objective:
    """The `stages` to run and the `loss` to apply to their output, which may be the logits."""

    def __init__(self, network: Stack, loss: Loss) -> None:
        self.stages, self.loss = chain.plan(network.leaves()), loss
        index = last_activation(self.stages)
        self.last_layer, self.activation = self.stages[index]
        self.withheld: Activation = activations.linear  # from the stages' output to the model's
        self.to_probabilities: Activation = activations.linear  # and from there to probabilities
        if not isinstance(loss, Crossentropy):
            return
        self._require_match(loss)
        regrouped = index < len(self.stages) - 1 and loss.targets == "categorical"
        if loss.from_logits:
            self.to_probabilities = loss.activation
        elif type(self.activation) is type(loss.activation) and not regrouped:
            self.stages[index] = self.last_layer, activations.linear
            self.withheld = loss.activation
        else:
            self.loss = _OnProbabilities(loss)

    def _require_match(self, loss: Crossentropy) -> None:
        own, last = loss.activation.label, self.activation.label
        if type(self.activation) is type(loss.activation):
            gives_probabilities = True
        elif _is_linear(self.activation):
            gives_probabilities = False
        else:
            low, high = self.activation.bounds()
            gives_probabilities = low >= 0 and high <= 1
        start = f"The model ends in {self.last_layer} with the activation {last!r}"
        if loss.from_logits and gives_probabilities:
            raise ValueError(
                f"{start}, which gives probabilities, but the loss has from_logits=True. "
                "Drop from_logits, or drop the activation."
            )
        if not loss.from_logits and not gives_probabilities:
            raise ValueError(
                f"{start}, but a cross-entropy needs probabilities. End in activation={own!r}, "
                f"or pass losses.{type(loss).__name__}(from_logits=True)."
            )
        twice = [type(activation) for _, activation in self.stages[-2:]] == [
            activations.Softmax
        ] * 2
        if twice and isinstance(self.last_layer, layers.Activation | layers.Softmax):
            raise ValueError(f"{start}, straight after another softmax. Drop one of the two.")
        if loss.targets == "categorical" and type(self.activation) is activations.Sigmoid:
            raise ValueError(
                f"{start}, whose outputs do not add up to 1, as a categorical cross-entropy needs. "
                "Use 'softmax', or keep 'sigmoid' and use 'binary_crossentropy'."
            )

    def require_reachable(self, data: Examples) -> None:
        """Refuse training targets that lie where the last activation never goes."""
        if isinstance(self.loss, Crossentropy | _OnProbabilities) or _is_linear(self.activation):
            return
        low, high = self.activation.bounds()
        for y in data.targets():
            beyond = (y < low - _SLACK) | (y > high + _SLACK)
            if beyond.any():
                raise ValueError(
                    f"y has the target {y[beyond][0]:g}, which the last activation, "
                    f"{self.activation.label!r}, can never reach: it stays within [{low:.3g}, "
                    f"{high:.3g}]. Drop the activation of {self.last_layer}, or scale y."
                )
