"""Recognizing rows that are overlapping windows of a series.

Neighbouring windows hold the same values, so a window that is held out at random has been seen in
training, and so has its future.
"""

import math

import numpy as np

from potatolemon.data.table import BLOCK, Table
from potatolemon.support.arrays import Array

_RUNS = (9, 65)  # rows in a row: a few will do for real numbers, but tokens and bits need more
_MOST_COLUMNS = 1 << 13


def rows_overlap(x: Table) -> bool:
    """Say if some column repeats another one row later, in a few runs of rows."""
    if math.prod(x.shape[1:]) < 2:
        return False
    if _slides(x):
        return True
    for length in {min(run, len(x)) for run in _RUNS}:
        for start in np.unique(np.linspace(0, len(x) - length, 4, dtype=int)):
            rows = (x.take(slice(i, i + 1)).ravel() for i in range(start, start + length))
            run = np.array([row[:_MOST_COLUMNS] for row in rows], np.float64).T
            if _repeats(run[:, :-1], run[:, 1:]):
                return True
    return False


def _slides(x: Table) -> bool:
    """Say if each row is exactly the one before, a step on. That shows even if most steps are 0."""
    rows = x.take(slice(0, 3 + BLOCK // math.prod(x.shape[1:])))
    shared = rows[1:, :-1]
    varies = shared.size >= 16 and (shared != shared[0, 0]).any()
    return bool(varies and np.array_equal(shared, rows[:-1, 1:]))


def _repeats(now: Array, later: Array) -> bool:
    """Say if a row of `now` is another row of `later`, perhaps scaled, and not by chance."""
    course_now, course_later = _course(now), _course(later)
    by_course = {course.tobytes(): i for i, course in enumerate(course_later)}
    exactly = {values.tobytes(): i for i, values in enumerate(later)}
    enough = 2 * math.log2(len(now)) + 16  # bits, given the number of pairs that might match
    for i, course in enumerate(course_now):
        # Every steady trend has the same course as any other, so those must match exactly.
        steady = np.array_equal(course, course_later[i])
        match = exactly.get(now[i].tobytes()) if steady else by_course.get(course.tobytes())
        if match not in (None, i) and _bits(now[i]) >= enough:
            return True
    return False


def _course(series: Array) -> Array:
    """Stretch each row to run from 0 to 1,000, and round it."""
    above = series - series.min(axis=1, keepdims=True)
    top = above.max(axis=1, keepdims=True)
    course: Array = np.rint(above * (1000 / np.where(top > 0, top, 1)))
    return course


def _bits(values: Array) -> float:
    """Measure how unlikely it is that a copy of these values came about by chance."""
    counts = np.unique(values, return_counts=True)[1]
    return float(-(counts * np.log2(counts / len(values))).sum())
