"""A million characters of Shakespeare's plays, for a model that learns to guess the next one.

The text is in the public domain. A. Karpathy gathered it for char-rnn, as "tinyshakespeare".
"""

import gzip
from typing import Any

import numpy as np

from potatolemon.datasets.bundled import FILES, Pair
from potatolemon.support.arguments import whole
from potatolemon.support.arrays import Array

# Every character of the text. A character's id is its position here.
CHARACTERS = "\n !$&',-.3:;?ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def load_text() -> str:
    """Give all 1,115,394 characters."""
    return gzip.decompress((FILES / "shakespeare.txt.gz").read_bytes()).decode("ascii")


def load_data(length: int = 64, stride: int | None = None) -> tuple[Pair, Pair]:
    """Give `(x, y), (x_test, y_test)`: passages as ids, with the text's last tenth to test on.

    `x` has shape `(n, length)`, and `y` holds the character that follows each of `x`'s. Passages
    overlap, so the arrays are read-only views of one copy of the text.

    Args:
        length: The characters in a passage. An end of the text too short for one is left out.
        stride: From the start of one training passage to the next; `length` by default. The test
            passages always lie end to end, so that no character is scored twice.
    """
    length = whole("length", length)
    stride = length if stride is None else whole("stride", stride)
    ids = encode(load_text())
    training, test = np.split(ids, [len(ids) * 9 // 10])
    if length >= len(test):
        raise ValueError(f"length must be under the test text's {len(test):,}; received {length}.")
    return _passages(training, length, stride), _passages(test, length, length)


def encode(text: str) -> Array:
    """Give each character's id."""
    if not isinstance(text, str):
        raise TypeError(f"encode takes a string; received {type(text).__name__}.")
    if unknown := set(text) - set(CHARACTERS):
        raise ValueError(f"The text never uses {sorted(unknown)}; it has only {CHARACTERS!r}.")
    codes = text.translate({ord(character): i for i, character in enumerate(CHARACTERS)})
    return np.frombuffer(codes.encode("ascii"), np.uint8).astype(np.int64)


def decode(ids: Any) -> str:
    """Give the text that one row of ids stands for."""
    ids = np.asarray(ids)
    if ids.ndim > 1 or not np.isin(ids, np.arange(len(CHARACTERS))).all():
        raise ValueError(
            f"decode takes one row of whole numbers from 0 to {len(CHARACTERS) - 1}. "
            "For a model's scores, take argmax(axis=-1) first."
        )
    return "".join(CHARACTERS[int(i)] for i in ids.flat)


def _passages(ids: Array, length: int, stride: int) -> Pair:
    windows = np.lib.stride_tricks.sliding_window_view(ids, length + 1)[::stride]
    return windows[:, :-1], windows[:, 1:]
