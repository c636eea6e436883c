"""A mask follows padded values through whatever leaves their steps alone. The rest is refused."""

import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from potatolemon import GradientTape, Input, Model, ops
from potatolemon.autodiff.thread import thread_state

MASK = np.array([[1, 1, 0], [1, 0, 0], [1, 1, 1]], bool)
W = np.arange(9.0).reshape(3, 3)


def padded(tape, filler=7.0, mask=MASK):
    """All its sizes are equal, so that no shape gives away which axis is which."""
    x = tape.watch(np.where(mask[..., None], np.arange(27.0).reshape(3, 3, 3) / 9, filler))
    x.mask = mask
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.where(x > 1, np.sin(x) * W[0], np.floor(x)),
        lambda x: x @ W,
        lambda x: x @ W[0],
        lambda x: x[..., None] @ x[:, :, None],
        lambda x: np.einsum("bti,ij->btj", x, W),
        lambda x: np.tensordot(x, W, 1),
        lambda x: (x - x.mean(-1, keepdims=True)) / (1 + x.std(axis=2, keepdims=True)),
        lambda x: np.concatenate([np.ones((3, 3, 1)), x], axis=-1),
        lambda x: np.stack([x, x], -1).mT.reshape(3, 3, -1),
        lambda x: np.pad(np.flip(x, -1), [(0, 0), (0, 0), (1, 1)]),
        lambda x: np.sort(np.cumsum(x, 2)),
        lambda x: x[..., 0] + x[:, :, [1, 2]].max(2),
        lambda x: ops.stop_gradient(x.astype("f").copy()),
        lambda x: np.log(ops.softmax(ops.relu(x))),
    ],
)
def test_the_mask_is_passed_on_and_padding_changes_no_real_step(function):
    with GradientTape() as tape:
        y, other = function(padded(tape)), function(padded(tape, -3.0))
    assert_array_equal(y.mask, MASK)
    assert_array_equal(y.numpy()[MASK], other.numpy()[MASK])


@pytest.mark.parametrize(
    "function",
    [
        np.sum,
        np.transpose,
        lambda x: x.mean(axis=1),
        lambda x: x.max(-2),
        lambda x: np.argmax(x, 1),
        lambda x: np.cumsum(x, 1),
        lambda x: x[:, -1],
        lambda x: x[:, ::-1],
        lambda x: x[:, [2, 1, 0]],
        lambda x: x[..., 0][..., 0],
        lambda x: x.mT,
        lambda x: W @ x,
        lambda x: x @ x,
        lambda x: x[..., 0] @ W,
        lambda x: x[..., 0] + np.ones((3, 3, 3)),
        lambda x: x.reshape(3, -1),
        lambda x: np.concatenate([x, x], 1),
        lambda x: np.median(ops.stop_gradient(x), 1),
        lambda x: np.diff(ops.stop_gradient(x), 1, 1),
    ],
)
def test_mixing_the_steps_is_refused_unless_the_layer_handles_the_mask(function):
    with GradientTape() as tape:
        with pytest.raises(TypeError, match=r"would count.*GlobalAveragePooling1D.*ops.unmask"):
            function(padded(tape))
        with thread_state(context=types.SimpleNamespace(handles_mask=True)):
            assert getattr(function(padded(tape)), "mask", None) is None


def test_a_step_is_real_if_it_is_real_in_both_arguments():
    with GradientTape() as tape:
        y = padded(tape) + padded(tape, mask=MASK.T)
    assert_array_equal(y.mask, MASK & MASK.T)


def test_unmask_puts_zeros_at_the_padding_which_gets_no_gradient():
    with GradientTape() as tape:
        x = padded(tape, np.nan)
        total = ops.unmask(x).sum()
    assert float(total) == pytest.approx(np.nansum(x.numpy()))
    assert ops.unmask(x).sum() == float(total)
    assert_array_equal(tape.gradient(total, x), np.repeat(MASK[..., None], 3, -1))


def test_unmask_works_on_symbols():
    x = Input((3,))
    assert_array_equal(Model(x, ops.unmask(x)).predict(W, verbose=0), W)
