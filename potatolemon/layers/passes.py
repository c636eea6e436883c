"""Rewriting a model's nodes so that they give the same result sooner. Each pass may be left out."""

import copy
from collections import Counter
from typing import Any

from potatolemon import activations
from potatolemon.layers.base import Layer
from potatolemon.layers.nodes import Plan
from potatolemon.layers.pieces import InPieces
from potatolemon.layers.pooling import MaxPooling1D, MaxPooling2D
from potatolemon.layers.symbols import Node, Symbol
from potatolemon.layers.transposed import Transposed
from potatolemon.layers.windows import Windows
from potatolemon.support import nest, registry


def flattened(wiring: Any) -> Plan:
    """Put the nodes of each model inside in that model's place."""
    nodes: list[Node] = []

    def spell_out(wiring: Any, inputs: list[Symbol], inherited: dict[str, Any]) -> Any:
        def use(node: Node, inputs: Any, options: Any) -> Any:
            layer, options = node.layer, inherited | options
            if getattr(layer, "wired", False):
                given = layer.wiring.input_ports.split(inputs[0], "the inputs")
                return spell_out(layer.wiring, given, options)
            nodes.append(Node(layer, inputs, options, nest.mapped(Symbol.twin, node.outputs)))
            return nodes[-1].outputs

        return wiring.replayed(inputs, use)

    starts = list(wiring.starts)
    outputs = spell_out(wiring, starts, {})
    return Plan(starts, nodes, outputs)


def quickened(plan: Plan) -> Plan:
    # A rewrite changes a value on its way to one layer, so nothing else may read that value.
    readers = Counter(source for node in plan.nodes for source in node.sources)
    readers.update(nest.leaves(plan.outputs))
    only_reader = {n.inputs[0]: n for n in plan.nodes if n.simple and readers[n.inputs[0]] == 1}
    _relu_after_pooling(plan, only_reader)
    _crop(plan, only_reader)
    return InPieces(plan) if InPieces.suits(plan) else plan


def _with_activation(layer: Layer, activation: activations.Activation) -> Layer:
    twin = copy.copy(layer)  # which shares its variables
    vars(twin)["activation"] = activation
    return twin


def _relu_after_pooling(plan: Plan, only_reader: dict[Symbol, Node]) -> None:
    """ReLU keeps the order of its inputs, so it can wait until max pooling has left fewer."""
    for node in plan.nodes:
        after = only_reader.get(node.outputs) if node.simple else None
        if after is None or type(after.layer) not in (MaxPooling1D, MaxPooling2D):
            continue
        kinds = type(node.layer.activation), type(after.layer.activation)
        if kinds == (activations.ReLU, activations.Linear):
            node.layer = _with_activation(node.layer, activations.linear)
            after.layer = _with_activation(after.layer, activations.relu)


class _Crop(Layer):
    """Windows without padding drop what is left at the far edges, so it need not be computed."""

    built = True

    def __init__(self, windows: list[Windows]) -> None:
        self.stack = windows

    def call(self, x: Any) -> Any:
        sizes = x.shape[1:-1]
        for windows in self.stack:
            sizes = windows.positions(sizes)
        for windows in reversed(self.stack):
            sizes = windows.reach(sizes)
        return x if x.mask is not None else x[:, *map(slice, sizes)]


def _unpadded_windows(layer: Layer) -> Windows | None:
    # Those of a transposed convolution lie over its output.
    windows = None if isinstance(layer, Transposed) else getattr(layer, "windows", None)
    plain = registry.is_built_in(layer) and not isinstance(layer.activation, Layer)
    return windows if plain and isinstance(windows, Windows) and not windows.same else None


def _crop(plan: Plan, only_reader: dict[Symbol, Node]) -> None:
    for start in plan.inputs:
        stack, node = [], only_reader.get(start)
        while node and (windows := _unpadded_windows(node.layer)):
            stack.append(windows)
            node = only_reader.get(node.outputs)
        if len(stack) > 1:
            only_reader[start].inputs = (cropped := Symbol(None),)
            plan.nodes.insert(0, Node(_Crop(stack), (start,), {}, cropped))
