"""Class labels of any type, and their positions among a model's outputs."""

from typing import Any

import numpy as np

from potatolemon.data.cells import is_missing, is_number
from potatolemon.data.containers import as_array
from potatolemon.support.arrays import Array

_CONVERT = "Convert them, for example with astype(str)."


def clean(labels: Array, name: str = "y") -> Array:
    """Return labels as an array of one plain type: text, numbers or booleans."""
    if labels.dtype.kind in "OT":
        cells = labels.ravel().tolist()
        types = set(map(type, cells))
        if all(issubclass(kind, str) for kind in types):
            if types != {str}:  # NumPy would garble the members of an enum
                cells = list(map(str.__str__, cells))
            return clean(np.array(cells, str).reshape(labels.shape), name)
        _reject_missing(np.reshape([is_missing(cell) for cell in cells], labels.shape), name)
        if not all(map(is_number, cells)):
            found = " and ".join(sorted(kind.__name__ for kind in types))
            raise ValueError(
                f"Labels must be all text or all numbers, but {name} has {found}. {_CONVERT}"
            )
        labels = np.reshape(cells, labels.shape)
        return labels.astype(float) if labels.dtype == object else labels
    if labels.dtype.kind == "f":
        _reject_missing(~np.isfinite(labels), name)
    elif labels.dtype.kind in "US":
        labels = np.char.decode(labels, "utf-8") if labels.dtype.kind == "S" else labels
        _reject_missing(np.strings.strip(labels) == "", name)
    elif labels.dtype.kind not in "biu":
        if labels.dtype.kind in "mM":
            _reject_missing(np.isnat(labels), name)
        raise ValueError(
            f"Labels must be text or numbers, but {name} has dtype {labels.dtype}. {_CONVERT}"
        )
    return labels


def _reject_missing(missing: Array, name: str) -> None:
    if missing.any():
        raise ValueError(
            f"{name} has a missing, blank or infinite label in row {np.argwhere(missing)[0][0]}, "
            "counting from 0. Drop such rows (with a frame: dropna)."
        )


def as_classes(given: Any) -> Array:
    """Check a list of classes that a user has set."""
    classes = clean(as_array(given, "classes"), "classes")
    if classes.ndim != 1 or not 2 <= len(np.unique(classes)) == len(classes):
        raise ValueError(f"classes must list two or more different labels; received {given!r}.")
    return classes.copy()


def are_probabilities(labels: Array) -> bool:
    """Tell soft targets such as 0.9 from class labels."""
    if labels.dtype.kind != "f" or labels.min() < 0 or labels.max() > 1:
        return False
    return bool((labels % 1).any())


def are_ids(classes: Array | None) -> bool:
    """Say if each output stands for its own position, as it does if there are no labels."""
    return classes is None or classes.tolist() == list(range(len(classes)))


def show(labels: Array) -> str:
    listed = ", ".join(map(repr, labels[:8].tolist()))
    return listed + (", …" if len(labels) > 8 else "")


def reject_stray_spaces(distinct: list[str]) -> None:
    first: dict[str, str] = {}
    for label in distinct:
        if first.setdefault(label.strip(), label) != label:
            raise ValueError(
                f"y has the labels {first[label.strip()]!r} and {label!r}, which differ only in "
                "spaces. Strip those (with pandas: y.str.strip())."
            )


def choose_classes(distinct: Array, outputs: int, complete: bool) -> Array:
    """Decide which label each output stands for. `complete` says that no others will turn up."""
    if distinct.dtype.kind == "U":
        reject_stray_spaces(distinct.tolist())
    count = max(outputs, 2)  # a single output chooses between two classes
    if len(distinct) > count:
        raise ValueError(
            f"y has {len(distinct)} classes ({show(distinct)}), but the model has {outputs} "
            f"output{'s' * (outputs > 1)}, enough for {count}. End it in Dense({len(distinct)}, "
            "'softmax') with a categorical cross-entropy, or use 'mse' if y is a quantity."
        )
    if distinct.dtype.kind in "iuf" or (distinct.dtype.kind == "b" and count == 2):
        ids = np.arange(count, dtype=np.int64 if distinct.dtype.kind in "iu" else distinct.dtype)
        if np.isin(distinct, ids).all():
            return ids
    if len(distinct) == 1 or (len(distinct) < count and not complete):
        raise ValueError(
            f"y has only the labels {show(distinct)}, which does not tell what each of {count} "
            "classes is. Use data that has them all, or set model.classes = [...] first."
        )
    return distinct


def factorized(labels: Array) -> tuple[Array, Array]:
    """Return the distinct labels, sorted, and each label's position among them."""
    if labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() < labels.size:
        present = np.bincount(labels.ravel()) > 0  # counting is much quicker than searching
        return np.flatnonzero(present).astype(labels.dtype), (present.cumsum() - 1)[labels]
    distinct = np.unique(labels)
    return distinct, np.searchsorted(distinct, labels)


def positions(wanted: list[Any], classes: Array, name: str) -> Array:
    """Find each wanted label among the classes."""
    position = {label: i for i, label in enumerate(classes.tolist())}
    for label in wanted:
        if label not in position:
            raise ValueError(
                f"{name} has the label {label!r}, which is not one of the model's classes "
                f"({show(classes)}). They are set by the first training data, or by model.classes."
            )
    return np.array([position[label] for label in wanted], np.intp)
