"""Holding Ctrl-C back for a moment, where it could leave a lock taken or a setting changed."""

import signal
import threading
import time
from typing import Any, Self

_PATIENCE = 1.0  # seconds after which a second Ctrl-C gets through, in case the block is stuck


class HeldInterrupt:
    """Ctrl-C inside this block takes effect at its end, or at a call of `deliver`."""

    handler: Any = None  # the one that we stand in for
    pressed_at: float | None = None

    def __enter__(self) -> Self:
        if _on_main_thread() and callable(handler := signal.getsignal(signal.SIGINT)):
            self.handler = handler
            signal.signal(signal.SIGINT, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        if self.handler:
            signal.signal(signal.SIGINT, self.handler)
            self.deliver()

    def _note(self, *_: object) -> None:
        if self.pressed_at is None:
            self.pressed_at = time.monotonic()
        elif time.monotonic() - self.pressed_at > _PATIENCE:
            self.deliver()

    def deliver(self) -> None:
        """Act on a Ctrl-C that was held back, if there is one."""
        if self.pressed_at is not None and _on_main_thread():
            self.pressed_at = None
            self.handler(signal.SIGINT, None)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()  # no other hears of Ctrl-C
