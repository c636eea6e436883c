"""Write two activations, and race them against the sigmoid on a pair of spirals."""

import numpy as np

from potatolemon import Activation, Model, activations, datasets, layers, optimizers


@activations.register
def squareplus(z):
    """A function is enough: its slope is found for you."""
    return (z + np.sqrt(z * z + 4)) / 2


class Snake(Activation):
    """A class can have settings, and a derivative of its own, which `fit` checks on first use."""

    def __init__(self, frequency=1.0):
        self.frequency = frequency

    def forward(self, z):
        return z + np.sin(self.frequency * z) ** 2 / self.frequency

    def derivative(self, z, a):
        return 1 + np.sin(2 * self.frequency * z)


x, y = datasets.spirals(600, seed=0)
x_test, y_test = datasets.spirals(600, seed=1)

for name, activation in [("sigmoid", "sigmoid"), ("squareplus", squareplus), ("snake", Snake(3))]:
    hidden = [layers.Dense(32, activation) for _ in range(2)]
    model = Model([*hidden, layers.Dense(1, "sigmoid")], seed=0)
    model.compile(optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    model.fit(x, y, epochs=150, verbose=0)
    loss, accuracy = model.evaluate(x_test, y_test, verbose=0)
    print(f"Test accuracy with {name}: {accuracy:.2%}")
