"""One function for each group of targets: it measures, and prints its tables.

Each takes the names of the chosen workloads and contenders, and the number of rounds.
"""

import sys
from statistics import median

from benchmarks import worker
from benchmarks.contenders import ALL_PEERS, CONTENDERS, DEFAULT_PEERS
from benchmarks.measure import peak_memory, race_fit, race_predict, time_programs
from benchmarks.report import judged, number, speed_up, table
from benchmarks.workloads import WORKLOADS, with_length, with_rows

# The least speed-up: of the default path over DEFAULT_PEERS, and of the compiled over ALL_PEERS.
FLOORS = {"tiny": (3, 4), "tabular": (3, 2), "narrow": (3, 2), "medium": (1.2, 1.2)}
FLOORS |= {"wide": (1, 1.1), "conv": (1.8, None)}
OTHER_CONVNET_FLOORS = (1.25, None)
# For sequences, the default path's floor is over ALL_PEERS.
SEQUENCE_FLOORS = {"lstm-small": 0.6, "gru": 0.8, "lstm": 0.6, "gpt-small": 1.2, "gpt": 1}

MAIN_CONTENDERS = ("potatolemon", *DEFAULT_PEERS, "jax")

# Rounding grows as training goes on, dropout masks differ, and PyTorch puts Adam's ε elsewhere.
LOSS_TOLERANCE = 0.05
# Sequences take few steps and have no dropout: a wrong network could hide in 5% of their loss.
SEQUENCE_LOSS_TOLERANCE = 0.002
unequal_work = []


def cells(times, notes, unit):
    """The times, with a ¹ where one thread beat more."""
    return {
        name: number(time / unit) + "¹" * (notes[name]["threads"] == 1)
        for name, time in times.items()
    }


def compared_losses(what, notes, tolerance=LOSS_TOLERANCE):
    losses = {name: note["loss"] for name, note in notes.items()}
    row = {}
    for name, loss in losses.items():
        row[name] = f"{loss:.4f}"
        if not abs(loss / median(losses.values()) - 1) <= tolerance:
            unequal_work.append(f"{name} on {what}")
            row[name] = f"**{row[name]} DIFFERS**"
    return row


def train(workloads, contenders, rounds):
    shapes, steps, ratios, losses, compiling = {}, {}, {}, {}, {}
    for name in workloads:
        print(f"Training {name}", file=sys.stderr)
        workload = WORKLOADS[name]
        times, notes = race_fit(contenders, rounds, workload)
        floor, jit_floor = FLOORS.get(name.removesuffix("-near"), OTHER_CONVNET_FLOORS)
        floor_over_all, tolerance = SEQUENCE_FLOORS.get(name), LOSS_TOLERANCE
        if floor_over_all:
            floor, tolerance = None, SEQUENCE_LOSS_TOLERANCE

        shapes[name] = {
            "Network": workload.describe(),
            "Activation": workload.activation,
            "Optimizer": workload.optimizer,
            "Batch": str(workload.batch),
            "Rows": f"{workload.rows:,}",
        }
        steps[name] = cells(times, notes, 1e-6)
        losses[name] = compared_losses(name, notes, tolerance)
        ratios[name] = {
            "Default path, over default peers": speed_up(
                name, times, "potatolemon", DEFAULT_PEERS, floor
            ),
            "Default path, over all": speed_up(
                name, times, "potatolemon", ALL_PEERS, floor_over_all
            ),
            "jit, over all": speed_up(f"{name}, jit", times, "jit", ALL_PEERS, jit_floor),
            "Cost of accuracy": cost_of_accuracy(name, times),
        }
        if "jit" in times:
            compiling[name] = cost_of_compiling(name, times, notes["jit"])

    table(
        "Workloads",
        "float32, softmax output, sparse cross-entropy, shuffled. Sequence models leave the "
        "softmax to the loss. The GPTs have biases, and an output layer of their own.",
        shapes,
    )
    table(
        "Training",
        'Microseconds a step. `accuracy` is potatolemon with `metrics=["accuracy"]`, and `jit` '
        "with `jit_compile=True`. `pytorch-tuned` is channels-last with an allocator that keeps "
        "its memory, and flushes subnormal numbers in recurrent layers; `keras-tuned` has "
        "`steps_per_execution=32`; `jax` compiles a whole epoch. ¹ Fastest on one thread.",
        steps,
        CONTENDERS,
    )
    table(
        "Speed-up in training",
        "Over the fastest of the peers that were run, with the target in brackets. The default "
        f"peers are {', '.join(DEFAULT_PEERS)}.",
        ratios,
    )
    table(
        "Compiling",
        "What the first `fit` of a new process takes beyond a later one, imports included.",
        compiling,
    )
    table(
        "Final loss",
        "The last warm-up epoch's mean, from the same first weights and order of rows. Dropout "
        "masks differ, and for two classes scikit-learn has one output unit.",
        losses,
        CONTENDERS,
    )


def cost_of_accuracy(name, times):
    if not {"potatolemon", "accuracy"} <= times.keys():
        return None
    extra = times["accuracy"] / times["potatolemon"] - 1
    return judged(f"{name}, accuracy", f"{extra:+.0%}", "< 15%", extra < 0.15)


def cost_of_compiling(name, times, warm_up):
    seconds = warm_up["seconds"] - warm_up["steps"] * times["jit"]
    row = {"Seconds": judged(f"{name}, compiling", f"{seconds:.2f}", "< 3", seconds < 3)}
    if "potatolemon" in times:
        saved = times["potatolemon"] - times["jit"]
        row["Steps to pay it back"] = f"{round(seconds / saved, -2):,.0f}" if saved > 0 else "never"
    return row


def scaling(workloads, contenders, rounds):
    ours = [name for name in contenders if name in ("potatolemon", "jit")]
    if "tabular" in workloads:
        more_rows(ours, rounds)
    more_steps([name for name in workloads if WORKLOADS[name].cell], ours, rounds)


def more_steps(workloads, ours, rounds):
    def growth(what, short, long):
        ratio = long / short
        figure = f"{number(short)} to {number(long)}, {ratio:.1f}×"
        return judged(what, figure, "< 12.5×", ratio < 12.5)

    rows = {}
    for name in workloads:
        length, count = WORKLOADS[name].shape[0], 8 * WORKLOADS[name].batch
        pair = [with_length(name, steps, count) for steps in (length, 10 * length)]
        times = [race_fit(ours, rounds, workload)[0] for workload in pair]
        usage = [peak_memory(ours, one, "fit") for one in pair if worker.STATUS.exists()]
        for who in times[0]:
            label = f"{name}, {who}, {length} to {10 * length} steps"
            row = rows[label] = {}
            row["Milliseconds"] = growth(f"time, {label}", *(1e3 * one[who] for one in times))
            if usage:
                row["Megabytes"] = growth(f"memory, {label}", *(one[who][1] for one in usage))
    caption = "The time for a batch, and the peak memory that `fit` adds. Linear is 10×."
    table("Ten times the length", caption, rows)


def more_rows(ours, rounds):
    few, many = (race_fit(ours, rounds, with_rows("tabular", n))[0] for n in (20_000, 200_000))
    row = {}
    for name in ours:
        growth = 10 * many[name] / few[name]
        row[name] = judged(f"{name}, scaling", f"{growth:.1f}×", "< 12.5×", growth < 12.5)
    rows = {"tabular, 20,000 to 200,000 rows": row}
    table("Ten times the rows", "How much longer an epoch takes. Linear is 10×.", rows)


def predict(workloads, contenders, rounds):
    if "tabular" not in workloads:
        return
    rows = {}
    names = [name for name in contenders if name in MAIN_CONTENDERS]
    for label, count in [("1 row", 1), ("100,000 rows", 100_000)]:
        what = f"predict, {label}"
        times, notes = race_predict(names, rounds, with_rows("tabular", 100_000), count)
        compared_losses(what, notes)
        rows[label] = cells(times, notes, 1e-6) | {
            "Over default peers": speed_up(what, times, "potatolemon", DEFAULT_PEERS, 1),
            "Over all": speed_up(what, times, "potatolemon", ALL_PEERS),
        }
    table(
        "Predicting",
        "Microseconds a call on the tabular network, from a NumPy array to NumPy probabilities. "
        "PyTorch and Keras use the better of two batch sizes, and Keras `predict_on_batch` where "
        "one batch is enough. ¹ Fastest on one thread.",
        rows,
    )


START_UP = """
from benchmarks.contenders import CONTENDERS
from benchmarks.workloads import WORKLOADS, make_data
runner = CONTENDERS[{name!r}].build(WORKLOADS["tiny"], *make_data(WORKLOADS["tiny"]))
if {name!r} == "pytorch":
    runner.set_threads(1)
runner.fit(300)
"""


def startup(workloads, contenders, rounds):
    if "tiny" not in workloads:
        return
    names = [name for name in contenders if name in MAIN_CONTENDERS]
    times = time_programs({name: START_UP.format(name=name) for name in names}, rounds)
    row = {name: number(time) for name, time in times.items()}
    row["Over all"] = speed_up("start-up", times, "potatolemon", ALL_PEERS, 5)
    table("Start-up", "Seconds from process start to a trained model.", {"tiny, 300 epochs": row})

    if "potatolemon" in contenders:
        times = time_programs({name: f"import {name}" for name in ("potatolemon", "numpy")}, 9)
        ratio = times["potatolemon"] / times["numpy"]
        row = {name: number(time) for name, time in times.items()}
        row["Ratio"] = judged("import", f"{ratio:.2f}×", "< 2×", ratio < 2)
        table("Importing", "Seconds from process start.", {"import": row})


def memory(workloads, contenders, rounds):
    if not worker.STATUS.exists():
        print("\nMemory is measured on Linux only.")
        return
    peaks, added = {}, {}
    cases = [  # what potatolemon may add: on medium a quarter of the data, which is no copy of it
        ("medium", "fit", 60_000, 47, MAIN_CONTENDERS),
        ("conv", "fit", 3_840, None, MAIN_CONTENDERS),
        ("conv", "predict", 60_000, 200, ("potatolemon", "pytorch")),
    ]
    for name, method, count, limit, candidates in cases:
        if name not in workloads:
            continue
        names = [who for who in contenders if who in candidates]
        usage = peak_memory(names, with_rows(name, count), method)
        label = f"{name}, {method}, {count:,} images"
        peaks[label] = {who: f"{peak:.0f}" for who, (peak, _) in usage.items()}
        added[label] = {who: f"{extra:.0f}" for who, (_, extra) in usage.items()}
        if "potatolemon" not in usage:
            continue
        peak, extra = usage["potatolemon"]
        if "pytorch" in usage:
            met = peak < usage["pytorch"][0]
            peaks[label]["potatolemon"] = judged(f"peak, {label}", f"{peak:.0f}", "< pytorch", met)
        if limit:
            met = extra < limit
            added[label]["potatolemon"] = judged(
                f"added, {label}", f"{extra:.0f}", f"< {limit}", met
            )
    table("Peak memory", "Resident megabytes of the whole process, data included.", peaks)
    table("Memory added by the call", "Megabytes beyond library, model, input and output.", added)


SECTIONS = {section.__name__: section for section in [train, scaling, predict, startup, memory]}
