"""One call's data, from the user's arguments to checked `Examples`."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.data import features, labels
from potatolemon.data.containers import column_names, is_sparse, unpacked
from potatolemon.data.examples import Examples
from potatolemon.data.order import require_same_order
from potatolemon.data.ports import Ports, is_several
from potatolemon.data.prepared import Prepared, from_sparse
from potatolemon.data.schema import Inlet, Schema
from potatolemon.data.table import Table
from potatolemon.data.targets import Kind, Task, read_targets, without_filler
from potatolemon.data.weighting import (
    is_balanced,
    read_weights,
    require_some_weight,
    weights_by_class,
)
from potatolemon.support.arrays import Array, Shape


class RankError(ValueError):
    """A layer was given inputs with too few or too many axes."""


class Outlet(NamedTuple):
    """One output: an example's shape, and the targets that its loss wants, if it has a loss."""

    shape: Shape
    wanted: Kind | None
    masked: bool = False  # it is a sequence, some of whose steps may be padding


# From the inputs' ports, shapes and dtypes, the outputs' ports and what each output is like.
Outlets = Callable[[Ports, list[Shape], list[Any]], tuple[Ports, list[Outlet]]]


def one_outlet(output_shape: Callable[[Shape], Shape], wanted: Kind) -> Outlets:
    return lambda _, shapes, __: (Ports(), [Outlet(output_shape(shapes[0]), wanted)])


@dataclass
class Reader:
    """Reads data for a model, and learns a new `schema` on the way.

    The model adopts that schema only when every check has passed, so an error changes nothing.
    """

    schema: Schema
    outlets_for: Outlets
    dtype: DTypeLike
    needs_y: bool = True
    reads_sequences: bool = False  # if so, a length that no Input has fixed may vary
    # From batches of inputs and an output's position, which of that output's steps are real.
    real_steps: Callable[[Iterator[Any], int], Array] | None = None
    # What the last data showed. The tables' shapes have no size left open.
    tables: Sequence[Table] = ()
    outputs: Ports = field(default_factory=Ports)
    outlets: Sequence[Outlet] = ()
    described: Any = None  # the arguments for which `outlets_for` gave those

    def inputs(self, x: Any, complete: bool = False) -> list[Table]:
        """Read each input, leaving its values to be checked."""
        ports, inlets = self.schema.ports, self.schema.inlets
        if self.schema.takes_any:
            ports = Ports.like(x if is_several(x) else None)
            inlets *= len(ports.names)
        given = dict(zip(ports.titles("x"), ports.split(x, "x")))
        tables, learned = [], []
        for (title, data), inlet in zip(given.items(), inlets):
            list_of_one = is_several(data) and not isinstance(data, dict) and len(data) == 1
            if list_of_one and inlet.shape and len(data[0].shape) > len(inlet.shape):
                data = data[0]  # `[x]` holds the whole input, and is no batch of one row
            table = self._table(data, title, inlet, complete)
            shape = inlet.shape or self._choose_shape(table, ports)
            tables.append(features.conform(table, shape))
            learned.append(inlet._replace(shape=shape, columns=inlet.columns or table.columns))
            _require_rows(tables[0], title, len(table))
        if len(given) > 1:
            require_same_order(**given)
        if self.reads_sequences and inlets[0].shape is None:
            free = [one._replace(shape=(None, *(one.shape or ())[1:])) for one in learned]
            with contextlib.suppress(Exception):  # some layer needs the length
                self.outlets_for(
                    ports, [one.shape or () for one in free], [x.dtype for x in tables]
                )
                learned = free
        self.schema, self.tables = Schema(tuple(learned), self.schema.tasks, ports), tables
        return tables

    def _table(self, data: Any, title: str, inlet: Inlet, complete: bool) -> Table:
        if isinstance(data, Table):
            return data
        if inlet.encoder:
            return inlet.encoder.read(data, title, self.dtype, complete)
        if is_sparse(data):
            return from_sparse(data, title, self.dtype)
        frame = unpacked(data, title) if complete else data
        table = Table(frame, title, self.dtype, inlet.columns, keep_integers=inlet.keeps_integers)
        if complete:
            features.require_all_used(frame, title, table.columns)
        return table

    def _choose_shape(self, x: Table, ports: Ports) -> Shape:
        """Choose the input shape of a model that was given none."""
        shape = x.shape[1:] or (1,)
        try:
            if ports.form == "one":
                self.outlets_for(ports, [shape], [x.dtype])
        except RankError:
            if len(x.shape) > 3:
                raise
            return (*shape, 1)  # images or signals without their channel axis
        return shape

    def describe(self, x: Any, complete: bool = False) -> Ports:
        """Read `x`, and find the outputs that it leads to. Return the inputs' ports."""
        tables, ports = self.inputs(x, complete), self.schema.ports
        shapes, dtypes = [one.shape[1:] for one in tables], [one.dtype for one in tables]
        if self.described != (ports, shapes, dtypes):  # a source's batches are mostly alike
            self.outputs, self.outlets = self.outlets_for(ports, shapes, dtypes)
            self.described = ports, shapes, dtypes
        return ports

    def examples(
        self, x: Any, y: Any, weight: Any = None, class_weight: Any = None, complete: bool = False
    ) -> Examples:
        """Check arrays. `complete` says that they are the whole training set."""
        ports = self.describe(x, complete)
        tables = [one.checked() for one in self.tables]
        given_x = dict(zip(ports.titles("x"), ports.split(x, "x")))
        width = sum(math.prod(one.shape[1:]) for one in tables)
        width += sum(math.prod(n or 1 for n in one.shape) for one in self.outlets)
        if y is None:
            if self.needs_y or weight is not None or class_weight is not None:
                raise TypeError("y is missing. Pass x and y, or one source of (x, y) batches.")
            return Examples(ports.join(tables), None, None, width)
        outputs, outlets = self.outputs, self.outlets
        if not any(outlet.wanted for outlet in outlets):  # for a train_step that has its own loss
            outputs = Ports.like(y if is_several(y) else None)
            outlets = [Outlet((), None)] * len(outputs.names)
        if is_balanced(class_weight) and not complete:
            raise ValueError("class_weight='balanced' needs all of y at once. Give a dict instead.")
        idle = [name for name, outlet in zip(outputs.names, outlets) if not outlet.wanted]
        parts = zip(
            outputs.titles("y"),
            outlets,
            outputs.split(y, "y", idle),
            _for_each(outputs, weight, "sample_weight"),
            _for_each(outputs, class_weight, "class_weight"),
        )
        ys, tasks, weights = [], [], []
        for i, (title, outlet, given, by_row, by_class) in enumerate(parts):
            require_same_order(**given_x, **{title: given}, sample_weight=by_row)
            with located(title) if outputs.form != "one" else contextlib.nullcontext():
                targets, task = self._targets(given, outlet, i, given_x if complete else {})
                weights.append(self._weights(targets, task, outlet, by_row, by_class))
            if complete and weights[-1] is not None:
                require_some_weight(weights[-1])
            ys.append(targets)
            tasks.append(task)
        self.schema = replace(self.schema, tasks=tuple(tasks))
        weight = outputs.join(weights) if any(one is not None for one in weights) else None
        return Examples(ports.join(tables), outputs.join(ys), weight, width)

    def _targets(
        self, given: Any, outlet: Outlet, index: int, whole_x: dict[str, Any]
    ) -> tuple[Any, Task]:
        task = self.schema.task_of(index)
        if given is None and not outlet.wanted:
            return None, task
        y = unpacked(given, "y")
        names = column_names(y)
        _require_rows(self.tables[0], "y", len(y), y.shape[-1] if names is None else len(names))
        if names or hasattr(given, "name"):
            for x, table in zip(whole_x.values(), self.tables):
                frame = table.raw if isinstance(table, Prepared) else unpacked(x, "x")
                features.require_no_answers(frame, given if names is None else y)
        if not outlet.wanted:
            return Table(y, "y", self.dtype, keep_integers=True).checked(), task
        settings = outlet.shape, outlet.wanted, task, self.dtype, bool(whole_x)
        if outlet.masked and self.real_steps and names is None:
            # Finding the padding takes a pass through the model, so see first if the filler does
            # harm: by being invalid, or by having a say in which output stands for which class.
            with contextlib.suppress(ValueError):
                targets, learned = read_targets(y, *settings)
                if learned.classes is task.classes or labels.are_ids(learned.classes):
                    return targets, learned
            y = without_filler(y, self.real_steps(self._batches(), index))
        return read_targets(y, *settings)

    def _batches(self, size: int = 32) -> Iterator[Any]:
        for start in range(0, len(self.tables[0]), size):
            rows = slice(start, start + size)
            yield self.schema.ports.join([Table.of(x.take(rows)) for x in self.tables])

    def _weights(
        self, y: Any, task: Task, outlet: Outlet, by_row: Any, by_class: Any
    ) -> Array | None:
        if by_class is None:
            shape = len(self.tables[0]), *outlet.shape[:-1]
            return None if by_row is None else read_weights(by_row, shape, self.dtype)
        if by_row is not None:
            raise ValueError("Pass class_weight or sample_weight, but not both.")
        return weights_by_class(by_class, y, task, (outlet.shape or (0,))[-1]).astype(self.dtype)


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Say where in the user's data an error lies."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {place}: {error}") from None


def _require_rows(x: Table, name: str, rows: int, width: int = 1) -> None:
    """Refuse a second table, of so many rows and columns, that does not pair with `x`."""
    if rows != len(x):
        advice = "They need one row each for every example."
        if x.shape[-1] == rows or width in {len(x), x.shape[-1]} - {1}:
            advice += " Rows must be examples: if these are transposed, pass x.T or y.T."
        raise ValueError(f"{x.name} has {len(x)} rows, but {name} has {rows}. {advice}")


def _for_each(outputs: Ports, given: Any, what: str) -> list[Any]:
    """Weights may come for some outputs by name, for each by position, or as one array for all."""
    one_each = isinstance(given, list | tuple) and len(given) == len(outputs.names)
    by_output = isinstance(given, dict) or (one_each and not np.isscalar(given[0]))
    if outputs.form != "one" and by_output:
        return outputs.split(given, what, optional=outputs.names)
    return [given] * len(outputs.names)
