"""Kernels touch nothing outside their arrays. Here each array borders on a forbidden page."""

import ctypes
import math
import mmap
import sys
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_models import python

from potatolemon import Input, Model, layers
from potatolemon.jit import record, recording

program = pytest.importorskip("potatolemon.jit.program")
product = pytest.importorskip("potatolemon.jit.product")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def guarded(shape, dtype, at_end=True):
    size, page = math.prod(shape) * np.dtype(dtype).itemsize, mmap.PAGESIZE
    room = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for start in 0, page + room:
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), page, 0)
    return np.ndarray(shape, dtype, memory, page + (room - size) * at_end)


def guard_everything(patch, at_end):
    """Give pages of their own to inputs, outputs, tables and temporaries."""

    def allocate(shape, dtype):
        return guarded(shape, dtype, at_end)

    def copied(array):
        copy = allocate(array.shape, array.dtype)
        copy[...] = array
        return copy

    offsets, run = product.offsets, program.Run.__call__
    patch.setattr(recording, "allocate", allocate)
    patch.setattr(product, "offsets", lambda *given: copied(offsets(*given)))
    patch.setattr(program, "lay_out", lambda *_: ({}, 64))
    patch.setattr(program, "np", types.SimpleNamespace(**vars(np) | {"empty": allocate}))
    patch.setattr(program.Run, "__call__", lambda me, xs, *rng: run(me, [*map(copied, xs)], *rng))


def test_the_guard_stops_a_read_beyond_the_end():
    code = (
        "import runpy, sys, numpy as np; a = runpy.run_path(sys.argv[1])['guarded']((3,), 'f'); "
        "print(a.sum(), flush=True); np.lib.stride_tricks.as_strided(a, (4,)).sum()"
    )
    result = python(f"import sys; sys.path[:0] = {sys.path!r}; {code}", __file__)
    with result as process:
        assert process.communicate()[0].strip() == "0.0"
    assert process.returncode < 0


ODD = st.integers(1, 37) | st.sampled_from([83, 333])


@settings(max_examples=40)
@given(ODD, ODD, ODD, st.sampled_from(["f", "d"]), st.booleans())
def test_loops_and_products(m, k, n, dtype, at_end):
    def function(a, b, ids):
        c = a @ b + b[0]
        table = np.zeros_like(a)
        np.add.at(table, ids, a[ids] * 2)
        flags = (c > 0).astype(np.uint8)
        return c, c @ b.T, a.T @ c, table, a.T.copy(), c.max(axis=1), c.sum(axis=0), flags[:, ::-2]

    rng = np.random.default_rng(0)
    inputs = [rng.integers(-2, 3, shape).astype(dtype) for shape in [(m, k), (k, n)]]
    inputs.append(np.array([m - 1, 0, -1]))
    with pytest.MonkeyPatch.context() as patch:
        guard_everything(patch, at_end)
        results = program.Run((program.Program(record.record(function, inputs), 2), 1))(inputs)
    for got, expected in zip(results, function(*inputs), strict=True):
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("at_end", [True, False])
def test_whole_models(at_end, monkeypatch):
    guard_everything(monkeypatch, at_end)
    x, losses = np.random.default_rng(0).normal(size=(19, 13, 11, 3)).astype("f"), []
    for jit in True, False:
        a = layers.Conv2D(7, 3, padding="same", activation="relu")(images := Input(x.shape[1:]))
        a = layers.Conv2D(17, 2, 2)(layers.MaxPooling2D()(a))
        a = layers.LSTM(9, return_sequences=True)(layers.Reshape((6, 17))(a))
        a = layers.MultiHeadAttention(3, 5)(a, a, use_causal_mask=True)
        model = Model(images, layers.Dense(3, "softmax")(layers.GRU(5)(a)), seed=0)
        model.compile("sgd", "sparse_categorical_crossentropy", jit_compile=jit)
        losses.append(model.fit(x, np.arange(19) % 3, 11, 2, 0).history["loss"])
    np.testing.assert_allclose(*losses, rtol=1e-4)
