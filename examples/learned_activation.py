"""Let an activation learn its own shape. It starts as a straight line, and has to bend."""

from potatolemon import Input, Model, datasets, layers, optimizers


class Bend(layers.Layer):
    """`call` is plain arithmetic, so the gradients for `z` and for `curve` are found."""

    def build(self, input_shape):
        self.curve = self.add_weight(shape=input_shape[-1:], initializer="zeros", name="curve")

    def call(self, z):
        return z + self.curve * z**2


x, y = datasets.circles(400, seed=0)
x_test, y_test = datasets.circles(400, seed=1)

for name, trainable in [("frozen", False), ("learned", True)]:
    bend = Bend(trainable=trainable)
    model = Model([Input((2,)), layers.Dense(4, bend), layers.Dense(1, "sigmoid")], seed=0)
    model.compile(optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    model.fit(x, y, epochs=30, verbose=0)
    loss, accuracy = model.evaluate(x_test, y_test, verbose=0)
    print(f"Test accuracy with the curve {name} at {bend.curve.value.round(1)}: {accuracy:.2%}")
