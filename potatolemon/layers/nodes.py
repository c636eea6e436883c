"""A model at work: a list of layers, each with the names of its inputs and of its output."""

from typing import Any

from potatolemon.layers.symbols import Node, Symbol
from potatolemon.support import nest


class Plan:
    """The nodes in an order in which they can run. In a chain, each takes the one before."""

    def __init__(self, inputs: list[Symbol], nodes: list[Node], outputs: Any) -> None:
        self.inputs, self.nodes, self.outputs = inputs, nodes, outputs

    def run(self, inputs: list[Any]) -> Any:
        values = dict(zip(self.inputs, inputs))
        run_nodes(self.nodes, values)
        return nest.mapped(values.__getitem__, self.outputs)


def run_nodes(nodes: list[Node], values: dict[Symbol, Any]) -> None:
    for node in nodes:
        if node.simple:
            values[node.outputs] = node.layer.call(values[node.inputs[0]])
        else:  # several inputs or outputs, or settings for this call
            inputs, options = node.arguments(values)
            results = node.layer(*inputs, **options)
            values.update(zip(nest.leaves(node.outputs), nest.leaves(results), strict=True))
