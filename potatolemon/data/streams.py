"""Data that need not fit in memory: a source's batches, each checked as it arrives."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from potatolemon.data import labels, sources
from potatolemon.data.examples import Chunk, Examples
from potatolemon.data.reader import Reader
from potatolemon.data.table import Table, as_array
from potatolemon.support.arrays import Array

_USED_UP = (
    "The source is empty, or has been used up. It must give its batches anew for every pass: open "
    "its file, or start its generator, inside __iter__."
)


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Say where in the user's data an error lies."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {place}: {error}") from None


@dataclass(eq=False)
class Stream:
    source: Any
    reader: Reader
    class_weight: Any = None
    check: Callable[[Examples], None] | None = None
    restarts: bool = False  # whether the source is known to start again after a pass

    def batches(self, batch_size: int) -> int | None:
        return len(self.source) if hasattr(self.source, "__len__") else None

    def read(self, batches: Iterable[Any]) -> Iterator[Examples]:
        for number, batch in enumerate(batches):
            with located(f"batch {number}"):
                examples = self.reader.examples(*sources.unpack(batch), self.class_weight)
                if self.check:
                    self.check(examples)
            yield examples

    def chunks(
        self,
        batch_size: int,
        most_batches: int = 1,
        rng: Generator | None = None,
        gather: bool = True,
    ) -> Iterator[Chunk]:
        """Go through the batches once, each in its own size."""
        examples = None
        for examples in self.read(sources.one_pass(self.source, rng)):
            yield from examples.chunks(len(examples))
        # A source that only reads on has lost the batches that we peeked at before this pass.
        if examples is None or not (self.restarts or next(sources.peek(self.source), None)):
            raise ValueError(_USED_UP)
        self.restarts = True

    def require(self, check: Callable[[Examples], None]) -> None:
        """Check the first batch now, and the others as they come: a pass may take long."""
        self.check = check
        next(self.read(sources.peek(self.source)), None)


Dataset = Examples | Stream


def read_dataset(
    reader: Reader, x: Any, y: Any, weight: Any, class_weight: Any = None, complete: bool = False
) -> Dataset:
    """Read arrays, or a source of batches if there is no `y`."""
    if y is not None:
        return reader.examples(x, y, weight, class_weight, complete)
    sources.require_source(x)
    if weight is not None:
        raise ValueError("With a source of batches, give weights as (x, y, sample_weight).")
    untrained = reader.schema.task.kind is None
    if untrained and reader.schema.task.classes is None:
        _survey_labels(reader, x, complete)
    stream, examples = Stream(x, reader, class_weight), None
    # The first batch shows the shapes. It may look one-hot or yes-or-no by mere chance.
    for examples in stream.read(sources.peek(x)):  # noqa: B007
        task = reader.schema.task
        if not untrained or task.kind == reader.wanted or task.classes is not None:
            break
    if examples is None:
        raise ValueError(_USED_UP)
    return stream


def read_validation(reader: Reader, data: Any) -> Dataset:
    """Read `(x, y)`, `(x, y, sample_weight)` or a source of batches."""
    with located("validation_data"):
        if sources.is_source(data) or sources.is_list_of_batches(data):
            return read_dataset(reader, data, None, None)
        return reader.examples(*sources.unpack(data))


def _survey_labels(reader: Reader, source: Any, complete: bool) -> None:
    """Look ahead for the labels of a source, since its first batch may lack some."""
    seen: list[Array] = []
    for number, (x, y, _) in enumerate(map(sources.unpack, sources.peek(source))):
        y = as_array(y, "y")
        if reader.wanted == "regression" or not len(y) or y.size != len(y):
            return
        with located(f"batch {number}"):
            y = labels.clean(y)
        if labels.are_probabilities(y):
            return
        if not seen:
            outputs = reader.output_shape(reader.input_shape(Table(x, "x", reader.dtype)))[-1]
        seen = [np.unique(np.concatenate([*seen, y.ravel()]))]
        if len(seen[0]) >= max(outputs, 2):
            break
    if seen:
        classes = labels.choose_classes(seen[0], outputs, complete)
        reader.schema = replace(reader.schema, task=replace(reader.schema.task, classes=classes))
