"""Many texts' tokens as arrays of numbers, which are far quicker to handle than strings."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from potatolemon.support.arrays import Array

_FIRST_BYTES = np.array([256**n - 1 for n in range(9)], np.uint64)
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses no bit


class Tokens(NamedTuple):
    distinct: list[str]
    codes: Array  # each token's position in `distinct`, for one text after another
    starts: Array  # of each text in `codes`, and then the end

    @classmethod
    def of(cls, rows: Iterable[list[str]]) -> "Tokens":
        tokens, starts = list[str](), [0]
        for row in rows:  # if all the rows were kept, the garbage collector would go through them
            if not isinstance(row, list):
                raise TypeError("A split function must return a list of strings.")
            tokens += row
            starts.append(len(tokens))
        positions = dict(zip(dict.fromkeys(tokens), itertools.count()))
        codes = np.fromiter(map(positions.get, tokens), np.intp, len(tokens))
        return cls(list(positions), codes, np.array(starts))

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    def take(self, rows: Array, most: int | None = None) -> tuple[Array, Array, Array]:
        """For each token of these texts, give its place in `rows`, its step and its code."""
        starts = self.starts[rows]
        lengths = (self.starts[rows + 1] - starts).clip(0, most)
        places = np.repeat(np.arange(len(rows)), lengths)
        steps = np.arange(len(places)) - (np.cumsum(lengths) - lengths)[places]
        return places, steps, self.codes[starts[places] + steps]

    def replaced(self, parts: "Tokens") -> "Tokens":
        """Put in each token's place its `parts`, which have a row for each distinct token."""
        places, _, codes = parts.take(self.codes)
        return Tokens(parts.distinct, codes, np.searchsorted(places, self.starts))

    def counts(self, once_a_text: bool = False) -> dict[str, int]:
        codes, size = self.codes, len(self.distinct)
        if once_a_text:
            pairs = np.sort(np.repeat(np.arange(len(self.lengths)), self.lengths) * size + codes)
            codes = pairs[np.diff(pairs, prepend=-1) > 0] % size
        return dict(zip(self.distinct, np.bincount(codes, minlength=size).tolist()))


def between_spaces(joined: str) -> Tokens:
    """Split texts that are joined by NUL at their spaces, making a string only of each new word."""
    raw = f"\0{joined}\0".encode(errors="surrogatepass") + bytes(8)
    octets = np.frombuffer(raw, np.uint8)[:-8]
    gaps = np.flatnonzero((octets | 32) == 32)  # a space or a NUL
    starts, sizes = gaps[:-1] + 1, np.diff(gaps) - 1
    # A word is known by a 64-bit digest, which takes in eight of its bytes at a time.
    eights = np.ndarray(len(octets), "<u8", raw, strides=(1,))
    digests = eights[starts] & _FIRST_BYTES[np.minimum(sizes, 8)]
    longer, done = np.flatnonzero(sizes > 8), 8
    while len(longer):
        left, mixed = sizes[longer] - done, digests[longer]
        for _ in range(2):
            mixed = (mixed ^ mixed >> 32) * _SCRAMBLE
        digests[longer] = mixed ^ eights[starts[longer] + done] & _FIRST_BYTES[np.minimum(left, 8)]
        longer, done = longer[left > 8], done + 8
    distinct, codes = np.unique(digests, return_inverse=True)
    samples = np.empty(len(distinct), np.intp)
    samples[codes] = np.arange(len(codes))
    spans = map(slice, starts[samples].tolist(), gaps[1:][samples].tolist())
    words = b"\0".join(map(raw.__getitem__, spans)).decode(errors="surrogatepass").split("\0")
    return Tokens(words, codes, np.flatnonzero(octets[gaps] == 0))
