"""From texts to tokens, in any script."""

import functools
import itertools
import re
import string
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from potatolemon.data.cells import is_missing, some
from potatolemon.data.containers import column_names, listed
from potatolemon.data.tokens import Tokens, between_spaces

STANDARDS = None, "lower", "strip_punctuation", "lower_and_strip_punctuation"
SPLITTERS: dict[Any, Callable[[str], list[str]]] = {
    "whitespace": str.split,
    "character": list,
    None: lambda text: [text] if text else [],
}

_BLOCK = 1 << 23  # characters that are joined into one string, on which each step is quicker
_WITHIN_WORDS = "‘’‐‑״׳\u00ad\u200e\u200f\ufeff"  # apostrophes, hyphens and unseen marks
# These scripts put no spaces between words, so each of their letters is a token.
_UNSPACED = "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"


def read_texts(data: Any, name: str) -> list[str]:
    """Return one string for each row of a list, an array, a series or a frame of one column."""
    if isinstance(data, str):
        return [data]
    if (columns := column_names(data)) is not None:
        if len(columns) != 1:
            raise ValueError(f"{name} has the columns {some(columns)}. Pass the one with the text.")
        return read_texts(data[columns[0]], name)
    if not hasattr(data, "__getitem__"):
        raise TypeError(f"{name} must be a list of strings; received {type(data).__name__}.")
    texts = listed(data)
    if set(map(type, texts)) != {str}:
        texts = [_text(cell, row, name) for row, cell in enumerate(texts)]
    if not texts:
        raise ValueError(f"{name} is empty.")
    return texts


def _text(cell: Any, row: int, name: str) -> str:
    if isinstance(cell, list | tuple | np.ndarray) and len(cell) == 1:
        cell = cell[0]
    if isinstance(cell, str):
        return str(cell)
    advice = " Drop the row, or fill in ''." if is_missing(cell) else ""
    raise ValueError(
        f"{name} must hold one string in each row, but has {repr(cell)[:80]} in row {row}, "
        f"counting from 0.{advice}"
    )


def _beyond_ascii(text: str) -> list[str]:
    """List the characters that are not ASCII. `set(text)` would make an object of every one."""
    if text.isascii():
        return []
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    return list(map(chr, 128 + np.flatnonzero(np.bincount(points)[128:])))


def _lowered(text: str) -> str:
    # NFKC gives full-width letters and ligatures their usual form. A folded Turkish İ has two dots.
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")


def _without_punctuation(text: str, gap: str) -> str:
    """Delete ASCII's punctuation, as Keras does. Other scripts' may be all that parts two words."""
    raw = text.encode(errors="surrogatepass").translate(None, string.punctuation.encode())
    text = raw.decode(errors="surrogatepass")
    for mark in _beyond_ascii(text):
        if mark in _WITHIN_WORDS:
            text = text.replace(mark, "")
        elif unicodedata.category(mark)[0] == "P":
            text = text.replace(mark, gap)
    return text


@functools.cache
def _role(character: str) -> str:
    """Return "L" for a letter, and "M" for its accent or vowel, if it is of an unspaced script."""
    unspaced = unicodedata.name(character, "").startswith(_UNSPACED)
    return unicodedata.category(character)[0] if unspaced else ""


def _spaced(text: str) -> str:
    found = _beyond_ascii(text)
    letters, marks = ("".join(c for c in found if _role(c) == role) for role in "LM")
    if letters:
        text = " ".join(re.split(f"([{letters}]{f'[{marks}]*' if marks else ''})", text))
    return text.replace("\u200b", " ")  # the space of no width


def tokenized(
    texts: list[str], standardize: Any, split: Any, ngrams: tuple[int, ...]
) -> Iterator[Tokens]:
    """Go through the texts a block at a time."""
    steps = standardize if isinstance(standardize, str) else ""
    size = max(1, _BLOCK * len(texts) // (1 + sum(map(len, texts))))
    for start in range(0, len(texts), size):
        block = texts[start : start + size]
        block = list(map(standardize, block)) if callable(standardize) else block
        joined = "\0".join([text.replace("\0", " ") for text in block])
        if split == "whitespace" and ngrams == (1,):  # each word can then be cleaned alone, once
            words = between_spaces(joined)
            yield words.replaced(Tokens.of(_split("\0".join(words.distinct), steps, split)))
        else:
            rows = _split(joined, steps, split)
            yield Tokens.of(rows if ngrams == (1,) else (_runs(row, ngrams) for row in rows))


def _split(joined: str, steps: str, split: Any) -> Iterator[list[str]]:
    """Clean texts that are joined by NUL, and list each one's tokens."""
    joined = _lowered(joined) if "lower" in steps else joined
    joined = unicodedata.normalize("NFC", joined)  # é may be typed as one character or as two
    if "strip" in steps:
        joined = _without_punctuation(joined, "" if split == "character" else " ")
    texts = (_spaced(joined) if split == "whitespace" else joined).split("\0")
    return map(SPLITTERS.get(split, split), texts)


def _runs(tokens: list[str], lengths: tuple[int, ...]) -> list[str]:
    shifted = ([tokens[i:] for i in range(length)] for length in lengths)
    return list(itertools.chain.from_iterable(map(" ".join, zip(*parts)) for parts in shifted))
