"""Convnets and bulk prediction give the same bits on any number of cores."""

import contextlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from small_models import output_of
from threadpoolctl import threadpool_info, threadpool_limits

from potatolemon import Input, Model, layers
from potatolemon.support import cores

rng = np.random.default_rng(0)
IMAGES, LABELS = rng.random((150, 28, 28, 3), np.float32), np.arange(150) % 10
ROWS = rng.random((30_001, 50), np.float32)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def convnet(*middle, activation="relu"):
    front = [Input((28, 28, 3)), layers.Conv2D(24, 3, activation=activation), *middle]
    back = [
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dropout(0.3),
        layers.Dense(10, "softmax"),
    ]
    model = Model(front + back, seed=0)
    model.compile("adam", "sparse_categorical_crossentropy")
    return model


def train(model, batch_size=100):
    loss = model.fit(IMAGES, LABELS, batch_size, verbose=0).history["loss"]
    return [*model.get_weights(), model.predict(IMAGES), loss, model.evaluate(IMAGES, LABELS)]


JOBS = {
    "convnet": lambda: train(convnet()),
    "small batches": lambda: train(convnet(), batch_size=8),
    "batch normalization": lambda: train(convnet(layers.BatchNormalization())),
    "bulk predict": lambda: [Model([layers.Dense(300, "tanh"), layers.Dense(7)], seed=0)(ROWS)],
}


def bits(job):
    return [np.asarray(result).tobytes() for result in job()]


@pytest.mark.parametrize("name", JOBS)
def test_the_same_bits_on_any_number_of_threads_with_blas_left_as_found(name):
    results = []
    for threads in (1, 2, 5):
        with threadpool_limits(threads, "blas"):
            found = blas_threads()
            results.append(bits(JOBS[name]))
            assert blas_threads() == found
    assert results[0] == results[1] == results[2]


def test_blas_is_left_as_found_by_models_that_train_at_once():
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(3) as pool:
        found = blas_threads()
        first, *others = pool.map(bits, [JOBS["batch normalization"]] * 3)
        assert others == [first, first]
        assert blas_threads() == found


def test_an_error_in_one_piece_stops_the_others_and_leaves_blas_as_found():
    def fussy(z):
        if z.max() > 1000:
            raise OverflowError("too bright")
        return z

    model, images = convnet(layers.BatchNormalization(), activation=fussy), IMAGES.copy()
    images[-1] *= 1e6
    with threadpool_limits(3, "blas"):
        found = blas_threads()
        with pytest.raises(OverflowError, match="too bright"):
            model.fit(images, LABELS, batch_size=150, verbose=0)
        with pytest.raises(OverflowError, match="too bright"):
            model.predict(images)
        assert blas_threads() == found
    assert np.isfinite(train(model)[-1])


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_overlapping_predictions_leave_blas_as_found_and_free_to_be_set(first_to_end):
    inside, leave = ([threading.Event(), threading.Event()] for _ in range(2))

    def predict(i):
        def waiting(z):
            inside[i].set()
            assert leave[i].wait(60)
            return z

        return Model([Input((50,)), layers.Dense(300, waiting)], seed=0).predict(ROWS)

    found = blas_threads()
    with ThreadPoolExecutor(2) as pool:
        calls = []
        for i in 0, 1:
            calls.append(pool.submit(predict, i))
            assert inside[i].wait(60)
        for i in first_to_end, 1 - first_to_end:
            leave[i].set()
            calls[i].result()
        assert blas_threads() == found
        with threadpool_limits(1, "blas"):  # while the threads that borrowed it still live
            assert blas_threads() <= {1}


def test_ctrl_c_never_hangs_and_leaves_the_settings_as_found():
    pytest.importorskip("llvmlite")
    script = Path(__file__).with_name("ctrl_c.py")
    run = "import runpy; runpy.run_path(sys.argv[1])['main'](70)"
    assert [line.split(": ")[1] for line in output_of(run, script).splitlines()] == ["10 heard"] * 7


class ThreadLocalBlas(threading.local):
    """Imitates threadpoolctl on MKL, where each thread starts with all the cores."""

    num_threads = 4
    lib_controllers = property(lambda self: [self])

    def set_num_threads(self, count):
        self.num_threads = count

    def limit(self, limits):
        before, self.num_threads = self.num_threads, limits
        undo = contextlib.ExitStack()
        undo.callback(self.set_num_threads, before)
        return undo


class UnknownBlas:
    """Imitates threadpoolctl on Apple's Accelerate, which it does not see."""

    lib_controllers = ()

    def limit(self, limits):
        return contextlib.nullcontext()


@pytest.fixture
def started(monkeypatch, tmp_path):
    """List the threads that are started, on a machine with four cores and no quota."""
    threads, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda one: (threads.append(one), start(one)))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setattr(cores, "_CGROUP", tmp_path)
    for name in "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    return threads


@pytest.mark.parametrize("job", ["batch normalization", "bulk predict"])
@pytest.mark.parametrize(
    "limit",
    [
        {"OMP_NUM_THREADS": "1"},
        {"VECLIB_MAXIMUM_THREADS": "1"},
        {"cpu.max": "100000 100000"},
        {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
        {"cpu.max": "max 100000"},
        {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
    ],
)
def test_a_limit_of_one_starts_no_thread(monkeypatch, tmp_path, started, job, limit):
    monkeypatch.setattr(cores, "blas", UnknownBlas)
    (tmp_path / "cpu").mkdir()
    for name, value in limit.items():
        if name.isupper():
            monkeypatch.setenv(name, value)
        else:
            (tmp_path / name).write_text(value)
    JOBS[job]()
    assert bool(started) == bool({"max 100000", "-1"} & set(limit.values()))


def test_one_blas_thread_starts_no_thread(started):
    with threadpool_limits(1, "blas"):
        JOBS["batch normalization"]()
    assert not started or not blas_threads()


def test_a_limit_for_each_thread_is_set_in_each(monkeypatch, started):
    blas, seen = ThreadLocalBlas(), set()
    monkeypatch.setattr(cores, "blas", lambda: blas)

    def spy(z):
        seen.add(blas.num_threads)
        return z

    Model([Input((50,)), layers.Dense(300, spy)], seed=0).predict(ROWS)
    assert started
    assert (seen, blas.num_threads) == ({1}, 4)
