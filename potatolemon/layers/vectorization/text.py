"""Text to numbers: an id for each token, or a bag of tokens for each text."""

from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.data import text
from potatolemon.data.prepared import Prepared
from potatolemon.data.tokens import Tokens
from potatolemon.layers.calling import with_mask
from potatolemon.layers.symbols import Symbol
from potatolemon.layers.vectorization.base import Vectorization
from potatolemon.support.arguments import choice, strict, whole
from potatolemon.support.arrays import Array, Shape, as_float

_UNKNOWN = "[UNK]"


class _Vocabulary:
    """An object of its own, or the search for a layer's weights would go through every token."""

    def __init__(self, tokens: list[str], idf_weights: list[float] | None) -> None:
        self.tokens, self.idf_weights = tokens, idf_weights
        self.ids = {token: i for i, token in enumerate(tokens) if token}
        self.weights = np.array(idf_weights or [1.0] * len(tokens))


class TextVectorization(Vectorization):
    """Starts a model that takes strings. Call `adapt` on the training texts first.

    Args:
        max_tokens: The vocabulary's greatest size, counting padding and the unknown token.
        standardize: "lower", "strip_punctuation", both as by default, `None`, or a function of a
            string.
        split: "whitespace", "character", `None`, or a function from a string to a list of them.
        ngrams: Also take runs of up to so many tokens; or with a tuple, only runs of those lengths.
        output_mode: "int" for ids, with 0 for padding and 1 for an unknown token. Or a feature for
            each token, the unknown one first: "multi_hot", "count" or "tf_idf".
        output_sequence_length: Pad or cut ids to this length. Without it they are padded to the
            longest text, and in a model that padding is masked.
        pad_to_max_tokens: Give `max_tokens` features, even if the vocabulary is smaller.
        vocabulary: A list of tokens, in place of `adapt`.
        idf_weights: With `vocabulary` and "tf_idf", a weight for each token.
        name: Shown by a model's `summary`.
    """

    by_hand = True
    _vocabulary: _Vocabulary | None = None

    def __init__(
        self,
        max_tokens: int | None = None,
        standardize: Any = "lower_and_strip_punctuation",
        split: Any = "whitespace",
        ngrams: int | tuple[int, ...] | None = None,
        output_mode: str = "int",
        output_sequence_length: int | None = None,
        pad_to_max_tokens: bool = False,
        vocabulary: Any = None,
        idf_weights: Any = None,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        self._mode = choice("output_mode", output_mode, ("int", "multi_hot", "count", "tf_idf"))
        self.takes_ids = self._mode == "int"
        self._reserved = ["", _UNKNOWN] if self.takes_ids else [_UNKNOWN]
        least = len(self._reserved) + 1
        self._most = None if max_tokens is None else whole("max_tokens", max_tokens, least)
        if not callable(standardize):
            choice("standardize", standardize, text.STANDARDS)
        if not callable(split):
            choice("split", split, text.SPLITTERS)
        if not isinstance(ngrams, tuple | list):
            ngrams = tuple(range(1, 1 + (1 if ngrams is None else whole("ngrams", ngrams))))
        self._recipe = standardize, split, tuple(whole("Each of ngrams", n) for n in ngrams or [0])
        if output_sequence_length is not None and not self.takes_ids:
            raise ValueError("output_sequence_length is only for output_mode='int'.")
        if pad_to_max_tokens and (max_tokens is None or self.takes_ids):
            raise ValueError("pad_to_max_tokens needs max_tokens, and is not for ids.")
        if output_sequence_length is not None:
            self.input_shape = (whole("output_sequence_length", output_sequence_length),)
        elif self.takes_ids or pad_to_max_tokens:
            self.input_shape = (self._most if pad_to_max_tokens else None,)
        self._given_shape = self.input_shape
        self.handles_masks = self.input_shape == (None,)
        if vocabulary is not None or idf_weights is not None:
            self.set_vocabulary(vocabulary, idf_weights)

    def _tokenized(self, data: Any, name: str) -> Iterator[Tokens]:
        return text.tokenized(text.read_texts(data, name), *self._recipe)

    @strict
    def adapt(self, data: Any) -> None:
        """Learn the vocabulary from the training texts, commonest token first."""
        counts, in_texts, texts = Counter[str](), Counter[str](), 0
        for block in self._tokenized(data, "data"):
            counts.update(block.counts())
            texts += len(block.lengths)
            if self._mode == "tf_idf":
                in_texts.update(block.counts(once_a_text=True))
        tokens = sorted(counts.keys() - {"", _UNKNOWN}, reverse=True)  # Keras's order for ties
        tokens.sort(key=counts.__getitem__, reverse=True)
        tokens = tokens[: self._most and self._most - len(self._reserved)]
        if self._mode != "tf_idf":
            return self.set_vocabulary(tokens)
        frequencies = np.array([in_texts[token] for token in tokens])
        return self.set_vocabulary(tokens, np.log(1 + texts / (1 + frequencies)))

    @strict
    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        """Use these tokens, in this order. The reserved ones may be left out."""
        if isinstance(vocabulary, str | None):
            raise TypeError("vocabulary must be a list of tokens. Read a file's lines into one.")
        tokens = text.read_texts(vocabulary, "vocabulary") if len(vocabulary) else []
        missing = [] if tokens[: len(self._reserved)] == self._reserved else self._reserved
        tokens = missing + tokens
        if len(tokens) == len(self._reserved):
            raise ValueError(f"{self} would have no tokens. Are the texts empty?")
        if len(set(tokens)) < len(tokens):
            raise ValueError(f"The vocabulary has {Counter(tokens).most_common(1)[0][0]!r} twice.")
        if len(tokens) > (self._most or len(tokens)):
            raise ValueError(f"The vocabulary has {len(tokens)} tokens, more than max_tokens.")
        if (idf_weights is None) == (self._mode == "tf_idf"):
            raise ValueError("Give idf_weights with output_mode='tf_idf', and only then.")
        if idf_weights is not None:
            given = as_float(idf_weights)
            if given.shape != (len(tokens) - len(missing),) or not np.isfinite(given).all():
                raise ValueError("idf_weights must have a finite number for each token.")
            idf_weights = [float(given.mean())] * len(missing) + given.tolist()
        self.learn({"vocabulary": tokens, "idf_weights": idf_weights})

    @strict
    def get_vocabulary(self, include_special_tokens: bool = True) -> list[str]:
        """List the tokens by their ids."""
        return self._known().tokens[0 if include_special_tokens else len(self._reserved) :]

    def vocabulary_size(self) -> int:
        """Count the tokens, the reserved ones included: an `Embedding`'s `input_dim`."""
        return len(self._known().tokens)

    def _known(self) -> _Vocabulary:
        self.require_ready()
        return self._vocabulary  # type: ignore[return-value]

    def require_ready(self) -> None:
        if self._vocabulary is None:
            super().require_ready()

    @property
    def learned(self) -> Any:
        known = self._vocabulary
        return known and {"vocabulary": known.tokens, "idf_weights": known.idf_weights}

    def shape_for(self, learned: Any) -> Shape:
        return self._given_shape or (len(learned["vocabulary"]),)

    def keep(self, learned: Any) -> None:
        self._vocabulary = _Vocabulary(learned["vocabulary"], learned["idf_weights"])

    def read(self, data: Any, name: str, dtype: DTypeLike, complete: bool = False) -> Prepared:
        known, ids, lengths = self._known(), [], []
        for block in self._tokenized(data, name):
            found = map(known.ids.get, block.distinct, repeat(known.ids[_UNKNOWN]))
            ids.append(np.fromiter(found, np.int32)[block.codes])
            lengths.append(block.lengths)
        tokens = Tokens(known.tokens, np.concatenate(ids), np.concatenate([[0], *lengths]).cumsum())
        width = self.shape_for(self.learned)[0] or max(1, int(tokens.lengths.max()))
        dtype = np.intp if self.takes_ids else dtype

        def spell_out(rows: Array) -> Array:
            out = np.zeros((len(rows), width), dtype)
            batch_rows, steps, ids = tokens.take(rows, width if self.takes_ids else None)
            if self.takes_ids:
                out[batch_rows, steps] = ids
            elif self._mode == "multi_hot":
                out[batch_rows, ids] = 1
            else:
                np.add.at(out.ravel(), batch_rows * width + ids, known.weights[ids].astype(dtype))
            return out

        return Prepared(name, (len(tokens.lengths), width), dtype, spell_out)

    # Padding to the longest text would otherwise let one text change another's result.

    def masked_axes(self, x: Symbol, output: Symbol) -> int:
        return 2 * self.handles_masks

    def call(self, x: Any) -> Any:
        return with_mask(x, x.value != 0) if self.handles_masks else x
