"""Small data, small models, and the two checks that tests of mistakes keep making."""

import contextlib
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import potatolemon
from potatolemon import Input, Model
from potatolemon.layers import Dense

X = np.random.default_rng(0).integers(0, 4, (24, 3)).astype(np.float32)  # exact in any dtype
IDS = np.arange(24) % 3
QUANTITIES = X.sum(axis=1)
NAMES = np.array(["ant", "bee", "cat"])[IDS]
X.flags.writeable = IDS.flags.writeable = QUANTITIES.flags.writeable = False


def network(*layers, loss="mse", optimizer="adam", shape=(3,), **options):
    model = Model([Input(shape), *layers] if shape else layers, seed=0)
    model.compile(optimizer, loss, **options)
    return model


def regressor(outputs=1, activation="tanh", **options):
    return network(Dense(4, activation), Dense(outputs), **options)


def classifier(outputs=3, **options):
    binary = outputs == 1
    options.setdefault("loss", "binary_crossentropy" if binary else "categorical_crossentropy")
    return network(Dense(4, "tanh"), Dense(outputs, "sigmoid" if binary else "softmax"), **options)


def fitted(model, x=X, y=QUANTITIES, **options):
    model.fit(x, y, **{"verbose": 0, **options})
    return model


def state(model):
    """Everything that decides what a model does next, in a form that `==` compares exactly."""
    optimizer = model.optimizer.state if model.compiled else {}
    return {
        "weights": [one.value.tobytes() for one in model.inventory.variables],
        "optimizer": {name: array.tobytes() for name, array in optimizer.items()},
        "generator": model.own_rng.bit_generator.state,
        "classes": None if model.classes is None else model.classes.tolist(),
        "inputs": (model.input_shape, model.columns),
    }


@contextlib.contextmanager
def refused(model, message, error=ValueError):
    """Expect this error, and a model that is as it was."""
    before = state(model)
    with pytest.raises(error, match=message):
        yield
    assert state(model) == before


def python(code, *arguments):
    """Start a new process that can import the package under test, and this module."""
    paths = [str(Path(__file__).parent), str(Path(potatolemon.__file__).parents[1])]
    script = f"import sys; sys.path += {paths!r}\n{textwrap.dedent(code)}"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def output_of(code, *arguments):
    with python(code, *arguments) as process:
        output = process.stdout.read()
    assert process.returncode == 0
    return output
