"""How a model's layers are joined: found by walking back from its outputs to its inputs."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from potatolemon.data.ports import Ports
from potatolemon.layers.base import Layer
from potatolemon.layers.symbols import Input, Node, Symbol
from potatolemon.support import nest, registry


class Start(Layer):
    """An input's place in `model.layers`, where Keras lists it too."""

    stem, unlisted = "input_layer", True


def _start_node(symbol: Symbol) -> Node:
    layer = Start(name=getattr(symbol, "name", None))
    vars(layer).update(built=True, uses=(Node(layer, (symbol,), {}, symbol),))
    return Node(layer, (), {}, symbol)


def unused_name(stem: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    return next(n for i in itertools.count() if (n := f"{stem}_{i}" if i else stem) not in taken)


def give_name(layer: Any, taken: set[str]) -> None:
    stem = getattr(layer, "stem", None) or registry.snake_case(type(layer).__name__)
    layer.name = layer.name or unused_name(stem, taken)
    taken.add(layer.name)


class Wiring:
    """`inputs` and `outputs` are each one symbol, or a list or dict of them."""

    def __init__(self, inputs: Any, outputs: Any) -> None:
        self.nodes: list[Node] = []  # first, so that copying goes forwards and needs no deep stack
        inputs = nest.mapped(_encoded, inputs)
        self.inputs, self.outputs = _flat(inputs, "inputs"), _flat(outputs, "outputs")
        starts = nest.leaves(self.inputs)
        self.starts = {symbol: _start_node(symbol) for symbol in starts}
        if len(self.starts) < len(starts):
            raise ValueError("The same Input is listed twice.")
        every, met = self._walk()
        self.nodes += [node for node in every if node.inputs or node.options]
        self.layers = self._in_keras_order(every, met)
        taken, reached = {layer.name for layer in self.layers}, set(every)
        for node in self.all_nodes():
            give_name(node.layer, taken)
        for node in self.starts.values():
            if node not in reached:
                raise ValueError(
                    f"The input {node.layer.name!r} reaches no output. Use it, or drop it."
                )
        uses = Counter(id(node.layer) for node in self.nodes)
        for layer in self.layers:
            vars(layer)["used_twice"] = vars(layer).get("used_twice") or uses[id(layer)] > 1
        self.input_ports, self.output_ports = self._ports(self.inputs), self._ports(self.outputs)

    def all_nodes(self) -> list[Node]:
        return [*self.starts.values(), *self.nodes]

    def producer(self, symbol: Symbol) -> Node:
        node = self.starts.get(symbol) or symbol.node
        if node is None:
            name = getattr(symbol, "name", None)
            raise ValueError(
                f"The outputs depend on an Input{f' named {name!r}' if name else ''} of shape "
                f"{symbol.shape and symbol.shape[1:]}, which is not among the model's inputs. "
                "(A raw Input can feed only one layer.)"
            )
        return node

    def _walk(self) -> tuple[list[Node], list[Node]]:
        """List the nodes with each after its sources, and in the order in which they were met."""
        finished: list[Node] = []
        met: dict[Node, None] = {}
        waiting = [(self.producer(one), False) for one in reversed(_by_alphabet(self.outputs))]
        while waiting:
            node, sources_done = waiting.pop()
            if sources_done:
                finished.append(node)
            elif node not in met:
                met[node] = None
                waiting.append((node, True))
                sources = _by_alphabet((node.inputs, node.options))
                waiting += [(self.producer(one), False) for one in reversed(sources)]
        return finished, list(met)

    def _in_keras_order(self, nodes: list[Node], met: list[Node]) -> list[Any]:
        """Farthest from the outputs first, so that lists of weights can move between the two."""
        depths: Counter[Any] = Counter()  # of nodes, and of layers by their id
        for node in reversed(nodes):
            depth = max(depths[node], depths[id(node.layer)])
            depths[node] = depths[id(node.layer)] = depth
            for source in map(self.producer, node.sources):
                depths[source] = max(depths[source], depth + 1)
        layers = {id(node.layer): node.layer for node in met}
        return sorted(layers.values(), key=lambda layer: -depths[id(layer)])

    def _ports(self, symbols: Any) -> Ports:
        names: list[str] = []
        for symbol in nest.leaves(symbols):
            names.append(unused_name(self.producer(symbol).layer.name, names))
        return Ports.like(symbols, names)

    def replayed(self, inputs: Any, use: Callable[[Node, Any, Any], Any]) -> Any:
        """Go through the nodes with other values, which `use(node, inputs, options)` gives."""
        values = dict(zip(self.starts, inputs))
        for node in self.nodes:
            results = use(node, *node.arguments(values))
            values.update(zip(nest.leaves(node.outputs), nest.leaves(results), strict=True))
        return nest.mapped(values.__getitem__, self.outputs)

    def leading_to(self, layer: Any) -> "Wiring":
        """Return the part that computes a layer's output, with only the inputs that it needs."""
        uses = [node for node in self.all_nodes() if node.layer is layer]
        if len(uses) > 1:
            raise ValueError(f"{layer} is used {len(uses)} times, so it has no single output.")
        needed = set(nest.leaves(uses[0].outputs))
        for node in reversed(self.nodes):
            if needed.intersection(nest.leaves(node.outputs)):
                needed.update(node.sources)
        inputs = {n: one for n, one in zip(self.input_ports.names, self.starts) if one in needed}
        by_name = isinstance(self.inputs, dict)
        return Wiring(inputs if by_name else list(inputs.values()), uses[0].outputs)

    def readers(self, symbol: Symbol) -> list[Node]:
        return [node for node in self.nodes if any(one is symbol for one in node.sources)]

    def fresh_inputs(self) -> list[Symbol]:
        return [
            Input(one.shape[1:], dtype=one.dtype, name=node.layer.name) if one.shape else one
            for one, node in self.starts.items()
        ]


class Chain(Wiring):
    """Each layer takes the one before. Layers can be added, and the shapes may come later."""

    def __init__(self, start: Symbol) -> None:
        super().__init__(start, start)
        self.layers = []

    def append(self, layer: Any, output: Symbol) -> None:
        twice_elsewhere = bool(layer.uses and vars(layer).get("used_twice"))
        vars(layer)["used_twice"] = twice_elsewhere or any(layer is one for one in self.layers)
        self.outputs = layer.use((self.outputs,), {}, output)
        self.nodes.append(self.outputs.node)
        self.layers.append(layer)
        self.output_ports = self._ports(self.outputs)

    def name_input(self, name: str) -> None:
        self.starts[self.inputs].layer.name = name
        self.input_ports = self._ports(self.inputs)

    def pop(self) -> Any:
        node, layer = self.nodes.pop(), self.layers.pop()
        vars(layer)["uses"] = tuple(use for use in layer.uses if use is not node)
        self.outputs = node.inputs[0]
        self.output_ports = self._ports(self.outputs)
        return layer


def _encoded(start: Any) -> Any:
    return start.encoded if isinstance(start, Input) and start.encoded is not None else start


def _by_alphabet(values: Any) -> list[Symbol]:
    """List the symbols as Keras does, which sorts dicts. The order of the weights depends on it."""
    if isinstance(values, dict):
        values = [values[key] for key in sorted(values)]
    if isinstance(values, list | tuple):
        return [symbol for item in values for symbol in _by_alphabet(item)]
    return [values] if isinstance(values, Symbol) else []


def _flat(symbols: Any, what: str) -> Any:
    items = symbols.values() if isinstance(symbols, dict) else symbols
    listed = list(items) if isinstance(symbols, list | tuple | dict) else [symbols]
    if not listed or not all(isinstance(one, Symbol) for one in listed):
        raise TypeError(
            f"A model's {what} must be a symbol, or a list or dict of them: what Input gives, or "
            f"what a layer gives when called on one. Received {symbols!r}."
        )
    if isinstance(symbols, dict):
        return dict(symbols)
    return listed if len(listed) > 1 else listed[0]


class Fixed(list[Any]):
    """`model.layers`, a change to which the model would not notice."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "model.layers cannot be changed in place. Use model.pop() and model.add(layer), or "
            "make a new Model from the layers."
        )

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)
