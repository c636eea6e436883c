"""What each thread is in the middle of: the tapes that are open, and the layer that is running."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any


class _ThisThread(threading.local):
    tapes: tuple[Any, ...] = ()  # those that are recording
    context: Any = None  # what layers are told, such as whether this is training, while they run
    added: tuple[Any, ...] = ()  # pairs of a layer and what it gave to `add_loss`
    tracing = False  # while layers run on made-up values, only to show their shapes


this_thread = _ThisThread()


@contextlib.contextmanager
def thread_state(**settings: Any) -> Iterator[None]:
    """Change attributes of `this_thread` for the length of a block."""
    before = {name: getattr(this_thread, name) for name in settings}
    try:
        vars(this_thread).update(settings)
        yield
    finally:
        vars(this_thread).update(before)


def apart(context: Any, tracing: bool = False) -> contextlib.AbstractContextManager[None]:
    """In this block, layers run with `context`, unseen by open tapes and by `model.losses`."""
    return thread_state(context=context, tracing=tracing, tapes=(), added=())


class untracked:
    """In this block, variables are read as ordinary arrays."""

    def __enter__(self) -> None:
        self.before = this_thread.tapes, this_thread.context
        this_thread.tapes, this_thread.context = (), None

    def __exit__(self, *_: object) -> None:
        this_thread.tapes, this_thread.context = self.before
