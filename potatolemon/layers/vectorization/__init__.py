"""Layers that turn raw tables and text into numbers, so that a model takes what people have."""

from potatolemon.layers.vectorization.table import TableVectorization
from potatolemon.layers.vectorization.text import TextVectorization

__all__ = ["TableVectorization", "TextVectorization"]
