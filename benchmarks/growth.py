"""The sections on memory, and on how costs grow with the data, at the base shapes."""

from benchmarks import worker
from benchmarks.contenders import DEFAULT_PEERS
from benchmarks.measure import at_best, entrants, peak_memory, race_fit
from benchmarks.report import factor, judged, number, table
from benchmarks.workloads import WORKLOADS, with_length, with_rows


def scaling(options):
    def growth(what, small, large):
        figure = f"{number(small)} to {number(large)}, {factor(large / small)}"
        return judged(what, figure, "< 12.5×", large / small < 12.5)

    def epoch(what, workload):
        times = at_best(race_fit(what, entrants(names, workload), options, workload)[0])
        return {who: 1e3 * time * workload.steps for who, time in times.items()}

    # By default one size might be compiled and the other not, which would say nothing of growth.
    names = [name for name in ("jit", "numpy") if options.wants(name)]
    rows = {}
    for name in options.workload:
        base = WORKLOADS[name]
        if base.cell:
            label = f"{name}, {base.shape[0]} to {10 * base.shape[0]} steps"
            pair = [with_length(name, n * base.shape[0], 8 * base.batch) for n in (1, 10)]
        elif name == "tabular":
            label = f"{name}, {base.rows:,} to {10 * base.rows:,} rows"
            pair = [base, with_rows(name, 10 * base.rows)]
        else:
            continue
        times = [epoch(label, one) for one in pair]
        measurable = base.cell and worker.STATUS.exists()
        usage = [peak_memory(label, names, one, "fit") for one in pair if measurable]
        for who in names:
            what = f"{label}, {who}"
            row = rows[what] = {"Milliseconds": growth(f"time, {what}", *(t[who] for t in times))}
            if usage:
                row["Megabytes"] = growth(f"memory, {what}", *(one[who][1] for one in usage))
    caption = "The time for an epoch, and the peak memory that `fit` adds. Linear is 10×."
    table("Ten times the data", caption, rows)


def memory(options):
    if not worker.STATUS.exists():
        print("\nMemory is measured on Linux only.")
        return
    peaks, added = {}, {}
    cases = [  # what potatolemon may add: on medium a quarter of the data, which is no copy of it
        ("medium", "fit", 60_000, 47, (*DEFAULT_PEERS, "jax")),
        ("conv", "fit", 3_840, None, DEFAULT_PEERS),
        ("conv", "predict", 60_000, 200, ("pytorch",)),
    ]
    for name, method, count, limit, peers in cases:
        if name not in options.workload:
            continue
        names = [who for who in ("potatolemon", "numpy", *peers) if options.wants(who)]
        label = f"{name}, {method}, {count:,} images"
        usage = peak_memory(label, names, with_rows(name, count), method)
        peaks[label] = {who: number(peak) for who, (peak, _) in usage.items()}
        added[label] = {who: number(extra) for who, (_, extra) in usage.items()}
        if "potatolemon" not in usage:
            continue
        peak, extra = usage["potatolemon"]
        if "pytorch" in usage:
            met = peak < usage["pytorch"][0]
            peaks[label]["potatolemon"] = judged(f"peak, {label}", number(peak), "< pytorch", met)
        if limit:
            met = extra < limit
            added[label]["potatolemon"] = judged(
                f"added, {label}", number(extra), f"< {limit}", met
            )
    table("Peak memory", "Resident megabytes of the whole process, data included.", peaks)
    table("Memory added by the call", "Megabytes beyond library, model, input and output.", added)
