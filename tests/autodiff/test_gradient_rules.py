"""Each NumPy function gives NumPy's value, and a gradient that agrees with two references."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from potatolemon import GradientTape, Input, Model, Variable, layers, ops, optimizers
from potatolemon.autodiff import rules
from potatolemon.jit.record import record
from potatolemon.support.composites import COMPOSITES
from potatolemon.support.lookalike import astype


def draw(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 0.9, shape)


def weighted(y):
    """Weigh each element differently, so that a gradient in the wrong place shows."""
    parts = y if isinstance(y, list) else [y]
    return sum((part * draw(*part.shape, seed=9 + i)).sum() for i, part in enumerate(parts))


def by_tape(function, *arrays):
    with GradientTape() as tape:
        watched = [tape.watch(a) for a in arrays]
        y = function(*watched)
        total = weighted(y)
    found = tape.gradient(total, watched)
    return y, [np.zeros_like(a) if one is None else one for one, a in zip(found, arrays)]


def check(function, *arrays):
    y, gradients = by_tape(function, *arrays)
    expected = function(*arrays)
    for ours, theirs in zip(y, expected, strict=True) if type(y) is list else [(y, expected)]:
        assert_allclose(np.asarray(ours), theirs, rtol=1e-10, atol=1e-12, strict=True)
    for a, gradient in zip(arrays, gradients):
        slopes = np.zeros_like(a)
        for index in np.ndindex(a.shape):
            step = np.zeros_like(a)
            step[index] = 1e-6
            up, down = ([b + s if b is a else b for b in arrays] for s in (step, -step))
            slopes[index] = (weighted(function(*up)) - weighted(function(*down))) / 2e-6
        assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("ufunc", [f for f in rules.SLOPES if f is not np.where], ids=str)
def test_elementwise_functions(ufunc):
    a = draw(2, 1, 3) + (ufunc is np.arccosh)
    if ufunc not in (np.log, np.log2, np.log10, np.sqrt, np.power, np.arccosh):
        a = a * [1, -1, 1]
    check(ufunc, *[a, draw(4, 1, seed=1)][: ufunc.nin])


# How to call each function `f` on an array of shape (2, 3, 4).
REDUCING = [
    lambda f, a: f(a),
    lambda f, a: f(a, 1),
    lambda f, a: f(a, axis=(0, -1), keepdims=True),
]
JOINING = [lambda f, a: f([a, a * a]), lambda f, a: f((a[0, 0], np.ones(4), a[1, 1]))]
PRODUCTS = [
    lambda f, a: f(a, a[0].T),
    lambda f, a: f(a, a.mT),
    lambda f, a: f(a, a[0, 0]),
    lambda f, a: f(a[0, :, 0], a),
    lambda f, a: f(a[0, 0], a[1, 1]),
    lambda f, a: f([1.0, 2.0, 3.0], a[0]),
]
CALLS = {
    **dict.fromkeys([np.sum, np.prod, np.max, np.min, np.amax, np.amin], REDUCING),
    **dict.fromkeys([np.mean, np.std], REDUCING),
    **{f.reduce: REDUCING for f in (np.add, np.multiply, np.maximum, np.minimum)},
    **dict.fromkeys([np.vstack, np.column_stack], JOINING),
    **dict.fromkeys([np.copy, np.ravel], REDUCING[:1]),
    **dict.fromkeys([np.cumsum, np.flip, np.sort], (*REDUCING[:2], lambda f, a: f(a, None))),
    **dict.fromkeys([np.zeros_like, np.ones_like], (lambda f, a: f(a) + a,)),
    **dict.fromkeys([np.shape, np.ndim, np.size], (lambda f, a: np.sum(f(a)) * a,)),
    **dict.fromkeys([astype, np.astype], (lambda f, a: f(a, np.float64),)),
    **dict.fromkeys([np.tril, np.triu], (lambda f, a: f(a), lambda f, a: f(a, k=-1))),
    **dict.fromkeys([np.diagonal, np.trace], (lambda f, a: f(a), lambda f, a: f(a, 1, 2, 1))),
    **dict.fromkeys([np.outer, np.vdot], (lambda f, a: f(a[0], a[1]),)),
    np.var: [*REDUCING, lambda f, a: f(a, ddof=1)],
    ops.unmask: REDUCING[:1],
    np.where: [lambda f, a: f(a > 0.5, a, a[0] ** 2), lambda f, a: f(a[0] > 0.5, 0, a)],
    np.select: [lambda f, a: f([a > 0.7, a > 0.4], [a, a * a], 3.0)],
    np.clip: [lambda f, a: f(a, 0.4, 0.7), lambda f, a: f(a[0], None, a[1])],
    np.round: [lambda f, a: f(a, 1) * a],
    np.diff: [lambda f, a: f(a), lambda f, a: f(a, axis=1)],
    np.linalg.norm: [
        lambda f, a: f(a),
        lambda f, a: f(a, "fro", (0, 2)),
        *(lambda f, a, p=p: f(a - 0.5, p, 1, keepdims=True) for p in (1, 2, 3, np.inf)),
    ],
    np.reshape: [lambda f, a: f(a.T, (6, -1))],
    np.transpose: [lambda f, a: f(a), lambda f, a: f(a, (1, -1, 0)), lambda f, a: f(a.sum(), ())],
    np.moveaxis: [lambda f, a: f(a, 0, -1), lambda f, a: f(a, (0, 1), (2, 0))],
    np.swapaxes: [lambda f, a: f(a, 0, -1), lambda f, a: f(a, 2, -1)],
    np.expand_dims: [lambda f, a: f(a, -1), lambda f, a: f(a, (0, 2))],
    np.squeeze: [lambda f, a: f(a[:1, :, :1]), lambda f, a: f(a[:1, :, :1], -1)],
    np.broadcast_to: [lambda f, a: f(a[:, :1], (2, 2, 3, 4))],
    np.concatenate: [
        *JOINING,
        lambda f, a: f([a, a[..., :1]], axis=-1),
        lambda f, a: f([a, a[0]], None),
        lambda f, a: f(a, 1),
    ],
    np.stack: [*JOINING, lambda f, a: f([a, -a], -2)],
    np.hstack: [*JOINING, lambda f, a: f([a.sum(), a[0, 0], 1.0])],
    np.split: [lambda f, a: f(a, 2), lambda f, a: f(a, [1, 3], axis=-1)],
    np.array_split: [lambda f, a: f(a, 3, 2)],
    np.roll: [lambda f, a: f(a, 5), lambda f, a: f(a, (-1, 4), (1, 2))],
    np.pad: [
        lambda f, a: f(a, [(0, 0), (1, 2), (0, 1)], constant_values=3),
        *(lambda f, a, m=m: f(a, (1, 3), m) for m in ("edge", "reflect", "symmetric", "wrap")),
    ],
    np.repeat: [lambda f, a: f(a, 2), lambda f, a: f(a, 2, -2), lambda f, a: f(a, [2, 0, 1], 1)],
    np.tile: [lambda f, a: f(a, 2), lambda f, a: f(a, np.array([2, 1, 2, 1]))],
    np.take: [lambda f, a: f(a, [0, 0, -1]), lambda f, a: f(a, [[0, 2], [2, 2]], axis=-2)],
    np.take_along_axis: [lambda f, a: f(a, np.array([[[0], [0], [-1]]]), 1)],
    operator.getitem: [
        lambda f, a, index=index: f(a, index)
        for index in np.s_[
            -1, ::-1, [1, -1, 0], (..., None, 1), ([0, 0], slice(2), [1, 1]), draw(2, 3) > 0.5
        ]
    ],
    np.diag: [lambda f, a: f(a[0]), lambda f, a: f(a[0, 0])],
    np.matmul: [*PRODUCTS, lambda f, a: f(a[:, None], a.mT)],
    np.dot: [*PRODUCTS, lambda f, a: f(a, a[0, 0, 0])],
    np.vecdot: [lambda f, a: f(a, a[0]), lambda f, a: f(a[0, :, :3], a[1, :, 0], axis=0)],
    np.inner: [lambda f, a: f(a, a[0])],
    np.tensordot: [
        lambda f, a: f(a, a[0]),
        lambda f, a: f(a, a, 3),
        lambda f, a: f(a[0], a[1, 0], 0),
        lambda f, a: f(a, a.T, ([2, 0], [0, 2])),
    ],
    np.einsum: [
        lambda f, a: f("bij,bkj->bik", a, a),
        lambda f, a: f("...j,kj", a, a[0]),
        lambda f, a: f("...i,...i->...", a, a[:, :1]),
        lambda f, a: f("bii->b", a[..., :3]),
        lambda f, a: f("kj,j,bkl->lb", a[0], a[1, 1], a),
        lambda f, a: f("ijk,ijk", a, a),
        lambda f, a: f("kji", a),
    ],
}


@pytest.mark.parametrize("f", [np.where, *rules.GRADIENTS, *COMPOSITES], ids=lambda f: f.__name__)
def test_other_functions(f):
    for call in CALLS[f]:
        check(lambda a, call=call: call(f, a), draw(2, 3, 4))


COMPILED = [f for f in (np.where, *rules.GRADIENTS, *COMPOSITES) if f is not np.sort]


@pytest.mark.parametrize("f", COMPILED + list(rules.SLOPES), ids=lambda f: f.__name__)
def test_each_rule_compiles(f):
    pytest.importorskip("llvmlite")
    from potatolemon.jit.program import Program, Run

    def elementwise(f, a):
        return f(*[a + (f is np.arccosh), a[0, 0] ** 2][: f.nin])

    a = draw(2, 3, 4)
    for call in CALLS.get(f, [elementwise]):

        def gradient(a, call=call):
            return by_tape(lambda a: call(f, a), a)[1]

        (got,) = Run((Program(record(gradient, [a]), 1), 1))([a])
        assert_allclose(got, gradient(a)[0], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (np.max, [1, 3, 3], [0, 0.5, 0.5]),
        (np.prod, [2, 0, 3], [0, 6, 0]),
        (np.prod, [0, 0, 3], [0, 0, 0]),
        (np.linalg.norm, [0, 0], [0, 0]),
        (np.std, [2, 2], [0, 0]),
        (lambda x: x**0 + x**1 + x**2, [0, -2], [1, -3]),
        (lambda x: np.maximum(x, x), [1], [1]),
        (lambda x: np.sqrt(np.maximum(x, 0)), [-1, 4], [0, 0.25]),
        (lambda x: np.sqrt(np.clip(x, 0, 1)), [-1, 0.25], [0, 1]),
    ],
)
def test_ties_zeros_and_corners(function, x, expected):
    with GradientTape() as tape:
        x = tape.watch(x)
        y = function(x)
    assert_allclose(tape.gradient(y, x), expected)


# Random programs. Each step takes `n` (NumPy or JAX's), two earlier values and a whole number.


def like(n, b, shape):
    """Fill a shape with the elements of `b`, some of them several times."""
    return n.ravel(b)[np.arange(np.prod(shape, dtype=int)) % b.size].reshape(shape)


STEPS = [
    lambda n, a, b, k: n.sin(a) * like(n, b, a.shape[k % a.ndim :]),
    lambda n, a, b, k: a / (2 + n.tanh(like(n, b, (*a.shape[:-1], 1)))),
    lambda n, a, b, k: n.logaddexp(a, b.mean()) - n.sqrt(1 + a**2),
    lambda n, a, b, k: n.where(a > 0.4321, n.exp(-a * a), b.sum()),
    lambda n, a, b, k: n.tanh(a @ like(n, b, (*a.shape[k % a.ndim : -2], a.shape[-1], 2))),
    lambda n, a, b, k: n.einsum("...i,ji->j...", a, like(n, b, (2, a.shape[-1]))),
    lambda n, a, b, k: (n.sum, n.mean, n.max, n.var)[k % 4](a, k % a.ndim, keepdims=True),
    lambda n, a, b, k: n.cumsum(a, k % a.ndim),
    lambda n, a, b, k: n.moveaxis(a, 0, k % a.ndim),
    lambda n, a, b, k: a[..., :: (-1, 2)[k % 2]],
    lambda n, a, b, k: a[np.array([k % len(a), -1, 0])],
    lambda n, a, b, k: n.concatenate([a, like(n, b, a.shape)], k % a.ndim),
    lambda n, a, b, k: n.stack([a, n.cos(a)], k % a.ndim),
    lambda n, a, b, k: n.array_split(a, 2, k % a.ndim)[0],
    lambda n, a, b, k: n.pad(
        a, [(0, 0)] * (a.ndim - 1) + [(1, k % 2)], ("constant", "edge", "wrap")[k % 3]
    ),
]
shapes = st.lists(st.integers(1, 3), min_size=1, max_size=3)
steps = st.tuples(st.sampled_from(STEPS), st.integers(0, 11), st.integers(0, 11))
programs = st.lists(steps, min_size=2, max_size=6)


def run(n, program, *values):
    for step, other, k in program:
        values += (step(n, values[-1], values[other % len(values)], k),)
    return list(values[-2:])


@settings(max_examples=100)
@given(programs, shapes, shapes)
def test_random_programs_agree_with_finite_differences(program, first, second):
    check(lambda a, b: run(np, program, a, b), draw(*first), draw(*second, seed=1))


@settings(max_examples=12)
@given(programs, shapes, shapes)
def test_random_programs_agree_with_jax(program, first, second):
    jax = pytest.importorskip("jax")
    a, b = draw(*first).astype("f"), draw(*second, seed=1).astype("f")
    expected = jax.jit(jax.grad(lambda a, b: weighted(run(jax.numpy, program, a, b)), (0, 1)))(a, b)
    for ours, theirs in zip(by_tape(lambda a, b: run(np, program, a, b), a, b)[1], expected):
        assert ours.dtype == np.float32
        assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def mixture(a):
    """It uses `a` both whole and in slices, whose gradients are gathered in different ways."""
    b = np.einsum("bi,ij->bj", a[:, ::-1], draw(4, 4).astype("f")) * np.std(a, 1, keepdims=True)
    return np.pad(np.maximum(b, 0.1) + a, [(0, 0), (1, 0)])[:, :-1] + a[:, :1] * a


@pytest.mark.parametrize("jit", [False, True])
def test_a_step_of_fit_on_symbols_is_the_tapes_step(jit):
    if jit:
        pytest.importorskip("llvmlite")
    x, y = draw(8, 3).astype("f"), draw(8, 4, seed=1).astype("f")
    inputs = Input((3,))
    model = Model(inputs, mixture(layers.Dense(4)(inputs)))
    model.compile(optimizers.SGD(0.5), "mse", jit_compile=jit)
    w, b = map(Variable, model.get_weights())
    for _ in range(3):
        with GradientTape() as tape:
            loss = np.mean((mixture(x @ w + b) - y) ** 2)
        dw, db = tape.gradient(loss, [w, b])
        w -= 0.5 * dw
        b -= 0.5 * db
    model.fit(x, y, epochs=3, batch_size=8, verbose=0)
    assert_allclose(model.get_weights()[0], w, atol=1e-4)


def test_a_gradient_that_is_partly_constant_can_be_compiled():
    """One slice's gradient is a plain array, and the other's is known only when run."""

    def step(a):
        with GradientTape() as tape:
            x = tape.watch(a)
            y = (x[0] ** 2).sum() + x[1].sum()
        return [tape.gradient(y, x)]

    assert record(step, [draw(2, 3)]).outputs[0].shape == (2, 3)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda a, b: np.einsum("ij,ij", a, b), [(2, 3), (3, 2)]),
        (lambda a, b: np.einsum("ij,ij", a, b), [(1, 3), (3, 1)]),
        (lambda a: np.einsum("ii", a), [(2, 3)]),
        (np.vecdot, [(2, 3), (2, 1)]),
        (np.vdot, [(3,), (1,)]),
    ],
)
def test_a_sum_of_products_refuses_axes_that_do_not_match(function, shapes):
    with pytest.raises(ValueError, match="not aligned"):
        by_tape(function, *(draw(*shape) for shape in shapes))


@pytest.mark.parametrize("indices", [[True, False], (1, 0)])
def test_take_reads_booleans_and_tuples_as_positions(indices):
    check(lambda a: np.take(a, indices, axis=0), draw(2, 3))


def test_an_infinity_stays_on_the_diagonal():
    a = np.array([np.inf, 1.0])
    with GradientTape() as tape:
        assert_allclose(np.diag(tape.watch(a)).numpy(), np.diag(a))


def test_joined_arrays_get_gradients_in_their_own_dtypes():
    a, b = draw(2).astype("f"), draw(3)
    _, gradients = by_tape(lambda a, b: np.concatenate([a, [1, 2], b]), a, b)
    weights = draw(7, seed=9)
    assert_allclose(gradients[0], weights[:2].astype("f"), strict=True)
    assert_allclose(gradients[1], weights[4:], strict=True)
