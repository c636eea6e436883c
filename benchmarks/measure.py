"""Keeps a comparison fair: a process for each contender, one at work at a time, taking turns."""

import compileall
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks import worker
from benchmarks.contenders import ALL_PEERS, CONTENDERS, ENTRANTS, PINNED
from benchmarks.workloads import make_data

ROOT = Path(__file__).parents[1]

processes = {}


@contextmanager
def one_core():
    """A process that starts meanwhile inherits the limit, and so do all its threads."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def send(name, function, *arguments):
    """Start a function of `worker` in the contender's process, which is made on first use."""
    if name not in processes:
        processes[name] = ProcessPoolExecutor(1, get_context("spawn"))
    entrant = ENTRANTS[name]
    with (
        patch.dict(os.environ, entrant.environment),
        one_core() if entrant.pinned else nullcontext(),
    ):
        return processes[name].submit(worker.answer, function, *arguments)


def ask(name, function, *arguments):
    return send(name, function, *arguments).result()


def ask_all(names, function, *arguments):
    """Call `function(name, *arguments)` in each. The peers go together to save time, and ours
    one by one, because our compile time is reported."""
    peers = {
        name: send(name, function, name, *arguments)
        for name in names
        if name in (*ALL_PEERS, *PINNED)
    }
    replies = {name: reply.result() for name, reply in peers.items()}
    return {name: replies.get(name) or ask(name, function, name, *arguments) for name in names}


def retire(name):
    if name in processes:
        processes.pop(name).shutdown()


@contextmanager
def data_on_disk(workload):
    """Made once and read by each, so that making it is no part of anyone's time or memory."""
    with TemporaryDirectory() as folder:
        for name, array in zip("xy", make_data(workload)):
            np.save(Path(folder, name), array)
        yield Path(folder)


def race(names, rounds, workload, warm_up, timer, *arguments):
    """Give each contender's median time at its best setting, and its notes from warming up.

    They take turns, so that a slow spell of the machine falls on all of them alike.
    """
    names = [name for name in names if CONTENDERS[name].can_train(workload)]
    twins = {name: twin for name in names if (twin := f"{name}, pinned") in PINNED}
    twins = {name: twin for name, twin in twins.items() if PINNED[twin].can_train(workload)}
    names += twins.values()
    with data_on_disk(workload) as folder:
        notes = ask_all(names, warm_up, workload, folder, *arguments)
    samples = {name: {setting: [] for setting in notes[name]["settings"]} for name in names}
    for _ in range(rounds):
        for name, by_setting in samples.items():
            for setting, times in by_setting.items():
                times.append(ask(name, timer, *setting))
            # A setting that is far behind drops out, to save time.
            limit = 1.3 * min(map(min, by_setting.values()))
            samples[name] = {key: times for key, times in by_setting.items() if min(times) < limit}
    medians = {}
    for name, by_setting in samples.items():
        medians[name], setting = min((median(times), key) for key, times in by_setting.items())
        notes[name]["threads"] = setting[0]
    for name, twin in twins.items():
        pinned, _ = medians.pop(twin), notes.pop(twin)
        if pinned < medians[name]:
            medians[name], notes[name]["threads"] = pinned, 1
    return medians, notes


def race_fit(names, rounds, workload):
    # What a process has freed before changes how fast it gets large blocks, and what it has
    # compiled shortens the next compilation. Start afresh wherever that shows.
    for name in names:
        if name not in ALL_PEERS or (name.startswith("pytorch") and workload.kind != "dense"):
            retire(name)
    return race(names, rounds, workload, worker.warm_up_fit, worker.time_fit)


def race_predict(names, rounds, workload, rows):
    return race(names, rounds, workload, worker.warm_up_predict, worker.time_predict, rows)


def peak_memory(names, workload, method):
    names = [name for name in names if CONTENDERS[name].can_train(workload)]
    for name in names:
        retire(name)  # a used process holds on to memory from earlier work
    with data_on_disk(workload) as folder:
        return ask_all(names, worker.memory, workload, folder, method)


def time_programs(programs, rounds):
    """Seconds from the start of a new Python process to the end of each program."""

    def run(program):
        # Leave at once: tearing a large library down is no part of starting it.
        command = [sys.executable, "-c", f"{program}\nimport os; os._exit(0)"]
        subprocess.run(command, check=True, cwd=ROOT)

    for package in ["potatolemon", "benchmarks"]:  # as installing has done for the peers
        compileall.compile_dir(ROOT / package, quiet=1)
    times = {name: [] for name in programs}
    for _ in range(rounds):
        for name, program in programs.items():
            times[name].append(worker.seconds(partial(run, program)))
    return {name: median(times[name]) for name in programs}
