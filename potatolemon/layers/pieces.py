"""A heavy model on all cores: the batch is cut into pieces, each with a tape of its own.

Pieces also stay in the processor's cache, where a whole batch of images does not. To the tape
outside, all of them together are one step.
"""

import contextlib
import functools
import math
import threading
from dataclasses import replace
from typing import Any

import numpy as np

from potatolemon.autodiff.following import Slices
from potatolemon.autodiff.several import record_several
from potatolemon.autodiff.tape import GradientTape, Tracked, backpropagate
from potatolemon.autodiff.thread import this_thread, thread_state
from potatolemon.layers.calling import as_symbols
from potatolemon.layers.context import Context, Gradients
from potatolemon.layers.nodes import Plan, run_nodes
from potatolemon.layers.normalization import BatchNormalization
from potatolemon.layers.symbols import Node
from potatolemon.support import nest, parallel, registry
from potatolemon.support.shortcuts import REAL

_PIECE = 1 << 20  # values in a piece: with smaller ones, threads queue for Python's lock
_FEWEST_COMPILED = 4_000  # values that are worth two pieces, where there is no such lock
_FEWEST_ROWS = 8
_MOST_PIECES = 32


class _SharedChance:
    """A piece's rows of the random numbers that the whole batch would have drawn."""

    def __init__(self, shared: tuple[Any, int, list[Any], Any], rows: slice) -> None:
        self.shared, self.rows, self.count = shared, rows, 0

    def random(self, shape: Any, dtype: Any) -> Any:
        rng, batch, drawn, lock = self.shared
        with lock:
            if self.count == len(drawn):
                each = math.prod(shape) // (self.rows.stop - self.rows.start)
                drawn.append(rng.random((batch, each), dtype=dtype))
        self.count += 1
        return drawn[self.count - 1][self.rows].reshape(shape)


class _Piece:
    def __init__(self, values: dict[Any, Tracked], context: Context) -> None:
        self.values, self.context = values, context
        self.steps: list[Any] = []  # a list for each stretch between batch normalizations

    def run(self, nodes: list[Node], needed: Any = ()) -> None:
        with thread_state(tapes=(), context=self.context), GradientTape() as tape:
            run_nodes(nodes, self.values)
            for symbol in needed:  # an activation is lazy, and would later run on one thread
                self.values[symbol].value  # noqa: B018
        self.steps.append(tape.steps)


def _part(value: Any, watched: bool, mask: Any = None) -> Tracked:
    part = Tracked(value)
    part.watched, part.mask = watched, mask
    return part


def _rows_of(x: Tracked, rows: slice) -> Tracked:
    return _part(x.value[rows], x.watched, None if x.mask is None else x.mask[rows])


def _dense(gradient: Any) -> Any:
    return gradient.total() if type(gradient) is Slices else gradient


def _add(gradients: dict[Any, Any], key: Any, gradient: Any) -> None:
    if gradient is not None:
        gradients[key] = gradients[key] + gradient if key in gradients else gradient


class InPieces(Plan):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.inputs, plan.nodes, plan.outputs)
        used = (one for node in self.nodes for one in node.layer.inventory.trainable)
        self.variables = list(dict.fromkeys(used))
        self.cuts: dict[Any, list[slice]] = {}

    @staticmethod
    def suits(plan: Plan) -> bool:
        """A user's own layer might compare rows, so it must see whole batches."""
        inside = [layer for node in plan.nodes for layer in node.layer.inventory.layers]
        alone = [node.layer for node in plan.nodes if type(node.layer) is BatchNormalization]
        nested = sum(type(layer) is BatchNormalization for layer in inside) > len(alone)
        own = not all(map(registry.is_built_in, inside))
        return (
            any(x.heavy for x in inside)
            and all(n.layer.keeps_rows_apart(n) for n in plan.nodes)
            and not (own or nested)
        )

    def cut(self, inputs: list[Any]) -> list[slice]:
        """Cut a batch by its shape alone, so that every machine adds up the same pieces."""
        key = tuple(x.shape for x in inputs)
        fewest = _PIECE // 2 if type(inputs[0].value) in REAL else _FEWEST_COMPILED
        if key not in self.cuts:
            rows, symbols, width = key[0][0], dict(zip(self.inputs, as_symbols(inputs))), 0
            for node in self.nodes:
                outputs, inside = node.layer.survey(*node.arguments(symbols))
                symbols.update(zip(nest.leaves(node.outputs), nest.leaves(outputs)))
                width += inside
            values = rows * width + sum(x.size for x in inputs)
            wanted = max(values // _PIECE, 2 if values > fewest else 1)
            # Each piece has gradients of its own for all the weights, which it must outweigh.
            worthwhile = max(2, values // (2 * sum(one.size for one in self.variables) or 2))
            possible = rows // min(_FEWEST_ROWS, max(2, rows // 2))
            count = max(1, min(wanted, worthwhile, possible, _MOST_PIECES))
            # A power of two shares out evenly among cores.
            self.cuts[key] = parallel.cut(rows, 1 << (count.bit_length() - 1))
        return self.cuts[key]

    def run(self, inputs: list[Any]) -> Any:
        context, tapes = this_thread.context, this_thread.tapes
        ordinary = tapes and context.training is not None and not this_thread.tracing
        if not (ordinary and len(cuts := self.cut(inputs)) > 1):
            return super().run(inputs)
        shared: Any = context.rng, len(inputs[0]), [], threading.Lock()
        starts = [[_rows_of(x, rows) for x in inputs] for rows in cuts]
        pieces = [
            _Piece(dict(zip(self.inputs, own)), replace(context, rng=_SharedChance(shared, rows)))
            for own, rows in zip(starts, cuts)
        ]
        # While a step is recorded, the recorder stands in for the threads and notes the pieces.
        first = inputs[0].value
        recorder = getattr(first, "notes", None) or getattr(first, "recording", None)
        team_up = functools.partial(contextlib.nullcontext, recorder) if recorder else parallel.team
        with team_up() as team:
            joints = self._forward(pieces, context, team)
        # The last activation is left for outside, where a loss can take its logits.
        outputs = [[piece.values[one] for piece in pieces] for one in nest.leaves(self.outputs)]
        ends = [[part.logits if part.activation else part for part in parts] for parts in outputs]
        for piece in pieces:
            piece.values.clear()

        def backward(d_outputs: list[Any]) -> list[Any]:
            gradients: list[dict[Any, Any]] = [{} for _ in pieces]
            for parts, d_output in zip(ends, d_outputs):
                for own, part, rows in zip(gradients, parts, cuts):
                    _add(own, part, None if d_output is None else d_output[rows])
            again = len(tapes) > 1 or tapes[0].persistent
            with team_up() as team:
                self._backward(pieces, joints, gradients, again, team)
            found = [
                [_dense(own.get(x)) for own, x in zip(gradients, parts)] for parts in zip(*starts)
            ]
            d_inputs = [None if parts[0] is None else np.concatenate(parts) for parts in found]
            sums = ([_dense(own[v]) for own in gradients if v in own] for v in self.variables)
            return d_inputs + [functools.reduce(np.add, parts) if parts else None for parts in sums]

        values = [np.concatenate([part.value for part in parts]) for parts in ends]
        results = record_several(values, [*inputs, *self.variables], backward)
        for i, parts in enumerate(outputs):
            if parts[0].mask is not None:
                results[i].mask = np.concatenate([part.mask for part in parts])
            results[i] = parts[0].activation(results[i]) if parts[0].activation else results[i]
        return nest.refilled(self.outputs, results)

    def _forward(self, pieces: list[_Piece], context: Context, team: Any) -> list[Any]:
        """Batch normalization needs all the pieces at once. Elsewhere, each runs alone."""
        joints, start = [], 0
        for i, node in enumerate(self.nodes):
            if type(node.layer) is BatchNormalization:
                run = functools.partial(_Piece.run, nodes=self.nodes[start:i], needed=node.inputs)
                team.map(run, pieces)
                xs = [piece.values[node.inputs[0]] for piece in pieces]
                if xs[0].mask is not None:
                    node.layer.refuse_mask()
                values = [x.value.astype(context.dtype, copy=False) for x in xs]
                own = replace(context, training=node.options.get("training", context.training))
                values, backward = node.layer.forward_in_pieces(values, own, team.map)
                zs = [_part(z, xs[0].watched or node.layer.trainable) for z in values]
                for piece, z in zip(pieces, zs):
                    piece.values[node.outputs] = z
                joints.append((node.layer, xs, zs, backward))
                start = i + 1
        team.map(functools.partial(_Piece.run, nodes=self.nodes[start:]), pieces)
        return joints

    def _backward(
        self, pieces: list[_Piece], joints: list[Any], gradients: list[Any], again: bool, team: Any
    ) -> None:
        """Walk each piece's tape, and meet at each batch normalization, which is a `joint`."""
        for i, joint in reversed(list(enumerate([None, *joints]))):
            stretches = [piece.steps[i][:] if again else piece.steps[i] for piece in pieces]
            team.map(backpropagate, stretches, gradients)
            if joint is None:
                break
            (layer, xs, zs, backward), places = joint, Gradients()
            if zs[0] in gradients[0] and zs[0].watched:
                dzs = [_dense(own.pop(z)) for own, z in zip(gradients, zs)]
                dxs = backward(dzs, places, team.map)
                for own, x, dx in zip(gradients, xs, dxs):
                    _add(own, x, dx)
                for name, gradient in places.items():
                    _add(gradients[0], layer.declared[name], gradient)
