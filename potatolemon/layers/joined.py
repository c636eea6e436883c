"""Layers joined into one: running them, finding their shapes, and what their inputs must be."""

import copy
import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from potatolemon.autodiff.thread import this_thread
from potatolemon.data.ports import Ports
from potatolemon.data.schema import Inlet, Schema
from potatolemon.layers import passes
from potatolemon.layers.base import Layer
from potatolemon.layers.masking import require_padding
from potatolemon.layers.neurons import Neurons
from potatolemon.layers.nodes import Plan
from potatolemon.layers.symbols import Node, Symbol
from potatolemon.layers.wiring import Wiring
from potatolemon.support import nest
from potatolemon.support.lookalike import Options


class Joined(Layer):
    """The part of `Model` that makes it a layer."""

    unlisted = True
    wiring: Wiring
    wired = True  # False if a subclass writes `call`
    schema: Schema
    own_rng: np.random.Generator
    dtype: np.dtype[Any]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if unused := vars(cls).keys() & {"forward", "__call__"}:
            raise TypeError(
                f"A model's {unused.pop()} would not be used. Write call(self, inputs)."
            )
        cls.wired = cls.call is Joined.call

    @property
    def has_call(self) -> bool:
        """False with no wired layers and no `call`, as in a GAN that has only a `train_step`."""
        return not self.wired or bool(self.wiring.layers)

    @property
    def reads_sequences(self) -> bool:
        return not self.built and any(layer.handles_masks for layer in self.inventory.layers)

    def sublayers(self) -> list[Any]:
        if "wiring" not in vars(self):
            raise TypeError(f"{type(self).__name__}.__init__ must first call super().__init__().")
        return [*self.wiring.layers, *super().sublayers()]

    def call(self, inputs: Any) -> Any:
        return self.plan.run(self.wiring.input_ports.split(inputs, "the inputs"))

    @property
    def plan(self) -> Plan:
        """The nodes to run. They are rewritten for speed, except while shapes are being traced."""
        notes, tracing = self.inventory.notes, this_thread.tracing
        if tracing not in notes:
            notes[tracing] = self.flat_plan() if tracing else passes.quickened(self.flat_plan())
        plan: Plan = notes[tracing]
        return plan

    def flat_plan(self) -> Plan:
        """The nodes as they were wired, with those of models inside spelt out."""
        if not self.wiring.layers:
            raise ValueError("The model has no layers. Add one, or write its call method.")
        plan = passes.flattened(self.wiring)
        if self.built:
            require_padding(plan.nodes)
        return plan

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
                node.outputs.masked(outputs.masked_axes)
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

    def input_symbols(self) -> Any:
        starts = self.wiring.starts if self.wired else nest.leaves(self.built_for[0][0])
        shapes = ((None, *(inlet.shape or ())) for inlet in self.schema.inlets)
        symbols = [Symbol(shape, start.dtype) for shape, start in zip(shapes, starts)]
        return self.schema.ports.join(symbols)

    def ports_of(self, outputs: Any) -> Ports:
        """Name the outputs. For a subclass, only what its `call` gave can show them."""
        return self.wiring.output_ports if self.wired else Ports.like(outputs, stem="output")

    # Inputs.

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "schema":  # another model made from these nodes needs the same columns
            for start, inlet in zip(self.wiring.starts, value.inlets):
                for node in self.wiring.readers(start) if inlet.columns else ():
                    node.columns[start] = inlet.columns

    def schema_for_reading(self) -> Schema:
        if self.built or (self.wired and self.has_call) or self.inventory.encoders:
            return replace(self.schema, inlets=self.inlets())
        return Schema(self.inlets(), self.schema.tasks, takes_any=True)

    def inlets(self) -> tuple[Inlet, ...]:
        """Return the schema's inputs, with what the layers that take them know."""
        notes = self.inventory.notes
        if "readers" not in notes:
            notes["has ids"] = any(layer.takes_ids for layer in self.inventory.layers)
            readers = ((start, self.wiring.readers(start)) for start in self.wiring.starts)
            notes["readers"] = [(start, nodes, sole_readers(nodes)) for start, nodes in readers]
        if self.inventory.encoders and "encoders" not in notes:
            notes["encoders"] = self._encoders()
        inlets = []
        starts = itertools.cycle(notes["readers"])  # a subclass has one start for all its inputs
        for inlet, (start, nodes, layers) in zip(self.schema.inlets, starts):
            if encoder := notes.get("encoders", {}).get(start):
                inlets.append(Inlet(encoder.input_shape, encoder.columns, encoder=encoder))
                continue
            may_be_ids = notes["has ids"] or start.dtype.kind in "iu"
            known = [inlet.columns, *(one.columns for one in layers)]
            known += [node.columns.get(start) for node in nodes]
            columns = next(filter(None, known), None)
            keeps_integers = may_be_ids and not any(map(wants_floats, layers))
            inlets.append(Inlet(inlet.shape, columns, keeps_integers))
        return tuple(inlets)

    def _encoders(self) -> dict[Symbol, Any]:
        """Find the vectorization layer that each raw input goes to."""
        starts, found = list(self.wiring.starts), {}
        nodes = passes.flattened(self.wiring).nodes if self.wired else []
        uses = [(n.layer, n.sources) for n in nodes] or [(self, starts * len(self.schema.inlets))]
        for layer, sources in uses:
            if held := layer.inventory.encoders:
                readers = [other for other, its in uses if set(its) & set(sources)]
                if len(held + sources + readers) > 3 or sources[0] not in set(starts):
                    raise ValueError(
                        f"{held[0]} takes raw data, so it needs an input of the model to itself. "
                        "For several inputs, use Model(inputs, outputs)."
                    )
                found[sources[0]] = held[0]
        ids = {n.outputs for n in nodes if n.layer.encodes and n.layer.takes_ids}
        for node in nodes:
            if isinstance(node.layer, Neurons) and ids.intersection(node.sources):
                raise ValueError(
                    f"{node.layer} would take the tokens' ids for quantities. Put an Embedding "
                    "before it, or give TextVectorization output_mode='multi_hot'."
                )
        return found

    def rely_on_encoders(self) -> None:
        for encoder in self.inventory.encoders:
            vars(encoder)["relied_on"] = True


def sole_readers(readers: list[Node]) -> list[Any]:
    """List the nodes' layers, less any model with several inputs, which speaks for them all."""
    return [n.layer for n in readers if not isinstance(n.layer, Joined) or len(n.sources) == 1]


def wants_floats(layer: Any) -> bool:
    if getattr(layer, "wired", False) and layer.wiring.nodes:
        return wants_floats(layer.wiring.nodes[0].layer)
    return bool(layer.by_hand and not layer.takes_ids)
