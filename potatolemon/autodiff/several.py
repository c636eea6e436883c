"""One step on the tape that has several results."""

from collections.abc import Sequence
from typing import Any

from potatolemon.autodiff.following import Slices
from potatolemon.autodiff.tape import StepBack, Tracked


def record_several(
    values: list[Any], inputs: Sequence[Tracked], backward: StepBack
) -> list[Tracked]:
    """`backward` gets a list with the gradient for each value, or `None` if that one has none."""
    whole = Tracked(values).record(inputs, backward)
    return [
        Tracked(value).record([whole], lambda d, i=i: [Slices(values, i, d)])  # type: ignore[misc]
        for i, value in enumerate(values)
    ]
