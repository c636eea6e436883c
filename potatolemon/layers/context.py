"""What a layer is told beside its input, and where it puts its gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from potatolemon.support.arrays import Array


@dataclass
class Context:
    training: bool | None = False  # None if the caller did not say
    rng: Any = None  # the model's `numpy.random.Generator`
    dtype: np.dtype[Any] = np.dtype(np.float32)  # noqa: RUF009
    nested: bool = False  # whether another layer is running
    handles_mask: bool = False  # whether the running layer sees to padding itself


class Gradients(dict[str, Array]):
    """A layer's `backward` assigns the gradient for each weight here, under the weight's name."""

    needs_dx = True  # False for the first layer that learns, which may then skip that work


# From the gradient for a layer's output, fill in those for its weights and return `dx`.
Backward = Callable[[Array, Gradients], Any]
