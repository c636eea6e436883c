"""Files of format version 1, turned into those of version 2."""

import itertools
from typing import Any

from potatolemon.optimizers import Adam, Optimizer
from potatolemon.saving.archive import Archive

# The layers that the library then had. A file's other layers are its user's own, whatever we add.
_LAYERS = """
Activation AveragePooling1D AveragePooling2D BatchNormalization Conv1D Conv2D Dense Dropout
Embedding Flatten GlobalAveragePooling1D GlobalAveragePooling2D GlobalMaxPooling1D
GlobalMaxPooling2D LayerNormalization LeakyReLU MaxPooling1D MaxPooling2D Normalization PReLU ReLU
Rescaling Reshape Softmax
"""


def upgraded(archive: Archive) -> Archive:
    header = archive.header
    if header["version"] == 1:
        header["schema"] = _schema(header["schema"], archive)
        for entry in header.get("parts", []):
            if "layers" in entry:
                _model(entry, archive)
            else:
                _layer(entry)
        if parts := header.get("parts"):
            header["model"] = len(parts) - 1
            header["split_seed"] = parts[-1]["split_seed"]
    return archive


def _schema(old: dict[str, Any], archive: Archive) -> dict[str, Any]:
    given = old["classes"] or {}
    classes = archive.arrays[given["array"]] if "array" in given else given.get("text", [])
    unsorted = any(a > b for a, b in itertools.pairwise(classes))  # so a user chose the order
    task = {"kind": old["task"], "classes": old["classes"], "columns": old["target_columns"]}
    return {
        "form": "one",
        "inputs": [{"name": "input_layer", "shape": old["input_shape"], "columns": old["columns"]}],
        "tasks": [task | {"ordered_by_user": old.get("ordered_by_user", unsorted)}],
    }


def _layer(entry: dict[str, Any]) -> None:
    entry["frozen"] = None  # a layer could be frozen only as a whole
    entry["layer"]["built_in"] = entry["layer"]["class"] in _LAYERS.split()
    if entry["built_for"] is not None:
        symbol = {"symbol": [None, *entry["built_for"]], "dtype": "float32"}
        entry["built_for"] = [[symbol], {"dict": {}}]


def _model(entry: dict[str, Any], archive: Archive) -> None:
    shape = entry["schema"]["input_shape"]
    entry |= dict.fromkeys(("frozen", "built_for", "columns", "fingerprint")) | {
        "class": {"kind": "layer", "name": "Model", "built_in": True},
        "starts": [["input_layer", shape and [None, *shape], "float32"]],
        "trainable": True,
        "split_seed": entry.get("split_seed", entry["seed"]),
        "schema": _schema(entry["schema"], archive),
    }
    if old := entry["compiled"]:
        trained = [f"{part}/{name}" for part, name in old["trained"]]
        entry["compiled"] = {
            "optimizers": {"optimizer": old | {"trained": trained}},
            "loss": old["loss"],
            "loss_weights": None,
            "metrics": [metric for _, metric in old["metrics"]],
            "metric_names": [name for name, _ in old["metrics"]],
            "trainable": trained,
            "memory": old.get("memory"),
        }


def upgrade_state(archive: Archive, folder: str, optimizer: Optimizer) -> None:
    """In version 1, Adam kept fading sums, which are its means divided by 1 − β."""
    if archive.header["version"] == 1 and isinstance(optimizer, Adam):
        for old, new, beta in (
            ("gradients", "mean", optimizer.beta_1),
            ("squares", "mean_square", optimizer.beta_2),
        ):
            archive.arrays[f"{folder}/{new}"] = archive.take(f"{folder}/{old}") * (1 - beta)
