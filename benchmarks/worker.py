"""What runs inside a contender's own process. Each function here answers one request."""

import math
import os
import re
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.contenders import ENTRANTS

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
ROUND_SECONDS = 0.2
MOST_EPOCHS = 300
STATUS = Path("/proc/self/status")

job = SimpleNamespace()  # what one request leaves for the next


def answer(function, *arguments):
    """Reply only once this process is idle: thread pools spin on, and would slow the next one."""
    result = function(*arguments)
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            break
    return result


def seconds(call, at_least=0.0):
    start, calls = time.perf_counter(), 0
    while calls == 0 or time.perf_counter() - start < at_least:
        call()
        calls += 1
    return (time.perf_counter() - start) / calls


def set_threads(count):
    if hasattr(job.runner, "set_threads"):
        job.runner.set_threads(count)


def thread_counts():
    return sorted({1, min(2, CORES), CORES}) if hasattr(job.runner, "set_threads") else [None]


def build(name, workload, folder):
    job.workload, job.x, job.y = workload, np.load(folder / "x.npy"), np.load(folder / "y.npy")
    job.started = time.perf_counter()
    job.runner = ENTRANTS[name].build(workload, job.x, job.y)
    set_threads(1)  # the peers share the cores until the timing starts


def warm_up_fit(name, workload, folder):
    """Train on unshuffled rows, so that the contenders' losses can be compared."""
    build(name, workload, folder)
    job.epochs = 30 if workload.kind == "dense" and workload.rows <= 1000 else 1
    return {
        "loss": job.runner.fit(job.epochs, shuffle=False),
        "seconds": time.perf_counter() - job.started,
        "steps": job.epochs * workload.steps,
        "settings": [(threads,) for threads in thread_counts()],
    }


def time_fit(threads):
    """Seconds a step, from calls with enough epochs that the set-up of a call hardly counts."""
    set_threads(threads)
    while job.epochs < MOST_EPOCHS:
        call = seconds(partial(job.runner.fit, job.epochs))
        if call > ROUND_SECONDS:
            break
        job.epochs = min(math.ceil(1.2 * job.epochs * ROUND_SECONDS / call), MOST_EPOCHS)
    else:
        call = seconds(partial(job.runner.fit, job.epochs), at_least=ROUND_SECONDS)
    return call / (job.epochs * job.workload.steps)


def predictor(chunk):
    arguments = (job.x, chunk) if hasattr(job.runner, "CHUNKS") else (job.x,)
    return partial(job.runner.predict, *arguments)


def warm_up_predict(name, workload, folder, rows):
    build(name, workload, folder)
    job.x, job.y = job.x[:rows], job.y[:rows]
    chunks = {min(chunk, rows) for chunk in getattr(job.runner, "CHUNKS", [rows])}
    for chunk in chunks:
        probabilities = predictor(chunk)()
    return {
        "loss": -np.log(probabilities[range(rows), job.y]).mean(),
        "settings": [(threads, chunk) for threads in thread_counts() for chunk in chunks],
    }


def time_predict(threads, chunk):
    set_threads(threads)
    return seconds(predictor(chunk), at_least=ROUND_SECONDS)


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", STATUS.read_text())[1]) * 1024 / 1e6


def memory(name, workload, folder, method):
    """Give the process's peak, and the part of it that `fit` or `predict` added. Linux only."""
    build(name, workload, folder)
    before, output = megabytes("VmRSS"), 0
    STATUS.with_name("clear_refs").write_text("5")  # the peak starts again from here
    if method == "fit":
        job.runner.fit(1)
    else:
        output = predictor(workload.batch)().nbytes / 1e6
    peak = megabytes("VmHWM")
    return peak, peak - before - output
