"""Scoring a model on data that it does not learn from."""

import numpy as np

from potatolemon.callbacks.base import Logs
from potatolemon.data.streams import Dataset
from potatolemon.layers.stack import Stack
from potatolemon.training import inference
from potatolemon.training.scoring import Scoreboard


@np.errstate(all="ignore")
def evaluate(
    network: Stack, board: Scoreboard, data: Dataset, most_rows: int | None = None
) -> Logs:
    objective = board.objective
    penalty = sum(
        regularizer(getattr(layer, name))
        for layer, name in network.trainable_slots()
        if (regularizer := layer.specs[name].regularizer)
    )
    for x, y, weight, *_ in data.chunks(batch_size=256):
        outputs = inference.run(objective.stages, x.__getitem__, x.shape, most_rows)
        board.add(y, objective.loss.over_batch(y, outputs, weight, len(y))[0] + penalty, outputs)
    return board.logs()
