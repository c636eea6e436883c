"""Whether the learning rate is at fault, which only a little training can show."""

import copy
import math
from collections.abc import Iterator

import numpy as np

from potatolemon.data.table import Table
from potatolemon.diagnostics.probe import Probe
from potatolemon.diagnostics.report import Fault, Finding
from potatolemon.optimizers import SGD
from potatolemon.optimizers.settings import DivergenceError
from potatolemon.support import nest

_TRIAL_STEPS, _TRIAL_BATCH = 64, 32
CLEARLY_LOWER = 0.8  # a loss is clearly lower than another when under this share of it


def _trial(probe: Probe, rate: float) -> float:
    """Return the loss of a copy of the model after a little training at this rate."""
    twin = copy.deepcopy(probe.model)
    twin.optimizer.schedule, twin.jit_compile = rate, False
    twin.optimizer.forget()
    twin.trainer.given_metrics, twin.trainer.heads = None, []
    epochs = math.ceil(_TRIAL_STEPS / math.ceil(probe.rows / _TRIAL_BATCH))
    try:
        twin.fit(nest.mapped(Table.of, probe.x), probe.y, _TRIAL_BATCH, epochs, verbose=0)
    except DivergenceError:
        return math.inf
    loss = probe.score(twin)
    return loss if math.isfinite(loss) else math.inf


def bad_rate(probe: Probe, baseline: float, learned: bool) -> Iterator[Finding]:
    """Try the optimizer's rate. If that gets nowhere, see whether a far different one would."""
    model, optimizer = probe.model, probe.model.optimizer
    rate = max(optimizer.rates(optimizer.iterations, 1000))  # a schedule may still be warming up
    restart = optimizer.iterations > 0 and not learned
    if restart:  # from ruined weights, every rate looks alike
        rng = np.random.default_rng(0)
        for one in model.trainable_weights:
            if one.initializer:
                one[...] = one.initializer(one.shape, model.dtype, rng)
    start, own = probe.score(model), _trial(probe, rate)
    # A short trial always favours bold rates, so it alone cannot show that one is too low.
    usual = 0.01 if isinstance(optimizer, SGD) else 0.001
    kind: Fault
    if rate < usual / 30 and not learned:
        kind, better, loss = "rate_too_low", usual, _trial(probe, usual)
        confirmed = loss < start and abs(start - own) < min(0.05 * start, 0.2 * (start - loss))
    elif not own < CLEARLY_LOWER * baseline:
        loss, better = min((_trial(probe, rate / n), rate / n) for n in (10, 100, 1000))
        kind, confirmed = "rate_too_high", loss < CLEARLY_LOWER * own
    else:
        return
    if confirmed:
        outcome = f"from {start:.4g} to {own:.4g}" if math.isfinite(own) else "to infinity"
        ruined = ", and start again from new weights" if restart and better < rate else ""
        yield Finding(
            kind,
            None,
            rate,
            f"In a short trial, the learning rate of {rate:.3g} took the loss {outcome}. A rate of "
            f"{better:.3g} took it to {loss:.4g}.",
            f"Give the optimizer learning_rate={better:.3g}{ruined}.",
        )
