"""Calling a layer from outside any model: on symbols to wire it in, or on a user's data."""

import weakref
from typing import Any

import numpy as np

from potatolemon import initializers
from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.tape import Tracked
from potatolemon.autodiff.thread import this_thread, thread_state
from potatolemon.autodiff.variable import Variable
from potatolemon.data.features import conform
from potatolemon.data.ports import is_several
from potatolemon.data.table import Table
from potatolemon.layers.building import Building
from potatolemon.layers.calling import as_symbols
from potatolemon.layers.context import Context
from potatolemon.layers.symbols import Input, Node, Symbol, symbols_in
from potatolemon.support import nest
from potatolemon.support.arrays import Array
from potatolemon.support.lookalike import Options

# Outputs that trainable layers gave for plain arrays. In a model they would be constants.
_early_outputs: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()


class Outside(Building):
    """The part of `Layer` that takes a user's own calls."""

    uses: tuple[Node, ...] = ()

    def call_from_outside(self, inputs: Any, training: bool | None, options: Options) -> Any:
        """On symbols, wire the layer into a model. On a user's data, check that and run."""
        if symbols_in((inputs, options)):
            stated = {} if training is None else {"training": training}
            return self.wire(inputs, options | stated)
        drawn = [one.dtype for one in self.inventory.variables if one.drawn]
        given = [one.dtype for one in nest.leaves(inputs) if isinstance(one, Tracked)]
        dtype = next((one for one in drawn + given if one.kind == "f"), np.dtype(np.float32))
        has_ids = any(layer.takes_ids for layer in self.inventory.layers)

        def read(x: Any) -> Any:
            if isinstance(x, Tracked | bool | None):
                return x
            if not self.by_hand and is_several(x):
                return nest.mapped(read, x)
            if not self.by_hand and (np.isscalar(x) or getattr(x, "dtype", None) == np.bool_):
                return x
            table = Table(x, "x", dtype, self.columns, keep_integers=has_ids)
            if self.by_hand and not has_ids:
                table = conform(table, self.input_shape or table.shape[1:] or (1,))
            return table.whole()  # a copy, since a tape may hold on to it

        inputs = tuple(map(read, inputs))
        if not self.built:
            symbols, named = as_symbols((inputs, options))
            self.outline(*symbols, **named)
        needs_rng = training or not (self.by_hand and len(drawn) == len(self.inventory.variables))
        rng = initializers.generator() if needs_rng else None
        self.draw_weights(rng, dtype)
        return self.run_outermost(inputs, options, Context(training, rng, dtype))

    @np.errstate(over="ignore", under="ignore")
    def run_outermost(self, inputs: Any, options: Options, context: Context) -> Any:
        """Return tracked values if a tape is recording or there is a mask, and otherwise arrays."""
        self.require_all_ready()
        if not this_thread.tapes:
            this_thread.added = ()
        with thread_state(context=context):
            outputs = self(*inputs, **options)  # type: ignore[operator]
            values = nest.mapped(value_of, outputs)
        if this_thread.tapes or any(one.mask is not None for one in nest.leaves(outputs)):
            return outputs  # an array could not pass the mask on to the next layer, or to a loss
        return self.note_early(nest.mapped(np.array, values))

    def note_early(self, arrays: Any) -> Any:
        """Remember outputs for plain arrays, so that `wire` can refuse them as constants."""
        if self.inventory.trainable:
            _early_outputs.update({id(array): array for array in nest.leaves(arrays)})
        return arrays

    def wire(self, inputs: Any, options: Options) -> Any:
        """Note a use of the layer in a model to be, and return symbols for its outputs."""
        for leaf in nest.leaves((inputs, options)):
            origin = id(leaf if getattr(leaf, "base", None) is None else leaf.base)
            if isinstance(leaf, Variable) or origin in _early_outputs:
                raise ValueError(
                    "This is a variable, or comes from a layer that was called on a plain array, "
                    "so in a model it would never be trained. Compute it in a layer's call, or "
                    "pass a .copy() to use it as a constant."
                )
        inputs = nest.mapped(lambda x: x.read_by(self) if isinstance(x, Input) else x, inputs)
        if any(symbol.shape is None for symbol in symbols_in((inputs, options))):
            raise ValueError("The shapes are not known yet. Start the model with an Input.")
        return self.use(inputs, options, nest.mapped(Symbol.twin, self.outline(*inputs, **options)))

    def use(self, inputs: Any, options: Options, outputs: Any) -> Any:
        """Make a node, with its own copies of any lists and dicts, which a caller may change."""
        node = Node(self, *nest.mapped(lambda leaf: leaf, (inputs, options)), outputs)  # type: ignore[call-arg]
        for symbol in nest.leaves(outputs):
            symbol.node = node
        vars(self)["uses"] = *self.uses, node
        return nest.mapped(lambda symbol: symbol, outputs)

    def _first_use(self) -> Node:
        if not self.uses or vars(self).get("used_twice"):
            state = "is used more than once in its model" if self.uses else "is in no model"
            raise ValueError(f"{self} {state}. Keep what it returns when you call it on a symbol.")
        return self.uses[0]

    @property
    def input(self) -> Any:
        """The symbol that the layer was called on."""
        return self._first_use().inputs[0]

    @property
    def output(self) -> Any:
        """The symbol for its output, from which a new model can be made."""
        return self._first_use().outputs
