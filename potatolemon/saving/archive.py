"""The container: a NumPy `.npz` archive of one JSON header, arrays, and a checksum."""

import contextlib
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from potatolemon.saving.files import FilePath, replacing
from potatolemon.support.arrays import Array, Shape
from potatolemon.support.registry import UnknownNameError

VERSION = 2
MOST_HEADER_BYTES = 16 << 20
MOST_NESTING = 32
_TOO_DEEP = f"The header is nested deeper than {MOST_NESTING} levels."
_FROM_KERAS = (
    "It was saved by Keras, whose format potatolemon does not read. Load it in Keras, build the "
    "same layers here, and call model.set_weights(keras_model.get_weights())."
)


class FileFormatError(ValueError):
    """A file cannot be loaded. The message says why."""


def _checksum(arrays: dict[str, Array]) -> Array:
    import hashlib

    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        little = array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
        digest.update(json.dumps([name, little.dtype.str, little.shape]).encode())
        digest.update(little.data)
    return np.frombuffer(digest.digest(), np.uint8)


def _require_shallow(value: Any, depth: int = 0) -> None:
    if depth > MOST_NESTING:
        raise FileFormatError(_TOO_DEEP)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _require_shallow(item, depth + 1)


def encode_header(header: dict[str, Any]) -> Array:
    _require_shallow(header)
    header = {"format": "potatolemon", "version": VERSION, **header}
    text = json.dumps(header, allow_nan=False).encode()
    if len(text) > MOST_HEADER_BYTES:
        raise ValueError(f"The model's settings and labels take over {MOST_HEADER_BYTES} bytes.")
    return np.frombuffer(text, np.uint8)


def write(path: FilePath, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Write beside `path` and then rename, so that a failure never harms an older file there."""
    entries: dict[str, Any] = {"header": encode_header(header), **arrays}
    with replacing(path) as file:
        np.savez(file, **entries, checksum=_checksum(entries))


class Archive:
    """A file's contents."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays, self._characters = arrays, 0
        self.parts: list[Any] = []  # the layers that have been made, which later ones refer to
        self.symbols: list[Any] = []  # and the symbols of the model that is being wired
        if arrays["header"].nbytes > MOST_HEADER_BYTES:
            raise FileFormatError(f"The header is larger than {MOST_HEADER_BYTES} bytes.")
        try:
            self.header = json.loads(arrays["header"].tobytes())
        except RecursionError:
            raise FileFormatError(_TOO_DEEP) from None
        _require_shallow(self.header)
        if self.header["format"] != "potatolemon":
            raise FileFormatError("It is not a potatolemon model.")
        if self.header["version"] > VERSION:
            raise FileFormatError(
                f"It has format version {self.header['version']}, from a newer potatolemon. This "
                f"one reads up to version {VERSION}, so please upgrade."
            )

    def take(self, name: str, shape: Shape | None = None) -> Array:
        """Hand out an array, once only, so that a header cannot have it copied without end."""
        if name not in self.arrays:
            raise ValueError(f"it has no array {name!r}")
        if shape is not None and self.arrays[name].shape != shape:
            raise ValueError(f"{name!r} has shape {self.arrays[name].shape}, not {shape}")
        return self.arrays.pop(name)

    def spend_on_text(self, characters: int) -> None:
        """NumPy pads every label to the longest, so a small header could ask for a vast array."""
        self._characters += characters
        if self._characters > MOST_HEADER_BYTES:
            raise FileFormatError(f"Its labels take over {MOST_HEADER_BYTES} characters.")

    def require_unaltered(self) -> None:
        others = {name: array for name, array in self.arrays.items() if name != "checksum"}
        if not np.array_equal(self.arrays["checksum"], _checksum(others)):
            raise ValueError("its checksum does not match")


def _read_arrays(file: IO[bytes]) -> dict[str, Array]:
    """Read every entry, spending no more memory than the file has bytes."""
    import zipfile

    start = file.read(4)
    if start == b"\x89HDF":
        raise FileFormatError(_FROM_KERAS)
    if not b"PK\x03\x04".startswith(start):
        raise FileFormatError("It is not a potatolemon model, or its first bytes are damaged.")
    budget, arrays = file.seek(0, os.SEEK_END), {}
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise FileFormatError("It is truncated, or its end is damaged.") from None
    if "config.json" in archive.namelist():
        raise FileFormatError(_FROM_KERAS)
    if "header.npy" not in archive.namelist():
        raise FileFormatError("It is not a potatolemon model, or it is damaged: it has no header.")
    for entry in archive.infolist():
        budget -= entry.file_size
        if entry.compress_type != zipfile.ZIP_STORED or budget < 0:
            raise ValueError("its entries are compressed, or claim more bytes than it has")
        with archive.open(entry) as member:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            name, size = entry.filename.removesuffix(".npy"), math.prod(shape) * dtype.itemsize
            if dtype.kind not in "biuf" or not 0 <= size <= entry.file_size:
                raise ValueError(f"{name!r} claims to be a {dtype} array of shape {shape}")
            member.seek(0)
            array = np.lib.format.read_array(member, allow_pickle=False)
        arrays[name] = array.astype(dtype.newbyteorder("="), order="C", copy=False)
    return arrays


@contextlib.contextmanager
def opened(path: FilePath) -> Iterator[Archive]:
    """Read a file. Whatever goes wrong in using its contents is reported as the file's fault."""
    fault = "It is damaged or altered"
    with Path(path).open("rb") as file:
        try:
            archive = Archive(_read_arrays(file))
            archive.require_unaltered()
            fault = "It does not fit the parts that it names, as they are now defined"
            yield archive
        except (FileFormatError, UnknownNameError) as error:
            raise FileFormatError(f"Cannot load {path}. {error}") from None
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            raise FileFormatError(f"Cannot load {path}. {fault} ({reason}).") from error
