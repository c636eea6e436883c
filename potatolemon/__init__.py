"""potatolemon: a small deep-learning library on NumPy, with the vocabulary of Keras.

To follow one training step, start at `training/step.py`. docs/architecture.md lists the files that
it goes through, in reading order.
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
    ops,
    optimizers,
    regularizers,
    saving,
    utils,
)
from potatolemon.activations import Activation, sigmoid
from potatolemon.autodiff.tape import GradientTape
from potatolemon.autodiff.variable import Variable
from potatolemon.layers import Input, Layer
from potatolemon.models import Model, Sequential
from potatolemon.neuron import McCullochPitts, Perceptron, SigmoidNeuron
from potatolemon.optimizers.settings import DivergenceError
from potatolemon.support.arguments import explain_missing_names, hint

__version__ = "0.2.0"
__all__ = [
    "Activation",
    "DivergenceError",
    "GradientTape",
    "Input",
    "Layer",
    "McCullochPitts",
    "Model",
    "Perceptron",
    "Sequential",
    "SigmoidNeuron",
    "Variable",
    "activations",
    "callbacks",
    "datasets",
    "initializers",
    "layers",
    "losses",
    "metrics",
    "models",
    "neuron",
    "ops",
    "optimizers",
    "regularizers",
    "saving",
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
