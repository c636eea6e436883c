"""Going on from an earlier `fit`, with all that was known then or not at all."""

import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.callbacks import Callback, LearningRateScheduler, ReduceLROnPlateau
from potatolemon.data.examples import Examples
from potatolemon.data.streams import Dataset
from potatolemon.optimizers.schedules import LearningRateSchedule
from potatolemon.support import nest

if TYPE_CHECKING:
    from potatolemon.models import Model


def require_lasting_rate(model: "Model", callbacks: list[Callback], params: dict[str, Any]) -> None:
    """Refuse a run in which the learning rate would lose a cut, or start again from the top."""
    optimizer, first = model.optimizer, params["initial_epoch"]
    schedulers = [one for one in callbacks if isinstance(one, LearningRateScheduler)]
    cuts = any(isinstance(one, ReduceLROnPlateau) for one in callbacks)
    if cuts and not all(one.builds_on_rate() for one in schedulers):
        raise ValueError(
            "LearningRateScheduler sets the rate anew in each epoch, which would undo every cut of "
            "ReduceLROnPlateau. Drop one, or build on the rate: lambda epoch, rate: 0.9 * rate."
        )
    in_step = params["steps"] and optimizer.iterations == first * params["steps"]
    if not first or model.trained_here or in_step:
        return
    scheduled = isinstance(optimizer.schedule, LearningRateSchedule)
    if scheduled or cuts or any(one.builds_on_rate() for one in schedulers):
        raise ValueError(
            f"The learning rate at initial_epoch={first} depends on the epochs before it, but the "
            f"optimizer did not train these weights ({optimizer.iterations} steps so far), and "
            "load_weights does not restore it. Resume from model.save with models.load_model, or "
            "leave out initial_epoch to start the rate anew."
        )


def recall(memory: dict[str, Any], initial_epoch: int, *data: Dataset | None) -> None:
    """Keep what the callbacks knew only if this run resumes one on the same data."""
    signatures = [_signature(one) if isinstance(one, Examples) else one is None for one in data]
    if not initial_epoch or memory.get("data") != signatures:
        memory.clear()
    memory["data"] = signatures


def _signature(data: Examples) -> list[int]:
    """Tell one set from another by its size and a few of its rows."""
    rows = range(0, len(data), 1 + len(data) // 8)
    parts = (nest.leaves(data.take(slice(i, i + 1))[:2]) for i in rows)
    values = (np.ravel(part)[:4096] for row in parts for part in row if part is not None)
    return [len(data), zlib.crc32(b"".join(part.tobytes() for part in values))]
