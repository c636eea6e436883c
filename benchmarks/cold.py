"""The sections that time whole programs, each in a new process, imports included."""

from dataclasses import replace

from benchmarks.contenders import DEFAULT_PEERS, OURS, PEERS
from benchmarks.measure import time_programs, time_statement
from benchmarks.report import FAILED, factor, fastest, judged, number, speed_up, table
from benchmarks.workloads import WORKLOADS, draw

# A short run and a long one, which takes NumPy a few seconds.
SCRIPT_EPOCHS = {"tiny": (30, 3000), "tabular": (1, 50), "conv": (1, 15), "gpt-small": (1, 12)}


def first_shapes(options, names):
    return {name: draw(name, options.seed, 1)[0] for name in names if name in options.workload}


def compile_time(what, rounds, workload, statement):
    times = time_statement(what, ["jit", "numpy"], rounds, workload, statement)
    return times["jit"] - times["numpy"]


def at_most(what, seconds, limit):
    return judged(what, number(seconds), f"≤ {number(limit)}", seconds <= limit)


def first_compile(options):
    numpy = time_programs("import numpy", {"numpy": "import numpy"}, 9)["numpy"]
    rows = {}
    for name, workload in first_shapes(options, ["tabular", "gpt"]).items():
        what, one_batch = f"first compile, {name}", replace(workload, rows=workload.batch)
        seconds = compile_time(what, options.rounds + 2, one_batch, "worker.fit_once(*arguments)")
        rows[name] = {
            "Network": workload.describe(),
            "Seconds": at_most(what, seconds, 2 if workload.blocks else 4 * numpy),
            "`import numpy`": number(numpy),
            "Ratio": factor(seconds / numpy),
        }
    caption = "A program that fits one batch with `jit_compile=True`, less the same with `False`."
    table("The first compile", caption, rows)


def scripts(options):
    names, rows = [name for name in OURS if options.wants(name)], {}
    statement = "worker.script(*arguments, {})".format
    for name, workload in first_shapes(options, SCRIPT_EPOCHS).items():
        few_rows = replace(workload, rows=3 * workload.batch)
        compiling = compile_time(f"script {name}, compile", options.rounds, few_rows, statement(1))
        for epochs in SCRIPT_EPOCHS[name]:
            label = f"{name}, {epochs:,} epoch" + "s" * (epochs > 1)
            what = f"script {label}"
            times = time_statement(what, names, options.rounds, workload, statement(epochs))
            row = rows[label] = {who: number(time) for who, time in times.items()}
            row["One compile"] = number(compiling)
            if len(names) == len(OURS):
                better = times.get(fastest(times, ["jit", "numpy"]), FAILED)
                row["potatolemon"] = at_most(what, times["potatolemon"], better + compiling)
    table(
        "Whole scripts",
        "Seconds with accuracy, validation and an `EarlyStopping` that never stops. Default "
        "settings may take one compile longer than the better of the others. One compile is what "
        "`jit` adds to the same script on three batches.",
        rows,
    )


def startup(options):
    if "tiny" not in options.workload:
        return
    names = [name for name in ("potatolemon", *DEFAULT_PEERS, "jax") if options.wants(name)]
    statement = "if arguments[0] == 'pytorch': import torch; torch.set_num_threads(1)\n"
    statement += "worker.build(*arguments).fit(300)"
    times = time_statement("start-up", names, options.rounds, WORKLOADS["tiny"], statement)
    row = {name: number(time) for name, time in times.items()}
    row["Over all"] = speed_up("start-up", times, "potatolemon", PEERS, 5)
    table(
        "Start-up", "Seconds from the first import to a trained model.", {"tiny, 300 epochs": row}
    )

    times = time_programs(
        "import", {name: f"import {name}" for name in ("potatolemon", "numpy")}, 9
    )
    ratio = times["potatolemon"] / times["numpy"]
    row = {name: number(time) for name, time in times.items()}
    row["Ratio"] = judged("import", factor(ratio), "< 2×", ratio < 2)
    table("Importing", "Seconds.", {"import": row})
