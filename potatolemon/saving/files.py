"""Writing a file so that a failure never harms an older one."""

import contextlib
import errno
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeVar

FilePath = str | os.PathLike[str]
R = TypeVar("R")

_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0, 1.0)  # seconds


def patiently(act: Callable[[], R]) -> R:
    """Try again for a while: on Windows, a virus scanner or a backup may be holding the file."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return act()
        time.sleep(pause)
    return act()


@contextlib.contextmanager
def _blaming(path: FilePath) -> Iterator[None]:
    """Report a failure under the user's name for the file, and not that of our hidden one."""
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError(f"Cannot write to {path}: it is a folder or a device. Name a file.")
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, f"Cannot write to {path}: {error.strerror}") from None


def _hidden_twin(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.partial")


def require_writable(path: Path, in_place: bool = False) -> None:
    """Raise now what writing to `path` would raise later. Folders that it needs are not made."""
    with _blaming(path):
        if in_place and path.exists():
            patiently(lambda: path.open("ab")).close()
            return
        target = path.resolve()
        nearest = next(folder for folder in target.parents if folder.exists())
        trial = _hidden_twin(nearest / target.name)
        trial.open("xb").close()
        patiently(trial.unlink)


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """Open a new file that takes the place of `path` only once it is whole and on disk."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist.")
    partial = _hidden_twin(target)
    with _blaming(path):
        try:
            with partial.open("xb") as file:
                with contextlib.suppress(OSError):  # no older file, or a drive without permissions
                    partial.chmod(target.stat().st_mode)
                yield file
                file.flush()
                _reach_disk(file)
            patiently(lambda: partial.replace(target))
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()


def _reach_disk(file: IO[bytes]) -> None:
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):  # some drives cannot
            raise
