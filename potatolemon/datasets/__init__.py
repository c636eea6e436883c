"""Data to learn on, so that a first program needs nothing else.

`digits`, `iris`, `penguins` and `shakespeare` ship with the package; `mnist` and `fashion_mnist`
are downloaded once. Each has a `load_data()` that gives `(x, y), (x_test, y_test)`. The functions
`xor`, `blobs`, `moons`, `circles` and `spirals` make points in the plane and give `(x, y)`.
"""

from potatolemon.datasets import digits, fashion_mnist, iris, mnist, penguins, shakespeare
from potatolemon.datasets.generated import blobs, circles, moons, spirals, xor

__all__ = [
    "blobs",
    "circles",
    "digits",
    "fashion_mnist",
    "iris",
    "mnist",
    "moons",
    "penguins",
    "shakespeare",
    "spirals",
    "xor",
]
