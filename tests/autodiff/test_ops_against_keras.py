"""Each name in `ops` does what Keras's does, on arrays and on tracked values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from potatolemon import GradientTape, ops

keras = pytest.importorskip("keras")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Keras's own

X = np.float32([[0.5, -1.5, 2.25], [-0.75, 3, 1]])
IDS = np.array([[2, 0], [1, 1]])
ARGUMENTS = {
    """abs all any argmax argmin argsort array convert_to_numpy convert_to_tensor cos cumsum elu exp
    flip floor gelu leaky_relu log_softmax logical_not logsumexp max mean min norm normalize
    ones_like prod relu round selu shape sigmoid sign silu sin softmax softplus sort square std
    stop_gradient sum tanh transpose tril triu var zeros_like""": lambda x: (x,),
    """add divide equal greater less logical_and logical_or maximum minimum multiply not_equal
    subtract tensordot""": lambda x: (x, x[::-1]),
    "log log1p sqrt": lambda x: (x * x,),
    "dot matmul": lambda x: (x, x.T),
    "concatenate stack": lambda x: ([x, -x], 1),
    "argmax cumsum expand_dims log_softmax logsumexp mean normalize softmax": lambda x: (x, 0),
    "power repeat roll split tile top_k pad": lambda x: (x, 2),
    "moveaxis swapaxes clip": lambda x: (x, 0, 1),
    "norm": lambda x: (x, 1, -1),
    "elu leaky_relu": lambda x: (x, 0.5),
    "gelu": lambda x: (x, False),
    "take take_along_axis": lambda x: (x, IDS, 1),
    "broadcast_to": lambda x: (x, (2, 2, 3)),
    "reshape": lambda x: (x, (3, -1)),
    "squeeze": lambda x: (x[None],),
    "cast": lambda x: (x, "int32"),
    "where": lambda x: (x > 0, x, 7),
    "einsum": lambda x: ("ij,kj->ik", x, x),
    "one_hot": lambda x: (IDS, 4),
    "zeros ones": lambda x: ((2, 3),),
    "full": lambda x: ((2, 3), 1.5),
    "arange eye": lambda x: (3,),
    "arange linspace": lambda x: (0.5, 4, 2),
}
CASES = [(name, given) for names, given in ARGUMENTS.items() for name in names.split()]


@pytest.mark.parametrize(("name", "arguments"), CASES, ids=[name for name, _ in CASES])
def test_same_result(name, arguments):
    function = getattr(ops, name)
    expected = np.array(getattr(keras.ops, name)(*arguments(X)))
    with GradientTape() as tape:
        tracked = function(*arguments(tape.watch(X)))
    for result in (function(*arguments(X)), tracked):
        assert np.shape(result) == expected.shape
        assert_allclose(np.array(result), expected, rtol=1e-5, atol=1e-6)
        if expected.dtype == np.float32 and name != "top_k":
            assert np.array(result).dtype == np.float32


def test_no_shared_name_is_left_out():
    shared = {name for name in vars(ops).keys() & vars(keras.ops).keys() if name[0] != "_"}
    assert {name for name in shared if callable(getattr(ops, name))} == dict(CASES).keys()


@pytest.mark.parametrize(("name", "advice"), [("arctan", "np.arctan"), ("sofmax", "softmax")])
def test_a_missing_name_gets_advice(name, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(ops, name)
