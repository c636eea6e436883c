"""The sections on speed once everyone is warm: a training step, and a call of `predict`."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks import worker
from benchmarks.contenders import CONTENDERS, DEFAULT_PEERS, OURS, PEERS, SEQUENCES
from benchmarks.measure import Entrant, at_best, entrants, race_fit, race_predict
from benchmarks.report import (
    FAILED,
    factor,
    fastest,
    faults,
    lead,
    middle,
    number,
    over_shapes,
    speed_up,
    table,
)
from benchmarks.workloads import WORKLOADS, draw

# The least speed-up over the fastest of all peers.
COMPILED_FLOORS = {"tiny": 4, "tabular": 2, "narrow": 2.5, "medium": 1.5, "wide": 1.2, "conv": 1.5}
COMPILED_FLOORS |= {"lstm-small": 2.5, "gru": 2.5, "lstm": 1.3, "gpt-small": 2, "gpt": 1.4}
NUMPY_FLOORS = {"lstm-small": 0.6, "gru": 0.8, "lstm": 0.6, "gpt-small": 1.2, "gpt": 1}
FLOORS = {"potatolemon": COMPILED_FLOORS, "jit": COMPILED_FLOORS, "numpy": NUMPY_FLOORS}
FLOORS_OVER_DEFAULT_PEERS = {("conv", "potatolemon"): 2}
PREDICT_FLOORS = {"dense": 1.5, "conv": 1}
MANY_ROWS = {"dense": 10_000, "conv": 1_000}

TRAINERS = [name for name in CONTENDERS if name != "onnxruntime"]
FAR_BEHIND = 1.75

# Rounding grows as training goes on, dropout masks differ, and PyTorch puts Adam's ε elsewhere.
LOSS_TOLERANCE = 0.05
# Sequences take few steps and have no dropout: a wrong network could hide in 5% of their loss.
SEQUENCE_LOSS_TOLERANCE = 0.002
PREDICT_LOSS_TOLERANCE = 1e-4


def loss_gap(what, losses, tolerance):
    """How far the furthest loss is from the median. Times of unequal work can't be compared."""
    if not losses:
        return None
    usual = np.nanmedian(list(losses.values()))
    gaps = {one: abs(loss / usual - 1) for one, loss in losses.items()}
    wrong = {one.name: losses[one] for one, gap in gaps.items() if not gap <= tolerance}
    for name, loss in wrong.items():
        faults.append(f"{what}: {name} has a loss of {loss:.5f}, but the median is {usual:.5f}")
    return "**DIFFERS**" if wrong else f"{max(gaps.values()):.2%}"


def shape_row(workload, times):
    """Microseconds, with a ¹ where one core did best, and our leads."""
    best = at_best(times)
    row = {"Network": workload.describe()}
    for name, time in best.items():
        row[name] = number(1e6 * time) + "¹" * (time == times.get(Entrant(name, pinned=True)))
    leads = [lead(best, name, PEERS) for name in OURS]
    return row | {"Leads": ", ".join(factor(ratio) for ratio in leads if ratio)}


def summary(what, races, floors):
    row = {}
    for name in OURS:
        row |= over_shapes(what, races, name, PEERS, floors.get(name))
    for name in OURS:
        if name in races[0]:
            row[f"{name}, µs"] = number(1e6 * middle([times[name] for times in races]))
    winners = [fastest(times, PEERS) for times in races]
    if all(winners):
        row["Peer, µs"] = number(1e6 * middle([t[peer] for t, peer in zip(races, winners)]))
        row["Fastest peer"] = ", ".join(f"{peer} ({n})" for peer, n in Counter(winners).items())
    return row


def still_close(times):
    """Who goes on to the other shapes. A default peer's tuned form stands in for it."""
    best = times.get(fastest(times, [one for one in times if one.name in PEERS]), math.inf)
    limits = {name: best * (1 if name in DEFAULT_PEERS else FAR_BEHIND) for name in PEERS}
    return [one for one, time in times.items() if not time > limits.get(one.name, math.inf)]


def train(options):
    names = [name for name in TRAINERS if options.wants(name, unasked=name != "jit")]
    limit = Entrant("numpy").ask("the matrix limit", worker.matrix_limit)
    rows, over_default = {}, {}
    for name in options.workload:
        field = entrants(names, WORKLOADS[name])
        sequence = WORKLOADS[name].kind in SEQUENCES
        races, shares, shapes = [], [], {}
        for index, workload in enumerate(draw(name, options.seed, options.shapes), 1):
            what = f"train {name}, shape {index}"
            times, losses = race_fit(what, field, options, workload)
            if index == 1 and not options.everyone:
                field = still_close(times)
            races.append(at_best(times))
            gap = loss_gap(what, losses, SEQUENCE_LOSS_TOLERANCE if sequence else LOSS_TOLERANCE)
            row = shapes[str(index)] = shape_row(workload, times) | {"Loss gap": gap}
            row["Network"] += f"; {workload.rows:,} rows by {workload.batch}"
            ours = next((one for one in field if one.name in ("potatolemon", "jit")), None)
            if ours is None:
                continue
            if math.isnan(times[ours]):
                shares.append(FAILED)
            elif ours.ask(what, worker.is_compiled):
                shares.append(workload.batch * workload.multiplications() / times[ours] / limit)
                row["Of the limit"] = f"{shares[-1]:.0%}"
            else:
                row["Of the limit"] = "not compiled"
        table(f"Training {name}", "Microseconds a step.", shapes)

        rows[name] = summary(name, races, {who: FLOORS[who].get(name) for who in OURS})
        if shares:
            rows[name]["Of the limit"] = number(middle(shares), "{:.0%}")
        over_default[name] = {
            who: speed_up(
                f"{name}, {who}, over default peers",
                races[0],
                who,
                DEFAULT_PEERS,
                FLOORS_OVER_DEFAULT_PEERS.get((name, who)),
            )
            for who in OURS
        }
    table(
        "Training",
        "Our lead over the fastest peer on each shape, and the median step. Last comes the "
        f"compiled step's share of the matrix limit on all cores, {number(2e-9 * limit)} GFLOP/s."
        + (not options.everyone)
        * f" After the first shape, a peer sat out if it had taken {FAR_BEHIND} times as long as "
        "the fastest, as did any default peer but the fastest of all.",
        rows,
    )
    caption = f"Our lead over the fastest of {', '.join(DEFAULT_PEERS)}, on the first shape."
    table("Training, against default peers", caption, over_default)


def predict(options):
    names = [name for name in CONTENDERS if options.wants(name, name in (*OURS, "onnxruntime"))]
    rows = {}
    for name in options.workload:
        kind, shapes = WORKLOADS[name].kind, {}
        if kind not in MANY_ROWS:
            continue
        for count in (1, MANY_ROWS[kind]):
            label, races = f"{count:,} row" + "s" * (count > 1), []
            for index, workload in enumerate(draw(name, options.seed, options.shapes), 1):
                what = f"predict {name}, {label}, shape {index}"
                workload = replace(workload, rows=max(count, 1000))  # scikit-learn needs each class
                field = entrants(names, workload)
                times, losses = race_predict(what, field, options, workload, count)
                races.append(at_best(times))
                gap = loss_gap(what, losses, PREDICT_LOSS_TOLERANCE)
                shapes[f"{index}, {label}"] = shape_row(workload, times) | {"Loss gap": gap}
            floors = {"jit": PREDICT_FLOORS[kind] if name in COMPILED_FLOORS else None}
            rows[f"{name}, {label}"] = summary(f"predict {name}, {label}", races, floors)
        table(f"Predicting with {name}", "Microseconds a call.", shapes)
    table(
        "Predicting",
        "From a NumPy array to NumPy probabilities: our lead over the fastest peer on each shape, "
        "and the median call. A peer takes many rows in the chunks that suit it best.",
        rows,
    )
