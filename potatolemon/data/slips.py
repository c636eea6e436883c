"""Cells that read well but mislead: a misspelt category, a code for a gap, a total, a serial date.

Each could also be meant, so the error says how to overrule it.
"""

import math
import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from potatolemon.data.raw import Cells
from potatolemon.support.arrays import Array

# These are compiled on first use, as that would add milliseconds to every import.
_MARKUP = r"</?[A-Za-z][^<>]*>|\x1b\[[\d;]*m"  # HTML, and a terminal's colours
_WRAPPED = r"([*_`'\"]+)(.+)\1"  # in Markdown or quotes
_WORD = r"[^\W\d_\u2e80-\U0010ffff]+|."  # in East Asian scripts, one character
_RARER = 10  # a typo is at least so many times rarer than what was meant
_MOST_CLASSES = 100  # any more are likely a vocabulary
_GAP_CODES = [sign * (10**digits - 1) for digits in range(2, 8) for sign in (1, -1)]
_SERIAL_DAYS = 32_874, 51_136  # 1990 and 2040, as a spreadsheet counts
FEWEST_ROWS = 8  # in which a pattern is no chance


def loosely(category: str) -> str:
    """Spell a category without what varies by accident: case, spaces, a stop, markup."""
    import html  # which is slow to import

    text = unicodedata.normalize("NFKC", html.unescape(re.sub(_MARKUP, "", category)))
    text = text.casefold().strip().rstrip(".,;") or category
    if wrapped := re.fullmatch(_WRAPPED, text):
        text = wrapped[2]
    return "".join(c for c in text if c.isprintable() and c != " ")


def _words(category: str) -> list[str]:
    spaced = re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", category)  # FuseA is two words
    return re.findall(_WORD, spaced.casefold())


def _is_typo(typed: list[str], meant: list[str]) -> bool:
    """Tell whether one word has a letter dropped, added, changed, or swapped with the next.

    Real neighbours differ in a digit, a short word ('Type B', 'Iraq') or a word's first letter
    ('atypical', 'Zambia'), so those don't count.
    """
    differing = [pair for pair in zip(typed, meant) if pair[0] != pair[1]]
    if len(typed) != len(meant) or len(differing) != 1:
        return False
    a, b = differing[0]
    i = next(i for i in range(len(b) + 1) if a[i : i + 1] != b[i : i + 1])
    swapped = a[i:] == b[i : i + 2][::-1] + b[i + 2 :]
    dropped_or_added = a[i:] == b[i + 1 :] or a[i + 1 :] == b[i:]
    changed = a[i + 1 :] == b[i + 1 :] and len(b) > 4
    return len(b) > 3 and (swapped or (i > 0 and (dropped_or_added or changed)))


def _respelt(names: list[str], rows: Array) -> Iterator[tuple[int, int]]:
    """Find the position of each name that is probably a slip for another, and that other's."""
    words = list(map(_words, names))
    order = np.argsort(-rows, kind="stable").tolist()
    usual: dict[str, int] = {}
    for i in order:
        if names[meant := usual.setdefault(loosely(names[i]), i)] != names[i]:
            yield i, meant
        for other in order:
            if rows[other] < _RARER * rows[i]:
                break
            has_note = names[i].startswith((f"{names[other]}\n", f"{names[other]}\t"))
            if has_note or _is_typo(words[i], words[other]):
                yield i, other


def require_one_spelling(cells: Cells) -> None:
    for i, meant in _respelt(cells.labels, np.bincount(cells.distinct[1])):
        raise cells.error(
            cells.row_of(i),
            f"Elsewhere the column has {cells.labels[meant]!r}. Spell them alike, or if they do "
            "differ, " + cells.overruled_by("category"),
        )


def require_distinct_classes(classes: Array, ids: Array) -> None:
    """Refuse a rare slip among text labels. Letters and a language's words may well be alike."""
    if classes.dtype.kind != "U" or len(classes) > _MOST_CLASSES:
        return
    names, rows = classes.tolist(), np.bincount(ids.ravel())
    for i, meant in _respelt(names, rows):
        if len(names[meant]) > 3 and rows[meant] >= _RARER * rows[i]:
            raise ValueError(
                f"y has {names[i]!r} in row {np.argwhere(ids == i)[0][0]}, counting from 0, and "
                f"elsewhere {names[meant]!r}. Spell them alike. If they are two classes, set "
                "model.classes first, or give an estimator class ids."
            )


def _ends(values: Array) -> tuple[float, float]:
    return float(np.nanmin(values)), float(np.nanmax(values))


def plausible_range(values: Array, surely_up_to: float) -> tuple[float, float] | None:
    """Return the limits beyond which a run of nines, such as -999, is likely a code for a gap."""
    if np.isin(_ends(values), _GAP_CODES).any():
        values = values[~np.isin(values, _GAP_CODES)]
    if np.count_nonzero(~np.isnan(values)) < FEWEST_ROWS:
        return None
    low, high = _ends(values)
    reach = 3 * max(-low, high)
    return -reach if low < 0 else 0.0, max(reach, surely_up_to)


def require_no_code(cells: Cells, values: Array, low: float, high: float) -> None:
    far = (values < low) | (values > high)
    if far.any() and (coded := far & np.isin(values, _GAP_CODES)).any():
        raise cells.error(
            int(np.argmax(coded)),
            "That is far from the column's other numbers. If it stands for a gap, leave the cell "
            "empty (a reader's na_values= does that). If not, " + cells.overruled_by("number"),
        )


def require_quantities(cells: Cells, values: Array) -> None:
    """Refuse a column's own total, and dates that a spreadsheet saved as counts of days."""
    low, high = _ends(values)
    largest = max(low, high, key=abs)
    if math.isclose(np.sum(values, where=~np.isnan(values)) - largest, largest):
        doubt = "That is the sum of the column's other numbers. If the row holds totals, drop it."
    elif _SERIAL_DAYS[0] <= low <= high <= _SERIAL_DAYS[1]:
        doubt = (
            "All its numbers look like a spreadsheet's dates. If they are, convert them, as with "
            "pd.to_datetime(column, unit='D', origin='1899-12-30')."
        )
    else:
        return
    if len(np.unique(values)) >= FEWEST_ROWS:
        row = int(np.argmax(values == largest))
        raise cells.error(row, f"{doubt} If not, {cells.overruled_by('number')}")
