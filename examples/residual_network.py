"""Train 32 hidden layers on the digits, with and without shortcuts around them."""

from potatolemon import Input, Model, datasets, layers

(x, y), (x_test, y_test) = datasets.digits.load_data()

for name, shortcuts in [("plain", False), ("residual", True)]:
    images = Input((8, 8))
    a = layers.Dense(32)(layers.Flatten()(images / 16))
    for _ in range(16):
        change = layers.Dense(32)(layers.Dense(32, "relu")(layers.LayerNormalization()(a)))
        a = a + change if shortcuts else change  # the sum hands its gradient straight back
    model = Model(images, layers.Dense(10, "softmax")(a), seed=0)

    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(x, y, epochs=8, verbose=0)
    loss, accuracy = model.evaluate(x_test, y_test, verbose=0)
    print(f"Test accuracy of the {name} network: {accuracy:.2%}")
