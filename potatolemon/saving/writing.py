"""Describing a model as a JSON header and named arrays, and saving those."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from potatolemon.layers.graph import Graph
from potatolemon.layers.symbols import Symbol
from potatolemon.layers.wiring import Chain, Wiring
from potatolemon.saving import archive, fingerprints, reading
from potatolemon.saving.files import FilePath
from potatolemon.saving.settings import encode, encode_part, encode_schema
from potatolemon.support import nest
from potatolemon.support.arrays import Array

if TYPE_CHECKING:
    from potatolemon.models import Model


class _Description:
    """Lists each layer once: after those that it is made from, and before those that it makes."""

    def __init__(self, model: "Model") -> None:
        self.parts: list[dict[str, Any]] = []
        self.layers: list[Any] = []
        self.arrays: dict[str, Array] = {}
        self._numbers: dict[int, int] = {}
        self._names: dict[Any, str] = {}  # of each variable's array
        whole = self.number(model)
        for number, layer in enumerate(self.layers):
            if isinstance(layer, Graph):
                self.parts[number] |= self._model(layer, number)
        weights = [self._names[one] for one in model.weights]
        self.header = {"parts": self.parts, "model": whole}
        self.header |= _about_weights(model, weights, self.arrays)

    def encode(self, value: Any) -> Any:
        return encode(value, self.arrays, self._refer)

    def _refer(self, value: Any) -> Any:
        if isinstance(value, Symbol):
            return {"symbol": value.shape, "dtype": value.dtype.name}
        return {"part": self.number(value)}

    def number(self, layer: Any, inside: list[int] | None = None) -> int:
        """List a layer if it is new. `inside` is its owner's number, and its position there."""
        if id(layer) in self._numbers:
            return self._numbers[id(layer)]
        if inside:
            entry: dict[str, Any] = {"inside": inside}
        elif isinstance(layer, Graph) and layer.made_of_wiring:
            entry = {"class": self.encode(type(layer)), **self._wiring(layer.wiring)}
        else:
            entry = {"layer": encode_part(layer, self.arrays, self._refer)}
        number = self._numbers[id(layer)] = len(self.parts)
        self.layers.append(layer)
        self.parts.append(entry)
        variables = layer.own_variables()
        entry |= {
            "name": layer.name,
            "trainable": bool(vars(layer).get("trainable", True)),
            "frozen": [key for key, one in variables.items() if not one.trainable],
            "built_for": None if getattr(layer, "wired", False) else self.encode(layer.built_for),
            "columns": None if isinstance(layer, Graph) else layer.columns,
            "fingerprint": self.encode(fingerprints.for_file(layer)),
        }
        for key, one in variables.items():
            self.arrays[f"{number}/{key}"] = one.value
            self._names.setdefault(one, f"{number}/{key}")
        for position, inner in enumerate(reading.sublayers(layer)):
            self.number(inner, [number, position])
        return number

    def _wiring(self, wiring: Wiring) -> dict[str, Any]:
        layers = [self.number(node.layer) for node in wiring.nodes]
        starts = [
            [node.layer.name, one.shape, one.dtype.name] for one, node in wiring.starts.items()
        ]
        if isinstance(wiring, Chain):
            return {"layers": layers, "starts": starts}
        made = nest.leaves([*wiring.starts, *(node.outputs for node in wiring.nodes)])
        numbers = {symbol: {"value": i} for i, symbol in enumerate(made)}
        calls = [(node.inputs, node.options) for node in wiring.nodes]
        given = {"calls": calls, "inputs": wiring.inputs, "outputs": wiring.outputs}
        graph = {
            key: encode(value, self.arrays, numbers.__getitem__) for key, value in given.items()
        }
        return {"layers": layers, "starts": starts, **graph}

    def _model(self, model: Any, number: int) -> dict[str, Any]:
        entry = {
            "dtype": model.dtype.name,
            "seed": model.seed,
            "split_seed": model.split_seed,
            "generator": model.own_rng.bit_generator.state,
            "schema": encode_schema(model.schema, self.arrays),
            "compiled": None,
        }
        if not model.compiled:
            return entry
        trainer, optimizers = model.trainer, {}
        for name, optimizer in model.all_optimizers().items():
            # After `pop`, or with momentum turned on or off, the next `fit` starts it anew.
            current = optimizer.state_fits and all(
                one in self._names for one in optimizer.variables
            )
            trained = [self._names[one] for one in optimizer.variables] if current else []
            optimizers[name] = {
                "optimizer": self.encode(optimizer),
                "learning_rate": self.encode(optimizer.schedule),  # a subclass may not take it
                "trained": trained,
                "spared": [self._names[one] for one in optimizer.spared if one in self._names],
                "spared_names": optimizer.spared_names,
            }
            state = optimizer.state if trained else {}
            self.arrays |= {f"{number}/{name}/{key}": array for key, array in state.items()}
        metrics = [one for one in nest.leaves(trainer.given_metrics) if one is not None]
        started = any(one["trained"] for one in optimizers.values())
        entry["compiled"] = {
            "optimizers": optimizers,
            "loss": self.encode(trainer.loss),
            "loss_weights": self.encode(trainer.loss_weights),
            "metrics": self.encode(trainer.given_metrics),
            "metric_names": [metric.label for metric in metrics],
            "trainable": [self._names[one] for one in trainer.trained if one in self._names],
            "memory": self.encode(trainer.memory if started else {}),
        }
        return entry


def _about_weights(model: "Model", names: list[str], arrays: dict[str, Array]) -> dict[str, Any]:
    """Describe what `load_weights` needs, which both kinds of file hold."""
    starts = nest.leaves(model.input_symbols()) if model.built else []
    return {
        "weights": names,
        "learned": encode([one.learned for one in model.inventory.encoders], arrays),
        "split_seed": model.split_seed,
        "schema": encode_schema(model.schema_for_reading(), arrays),
        "input_dtypes": [one.dtype.name for one in starts],
        "output_names": model.wiring.output_ports.names if model.wired else [],
    }


def require_savable(model: "Model") -> _Description:
    """Describe a model, and raise unless the description loads back."""
    description = _Description(model)
    contents = {"header": archive.encode_header(description.header), **description.arrays}
    try:
        loaded = reading.rebuild(archive.Archive(contents)).inventory
        if len(loaded.variables) != len(model.inventory.variables):
            raise ValueError("Some weights are shared in a way that no constructor shows.")
        for old, new in zip(model.inventory.layers, loaded.layers, strict=True):
            samples = (fingerprints.fingerprint(one, whole=True) for one in (old, new))
            if not (fingerprints.made_alike(old, new) and fingerprints.agree(*samples)):
                raise ValueError(f"{old} {fingerprints.CHANGED}")
    except Exception as error:
        message = f"The model cannot be saved, as it would not load back. {error}"
        raise ValueError(message) from error
    return description


def save_model(model: "Model", path: FilePath, scores: dict[str, float] | None = None) -> None:
    description = require_savable(model)
    _write(model, path, description.header, description.arrays, scores)


def save_weights(model: "Model", path: FilePath, scores: dict[str, float] | None = None) -> None:
    if not model.weights:
        raise ValueError("The model has no weights yet. Start it with an Input, or call fit.")
    model.require_all_ready()
    arrays = {f"weights/{i}": weight.value for i, weight in enumerate(model.weights)}
    _write(model, path, _about_weights(model, list(arrays), arrays), arrays, scores)


def _write(
    model: "Model",
    path: FilePath,
    header: dict[str, Any],
    arrays: dict[str, Array],
    scores: dict[str, float] | None,
) -> None:
    archive.write(path, header | {"scores": scores or {}}, arrays)
    if scores:
        model.own_files |= {Path(path).resolve()}
