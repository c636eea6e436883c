"""From a user's `x` to checked outputs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.tape import Tracked
from potatolemon.autodiff.thread import this_thread
from potatolemon.callbacks.hooks import Hooks
from potatolemon.data import sources
from potatolemon.data.ports import Ports
from potatolemon.data.precision import FEWEST_ROWS
from potatolemon.data.reader import Outlet, Reader, located
from potatolemon.data.table import Table
from potatolemon.layers.calling import as_symbols
from potatolemon.layers.context import Context
from potatolemon.support import nest, progress
from potatolemon.support.arrays import Array, all_finite
from potatolemon.support.lookalike import Options
from potatolemon.training import inference
from potatolemon.training.automatic import inference_programs
from potatolemon.training.preparing import symbols_for
from potatolemon.training.trainer import output_symbols

if TYPE_CHECKING:
    from potatolemon.models import Model

_LARGE = 1 << 22  # values in x from which a prediction might take long enough to need a bar
_SLAB = 64  # pieces that compiled code takes at once, during which Ctrl-C must wait
Finish = Callable[[list[Array]], list[Array]] | None  # from a piece's outputs to what is kept


def read_inputs(model: "Model", x: Any) -> Reader:
    def outlets(*inputs: Any) -> tuple[Ports, list[Outlet]]:
        return output_symbols(model, *inputs)[0], []

    reader = Reader(
        model.schema_for_reading(), outlets, model.dtype, reads_sequences=model.reads_sequences
    )
    reader.inputs(x)
    return reader


def with_weights(model: "Model", reader: Reader) -> Any:
    """Return the model, or if it needs no weights and is not built, a copy that is."""
    model.require_all_ready()
    if model.built or (not model.has_call and model.overrides("test_step")):
        return model
    trial = model.trial()
    trial.outline(symbols_for(reader))
    if not all(one.drawn for one in trial.inventory.variables):
        raise ValueError("The model has no weights yet. Start it with an Input, or call fit.")
    return trial


def call(model: "Model", inputs: Any, training: bool | None, options: Options) -> Any:
    """Return `model(x)`: plain arrays if those will do, and otherwise tracked values."""
    if not inputs or (model.wired and inputs[1:]):
        raise TypeError("A model takes its inputs as one argument: an array, a list or a dict.")
    x, *others = inputs
    reader = read_inputs(model, nest.mapped(value_of, x) if _has_tracked(x) else x)
    ports = reader.schema.ports
    if not model.built:
        model.build_directly(symbols_for(reader), *as_symbols(others), **as_symbols(options))
        model.schema = replace(model.schema, inlets=reader.schema.inlets)
    if not (training or this_thread.tapes or others or options or _has_mask(model, reader, x)):
        return model.note_early(_for_tables(model, reader, None, 0, None))
    if training:
        model.rely_on_encoders()
    values = []
    for given, table in zip(ports.split(x, "x"), reader.tables):
        rows = table.checked().take(slice(None))
        if isinstance(given, Tracked):
            values.append(given if given.shape == rows.shape else given.reshape(rows.shape))
        elif _has_tracked(given):
            raise TypeError("To join tracked values into one batch, use np.stack.")
        else:
            values.append(rows.copy())  # a tape may hold on to it
    context = Context(training, model.own_rng, model.dtype)
    return model.run_outermost((ports.join(values), *others), options, context)


def _has_mask(model: "Model", reader: Reader, x: Any) -> bool:
    """Say if an input or an output is padded. A plain array could not pass that on to a loss."""
    given = reader.schema.ports.split(x, "x")
    if any(isinstance(one, Tracked) and one.mask is not None for one in given):
        return True
    if not any(layer.handles_masks for layer in model.inventory.layers):
        return False
    return any(one.masked_axes for one in nest.leaves(model.outline(symbols_for(reader))))


def _has_tracked(x: Any) -> bool:
    items = x.values() if isinstance(x, dict) else x if isinstance(x, list | tuple) else [x]
    return any(isinstance(one, Tracked) for one in items)


def outputs(
    model: "Model",
    x: Any,
    batch_size: int | None,
    verbose: Any,
    hooks: Hooks | None,
    finish: Finish = None,
) -> Any:
    """Return the outputs for an array or a source, or only what `finish` makes of them."""
    if type(x) is np.ndarray and x.ndim and not (hooks or finish or batch_size):
        return _for_array(model, x, verbose)
    if _has_tracked(x):
        if any(getattr(one, "mask", None) is not None for one in nest.leaves(x)):
            raise TypeError("predict would lose this value's mask. Call model(x) instead.")
        x = nest.mapped(np.asarray, x)  # which refuses, if a tape would lose track of it
    if hooks is None and not sources.is_source(x):
        return _for_tables(model, read_inputs(model, x), batch_size, verbose, finish)
    call = hooks.call if hooks else lambda *_: None
    size = (batch_size or 32) if hooks and hooks.want_batches("predict") else None
    results = []
    call("on_predict_begin", {})
    for batch, reader in enumerate(_batches(model, x, size)):
        call("on_predict_batch_begin", batch, {})
        results.append(_for_tables(model, reader, batch_size, 0, finish))
        call("on_predict_batch_end", batch, {"outputs": nest.mapped(np.copy, results[-1])})
    if not results:
        raise ValueError("The source is empty, or has been used up.")
    call("on_predict_end", {})
    by_output = list(zip(*map(nest.leaves, results)))
    if any(len({a.shape[1:] for a in parts}) > 1 for parts in by_output):
        raise ValueError("The batches' outputs differ in length. Pad them to one, or predict each.")
    return nest.refilled(results[0], map(np.concatenate, by_output))


def _for_array(model: "Model", x: Array, verbose: Any) -> Any:
    """Checking `x` takes longer than a small model does, so skip that for a familiar array."""
    notes, key = model.inventory.notes, ("familiar", x.shape[1:], x.dtype)
    most_rows, most_compiled = notes.get(key, (0, 0))  # for the short way on NumPy, and compiled
    if 0 < len(x) <= most_compiled and (compiled := inference_programs(model, x, len(x))):
        if (a := compiled(_outputs, x)) is not None:
            return a
    elif 0 < len(x) <= most_rows:

        def run(_: slice) -> Any:
            rows = np.ascontiguousarray(x, model.dtype)
            a = model.plan.run([Tracked(rows)]).value if all_finite(rows) else None
            return a.copy() if a is not None and len(a) == len(x) and all_finite(a) else None

        if (a := inference.in_pieces(model, run, 1, 1)[0]) is not None:
            return a  # and if anything was wrong, the long way says what
    reader = read_inputs(model, x)
    a, table = _for_tables(model, reader, None, verbose, None), reader.tables[0]
    plain = model.built and model.inventory.built_in and type(a) is np.ndarray
    if plain and table.shape == x.shape and x.dtype.kind == "f":
        # With more rows, a wider dtype is checked for digits that would be lost.
        rows = inference.piece_rows(model, reader.schema.ports.join([table]))
        own_dtype = x.dtype == model.dtype
        notes[key] = (rows, rows * _SLAB) if own_dtype else (min(rows, FEWEST_ROWS - 1), 0)
    return a


def _batches(model: "Model", x: Any, size: int | None) -> Iterator[Reader]:
    if sources.is_source(x):
        for number, batch in enumerate(sources.one_pass(x)):
            with located(f"batch {number}"):
                one_input = len(model.schema.inlets) == 1
                listed_pair = one_input and sources.is_list_of_batches([batch])
                has_targets = listed_pair or isinstance(batch, tuple)
                reader = read_inputs(model, batch[0] if has_targets else batch)
                reader.tables = [one.checked() for one in reader.tables]
            yield reader
        return
    reader = read_inputs(model, x)
    tables = [one.checked() for one in reader.tables]
    for start in range(0, len(tables[0]), size or len(tables[0])):
        if size:
            reader.tables = [Table.of(one.take(slice(start, start + size))) for one in tables]
        yield reader


def _for_tables(
    model: "Model", reader: Reader, most_rows: int | None, verbose: Any, finish: Finish
) -> Any:
    model = with_weights(model, reader)
    tables, ports = reader.tables, reader.schema.ports
    count, bar = len(tables[0]), None
    whole: dict[str, Any] = {}  # a dict, whose `setdefault` is safe between threads
    rows = min(inference.piece_rows(model, ports.join(tables)), most_rows or count)
    compiled = inference_programs(model, ports.join(tables), count)
    if compiled:  # which shares out a slab by itself
        rows = min(rows * _SLAB, max(rows, _LARGE // sum(one.size // count for one in tables)))
    if tables[0].size > _LARGE and progress.level(verbose) == 1:
        bar = progress.bar(total=count, unit="row", delay=2, leave=False)

    def piece(own: slice) -> Any:
        x = ports.join([one.take_finite(own) for one in tables])
        results = compiled(_outputs, x, most_rows) if compiled else None
        results = _outputs(model, x) if results is None else results
        arrays = nest.leaves(results)
        for a in arrays:
            _require_sound(a, range(count)[own])
        arrays = finish(arrays) if finish else arrays
        if rows >= count:  # never a view of the user's data
            return nest.refilled(results, [a.copy() for a in arrays])
        if not whole:  # the first piece to finish shows the shapes
            empty = [np.empty((count, *a.shape[1:]), a.dtype) for a in arrays]
            whole.setdefault("outputs", nest.refilled(results, empty))
        for target, a in zip(nest.leaves(whole["outputs"]), arrays):
            target[own] = a
        if bar is not None:
            bar.update(len(arrays[0]))
        return whole["outputs"]

    try:
        return inference.in_pieces(model, piece, count, rows, share=not compiled)[0]
    finally:
        if bar is not None:
            bar.close()


def _outputs(model: "Model", x: Any) -> Any:
    return nest.mapped(value_of, model(x))


def _require_sound(a: Array, rows: range) -> None:
    if a.shape[:1] != (len(rows),):
        raise ValueError(f"predict needs a row of output for each row; one has shape {a.shape}.")
    if not all_finite(a):
        raise FloatingPointError(
            f"The output for row {rows[np.argwhere(~np.isfinite(a))[0][0]]} is not finite. "
            "Either that input is far too large, or an activation is undefined there."
        )
