"""Activations. Call one for its value, and its `gradient` for the slope."""

from potatolemon.activations.base import Activation
from potatolemon.activations.classic import ReLU, Sigmoid, Softmax, Tanh
from potatolemon.activations.functions import get, linear, register
from potatolemon.activations.others import (
    ELU,
    GELU,
    SELU,
    LeakyReLU,
    Linear,
    Mish,
    SiLU,
    Softplus,
    Step,
    log_softmax,
    logistic,
    sigmoid,
)

__all__ = [
    "ELU",
    "GELU",
    "SELU",
    "Activation",
    "LeakyReLU",
    "Linear",
    "Mish",
    "ReLU",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Step",
    "Tanh",
    "elu",
    "gelu",
    "get",
    "leaky_relu",
    "linear",
    "log_softmax",
    "logistic",
    "mish",
    "register",
    "relu",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "step",
    "swish",
    "tanh",
]

step = Step()
tanh = Tanh()
relu = ReLU()
leaky_relu = LeakyReLU()
elu = ELU()
selu = SELU()
gelu = GELU()
silu = swish = SiLU()
mish = Mish()
softplus = Softplus()
softmax = Softmax()
