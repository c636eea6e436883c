"""Showing progress to a person who is watching, and to no one else."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from potatolemon.support.arguments import choice


def level(verbose: Any) -> int:
    """Turn Keras's `verbose` into 0 (silence), 1 (a bar) or 2 (plain lines, which suit a log)."""
    choice("verbose", verbose, ("auto", 0, 1, 2))
    if verbose in (0, 2):
        return int(verbose)
    return 1 if "ipykernel" in sys.modules or (sys.stdout and sys.stdout.isatty()) else 2


def bar(**options: Any) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # or tqdm would start a thread

    return Bar(file=sys.stdout, dynamic_ncols=True, miniters=1, **options)


class _AboveBar:
    """Standard output, where each whole line goes above the bar and not through it."""

    def __init__(self, bar: Any) -> None:
        self.bar, self.stream, self.unfinished = bar, sys.stdout, ""

    def write(self, text: str) -> int:
        lines, newline, self.unfinished = (self.unfinished + text).rpartition("\n")
        if newline:
            self.bar.write(lines, file=self.stream)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextlib.contextmanager
def above(bar: Any) -> Iterator[None]:
    """Keep what is printed in this block clear of a live bar."""
    output = _AboveBar(bar)
    try:
        with contextlib.redirect_stdout(output):
            yield
    finally:
        if output.unfinished:
            output.write("\n")


def describe(logs: dict[str, Any]) -> str:
    return " - ".join(
        f"{name}: {value:.4g}" if isinstance(value, float) else f"{name}: {value}"
        for name, value in logs.items()
    )
