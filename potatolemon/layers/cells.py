"""Three recurrent layers. Each is the equations of one step, beside their gradients."""

from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from potatolemon import activations, initializers
from potatolemon.layers.recurrent import CellBackward, Recurrent, States
from potatolemon.support.arrays import Array, Floats, Shape


class SimpleRNN(Recurrent):
    """h ← tanh(x·W + h·U + b): a dense layer that also sees its own last output."""

    gates: ClassVar = [0]

    def cell(self, zx: Array, zh: Array, states: States) -> tuple[States, CellBackward]:
        z = zx + zh
        h = self.activation.forward(z[0])

        def backward(d_states: States) -> tuple[Array, Array, list[Any]]:
            dz = self.activation.backward(z[0], h, d_states[0])[None]
            return dz, dz, [None]

        return [h], backward


class _Gate(activations.Sigmoid):
    def derivative(self, z: Floats, a: Floats) -> Floats:
        return a * (1 - a)  # much quicker, and a gate that has rounded to 1 may as well stay there


_GATE = _Gate()


class _Gated(Recurrent):
    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
        use_bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(units, activation, use_bias, **options)
        self.recurrent_activation = activations.get(recurrent_activation)

    @property
    def gate(self) -> activations.Activation:
        usual = type(self.recurrent_activation) is activations.Sigmoid
        return _GATE if usual else self.recurrent_activation


class _Remembering(initializers.Initializer):
    """An LSTM's bias, with 1 for the forget gate, so that it starts out keeping what it has."""

    def __init__(self, others: initializers.Initializer) -> None:
        self.others = others

    def draw(self, shape: Shape, rng: Generator) -> Array:
        bias = self.others(shape, np.float64, rng)
        bias.reshape(4, -1)[1] = 1
        return bias


class LSTM(_Gated):
    """Keeps a memory c beside h. Gates choose what to let in (i), keep (f) and show (o).

    c ← f·c + i·tanh(z), and h ← o·tanh(c). Its first arguments are those of `GRU`.
    """

    gates: ClassVar = [0, 1, 3, 2]  # the three sigmoids side by side, and then the candidate
    state_count = 2

    def __init__(self, *args: Any, unit_forget_bias: bool = True, **options: Any) -> None:
        super().__init__(*args, **options)
        if unit_forget_bias:
            self.initializers[2] = _Remembering(self.initializers[2])

    def cell(self, zx: Array, zh: Array, states: States) -> tuple[States, CellBackward]:
        squash, gate, old_c = self.activation, self.gate, states[1]
        z = zx + zh
        gates, candidate = gate.forward(z[:3]), squash.forward(z[3])
        i, f, o = gates[0], gates[1], gates[2]
        c = f * old_c + i * candidate
        shown = squash.forward(c)

        def backward(d_states: States) -> tuple[Array, Array, list[Any]]:
            dh, dc = d_states
            dc = dc + squash.backward(c, shown, dh * o)
            dz = np.empty_like(z)
            dz[0], dz[1], dz[2] = dc * candidate, dc * old_c, dh * shown  # for i, f and o
            dz[:3] = gate.backward(z[:3], gates, dz[:3])
            dz[3] = squash.backward(z[3], candidate, dc * i)
            return dz, dz, [None, dc * f]

        return [o * shown, c], backward


class GRU(_Gated):
    """Gates choose how much of h to keep (k), and how much of it the candidate may read (r).

    h ← k·h + (1 − k)·tanh(zx + r·zh). As in Keras, zx and zh each have a bias.
    """

    gates: ClassVar = [0, 1, 2]
    bias_rows = (2,)

    def cell(self, zx: Array, zh: Array, states: States) -> tuple[States, CellBackward]:
        squash, gate = self.activation, self.gate
        z_gates = zx[:2] + zh[:2]
        gates = gate.forward(z_gates)
        k, r = gates[0], gates[1]
        z = zx[2] + r * zh[2]
        candidate = squash.forward(z)
        gap = states[0] - candidate

        def backward(d_states: States) -> tuple[Array, Array, list[Any]]:
            (dh,), dzx = d_states, np.empty_like(zh)
            kept = dh * k
            dzx[2] = dz = squash.backward(z, candidate, dh - kept)
            dzx[0], dzx[1] = dh * gap, dz * zh[2]  # for k and r
            dzx[:2] = gate.backward(z_gates, gates, dzx[:2])
            dzh = dzx.copy()
            dzh[2] *= r
            return dzx, dzh, [kept]

        return [candidate + k * gap], backward
