"""Models to files and back. A file holds names and numbers, and never code."""

from potatolemon.saving.archive import FileFormatError
from potatolemon.saving.reading import load_model, load_weights, recorded_scores
from potatolemon.saving.settings import register_keras_serializable
from potatolemon.saving.writing import require_savable, save_model, save_weights

__all__ = [
    "FileFormatError",
    "load_model",
    "load_weights",
    "recorded_scores",
    "register_keras_serializable",
    "require_savable",
    "save_model",
    "save_weights",
]
