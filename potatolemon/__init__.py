"""potatolemon: a small deep-learning library on NumPy, with the vocabulary of Keras.

To follow one training step, read `activations`, `neuron/weighted`, `layers/dense`, `layers/chain`,
`losses`, `optimizers/rules` and `training/step`, in that order.
"""

import importlib
from types import ModuleType

from potatolemon import (
    activations,
    callbacks,
    datasets,
    initializers,
    layers,
    losses,
    metrics,
    models,
    neuron,
    optimizers,
    regularizers,
    utils,
)
from potatolemon.activations import Activation, sigmoid
from potatolemon.layers import Input
from potatolemon.models import Model, Sequential
from potatolemon.neuron import McCullochPitts, Perceptron, SigmoidNeuron
from potatolemon.support.arguments import explain_missing_names, hint
from potatolemon.training.rollback import DivergenceError

__version__ = "0.1.0"
__all__ = [
    "Activation",
    "DivergenceError",
    "Input",
    "McCullochPitts",
    "Model",
    "Perceptron",
    "Sequential",
    "SigmoidNeuron",
    "activations",
    "callbacks",
    "datasets",
    "initializers",
    "layers",
    "losses",
    "metrics",
    "models",
    "neuron",
    "optimizers",
    "regularizers",
    "sigmoid",
    "utils",
]

for _export in (*map(globals().get, __all__), optimizers.schedules):
    if isinstance(_export, ModuleType):
        explain_missing_names(_export)


def __getattr__(name: str) -> ModuleType:
    if name in ("plot", "estimators", "testing"):  # imported on first use, to keep start-up quick
        return importlib.import_module(f"potatolemon.{name}")
    raise AttributeError(f"potatolemon.{name} is not supported. {hint(name, __all__)}")
