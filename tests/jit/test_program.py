"""The compiler against NumPy itself: the same function, run both ways on the same numbers."""

import copy
import itertools
import os
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("llvmlite")

from potatolemon.jit.program import Program, Run
from potatolemon.jit.record import record
from potatolemon.jit.recording import Gather

FLOATS = [np.float32, np.float64]


class Stateful:
    """`function(state, *inputs)`, holding its state as a training step does."""

    def __init__(self, function, state):
        self.function, self.state = function, state

    def __call__(self, *inputs):
        return self.function(self.state, *inputs)


def both_ways(function, inputs, state=(), threads=1):
    """Return pairs of compiled and expected arrays. The first axis of `inputs` runs over steps."""
    compiled = Stateful(function, list(state))
    plain = copy.deepcopy(compiled)
    recording = record(compiled, [a[0] for a in inputs], compiled.state)
    outputs = Run((Program(recording, threads), len(inputs[0])))(inputs)
    with np.errstate(all="ignore"):
        steps = [[np.array(result, ndmin=1) for result in plain(*one)] for one in zip(*inputs)]
    expected = [np.concatenate(results) for results in zip(*steps)]
    return list(zip(outputs + compiled.state, expected + plain.state, strict=True))


def check(function, inputs, state=(), rtol=0.0, atol=0.0):
    for got, expected in both_ways(function, inputs, state):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(got * 1.0, expected * 1.0, rtol=rtol, atol=atol)


def views(shape):
    """Ways to look at an array of this shape."""
    parts = [
        st.sampled_from([slice(None), slice(1, None), slice(-1), slice(None, None, -1)])
        | st.slices(n).filter(lambda s, n=n: range(n)[s])
        for n in shape
    ]
    indexes = st.tuples(*[p if n > 1 else st.just(slice(None)) for p, n in zip(parts, shape)])
    return indexes.map(lambda index: lambda a: a[(*index, ...)]) | st.sampled_from(
        [lambda a: a, lambda a: a.T, lambda a: a[..., None], lambda a: a[-1, ...] if a.ndim else a]
    )


def assign(a, b):
    a[...] = b


def add_in_place(a, b):
    a += b


# On small whole numbers these are all exact, in whichever order a sum is taken.
INSTRUCTIONS = [
    lambda a, b: a + b,
    lambda a, b: a * b - 2,
    np.maximum,
    lambda a, b: np.where(a > b, a, 1.5),
    lambda a, b: (a <= b).astype(np.float64),
    lambda a, b: np.clip(a, -1, 2).astype(np.float32),
    lambda a, b: a.reshape(-1).copy(),
    lambda a, b: a.sum(),
    lambda a, b: a.sum(axis=0),
    lambda a, b: a.max(axis=-1, keepdims=True),
    lambda a, b: np.minimum.reduce(a, axis=0, out=b),
    np.vecdot,
    lambda a, b: a @ b if b.ndim < 3 else None,
    lambda a, b: np.matmul(a.T, a, out=b) if a.ndim == b.ndim == 2 else None,
    lambda a, b: np.subtract(b, a, out=a),
    lambda a, b: np.negative(b, out=a),
    lambda a, b: a @ b + b[-1] if a.ndim == b.ndim == 2 else None,
    lambda a, b: add_in_place(b, a @ b) if a.ndim == b.ndim == 2 else None,
    lambda a, b: a.copy().T @ b if a.ndim == b.ndim == 2 else None,
    lambda a, b: np.stack([a, b]) @ b.T if a.ndim == b.ndim == 2 else None,
    lambda a, b: np.concatenate([a * 2, b]),
    lambda a, b: a[np.argmax(b, axis=-1) % len(a)] if a.ndim and b.ndim > 1 else None,
    lambda a, b: np.cumsum(a, axis=-1),
    lambda a, b: a - a.sum(axis=0),
    assign,
    add_in_place,
]


@st.composite
def programs(draw):
    """A random list of instructions on views of the state, the input and earlier results."""
    m, n = draw(st.sampled_from([(3, 3), (2, 5), (18, 18), (1, 4), (7, 33)]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    values = [-2, -1, 0, 1, 2] * 20 + draw(st.sampled_from([[], [np.nan, np.inf, -np.inf]]))
    x, w, v = (
        rng.choice(values, shape).astype(draw(st.sampled_from(FLOATS)))
        for shape in [(2, m, n), (m, n), (n,)]
    )
    lines = []

    def execute(pool, instruction, *operands):
        result = instruction(*[view(pool[i]) for i, view in operands])
        if result is not None and result.ndim <= 3:
            pool.append(result if result.ndim else result.reshape(1).copy())

    def function(state, x):
        pool = [*state, x.copy()]
        for line in lines:
            execute(pool, *line)
        return pool[-2:]

    pool = [w.copy(), v.copy(), x[0].copy()]
    for _ in range(14):
        picks = [draw(st.integers(0, len(pool) - 1)) for _ in range(2)]
        line = (
            draw(st.sampled_from(INSTRUCTIONS)),
            *[(i, draw(views(pool[i].shape))) for i in picks],
        )
        try:
            with np.errstate(all="ignore"):
                execute(pool, *line)
        except (ValueError, IndexError):
            continue  # the shapes don't fit
        lines.append(line)
    return function, [x], [w, v]


@settings(max_examples=int(os.environ.get("POTATOLEMON_PROGRAMS", "60")))
@given(programs())
def test_random_programs_equal_numpy(program):
    check(*program, rtol=1e-6)


@pytest.mark.parametrize(
    ("write", "read"),
    [(np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:]), (np.s_[:], np.s_[::-1]), (np.s_[:], 0)],
)
def test_overlapping_operands_are_read_before_they_are_written(write, read):
    def function(state, x):
        (a,) = state
        before = a[read] * 2
        a[write] += a[read]
        return before, a[read] + x[write]

    check(function, [np.ones((2, 70))], [np.arange(1.0, 71.0)])


def test_shapes_that_numpy_lets_pass():
    def function(state, x):
        state[0][...] = x[None, None]
        return [x[0, ...].sum(axis=0)]

    check(function, [np.arange(6.0).reshape(2, 3)], [np.zeros(3)])


def hard_numbers(dtype):
    info = np.finfo(dtype)
    edges = [
        0,
        np.nan,
        np.inf,
        info.max,
        info.tiny,
        info.smallest_subnormal,
        1,
        88.7,
        103,
        709.7,
        745,
    ]
    numbers = np.concatenate([edges, np.geomspace(1e-30, 1e30, 999), np.linspace(0, 45, 999)])
    return np.concatenate([numbers, -numbers]).astype(dtype)[None]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "names",
    [
        "exp expm1 tanh",
        "log log1p",
        "sqrt reciprocal square abs sign floor rint isnan isfinite signbit",
        "sin cos tan arctan sinh cosh arcsinh exp2 log2 log10",
    ],
)
def test_functions_of_one_number(names, dtype):
    info = np.finfo(dtype)
    check(
        lambda _, x: [getattr(np, name)(x) for name in names.split()],
        [hard_numbers(dtype)],
        rtol=4 * info.eps,
        atol=info.smallest_subnormal,
    )


UFUNCS = {one for one in vars(np).values() if isinstance(one, np.ufunc) and not one.signature}
UFUNCS -= {np.divmod, np.frexp, np.modf}  # which have two results
UFUNCS -= {np.isnat, np.gcd, np.lcm, np.ldexp, np.nextafter, np.spacing, np.bitwise_count}


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int16", "uint8", "bool"])
@np.errstate(all="ignore")
def test_every_ufunc(dtype):
    numbers = [0, 1, -1, 2.5, -3, 0.3, 7, 100, *[np.inf, -np.inf, np.nan] * ("float" in dtype)]
    x, usable = np.array([numbers]).astype(int if "int" in dtype else float).astype(dtype), []
    for ufunc in sorted(UFUNCS, key=str):
        try:
            ufunc(*[x] * ufunc.nin)
            usable += [ufunc] * (
                np.float16 not in ufunc.resolve_dtypes((x.dtype,) * ufunc.nin + (None,))
            )
        except (TypeError, ValueError):
            continue

    if "float" not in dtype:
        usable.remove(np.reciprocal)  # which NumPy leaves to the processor at 0

    def function(_, x):
        return [ufunc(*[x[:, None], x][: ufunc.nin]) for ufunc in usable]

    assert len(usable) > 30
    for ufunc, (got, expected) in zip(usable, both_ways(function, [x]), strict=True):
        tolerance = 1e-14 if got.dtype == np.float64 else 1e-6
        assert got.dtype == expected.dtype
        np.testing.assert_allclose(got * 1.0, expected * 1.0, tolerance, 1e-37, err_msg=str(ufunc))


def test_every_conversion():
    kinds = "float32", "float64", "int64", "int32", "int8", "uint8", "uint64", "bool"
    pairs = list(itertools.product(kinds, repeat=2))
    x = np.linspace(0, 120, 11)[None]
    check(lambda _, x: [x.astype(a).astype(b) for a, b in pairs], [x])


@pytest.mark.parametrize("dtype", ["float32", "int32", "bool"])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_reductions(dtype, axis):
    x = np.random.default_rng(0).integers(-1, 3, (1, 3, 5, 19)).astype(dtype)
    names = "sum", "max", "min", "any", "all", "argmax", "argmin", "cumsum"
    check(lambda _, x: [getattr(np, name)(x, axis) for name in names], [x])


INDEXES = [
    lambda i: i,
    lambda i: (slice(None), i[0]),
    lambda i: (..., i),
    lambda i: (i, 1, slice(None, None, -2)),
    lambda i: (i[:, :1], slice(1, None), i),
    lambda i: (2, None, slice(None), i[1]),
    lambda i: ([1, 1, -2], ..., i),
]


@pytest.mark.parametrize("index", INDEXES)
def test_indexing_by_arrays(index):
    def function(state, x, i):
        np.add.at(state[0], index(i), x[index(i)] * 2)
        return [x[index(i)]]

    x, ids = np.arange(2.0 * 3 * 4 * 11).reshape(2, 3, 4, 11), [[0, 2, 2], [-3, 1, -1]]
    check(function, [x, np.array([ids, ids[::-1]])], [np.zeros(x.shape[1:])])


@pytest.mark.parametrize("wrong", [3, -4, 2**62, -(2**63)])
def test_a_wrong_index_is_reported_and_leads_nowhere(wrong):
    x, ids = np.ones((3, 2)), np.array([0, 1])
    run = Run((Program(record(lambda x, ids: [x[ids]], [x, ids]), 1), 1))
    with pytest.raises(IndexError):
        run([x, np.array([0, wrong])])
    np.testing.assert_array_equal(run([x, ids])[0], x[ids])


def test_what_activations_are_written_with():
    def function(_, z):
        masked = z.copy()
        masked[z < 0] = 0
        return (
            masked,
            z**2 + z**3 + abs(z) ** 0.5 + 2**z,
            (z > 0) * 1 + np.where(z > 1, 1, 0),
            ((z > 0) & ~(z > 1)) * z,
            np.select([z < -1, z < 1], [-1.0, z], 1.0),
            np.divide(1, z, out=np.zeros_like(z), where=z > 0),
            np.heaviside(z, 0.5) + z.clip(max=1) + np.round(z, 1),
            (z > 0).sum() + z.mean(axis=0) + z.std(axis=1, keepdims=True),
        )

    check(function, [np.linspace(-2, 2, 9, dtype=np.float32).reshape(1, 3, 3)], rtol=1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
@settings(max_examples=40)
@given(
    m=st.integers(1, 13) | st.sampled_from([70, 401]),
    k=st.sampled_from([1, 2, 17, 401]),
    n=st.integers(1, 35) | st.sampled_from([67, 131]),
    threads=st.integers(1, 3),
    layouts=st.tuples(*[st.sampled_from(["plain", "transposed", "strided"])] * 2),
)
def test_products(dtype, m, k, n, threads, layouts):
    looks = {
        "plain": lambda a: a,
        "transposed": lambda a: a.T.copy().T,
        "strided": lambda a: a[::-1, ::-1],
    }
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, shape).astype(dtype) for shape in [(1, m, k), (1, k, n)])

    def function(state, a, b):
        out = state[0][40:-40].reshape(m, n)  # with margins, which must stay as they are
        a, b = looks[layouts[0]](a * 2), looks[layouts[1]](b)
        out += a @ b
        return [a @ b]

    for pair in both_ways(function, [a, b], [np.full(m * n + 80, 7, dtype)], threads):
        np.testing.assert_array_equal(*pair)


@pytest.mark.parametrize("seed", range(8))
def test_products_that_are_rewritten_and_cut_into_blocks(seed, monkeypatch):
    """The limits are lowered, so that small matrices take the ways of large ones."""
    limits = {"simplify.SHARED_FROM": 4, "schedule.SHARED_FROM": 4, "product._PACK_FROM": 3}
    for name, limit in (
        limits | {"product._PANEL_BYTES": 600, "product._BLOCK_BYTES": 900}
    ).items():
        monkeypatch.setattr(f"potatolemon.jit.{name}", limit)
    rng, batch = np.random.default_rng(seed), [(), (), (2,), (2, 3)][seed % 4]
    for threads in [1, 2, 3] * 3:
        m, k, n = rng.choice([1, 2, 3, 5, 21, 37], 3).tolist()
        split = int(rng.integers(1, 3))

        def function(state, a, b, c, m=m * split, k=k, split=split):
            rows = a.reshape(*batch, split, -1, k)[..., ::-1, :].copy().reshape(*batch, m, k)
            columns = a.reshape(*batch, k, split, -1)[..., ::-1].copy().reshape(*batch, k, m)
            state[0][..., ::-1, :] += a @ b.mT.copy().mT
            return rows @ b + c, c[..., :1, :] + columns.mT @ b, a.mT.copy().mT @ b

        shapes = (m * split, k), (k, n), (m * split, n)
        inputs = [rng.integers(-3, 4, (1, *batch, *shape)).astype("f") for shape in shapes]
        for pair in both_ways(function, inputs, [inputs[2][0].copy()], threads):
            np.testing.assert_array_equal(*pair)


def test_a_long_formula_with_many_constants():
    def function(_, x):
        y = x
        for i in range(40):
            y = y * x + i
        return [y]

    check(function, [np.linspace(-1, 1, 50)[None]])


def test_floats_promote_weakly_and_change_at_each_step():
    def function(x, t):
        first = t
        t += 1
        return x * (1 - 0.9**t), first * x

    x = np.ones((3, 2), np.float32)
    recording = record(function, [x[0], 0.0])
    decayed, scaled = Run((Program(recording, 1), 3))([x, np.arange(3.0)])
    np.testing.assert_array_equal(decayed, np.float32([1 - 0.9**t for t in (1, 1, 2, 2, 3, 3)]))
    np.testing.assert_array_equal(scaled, np.float32([0, 0, 1, 1, 2, 2]), strict=True)


def test_draws_follow_the_generator():
    def function(rng):
        return rng.random((2, 3), dtype=np.float32), rng.random(5, dtype=np.float32)

    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    outputs = Run((Program(record(function, [rng]), 1), 3))([], rng)
    for got, expected in zip(outputs, zip(*[function(twin) for _ in range(3)])):
        np.testing.assert_array_equal(got, np.concatenate(expected))
    assert rng.random() == twin.random()


def descend(state, x):
    (w,) = state
    h = np.tanh(x @ w)
    w -= 1e-4 * (x.T @ h)
    return [h @ w.T]


def large_problem():
    rng = np.random.default_rng(0)
    return [rng.random((20, 67, 350), np.float32)], [rng.random((350, 195), np.float32) - 0.5]


@pytest.mark.parametrize("threads", [2, 3])
def test_the_number_of_threads_changes_no_bit(threads):
    alone = both_ways(descend, *large_problem())
    for (got, expected), (same, _) in zip(both_ways(descend, *large_problem(), threads), alone):
        np.testing.assert_array_equal(got, same)
        np.testing.assert_allclose(got, expected, atol=0.02)


def test_ctrl_c_while_threads_start_leaves_none_running(monkeypatch):
    inputs, state = large_problem()
    program = Program(record(Stateful(descend, state), [inputs[0][0]], state), threads=2)
    jobs, submit = [], ThreadPoolExecutor.submit

    def interrupted(*arguments):
        jobs.append(submit(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(ThreadPoolExecutor, "submit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Run((program, 20))(inputs)
    assert not wait(jobs, timeout=60).not_done
    np.testing.assert_array_equal(state[0], both_ways(descend, *large_problem())[1][0])


def test_pieces_side_by_side_share_no_memory():
    def function(state, x):
        def piece(rows):
            return np.tanh(np.tanh(rows @ state[0]) @ state[0].T * 0.01).sum(axis=0)

        each = x.recording.map if hasattr(x, "recording") else map
        return [np.stack([*each(piece, np.array_split(x, 5))])]

    alone = both_ways(function, *large_problem())[0]
    np.testing.assert_allclose(*alone, atol=1e-3)
    for threads in 2, 3:
        np.testing.assert_array_equal(
            both_ways(function, *large_problem(), threads)[0][0], alone[0]
        )


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64])
def test_rows_are_fetched_and_converted(dtype):
    source = np.random.default_rng(0).uniform(0, 2, (9, 70, 60)).round(1).astype(dtype)
    numbers, single = np.array([8, 0, 3, 3, 1, 7, 2, 8, 5, 4]), np.dtype(np.float32)
    program = Program(record(lambda x: [x * 2], [Gather(source, numbers[:5], single)]), threads=2)
    (got,) = Run((program, 2))([source, numbers])
    np.testing.assert_array_equal(got, source[numbers].astype(single) * 2, strict=True)


def test_inputs_of_another_size_are_refused():
    program = Program(record(lambda x: [x + 1], [np.ones(4)]), 1)
    with pytest.raises(ValueError, match="not as recorded"):
        Run((program, 3))([np.ones((2, 4))])


def test_a_chain_of_operations_is_one_loop_that_holds_no_constant():
    source = Program(record(lambda x: [np.sqrt(x * 0.125 + 77) / x], [np.ones(4)]), 1).source
    assert source.count("def loop") == 1
    assert "np.sqrt" in source
    assert "125" not in source
    assert "77" not in source
    compile(source, "source", "exec")
