"""Pictures of neurons and networks, drawn with matplotlib from the `plot` extra.

Each function draws on `ax`, or on a new figure, and returns the axes. None changes the model.
"""

from potatolemon.plot.attention import attention
from potatolemon.plot.classes import confusion_matrix, decision_boundary, learning
from potatolemon.plot.curves import activation, error_surface, gradient_sizes
from potatolemon.plot.runs import history
from potatolemon.plot.structure import network, weights

__all__ = [
    "activation",
    "attention",
    "confusion_matrix",
    "decision_boundary",
    "error_surface",
    "gradient_sizes",
    "history",
    "learning",
    "network",
    "weights",
]
