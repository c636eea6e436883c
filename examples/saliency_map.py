"""Ask which pixels a classifier relies on, by the gradient of its score for the input."""

import numpy as np

from potatolemon import GradientTape, Input, Model, datasets, layers

(x, y), (x_test, y_test) = datasets.digits.load_data()
x, x_test = x.reshape(-1, 64) / 16, x_test.reshape(-1, 64) / 16

model = Model([Input((64,)), layers.Dense(64, "relu"), layers.Dense(10, "softmax")], seed=0)
model.compile("adam", "sparse_categorical_crossentropy")
model.fit(x, y, epochs=30, verbose=0)

with GradientTape() as tape:
    images = tape.watch(x_test)
    scores = model(images, training=False).logits  # a probability near 1 has hardly any slope
    right = scores[np.arange(len(y_test)), y_test]
saliency = tape.gradient(right, images) * x_test  # what each pixel's ink adds to the score

print(f"A {y_test[0]}, and the pixels that speak for it")
for rows in zip(x_test[0].reshape(8, 8), (saliency[0] / saliency[0].max()).reshape(8, 8)):
    print(*("".join(2 * " .+#"[round(3 * max(v, 0))] for v in row) for row in rows), sep=" | ")

# If the map is true, rubbing out its brightest pixels hurts more than rubbing out any ink.
chance = np.random.default_rng(0).random(x_test.shape) * x_test
for name, rank in [("random", chance), ("most salient", saliency)]:
    rubbed = x_test.copy()
    np.put_along_axis(rubbed, np.argsort(rank)[:, -6:], 0, axis=1)
    accuracy = np.mean(model.predict_classes(rubbed) == y_test)
    print(f"Accuracy without the six {name} pixels: {accuracy:.2%}")
