"""The confusion matrix: what a classifier mistakes for what."""

from typing import Any

import numpy as np

from potatolemon.data import labels
from potatolemon.data.containers import as_array
from potatolemon.data.order import require_same_order
from potatolemon.support.arguments import choice, strict
from potatolemon.support.arrays import Array

_AXES = {"true": 1, "pred": 0, "all": None}  # along which shares add up to 1


@strict
def confusion_matrix(
    y_true: Any, y_pred: Any, *, classes: Any = None, normalize: str | None = None
) -> Array:
    """Count the examples of each true class (rows) by the class predicted for them (columns).

    Args:
        y_true: A label for each example.
        y_pred: Likewise, as `model.predict_classes` gives them.
        classes: The order of the rows and columns, such as `model.classes`. By default, the labels
            that occur, sorted.
        normalize: Give shares: of each row with "true", of each column with "pred", or of "all".
            Those of an empty row or column are NaN.
    """
    choice("normalize", normalize, (None, *_AXES))
    require_same_order(y_true=y_true, y_pred=y_pred)
    sides = {"y_true": y_true, "y_pred": y_pred}
    true, called = (_read(given, name, classes) for name, given in sides.items())
    if len(true) != len(called):
        raise ValueError(f"y_true has {len(true)} rows, but y_pred has {len(called)}.")
    present, codes = zip(*map(labels.factorized, (true, called)))
    if (true.dtype.kind == "U") != (called.dtype.kind == "U"):
        raise ValueError(
            f"y_true has the labels {labels.show(present[0])}, but y_pred has "
            f"{labels.show(present[1])}. Pass what model.predict_classes gives."
        )
    classes = np.union1d(*present) if classes is None else labels.as_classes(classes)
    rows, columns = (
        labels.positions(distinct.tolist(), classes, name)[own]
        for name, distinct, own in zip(sides, present, codes)
    )
    size = len(classes)
    counts = np.bincount(rows * size + columns, minlength=size * size).reshape(size, size)
    with np.errstate(invalid="ignore"):
        return counts / counts.sum(_AXES[normalize], keepdims=True) if normalize else counts


def _read(given: Any, name: str, classes: Any) -> Array:
    values = labels.clean(as_array(given, name), name)
    if not 0 < values.size == len(values):
        found = f"the shape {values.shape}"
    elif classes is None and values.dtype.kind == "f" and (values % 1).any():
        found = "fractions"
    else:
        return values.ravel()
    raise ValueError(
        f"{name} must have one label for each example, but has {found}. For predictions use "
        "model.predict_classes, and for one-hot rows argmax(axis=-1)."
    )
