"""Making a model from layers, changing it, and looking inside it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from potatolemon import initializers
from potatolemon.data.features import shape_fits
from potatolemon.data.schema import Inlet, Schema
from potatolemon.data.targets import Task
from potatolemon.layers.activation import Activation, Softmax
from potatolemon.layers.base import Layer
from potatolemon.layers.joined import Joined, sole_readers, wants_floats
from potatolemon.layers.operations import Operation
from potatolemon.layers.symbols import Input, Symbol, batch_of
from potatolemon.layers.wiring import Chain, Fixed, Start, Wiring, give_name
from potatolemon.support import nest
from potatolemon.support.arguments import choice, hint, strict, whole


class Graph(Joined):
    """A model, less its training. It makes its layers' weights as soon as it knows their shapes."""

    unlisted = True
    _dtype_given = False

    def __init__(
        self,
        layers: Any = (),
        outputs: Any = None,
        *,
        inputs: Any = None,
        name: str | None = None,
        trainable: bool = True,
        seed: int | None = None,
        dtype: Any = None,
    ) -> None:
        if self.made_of_wiring:
            vars(self)["_arguments"] = (), {}  # the wiring says it all
        self.wiring = Chain(Symbol(None))
        self.name, self._dtype_given = name or "", dtype is not None
        dtype = np.dtype("float32" if dtype is None else dtype).name
        self.dtype = np.dtype(choice("dtype", dtype, ("float32", "float64")))
        self.reseed(initializers.any_seed() if seed is None else seed)
        self.schema = Schema()
        if outputs is not None or inputs is not None:
            self.adopt(Wiring(layers if inputs is None else inputs, outputs))
            tasks = tuple(map(_task_of, nest.leaves(self.wiring.outputs)))
            self.schema = replace(self.schema, tasks=tasks)
            self._take_dtype(self.wiring.starts)
            self.draw_weights(self.own_rng, self.dtype)
        elif not isinstance(layers, Iterable) or isinstance(layers, Symbol):
            raise TypeError(
                f"Expected a list of layers, or inputs and outputs; received {layers!r}."
            )
        else:
            layers = list(layers)
            taken = {getattr(layer, "name", "") for layer in layers}
            for layer in layers:
                self._add(layer, taken)
        if not trainable:
            self.trainable = False

    def reseed(self, seed: int) -> None:
        self.seed = whole("seed", seed, 0)
        self.own_rng = np.random.default_rng(self.seed)

    @property
    def made_of_wiring(self) -> bool:
        """False if a subclass's own constructor makes its layers."""
        return type(self).__init__ is Graph.__init__

    def adopt(self, wiring: Wiring) -> None:
        """Take a wiring whose inputs have their shapes."""
        self.wiring, self.built = wiring, True
        inlets = tuple(Inlet(symbol.shape[1:]) for symbol in wiring.starts)
        self.schema = Schema(inlets, ports=wiring.input_ports)
        self._note_edit()

    # Chains.

    def _shown(self) -> dict[str, Any]:
        return super()._shown() | ({"layers": list(self.layers)} if self.made_of_wiring else {})

    def add(self, layer: Any) -> None:
        """Put a layer, or a whole model, on the end of a chain."""
        self._add(layer, {one.name for one in self.wiring.layers})

    def _chain(self) -> Chain:
        if not isinstance(self.wiring, Chain):
            raise TypeError("Only a chain of layers has an end. Make a new Model(inputs, outputs).")
        return self.wiring

    def _add(self, layer: Any, taken: set[str]) -> None:
        chain = self._chain()
        if isinstance(layer, Input):
            if chain.layers or self.built:
                raise ValueError("An Input can only be the first thing in a model.")
            if not layer.raw:  # or else the next layer gives the shape
                self._take_dtype([layer])
                self.adopt(Chain(layer))
            return
        if not isinstance(layer, Layer):
            raise TypeError(f"Expected a layer such as Dense(8), or a model; received {layer!r}.")
        if any(inner is self for inner in layer.inventory.layers):
            raise ValueError("A model cannot contain itself.")
        if layer.inventory.encoders and (chain.layers or self.built):
            raise ValueError(
                f"{layer} takes raw data, so it must come first. An Input before it needs "
                "dtype='string' or dtype='table'."
            )
        declared = layer.input_shape
        if isinstance(layer, Graph) and len(layer.schema.inlets) > 1:
            raise ValueError(f"{layer} has several inputs. Use it in Model(inputs, outputs).")
        last = chain.outputs
        if declared and not (chain.layers or self.built):
            last = batch_of(declared)
        if last.shape is None:
            output = Symbol(None, ending=layer.ending(last.ending))
        else:
            if declared and not layer.built and not shape_fits(last.shape[1:], declared):
                raise ValueError(
                    f"{layer} declares input_shape={declared}, but gets {last.shape[1:]}."
                )
            output = layer.outline(last)
            if not isinstance(output, Symbol):
                raise ValueError(f"{layer} has several outputs. Use it in Model(inputs, outputs).")
            if last is not chain.outputs:
                self.adopt(chain := Chain(last))
            self._take_dtype(chain.starts, layer)
            layer.draw_weights(self.own_rng, self.dtype)
        give_name(layer, taken)
        chain.append(layer, output.twin())
        self._note_edit()
        # Labels belong to outputs: a model brings its own, and an activation keeps them.
        if not isinstance(layer, Activation | Softmax):
            tasks = layer.schema.tasks if isinstance(layer, Graph) else ()
            self.schema = replace(self.schema, tasks=tasks)

    def set_chain(self, layers: Iterable[Any], start: Symbol) -> None:
        """Become a chain of these layers, without drawing any weights."""
        self.wiring = chain = Chain(Symbol(None, start.dtype))
        for layer in layers:
            chain.append(layer, Symbol(None, ending=layer.ending(chain.outputs.ending)))
        if name := getattr(start, "name", None):
            chain.name_input(name)
        self._note_edit()
        if start.shape:
            self.outline(start)

    def pop(self) -> Any:
        """Take off the last layer, and forget the labels, which belonged to its outputs."""
        if not self._chain().layers:
            raise ValueError("The model has no layers to pop.")
        self.schema = replace(self.schema, tasks=())
        self._note_edit()
        return self._chain().pop()

    def _take_dtype(self, starts: Iterable[Symbol], first: Any = None) -> None:
        """Widen the model for an Input with more digits, unless those are ids for a layer."""
        for start in starts:
            takers = sole_readers(self.wiring.readers(start)) or ([first] if first else [])
            as_floats = start.dtype.kind == "f" or any(map(wants_floats, takers))
            if np.can_cast(start.dtype, self.dtype) or not as_floats:
                continue
            if not self._dtype_given:
                self.dtype = np.dtype(np.float64)
            elif start.dtype.kind == "f":
                raise ValueError(
                    f"The Input is {start.dtype}, but the model was given dtype='{self.dtype}', "
                    "which has fewer digits. Leave out one of the two."
                )

    # What users ask.

    @property
    def layers(self) -> list[Any]:
        """The layers directly inside. If the model was made from symbols, its inputs are too."""
        unique = {id(layer): layer for layer in Layer.sublayers(self)}  # in a subclass's attributes
        wired = [layer for layer in self.wiring.layers if not isinstance(layer, Operation)]
        return Fixed([*wired, *unique.values()])

    @strict
    def get_layer(self, name: str | None = None, index: int | None = None) -> Any:
        """Find a layer by its name or by its position."""
        layers = self.layers
        if (name is None) == (index is None):
            raise ValueError("Give get_layer a name or an index.")
        if index is not None:
            if not -len(layers) <= index < len(layers):
                raise ValueError(f"There is no layer {index}: the model has {len(layers)}.")
            return layers[index]
        found = {id(layer): layer for layer in layers if layer.name == name}
        if len(found) > 1:
            raise ValueError(f"{len(found)} layers are named {name!r}. Ask for one by its index.")
        if not found:
            raise ValueError(f"No layer is named {name!r}. {hint(name, (x.name for x in layers))}")
        return found.popitem()[1]

    def _symbols(self, symbols: Any) -> Any:
        if not (self.wired and self.built):
            raise ValueError("Only a model that starts with an Input has symbols for its values.")
        return nest.mapped(lambda symbol: symbol, symbols)  # in a new list or dict

    input = property(lambda self: self._symbols(self.wiring.inputs))
    output = property(lambda self: self._symbols(self.wiring.outputs))
    inputs = property(lambda self: nest.leaves(self.input))
    outputs = property(lambda self: nest.leaves(self.output))

    @property
    def input_shape(self) -> Any:  # type: ignore[override]
        """The shape of one example, once it is known. For several inputs, a list or a dict."""
        return self.schema.ports.join([one.shape for one in self.schema.inlets])

    @property
    def output_shape(self) -> Any:
        """The shape of one example's output, once it is known."""
        outputs = self.outline(self.input_symbols()) if self.built else None
        return outputs if outputs is None else nest.mapped(lambda one: one.shape[1:], outputs)

    @property
    def columns(self) -> Any:  # type: ignore[override]
        """The names of the features, in order, if the model or its first layer has seen a frame."""
        return self.schema.ports.join([one.columns for one in self.inlets()])

    @property
    def trainable(self) -> bool:
        """Set this to `False` to freeze every layer inside."""
        inside = [x.trainable for x in self.layers if not isinstance(x, Start)]
        return any(inside) if inside and not self.declared else vars(self).get("trainable", True)

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        """`Owner.__setattr__` passes it on."""


def _task_of(output: Symbol) -> Task:
    """An output that comes straight from a trained model keeps that model's labels."""
    if output.node is None or not isinstance(output.node.layer, Graph):
        return Task()
    position = [id(one) for one in nest.leaves(output.node.outputs)].index(id(output))
    return output.node.layer.schema.task_of(position)
