"""What runs inside a contender's own process."""

import math
import re
import time
import traceback
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.contenders import CONTENDERS

MOST_EPOCHS = 300  # in one call of `fit`
STATUS = Path("/proc/self/status")

job = SimpleNamespace()  # what one request leaves for the next


def serve(connection):
    """Answer each request with a result or an error, and sleep in between."""
    while True:
        function, *arguments = connection.recv()
        try:
            reply = function(*arguments)
        except Exception as error:
            traceback.print_exc(limit=-3)
            reply = RuntimeError(f"{type(error).__name__}: {error}")
        for _ in range(50):  # thread pools spin on, and would slow whoever is next
            before = time.process_time()
            time.sleep(0.01)
            if time.process_time() - before < 0.001:
                break
        connection.send(reply)


def seconds(call, at_least=0.0):
    start, calls = time.perf_counter(), 0
    while calls == 0 or time.perf_counter() - start < at_least:
        call()
        calls += 1
    return (time.perf_counter() - start) / calls


def matrix_limit():
    """Multiplications a second in a large float32 product on all cores, at its best."""
    a, b, out = np.ones((3, 2048, 2048), np.float32)
    return len(a) ** 3 / min(seconds(partial(np.matmul, a, b, out)) for _ in range(10))


def build(name, workload, folder, **options):
    job.workload = workload
    job.x, job.y = (np.load(Path(folder, f"{part}.npy")) for part in "xy")
    job.runner = CONTENDERS[name].build(workload, job.x, job.y, **options)
    return job.runner


def until_compiled(call, limit):
    start = time.perf_counter()
    while not job.runner.compiled and time.perf_counter() - start < limit:
        call()
    return job.runner.compiled


def warm_up_fit(name, workload, folder):
    """Give the loss on unshuffled rows, to compare with the other contenders'."""
    job.epochs = 30 if workload.kind == "dense" and workload.rows <= 1000 else 1
    loss = build(name, workload, folder).fit(job.epochs, shuffle=False)
    if name == "potatolemon" and until_compiled(partial(job.runner.fit, 4 * job.epochs), 5):
        # That loss may be NumPy's, but it is compiled code that will be timed.
        loss = CONTENDERS["jit"].build(workload, job.x, job.y).fit(job.epochs, shuffle=False)
        job.runner.fit(1)  # making another model has a step recorded once more
    return loss


def time_fit(turn):
    """Seconds a full batch, from calls with enough epochs that a call's set-up counts little."""
    while job.epochs < MOST_EPOCHS:
        call = seconds(partial(job.runner.fit, job.epochs))
        if call > 0.8 * turn:
            break
        job.epochs = min(math.ceil(job.epochs * turn / call), MOST_EPOCHS)
    else:
        call = seconds(partial(job.runner.fit, job.epochs), turn)
    return call / job.epochs * job.workload.batch / job.workload.rows


def is_compiled():
    return job.runner.compiled


def predictor(chunk):
    arguments = (job.x, chunk) if hasattr(job.runner, "CHUNKS") else (job.x,)
    return partial(job.runner.predict, *arguments)


def warm_up_predict(name, workload, folder, rows):
    """Give the first weights' loss, to compare with the other contenders'."""
    build(name, workload, folder)
    job.x, job.y = job.x[:rows], job.y[:rows]
    chunks = {min(chunk, rows) for chunk in getattr(job.runner, "CHUNKS", [rows])}
    job.calls = [predictor(chunk) for chunk in chunks]
    if name == "potatolemon":
        until_compiled(job.calls[0], 0.5)
    return np.mean([-np.log(call()[range(rows), job.y]) for call in job.calls])


def time_predict(turn):
    """Seconds a call at the best chunk size. One that is far behind is not tried again."""
    times = [seconds(call, turn / 3) for call in job.calls]
    job.calls = [call for call, taken in zip(job.calls, times) if taken < 1.3 * min(times)]
    return min(times)


def fit_once(name, workload, folder, epochs=1, metrics=None, **options):
    runner = build(name, workload, folder, metrics=metrics)
    runner.fit(epochs, **options)
    if name == "jit" and not runner.compiled:
        raise RuntimeError("Nothing was compiled.")


def script(name, workload, folder, epochs):
    """What a user might run. Its patience never runs out, so that all do the same work."""
    from potatolemon.callbacks import EarlyStopping

    stopping = EarlyStopping(patience=epochs, restore_best_weights=True)
    options = {"metrics": ["accuracy"], "validation_split": 0.2, "callbacks": [stopping]}
    fit_once(name, workload, folder, epochs, **options)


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
