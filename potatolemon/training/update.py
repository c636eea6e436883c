"""The optimizer at work on one model: clip, decay, update."""

import itertools

from potatolemon.optimizers import Optimizer
from potatolemon.optimizers.base import State
from potatolemon.support.arrays import Array
from potatolemon.support.parallel import cut
from potatolemon.training.packing import Packed

_BLOCK = 55_000  # weights updated together: few enough to stay in cache between a rule's passes

Block = tuple[Array, Array, State]


class Update:
    def __init__(self, optimizer: Optimizer, packed: Packed, in_blocks: bool = True) -> None:
        self.optimizer = optimizer
        w, self.dw = packed.flat, packed.gradients.flat
        self.parts = [view.reshape(-1) for view in packed.gradients.views]
        if optimizer.elementwise:
            spans = [
                (span, (-1,)) for span in cut(w.size, -(-w.size // _BLOCK) if in_blocks else 1)
            ]
        else:
            edges = list(itertools.accumulate((view.size for view in packed.views), initial=0))
            spans = [
                (slice(a, b), view.shape) for a, b, view in zip(edges, edges[1:], packed.views)
            ]
        self.blocks: list[Block] = [
            (
                w[span].reshape(shape),
                self.dw[span].reshape(shape),
                {name: optimizer.state[name][span].reshape(shape) for name in optimizer.slots()},
            )
            for span, shape in spans
        ]

    def __call__(self, rate: float, t: int) -> None:
        optimizer = self.optimizer
        optimizer.clip(self.dw, self.parts)
        for w, dw, state in self.blocks:
            if optimizer.weight_decay:
                w -= w * (rate * optimizer.weight_decay)  # 1 − 10⁻⁷ would round in float32
            optimizer.update(w, dw, state, rate, t)

    def arrays(self) -> list[Array]:
        views = [view for w, dw, state in self.blocks for view in (w, dw, *state.values())]
        return [*self.optimizer.state.values(), *self.parts, *views]
