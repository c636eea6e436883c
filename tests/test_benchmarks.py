"""The benchmark's shapes, counts and verdicts. Nothing here is timed."""

import math
import os

import pytest

workloads = pytest.importorskip("benchmarks.workloads")
report = pytest.importorskip("benchmarks.report")
measure = pytest.importorskip("benchmarks.measure")


@pytest.fixture(autouse=True)
def _empty_lists():
    report.misses.clear()
    report.faults.clear()


@pytest.mark.parametrize("name", workloads.WORKLOADS)
def test_drawn_shapes_are_near_and_end_in_a_short_batch(name):
    def sizes(workload):
        return *workload.shape, *workload.units, *workload.filters, workload.batch

    shapes = workloads.draw(name, 0, 20)
    assert shapes[:3] == workloads.draw(name, 0, 3) != workloads.draw(name, 1, 3)
    assert any(shape.batch % 2 for shape in shapes)
    for shape in shapes:
        for size, base in zip(sizes(shape), sizes(workloads.WORKLOADS[name]), strict=True):
            assert 5 * abs(size - base) <= 2 * base
        assert shape.rows % shape.batch
        assert not (shape.blocks and shape.units[0] % shape.heads)


@pytest.mark.parametrize(
    ("name", "on_data", "others"),
    [
        ("tiny", 4 * 16, 16 * 3),
        ("conv", 26 * 26 * 9 * 32, 11 * 11 * 9 * 32 * 64 + 5 * 5 * 64 * 10),
        ("gru", 60 * 16 * 192, 60 * 64 * 192 + 64 * 10),
        ("gpt-small", 0, 2 * (32 * 12 * 64 * 64 + 2 * 64 * 32 * 33 // 2) + 32 * 64 * 65),
    ],
)
def test_multiplications(name, on_data, others):
    assert workloads.WORKLOADS[name].multiplications() == 2 * on_data + 3 * others


def test_one_bad_shape_is_a_miss():
    races = [{"ours": 1, "a": 3, "b": 2}, {"ours": 1, "a": 2.5}, {"ours": 1, "a": 1.4, "b": 9}]
    report.over_shapes("tiny", races, "ours", ["a", "b"], 2)
    assert report.misses == ["tiny, ours, worst: 1.40×, against a target of ≥ 1.5×"]


def test_one_failed_shape_is_not_hidden_by_the_median():
    races = [{"ours": time, "peer": 9} for time in (1, 1, report.FAILED)]
    cells = report.over_shapes("tiny", races, "ours", ["peer"], 2)
    assert ["failed" in cell for cell in cells.values()] == [True, True]


@pytest.mark.parametrize("call", [(math.sqrt, -1), (os._exit, 1)])
def test_a_contender_that_raises_or_dies_is_reported_and_restarted(call):
    entrant = measure.Entrant("numpy")
    assert math.isnan(entrant.ask("tiny", *call))
    assert report.faults[0].startswith("tiny: numpy failed")
    assert entrant.ask("tiny", math.sqrt, 4) == 2
    entrant.retire()
