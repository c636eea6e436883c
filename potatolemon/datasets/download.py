"""MNIST and Fashion-MNIST are too large to ship, so they are fetched once and kept on disk."""

import gzip
import os
import struct
import zlib
from pathlib import Path

import numpy as np

from potatolemon.datasets.bundled import Pair
from potatolemon.support.arrays import Array

FILE_NAMES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)


def load_images(name: str, url: str, checksums: tuple[str, ...]) -> tuple[Pair, Pair]:
    """Read a set's four files from its cache folder, first downloading those that are missing."""
    import pooch  # slow to import, and most programs never download

    cache = os.environ.get("POTATOLEMON_DATA") or pooch.os_cache("potatolemon")
    folder = Path(cache).expanduser() / name
    for file_name, checksum in zip(FILE_NAMES, checksums):
        # A file that is already there is not checked: mirrors compress the same data differently.
        if (folder / file_name).exists():
            continue
        try:
            pooch.retrieve(url + file_name, checksum, file_name, folder, progressbar=True)
        except (OSError, ValueError) as error:  # pooch's ValueError is a wrong checksum
            missing = [file for file in FILE_NAMES if not (folder / file).exists()]
            raise OSError(
                f"Could not download {name}. Fetch these files from {url} another way:\n  "
                + "\n  ".join(missing)
                + f"\nand put them in {folder}, or set POTATOLEMON_DATA to a folder that has "
                f"them in its subfolder {name}.\nThe cause: {error}"
            ) from error
    x, y, x_test, y_test = (read_idx(folder / file_name) for file_name in FILE_NAMES)
    return (x, y), (x_test, y_test)


def read_idx(path: Path) -> Array:
    """Read a gzipped IDX file: three bytes of type, the rank, each axis's length, the values."""
    try:
        content = gzip.decompress(path.read_bytes())
        rank = content[3]
        shape = struct.unpack_from(f">{rank}I", content, offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + 4 * rank).reshape(shape).copy()
    except (gzip.BadGzipFile, zlib.error, EOFError, IndexError, struct.error, ValueError) as error:
        raise ValueError(
            f"{path} is damaged, or is not a gzipped IDX file ({error}). "
            "Delete it, and it will be downloaded again."
        ) from error
