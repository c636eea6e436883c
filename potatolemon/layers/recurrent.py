"""The loop over time that all recurrent layers share, forwards and then backwards.

Each gate has a block of its own on the first axis, where NumPy finds it in one piece. Only the
product with the state must wait for the step before, so the others are taken for all steps at once.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from potatolemon import activations, initializers, regularizers
from potatolemon.autodiff.several import record_several
from potatolemon.autodiff.tape import Tracked
from potatolemon.autodiff.thread import this_thread
from potatolemon.layers.base import Layer
from potatolemon.layers.dropout import survivors, times
from potatolemon.layers.masking import require_sequences
from potatolemon.support import nest
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array, Shape, as_matrix
from potatolemon.support.shortcuts import column_sums

States = Sequence[Array]  # the first is h, the output
# From the gradients for the new states: those for zx, for zh, and directly for the old states.
CellBackward = Callable[[States], tuple[Array, Array, list[Any]]]


class Recurrent(Layer):
    """Subclasses write `cell`. This is the constructor of them all.

    Args:
        units: The size of the output, and of each state.
        return_sequences: Whether to give every step's output, or only the last.
        return_state: Whether to give the last states too, in a list after the output.
        go_backwards: Whether to read from the last step to the first. Outputs come in that order.
        dropout: The share of the input's features to drop, the same at every step.
        recurrent_dropout: The same for the state, on its way into the next step's gates.
    """

    unlisted = handles_masks = True
    gates: ClassVar[list[int]]  # in the cell's order, each gate's position in Keras's weights
    state_count: ClassVar[int] = 1
    bias_rows: ClassVar[Shape] = ()  # (2,) if the input and the state each have a bias

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        use_bias: bool = True,
        *,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        recurrent_regularizer: Any = None,
        bias_regularizer: Any = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.units, self.use_bias = whole("units", units), use_bias
        self.activation = activations.get(activation)
        given = kernel_initializer, recurrent_initializer, bias_initializer
        self.initializers = list(map(initializers.get, given))
        given = kernel_regularizer, recurrent_regularizer, bias_regularizer
        self.regularizers = list(map(regularizers.get, given))
        self.dropout = number("dropout", dropout, 0, 1)
        self.recurrent_dropout = number("recurrent_dropout", recurrent_dropout, 0, 1)
        self.return_sequences, self.return_state = return_sequences, return_state
        self.go_backwards = go_backwards

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "trainable" and "copied" in vars(self) and not self.built:
            raise AttributeError(f"Bidirectional runs copies of {self}. Set its own trainable.")
        super().__setattr__(name, value)

    def cell(self, zx: Array, zh: Array, states: States) -> tuple[States, CellBackward]:
        """Take one step, from each gate's weighted sums of the input (`zx`) and of h (`zh`)."""
        raise NotImplementedError

    @property
    def differs_in_training(self) -> bool:  # type: ignore[override]
        return bool(self.dropout or self.recurrent_dropout)

    def build(self, input_shape: Shape) -> None:
        require_sequences(self, input_shape)
        width = len(self.gates) * self.units
        shapes: dict[str, Shape] = {
            "kernel": (input_shape[-1], width),
            "recurrent_kernel": (self.units, width),
        }
        shapes |= {"bias": (*self.bias_rows, width)} if self.use_bias else {}
        for settings in zip(shapes, shapes.values(), self.initializers, self.regularizers):
            self.add_weight(*settings)

    def call(self, sequences: Any, initial_state: Any = None) -> Any:
        require_sequences(self, sequences.shape, self.declared["kernel"].shape[0])
        x, rows = self.adjusted(sequences, this_thread.context), sequences.shape[0]
        if initial_state is None:
            initial_state = [np.zeros_like(x.value, shape=(rows, self.units))] * self.state_count
        states = [
            one if isinstance(one, Tracked) else Tracked(one) for one in nest.leaves(initial_state)
        ]
        if [one.shape for one in states] != [(rows, self.units)] * self.state_count:
            raise ValueError(
                f"{self} takes an initial_state of {self.state_count} × ({rows}, {self.units}); "
                f"received {[one.shape for one in states]}."
            )
        order = slice(None, None, -1 if self.go_backwards else None)
        mask = None if x.mask is None else x.mask[:, order]
        first = [one.value.astype(x.dtype) for one in states]
        values, backward = self._sweep(x, order, mask, first)
        outputs, *last = record_several(values, [x, *states, *self.declared.values()], backward)
        outputs.mask = mask
        output = outputs if self.return_sequences else last[0]
        return [output, *last] if self.return_state else output

    def scan(self, advance: Any, states: States, zx: Array, real: Any) -> tuple[Array, States]:
        """Go through the steps. Return every h, with time first, and the last states."""
        hs = np.empty_like(zx[0])
        for t in range(len(hs)):
            states = advance(states, zx[:, t], None if real is None else real[t])
            hs[t] = states[0]
        return hs, states

    def _sweep(
        self, given: Tracked, order: slice, mask: Any, first: States
    ) -> tuple[list[Any], Any]:
        """Return every step's output and the last states, and the way back through time."""
        context, units, (rows, steps, features) = this_thread.context, self.units, given.shape
        w, u, *bias = (self._by_gate(one.value) for one in self.declared.values())
        keep_x = survivors(context, (rows, features), self.dropout)
        keep_h = survivors(context, (rows, units), self.recurrent_dropout)
        real = None if mask is None else mask.T[..., None]
        x = as_matrix(times(given.value[:, order].swapaxes(0, 1), keep_x))
        zx = x @ w
        if bias:
            zx += bias[0][:, :1]
        zx = zx.reshape(len(self.gates), steps, rows, units)
        backwards: list[CellBackward] = []
        learning = bool(this_thread.tapes)

        def advance(states: States, zx: Array, real: Any) -> States:
            zh = times(states[0], keep_h) @ u
            if bias and self.bias_rows:
                zh += bias[0][:, 1:]
            new, backward = self.cell(zx, zh, states)
            if learning:
                backwards.append(backward)
            return _unless_padding(real, new, states)

        hs, last = self.scan(advance, first, zx, real)

        def backward(d_results: list[Any]) -> list[Any]:
            d_hs, *d_states = d_results
            d_hs = None if d_hs is None else times(d_hs.swapaxes(0, 1), real)
            d_states = [np.zeros_like(first[0]) if d is None else d for d in d_states]
            dzx, u_back = np.empty_like(zx), u.mT.copy()
            dzh = np.empty_like(zx) if self.bias_rows else dzx
            for t in reversed(range(steps)):
                if d_hs is not None:
                    d_states[0] = d_states[0] + d_hs[t]
                real_t = None if real is None else real[t]
                dzx[:, t], dzh_t, direct = backwards[t]([times(d, real_t) for d in d_states])
                if dzh is not dzx:
                    dzh[:, t] = dzh_t
                dh = times(np.add.reduce(dzh_t @ u_back), keep_h)
                direct[0] = dh if direct[0] is None else dh + direct[0]
                d_states = _unless_padding(real_t, direct, d_states)
            dzx, dzh = (one.reshape(len(one), -1, units) for one in (dzx, dzh))
            h_before = as_matrix(times(np.concatenate([first[0][None], hs[:-1]]), keep_h))
            d_weights = [x.T @ dzx, h_before.T @ dzh]
            if bias:
                sums = [[column_sums(gate) for gate in dz] for dz in (dzx, dzh)[: bias[0].shape[1]]]
                d_weights.append(np.stack([np.stack(row) for row in sums], axis=1))
            dx = None
            if given.watched:
                dx = np.add.reduce(dzx @ w.mT).reshape(steps, rows, features)
                dx = times(dx, keep_x).swapaxes(0, 1)[:, order]
            shapes = (one.shape for one in self.declared.values())
            return [dx, *d_states, *map(self._as_weight, d_weights, shapes)]

        outputs = times(hs, real).swapaxes(0, 1)
        return [outputs.copy() if self.return_sequences else outputs, *last], backward

    def _by_gate(self, weight: Array) -> Array:
        """Turn a weight's columns into a block for each gate."""
        blocks = weight.reshape(-1, len(self.gates), self.units)
        return np.stack([blocks[:, gate] for gate in self.gates])

    def _as_weight(self, blocks: Array, shape: Shape) -> Array:
        in_order = [blocks[self.gates.index(gate)] for gate in range(len(self.gates))]
        return np.concatenate(in_order, axis=1).reshape(shape)


def _unless_padding(real: Array | None, new: States, old: States) -> list[Any]:
    """A padded step is skipped: states, and their gradients, stay as they were."""
    return [a if real is None else np.where(real, a, b) for a, b in zip(new, old)]
