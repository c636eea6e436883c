"""Figures as Markdown, each beside its target, with every miss marked and listed at the end."""

import math
import os
import platform
import re
from importlib import metadata
from pathlib import Path
from statistics import median

import numpy as np
from threadpoolctl import threadpool_info

PACKAGES = ["potatolemon", "numpy", "llvmlite", "scikit-learn", "torch", "keras", "jax"]
PACKAGES += ["onnxruntime"]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
FAILED = math.nan  # in place of a measurement, and so of whatever is worked out from it

misses, faults = [], []


def numpy_extensions():
    return np.show_config("dicts")["SIMD Extensions"].get("found", [])


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in PACKAGES if name in installed]
    blas = [
        f"{pool['internal_api']} {pool['version']}, {pool.get('architecture', 'default')} kernels"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    return (
        f"{model[1] if model else platform.processor()}, {CORES} cores, {platform.system()} "
        f"{platform.machine()}. Python {platform.python_version()}, {', '.join(versions)}. "
        f"NumPy's extensions: {', '.join(numpy_extensions()) or 'none'}. "
        f"NumPy's BLAS: {'; '.join(blas) or 'unknown'}."
    )


def number(value, form=None):
    if math.isnan(value):
        return "failed"
    return (form or ("{:,.0f}" if abs(value) >= 99.95 else "{:#.3g}")).format(value)


def factor(ratio):
    return number(ratio, "{:.2f}×")


def middle(values):
    """The median, unless one of them failed."""
    return FAILED if any(map(math.isnan, values)) else median(values)


def judged(what, figure, target, met):
    if met:
        return f"{figure} ({target})"
    misses.append(f"{what}: {figure}, against a target of {target}")
    return f"**{figure} ({target}) MISS**"


def at_least(what, ratio, floor):
    if floor is None:
        return factor(ratio)
    return judged(what, factor(ratio), f"≥ {floor:.4g}×", ratio >= floor)


def fastest(times, names):
    """Of those that ran and did not fail, if any."""
    finished = [name for name in names if not math.isnan(times.get(name, FAILED))]
    return min(finished, key=times.get, default=None)


def lead(times, ours, peers):
    """How many times faster than the fastest peer; nothing, if either side was not run."""
    if ours not in times or times.keys().isdisjoint(peers):
        return None
    return times.get(fastest(times, peers), FAILED) / times[ours]


def speed_up(what, times, ours, peers, floor=None):
    ratio = lead(times, ours, peers)
    return ratio and at_least(what, ratio, floor)


def over_shapes(what, races, ours, peers, floor=None):
    """The lead's median over the shapes, and its worst, which may fall a quarter short."""
    ratios = [lead(times, ours, peers) for times in races]
    if None in ratios:
        return {}
    return {
        f"{ours}, median": at_least(f"{what}, {ours}, median", middle(ratios), floor),
        f"{ours}, worst": at_least(
            f"{what}, {ours}, worst", np.min(ratios), floor and 0.75 * floor
        ),
    }


def table(title, caption, rows, order=()):
    """Print `{row: {column: cell}}`, leaving out whatever is empty. `order` sorts the columns."""
    rows = {label: row for label, row in rows.items() if any(row.values())}
    if not rows:
        return
    columns = dict.fromkeys([*order, *(column for row in rows.values() for column in row)])
    columns = [column for column in columns if any(row.get(column) for row in rows.values())]
    lines = [["", *columns], ["---", *["---:"] * len(columns)]]
    lines += [[label, *(row.get(name) or "" for name in columns)] for label, row in rows.items()]
    print(f"\n## {title}\n\n{caption}\n")
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)
