"""Layers joined into one: the part of a model that knows nothing of training."""

import copy
import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from potatolemon import initializers
from potatolemon.autodiff.following import this_thread
from potatolemon.autodiff.variable import Variable
from potatolemon.data.features import shape_fits
from potatolemon.data.ports import Ports
from potatolemon.data.schema import Inlet, Schema
from potatolemon.data.targets import Task
from potatolemon.layers import passes
from potatolemon.layers.activation import Activation, Softmax
from potatolemon.layers.base import Layer
from potatolemon.layers.nodes import Plan
from potatolemon.layers.operations import Operation
from potatolemon.layers.symbols import Input, Node, Symbol
from potatolemon.layers.wiring import Chain, Fixed, Start, Wiring, give_name
from potatolemon.support import nest
from potatolemon.support.arguments import choice, hint, strict, whole
from potatolemon.support.lookalike import Options


class Graph(Layer):
    """It makes its layers' weights as soon as it knows their shapes."""

    unlisted = True
    wiring: Wiring
    wired = True  # False if a subclass writes `call`
    _dtype_given = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if unused := vars(cls).keys() & {"forward", "__call__"}:
            raise TypeError(
                f"A model's {unused.pop()} would not be used. Write call(self, inputs)."
            )
        cls.wired = cls.call is Graph.call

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

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "schema":  # another model made from these nodes needs the same columns
            for start, inlet in zip(self.wiring.starts, value.inlets):
                for node in self.wiring.readers(start) if inlet.columns else ():
                    node.columns[start] = inlet.columns

    def reseed(self, seed: int) -> None:
        self.seed = whole("seed", seed, 0)
        self.own_rng = np.random.default_rng(self.seed)

    @property
    def made_of_wiring(self) -> bool:
        """False if a subclass's own constructor makes its layers."""
        return type(self).__init__ is Graph.__init__

    def adopt(self, wiring: Wiring) -> None:
        self.wiring, self.built = wiring, True
        inlets = tuple(Inlet(symbol.shape[1:]) for symbol in wiring.starts)
        self.schema = Schema(inlets, ports=wiring.input_ports)
        Variable.edits += 1

    def sublayers(self) -> list[Any]:
        if "wiring" not in vars(self):
            raise TypeError(f"{type(self).__name__}.__init__ must first call super().__init__().")
        return [*self.wiring.layers, *super().sublayers()]

    def call(self, inputs: Any) -> Any:
        return self.plan.run(self.wiring.input_ports.split(inputs, "the inputs"))

    @property
    def plan(self) -> Plan:
        notes, key = self.inventory.notes, this_thread.tracing  # a trace wants the plain nodes
        if key not in notes:
            notes[key] = self.flat_plan() if key else passes.quickened(self.flat_plan())
        plan: Plan = notes[key]
        return plan

    def flat_plan(self) -> Plan:
        """The nodes as they were wired, with those of models inside spelt out."""
        if not self.wiring.layers:
            raise ValueError("The model has no layers. Add one, or write its call method.")
        return passes.flattened(self.wiring)

    # Chains.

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
            self._take_dtype([layer])
            self.adopt(Chain(layer))
            return
        if not isinstance(layer, Layer):
            raise TypeError(f"Expected a layer such as Dense(8), or a model; received {layer!r}.")
        if any(inner is self for inner in layer.inventory.layers):
            raise ValueError("A model cannot contain itself.")
        declared = layer.input_shape
        if isinstance(layer, Graph) and len(layer.schema.inlets) > 1:
            raise ValueError(f"{layer} has several inputs. Use it in Model(inputs, outputs).")
        last = chain.outputs
        if declared and not (chain.layers or self.built):
            last = Symbol((None, *declared))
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
        Variable.edits += 1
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
        Variable.edits += 1
        if start.shape:
            self.outline(start)

    def pop(self) -> Any:
        """Take off the last layer, and forget the labels, which belonged to its outputs."""
        if not self._chain().layers:
            raise ValueError("The model has no layers to pop.")
        self.schema = replace(self.schema, tasks=())
        Variable.edits += 1
        return self._chain().pop()

    def _take_dtype(self, starts: Iterable[Symbol], first: Any = None) -> None:
        """Widen the model for an Input with more digits, unless those are ids for a layer."""
        for start in starts:
            takers = _takers(self.wiring.readers(start)) or ([first] if first else [])
            as_floats = start.dtype.kind == "f" or any(map(_wants_floats, takers))
            if np.can_cast(start.dtype, self.dtype) or not as_floats:
                continue
            if not self._dtype_given:
                self.dtype = np.dtype(np.float64)
            elif start.dtype.kind == "f":
                raise ValueError(
                    f"The Input is {start.dtype}, but the model was given dtype='{self.dtype}', "
                    "which has fewer digits. Leave out one of the two."
                )

    # Shapes.

    def ending(self, before: Any) -> Any:
        return getattr(self.wiring.outputs, "ending", None) if self.wired else None

    def survey_anew(self, inputs: tuple[Any, ...], options: Options) -> tuple[Any, int]:
        if not self.wired:
            return super().survey_anew(inputs, options)
        if len(inputs) != 1 or options:
            raise TypeError(f"{self} takes its inputs as one argument: an array, a list or a dict.")
        widths = []

        def survey(node: Any, inputs: Any, options: Options) -> Any:
            outputs, width = node.layer.survey(inputs, options)
            widths.append(width)
            if isinstance(node.outputs, Symbol) and node.outputs.shape is None:
                node.outputs.shape, node.outputs.ending = outputs.shape, outputs.ending
            return outputs

        given = self.wiring.input_ports.split(inputs[0], "the inputs")
        outputs = self.wiring.replayed(given, survey)
        if not self.built:
            self.wiring.inputs.shape = given[0].shape
            self._is_built(inputs, {})
        return outputs, sum(widths)

    def _is_built(self, inputs: tuple[Any, ...], options: Options) -> None:
        super()._is_built(inputs, options)
        if inputs and self.schema.inlets[0].shape is None:
            shapes = [one.shape[1:] for one in nest.leaves(inputs[0]) if isinstance(one, Symbol)]
            columns = self.schema.inlets[0].columns if len(shapes) == 1 else None
            inlets = tuple(Inlet(shape, columns) for shape in shapes)
            ports = self.wiring.input_ports if self.wired else Ports.like(inputs[0])
            self.schema = replace(self.schema, inlets=inlets, ports=ports)

    def build(self, input_shape: Any) -> None:
        """Make the weights. As in Keras, this shape starts with the batch: `(None, 4)`."""

    def build_for(self, *inputs: Any, **options: Any) -> None:
        if self.wired:
            self.outline(*inputs, **options)
        else:
            super().build_for(*inputs, **options)

    def build_directly(self, *inputs: Any, **options: Any) -> None:
        self.trial().outline(*inputs, **options)  # so that an error comes before any weight is made
        self.outline(*inputs, **options)
        self.draw_weights(self.own_rng, self.dtype)

    def trial(self) -> Any:
        """Return a model on which shapes can be tried without building this one for them."""
        if self.built:
            return self
        built = [layer for layer in self.inventory.layers if layer.built]
        return copy.deepcopy(self, {id(one): one for one in (*built, *self.inventory.variables)})

    # What users ask.

    @property
    def layers(self) -> list[Any]:
        """The layers directly inside. If the model was made from symbols, its inputs are too."""
        unique = {id(layer): layer for layer in super().sublayers()}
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
        return nest.mapped(lambda symbol: symbol, symbols)

    input = property(lambda self: self._symbols(self.wiring.inputs))
    output = property(lambda self: self._symbols(self.wiring.outputs))
    inputs = property(lambda self: nest.leaves(self.input))
    outputs = property(lambda self: nest.leaves(self.output))

    def input_symbols(self) -> Any:
        ports = self.schema.ports or Ports()
        starts = self.wiring.starts if self.wired else nest.leaves(self.built_for[0][0])
        shapes = ((None, *(inlet.shape or ())) for inlet in self.schema.inlets)
        return ports.join([Symbol(shape, one.dtype) for shape, one in zip(shapes, starts)])

    def ports_of(self, outputs: Any) -> Ports:
        """Name the outputs. For a subclass, only what its `call` gave can show them."""
        return self.wiring.output_ports if self.wired else Ports.like(outputs, stem="output")

    @property
    def input_shape(self) -> Any:  # type: ignore[override]
        """The shape of one example, once it is known. For several inputs, a list or a dict."""
        return (self.schema.ports or Ports()).join([one.shape for one in self.schema.inlets])

    @property
    def output_shape(self) -> Any:
        """The shape of one example's output, once it is known."""
        outputs = self.outline(self.input_symbols()) if self.built else None
        return outputs if outputs is None else nest.mapped(lambda one: one.shape[1:], outputs)

    @property
    def columns(self) -> Any:  # type: ignore[override]
        """The names of the features, in order, if the model or its first layer has seen a frame."""
        return (self.schema.ports or Ports()).join([one.columns for one in self.inlets()])

    def schema_for_reading(self) -> Schema:
        takes_any = not (self.built or (self.wired and self.wiring.layers))
        return Schema(self.inlets(), self.schema.tasks, None if takes_any else self.schema.ports)

    def inlets(self) -> tuple[Inlet, ...]:
        """Return the schema's inputs, with what the layers that take them know."""
        notes = self.inventory.notes
        if "readers" not in notes:
            notes["has ids"] = any(layer.takes_ids for layer in self.inventory.layers)
            readers = ((start, self.wiring.readers(start)) for start in self.wiring.starts)
            notes["readers"] = [(start, nodes, _takers(nodes)) for start, nodes in readers]
        inlets = []
        starts = itertools.cycle(notes["readers"])  # a subclass has one start for all its inputs
        for inlet, (start, nodes, layers) in zip(self.schema.inlets, starts):
            may_be_ids = notes["has ids"] or start.dtype.kind in "iu"
            known = [inlet.columns, *(one.columns for one in layers)]
            known += [node.columns.get(start) for node in nodes]
            columns = next(filter(None, known), None)
            keeps_integers = may_be_ids and not any(map(_wants_floats, layers))
            inlets.append(Inlet(inlet.shape, columns, keeps_integers))
        return tuple(inlets)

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


def _takers(readers: list[Node]) -> list[Any]:
    """List the layers, but no model with several inputs: what it knows is not about one."""
    return [n.layer for n in readers if not isinstance(n.layer, Graph) or len(n.sources) == 1]


def _wants_floats(layer: Any) -> bool:
    if getattr(layer, "wired", False) and layer.wiring.nodes:
        return _wants_floats(layer.wiring.nodes[0].layer)
    return bool(layer.by_hand and not layer.takes_ids)
