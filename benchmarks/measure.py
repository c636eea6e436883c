"""Keeps a comparison fair: a process for each contender, one at work at a time, taking turns."""

import compileall
import math
import os
import subprocess
import sys
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks import worker
from benchmarks.contenders import CONTENDERS, ON_JAX, OURS, PEERS
from benchmarks.report import FAILED, fastest, faults, middle, numpy_extensions
from benchmarks.workloads import make_data

ROOT = Path(__file__).parents[1]
TIMEOUT = 180  # seconds, after which a contender is taken to hang
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}

processes = {}


def hold_to_avx2():
    """For every process that starts from now on."""
    wider = [name for name in numpy_extensions() if "AVX512" in name or name == "X86_V4"]
    for variable, values in [
        ("NPY_DISABLE_CPU_FEATURES", wider),
        ("XLA_FLAGS", ["--xla_cpu_max_isa=AVX2"]),
    ]:
        os.environ[variable] = " ".join([*os.environ.get(variable, "").split(), *values])
    os.environ.update(
        OPENBLAS_CORETYPE="Haswell",
        ATEN_CPU_CAPABILITY="avx2",
        ONEDNN_MAX_CPU_ISA="AVX2",
        MKL_ENABLE_INSTRUCTIONS="AVX2",
    )


@contextmanager
def one_core(index):
    """A process that starts meanwhile inherits the limit. JAX has no other setting for it."""
    with patch.dict(os.environ, ONE_THREAD):
        if not hasattr(os, "sched_setaffinity"):
            yield
            return
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[index % len(cores)]})
        try:
            yield
        finally:
            os.sched_setaffinity(0, cores)


def fail(what, reason):
    faults.append(f"{what} failed: {str(reason).splitlines()[0][:200]}")
    return FAILED


class Entrant(NamedTuple):
    """A contender on all cores or on one. Its process starts on first use, and lives on."""

    name: str
    pinned: bool = False

    def send(self, function, *arguments):
        if self not in processes:
            context = get_context("spawn")
            here, there = context.Pipe()
            process = context.Process(target=worker.serve, args=[there], daemon=True)
            with (
                patch.dict(os.environ, CONTENDERS[self.name].environment),
                one_core(PEERS.index(self.name)) if self.pinned else nullcontext(),
                there,
            ):
                process.start()
            processes[self] = process, here
        with suppress(OSError):  # `receive` reports a process that has died
            processes[self][1].send((function, *arguments))

    def receive(self, what):
        _, connection = processes[self]
        try:
            reply = connection.recv() if connection.poll(TIMEOUT) else TimeoutError("it hung")
        except (EOFError, OSError):
            reply = RuntimeError("its process died")
        if not isinstance(reply, Exception):
            return reply
        self.retire()
        return fail(f"{what}: {self.name}" + " on one core" * self.pinned, reply)

    def ask(self, what, function, *arguments):
        self.send(function, *arguments)
        return self.receive(what)

    def retire(self):
        if self in processes:
            process, _ = processes.pop(self)
            process.kill()
            process.join()


def entrants(names, workload):
    """We run as we come. Each peer runs twice: on all cores, and on one."""
    able = [name for name in names if workload.kind in CONTENDERS[name].networks]
    return [*map(Entrant, able), *(Entrant(name, pinned=True) for name in able if name in PEERS)]


@contextmanager
def data_on_disk(workload):
    """Made once and read by each, so that making it is no part of anyone's time or memory."""
    with TemporaryDirectory() as folder:
        for name, array in zip("xy", make_data(workload)):
            np.save(Path(folder, name), array)
        yield folder


def race(what, field, options, workload, warm_up, timer, *arguments):
    """Give each entrant's median time, and the loss from its warm-up.

    They take turns, so that a slow spell of the machine falls on all of them alike.
    """
    print(what, file=sys.stderr)
    for name in OURS:  # what a process has compiled or freed before might help us
        Entrant(name).retire()
    with data_on_disk(workload) as folder:
        together = [one for one in field if one.name in ON_JAX]  # these compile for seconds
        losses = {}
        for group in [together, *([one] for one in field if one not in together)]:
            for one in group:
                one.send(warm_up, one.name, workload, folder, *arguments)
            losses |= {one: one.receive(what) for one in group}
    losses = {one: loss for one, loss in losses.items() if one in processes}
    samples = {one: [] if one in losses else [FAILED] for one in field}
    for _ in range(options.rounds):
        for one, times in samples.items():
            twin = samples.get(one._replace(pinned=not one.pinned))
            far_behind = times and twin and min(times) > 1.4 * min(twin)
            if one in processes and not far_behind:
                times.append(one.ask(what, timer, options.turn))
    return {one: middle(times) for one, times in samples.items()}, losses


def race_fit(what, field, options, workload):
    return race(what, field, options, workload, worker.warm_up_fit, worker.time_fit)


def race_predict(what, field, options, workload, rows):
    return race(what, field, options, workload, worker.warm_up_predict, worker.time_predict, rows)


def at_best(times):
    """From the entrants' times to the contenders'."""
    twins = {one.name: [one, one._replace(pinned=not one.pinned)] for one in times}
    return {name: times.get(fastest(times, pair), FAILED) for name, pair in twins.items()}


def peak_memory(what, names, workload, method):
    usage = {}
    with data_on_disk(workload) as folder:
        for one in entrants(names, workload):
            if not one.pinned:
                one.retire()  # a used process holds on to memory from earlier work
                reply = one.ask(what, worker.memory, one.name, workload, folder, method)
                usage[one.name] = (FAILED, FAILED) if reply is FAILED else reply
    return usage


def time_programs(what, programs, rounds):
    """Median seconds from each program's first line to its last, in new processes."""

    def run(name):
        # Leave at once: tearing a large library down is no part of starting it.
        lines = ["import os, time", "start = time.perf_counter()", programs[name]]
        lines += ["print(time.perf_counter() - start, flush=True)", "os._exit(0)"]
        command = [sys.executable, "-c", "\n".join(lines)]
        try:
            done = subprocess.run(
                command, check=False, cwd=ROOT, capture_output=True, text=True, timeout=TIMEOUT
            )
        except subprocess.TimeoutExpired:
            return fail(f"{what}: {name}", "it hung")
        if done.returncode:
            return fail(f"{what}: {name}", ["its process died", *done.stderr.splitlines()][-1])
        return float(done.stdout.split()[-1])

    print(what, file=sys.stderr)
    for package in ["potatolemon", "benchmarks"]:  # as installing has done for the peers
        compileall.compile_dir(ROOT / package, quiet=2)
    samples = {name: [] for name in programs}
    for _ in range(rounds):
        for name, times in samples.items():
            if not any(map(math.isnan, times)):
                times.append(run(name))
    return {name: middle(times) for name, times in samples.items()}


def time_statement(what, names, rounds, workload, statement):
    """Time it as a program for each contender, with `worker` and `arguments` to build from."""
    with data_on_disk(workload) as folder:
        programs = {
            name: "from benchmarks import worker\nfrom benchmarks.workloads import Workload\n"
            f"arguments = {name, workload, folder}\n{statement}"
            for name in names
        }
        return time_programs(what, programs, rounds)
