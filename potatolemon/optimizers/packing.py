"""Variables, moved side by side into one flat array. Each keeps a view of its part."""

import itertools
import operator
from collections.abc import Sequence

from potatolemon.autodiff.variable import Variable
from potatolemon.support.arrays import Array, aligned_zeros
from potatolemon.support.parallel import cut

_BLOCK = 55_000  # weights updated together: few enough to stay in cache between a rule's passes
_value = operator.attrgetter("value")


class Packed:
    """`w` and `dw` are the flat arrays. `blocks` has the arguments for each call of a rule."""

    def __init__(
        self, variables: Sequence[Variable], state: dict[str, Array], elementwise: bool
    ) -> None:
        edges = [0, *itertools.accumulate(one.size for one in variables)]
        self.w, self.dw = (aligned_zeros(edges[-1], variables[0].dtype) for _ in range(2))
        spans = [(slice(a, b), one.shape) for a, b, one in zip(edges, edges[1:], variables)]
        self.weights = [self.w[span].reshape(shape) for span, shape in spans]
        self.gradients = [self.dw[span].reshape(shape) for span, shape in spans]
        for variable, view in zip(variables, self.weights):
            view[...] = variable.value
            variable.value = view
        if elementwise:
            spans = [(span, (-1,)) for span in cut(edges[-1], -(-edges[-1] // _BLOCK))]
        self.blocks = [
            (
                self.w[span].reshape(shape),
                self.dw[span].reshape(shape),
                {name: array[span].reshape(shape) for name, array in state.items()},
            )
            for span, shape in spans
        ]

    def holds(self, variables: Sequence[Variable]) -> bool:
        """Say if this is still their memory. Another optimizer may have moved them."""
        same = map(operator.is_, map(_value, variables), self.weights)
        return len(variables) == len(self.weights) and all(same)
