"""From two handwritten digits, learn both their sum and which is the larger."""

import numpy as np

from potatolemon import Input, Model, datasets, layers, optimizers

rng = np.random.default_rng(0)


def pairs(images, digits, count):
    i, j = rng.integers(len(images), size=(2, count))
    x = {"left": images[i], "right": images[j]}
    return x, {"total": digits[i] + digits[j], "larger": digits[i] > digits[j]}


training, test = datasets.digits.load_data()

# One model reads both images, so what it learns from either side serves the other.
reader = Model(
    [layers.Rescaling(1 / 16), layers.Flatten(), layers.Dense(96, "relu"), layers.Dense(32, "relu")]
)
left, right = Input((8, 8), name="left"), Input((8, 8), name="right")
a, b = reader(left), reader(right)
total = layers.Dense(1, name="total")(a + b)
larger = layers.Dense(1, "sigmoid", name="larger")(a - b)

model = Model([left, right], {"total": total, "larger": larger}, seed=0)
model.compile(
    optimizers.Adam(0.005),
    loss={"total": "mse", "larger": "binary_crossentropy"},
    loss_weights={"total": 0.2, "larger": 1.0},
    metrics={"total": ["mae"], "larger": ["accuracy"]},
)
model.fit(*pairs(*training, 8000), epochs=10, verbose=0)

scores = model.evaluate(*pairs(*test, 2000), verbose=0, return_dict=True)
print(f"Mean error of the sum: {scores['total_mae']:.2f}")
print(f"Accuracy on which is larger: {scores['larger_accuracy']:.2%}")
