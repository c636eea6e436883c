"""The last checks before training. Only when all have passed is the model changed."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from potatolemon.autodiff.thread import apart
from potatolemon.data.examples import Examples
from potatolemon.data.reader import Reader
from potatolemon.data.streams import Dataset
from potatolemon.layers.context import Context
from potatolemon.layers.pieces import InPieces
from potatolemon.layers.symbols import batch_of
from potatolemon.metrics import Metric
from potatolemon.support import parallel
from potatolemon.training import verify
from potatolemon.training.heads import Head
from potatolemon.training.replayed import ReplayedSteps

if TYPE_CHECKING:
    from potatolemon.models import Model


def symbols_for(reader: Reader) -> object:
    """Return symbols for the inputs that were read."""
    return reader.schema.ports.join([batch_of(x.shape[1:], x.dtype) for x in reader.tables])


def require_reachable(heads: list[Head], examples: Examples) -> None:
    bounded = [head for head in heads if head.is_bounded]
    if bounded and examples.y is not None:
        for targets in examples.targets():
            for head in bounded:
                head.require_reachable(targets[head.index])


def prepare(model: "Model", reader: Reader, training: Dataset) -> dict[str, Metric]:
    """Check, then build the model for this data. Return the metrics, fitted to its tasks."""
    trainer = model.trainer
    metrics = trainer.metrics_for(reader)
    foreign = set(model.optimizer.variables) - set(model.inventory.variables)
    if foreign and not trainer.trained:
        raise ValueError(
            "This optimizer has trained another model, and holds that model's momentum. "
            "Compile with a new one."
        )
    if trainer.checked is not model.inventory.notes:
        trial = model.trial()
        if reader.outlets:
            trial.outline(symbols_for(reader))
        verify.check_own_parts(trial, trainer.heads, reader.outlets)
        for optimizer in model.all_optimizers().values():
            verify.check_optimizer(optimizer)
    training.require(lambda examples: require_reachable(trainer.heads, examples))

    if reader.outlets and not model.built:
        model.outline(symbols_for(reader))
    model.draw_weights(model.own_rng, model.dtype)
    model.schema = reader.schema
    model.rely_on_encoders()
    follow_changes(model)
    trainer.checked = model.inventory.notes
    return metrics


def follow_changes(model: "Model") -> None:
    """Make sure that the optimizers and the compiled steps work on the model as it is now."""
    trainer, weights = model.trainer, model.trainable_weights
    if not weights:
        raise ValueError(
            "The model has no trainable weights. Add a layer, or unfreeze one. To train the parts "
            "of a GAN in turn, freeze neither: write a loop on a GradientTape."
        )
    for optimizer in model.all_optimizers().values():
        if optimizer.variables and not (optimizer.state_fits and trainer.trained in (weights, [])):
            optimizer.forget()  # start afresh, as after `compile`
    trainer.trained = weights
    if trainer.compiled_steps:
        trainer.compiled_steps.refresh_if_changed()
    notes = model.inventory.notes
    if not ("replayed" in notes and notes["replayed"].is_current()):
        notes["replayed"] = ReplayedSteps(model)


@contextlib.contextmanager
def stepping(model: "Model", training: bool, rng: object = None) -> Iterator[None]:
    """In this block, layers take batches that are already checked, and return tracked values."""
    context = Context(training, rng or model.own_rng, model.dtype)
    in_pieces = (
        training and model.wired and model.wiring.layers and isinstance(model.plan, InPieces)
    )
    with (
        apart(context),
        np.errstate(all="ignore"),  # an overflow is either harmless, or shows in the loss
        parallel.team() if in_pieces else contextlib.nullcontext(),  # one team for all the steps
    ):
        yield


def reset_trackers(model: "Model") -> None:
    """Clear the metrics that a user's own steps and layers update."""
    if not model.inventory.built_in:
        for metric in (*model.metrics, *model.own_metrics()):
            metric.reset_state()
