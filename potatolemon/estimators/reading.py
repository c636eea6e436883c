"""An estimator's data, through the checks of `Model.fit` and the conventions of scikit-learn.

scikit-learn has its say first about the form of an array, since its own tests expect its words.
"""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d

from potatolemon.data import labels
from potatolemon.data.columns import Numbers
from potatolemon.data.containers import as_array, column_names, is_sparse, unpacked
from potatolemon.data.order import require_same_order
from potatolemon.data.prepared import Encoder
from potatolemon.data.raw import Cells
from potatolemon.data.reader import Reader, one_outlet
from potatolemon.data.schema import Inlet, Schema
from potatolemon.data.table import Table
from potatolemon.data.targets import Kind
from potatolemon.data.weighting import read_weights
from potatolemon.support.arrays import Array


def features(X: Any, estimator: Any) -> Any:
    """Return `X` as a frame, a sparse matrix or an array with two axes. A frame keeps its index."""
    if is_sparse(X):
        return check_array(X, "csr", ensure_all_finite=False, estimator=estimator, input_name="X")
    if column_names(X) is None and column_names(X := unpacked(X, "X")) is None:
        # Text and times are left to our own error, which says where they are.
        has_dict = X.dtype.kind == "O" and any(isinstance(cell, dict) for cell in X.flat)
        dtype = "numeric" if has_dict else None
        check_array(X, dtype=dtype, ensure_all_finite=False, estimator=estimator, input_name="X")
    return X


def is_raw_table(X: Any) -> bool:
    """Tell a frame with text, dates or gaps from one that a network can take as it is."""
    try:
        return not (column_names(X) is None or Table(X, "X", np.float64).checked())
    except ValueError:
        return True


def _require_given(y: Any) -> None:
    if y is None:
        raise ValueError("The estimator requires y to be passed, but the target y is None.")


def class_labels(y: Any) -> Array:
    """Return one checked label for each row."""
    _require_given(y)
    flat: Array = column_or_1d(labels.clean(as_array(y, "y")), warn=True)
    return flat


def quantities(y: Any, columns: list[str] | None = None) -> Table:
    """Return checked numbers, with several columns in the order of `columns`."""
    _require_given(y)
    table = Table(y, "y", np.float64, columns).checked()
    if len(table.shape) > 2:
        raise ValueError(f"y must have one or two axes; received shape {table.shape}.")
    return table


def training_set(
    X: Any, y: Any, weight: Any, outputs: int, wanted: Kind, table: Encoder | None
) -> tuple[Any, Array | None, Schema]:
    """Make every check that `Model.fit` would. Return the features, the weights and the names."""

    def output_shape(example: tuple[int, ...]) -> tuple[int]:
        if len(example) != 1:
            raise ValueError(f"An estimator takes flat examples, but X has shape {example} each.")
        return (outputs,)

    reader = Reader(Schema((Inlet(encoder=table),)), one_outlet(output_shape, wanted), np.float64)
    examples = reader.examples(X, y, weight, complete=True)
    if table or is_sparse(X):
        return X, examples.weight, reader.schema
    x = examples.x.in_place()  # which spares a float32 array a copy of twice its size
    x = x if x is not None and x.dtype.kind == "f" else examples.x.take(slice(None))
    return x, examples.weight, reader.schema


def learn_numbers(x: Any, schema: Schema) -> list[Numbers]:
    """Look for slips in a frame that is all numbers, as a `TableVectorization` would."""
    if schema.inlets[0].encoder or not schema.columns:
        return []
    columns = (Cells(own, name, "X") for name, own in zip(schema.columns, x.T))
    # Such a frame may hold pixels, and one that is nearly always dark may well be 99 once.
    return [Numbers.learn(cells, False, surely_up_to=99) for cells in columns]


def filled(X: Any, numbers: list[Numbers]) -> Array:
    """Read such a frame later. Its only gap may fall in the test fold, and gets the mean."""
    x = Table(X, "X", np.float64, [one.name for one in numbers]).take(slice(None))
    for one, own in zip(numbers, x.T):
        one.require_no_code(Cells(own, one.name, "X"), own)
    return np.where(np.isnan(x), [one.mean for one in numbers], x)


def scoring_weights(X: Any, y: Any, weight: Any, rows: int) -> Array | None:
    """Check that the rows of a test set belong together, and return their weights."""
    require_same_order(X=X, y=y, sample_weight=weight)
    return None if weight is None else read_weights(weight, (rows,), np.float64)
