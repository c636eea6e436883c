"""Data to learn on, so that a first program needs nothing else.

`digits`, `iris`, `penguins`, `shakespeare` and `weather` ship with the package; `mnist` and
`fashion_mnist` are downloaded once. Each has a `load_data()` that gives `(x, y), (x_test, y_test)`.
The functions `xor`, `blobs`, `moons`, `circles` and `spirals` give `(x, y)`: points in the plane.
"""

from potatolemon.datasets import digits, fashion_mnist, iris, mnist, penguins, shakespeare, weather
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
    "weather",
    "xor",
]
