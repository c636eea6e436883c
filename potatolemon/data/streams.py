"""Data that need not fit in memory: a source's batches, each checked as it arrives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from potatolemon.data import labels, sources
from potatolemon.data.containers import as_array
from potatolemon.data.examples import Chunk, Examples
from potatolemon.data.reader import Reader, located
from potatolemon.support.arrays import Array

_USED_UP = (
    "The source is empty, or has been used up. It must give its batches anew for every pass: open "
    "its file, or start its generator, inside __iter__."
)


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
                x, y, weight = sources.unpack(batch, self.reader.needs_y)
                examples = self.reader.examples(x, y, weight, self.class_weight)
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
    if y is not None or not (
        reader.needs_y or sources.is_source(x) or sources.is_list_of_batches(x)
    ):
        return reader.examples(x, y, weight, class_weight, complete)
    sources.require_source(x)
    if weight is not None:
        raise ValueError("With a source of batches, give weights as (x, y, sample_weight).")
    untrained = not any(task.kind for task in reader.schema.tasks)
    if untrained and reader.needs_y:
        _survey_labels(reader, x, complete)
    stream, examples = Stream(x, reader, class_weight), None
    # The first batch shows the shapes. It may look one-hot or yes-or-no by mere chance.
    for examples in stream.read(sources.peek(x)):  # noqa: B007
        pairs = zip(reader.schema.tasks, reader.outlets)
        settled = (one.wanted in (t.kind, None) or t.classes is not None for t, one in pairs)
        if not untrained or all(settled):
            break
    if examples is None:
        raise ValueError(_USED_UP)
    return stream


def read_validation(reader: Reader, data: Any) -> Dataset:
    """Read `(x, y)`, `(x, y, sample_weight)` or a source of batches."""
    with located("validation_data"):
        listed = sources.is_list_of_batches(data)
        if listed and data and len(reader.schema.inlets) > 1:
            listed = not getattr(data[0][0], "ndim", 0)  # one array is only the first input
        if listed or sources.is_source(data):
            return read_dataset(reader, data, None, None)
        return reader.examples(*sources.unpack(data, reader.needs_y))


def _survey_labels(reader: Reader, source: Any, complete: bool) -> None:
    """Look ahead for the labels of a source, since its first batch may lack some."""
    seen: dict[int, Array] = {}  # by output
    sizes: dict[int, int] = {}  # of the outputs that take labels and know none
    wanting: list[int] = []  # those that may still lack some
    for number, (x, y, _) in enumerate(map(sources.unpack, sources.peek(source))):
        with located(f"batch {number}"):
            if not number:
                reader.describe(x)
                for i, (shape, wanted, _) in enumerate(reader.outlets):
                    unknown = reader.schema.task_of(i).classes is None
                    if unknown and wanted in ("binary", "categorical"):
                        sizes[i] = shape[-1]
                wanting = list(sizes)
            parts = reader.outputs.split(y, "y", reader.outputs.names)
            for i in wanting[:]:
                given = as_array(parts[i], "y")
                one_a_row = 0 < len(given) == given.size
                if one_a_row and not labels.are_probabilities(given := labels.clean(given)):
                    seen[i] = np.union1d(seen.get(i, given), given)
                else:
                    seen.pop(i, None)
                if i not in seen or len(seen[i]) >= max(sizes[i], 2):
                    wanting.remove(i)
        if not wanting:
            break
    tasks = [reader.schema.task_of(i) for i in range(len(reader.outlets))]
    for i, distinct in seen.items():
        tasks[i] = replace(tasks[i], classes=labels.choose_classes(distinct, sizes[i], complete))
    reader.schema = replace(reader.schema, tasks=tuple(tasks))
