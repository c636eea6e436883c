"""Why a model won't learn: measurements on a copy of it, and what they mean in plain words."""

from typing import TYPE_CHECKING, Any

import numpy as np

from potatolemon.diagnostics import symptoms
from potatolemon.diagnostics.probe import Probe
from potatolemon.diagnostics.rate import CLEARLY_LOWER, bad_rate
from potatolemon.diagnostics.report import Finding, Report

if TYPE_CHECKING:
    from potatolemon.models import Model

__all__ = ["Finding", "Report", "diagnose"]


@np.errstate(all="ignore")
def diagnose(model: "Model", x: Any, y: Any) -> Report:
    """Look for the usual reasons why a compiled model does not learn from `x` and `y`."""
    probe = Probe(model, x, y)
    baseline = probe.baseline()
    findings = [*symptoms.inputs(probe)]
    # A network that has learned may well have sure or idle units, and gradients near zero.
    learned = probe.loss < CLEARLY_LOWER * baseline
    if not learned:
        for check in symptoms.targets, symptoms.first_loss, symptoms.units, symptoms.gradients:
            findings += check(probe)
    # No rate suits a model that starts out sick. But a high rate may be what made a trained one so.
    if not findings or model.optimizer.iterations:
        findings = [*bad_rate(probe, baseline, learned), *findings]
    return Report(findings, probe.loss, baseline, probe.rows)
