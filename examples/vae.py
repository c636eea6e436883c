"""A variational autoencoder: squeeze each digit into two numbers, and draw new digits from those.

The network and its settings are those of the example on keras.io, whose loss is 152 at epoch 10.
"""

from importlib.util import find_spec

import matplotlib.pyplot as plt
import numpy as np

from potatolemon import Input, Model, datasets, layers

HALVE = DOUBLE = {"kernel_size": 3, "strides": 2, "padding": "same", "activation": "relu"}


class Sample(layers.Layer):
    """Draws each image's code from a normal distribution, which it keeps near the standard one."""

    def call(self, mean, log_variance):
        divergence = (mean**2 + np.exp(log_variance) - 1 - log_variance) / 2  # Kullback–Leibler
        self.add_loss(divergence.sum(axis=1).mean())
        return mean + np.exp(log_variance / 2) * self.rng.normal(size=mean.shape)


def networks():
    """Return the whole autoencoder, and its second half."""
    image = Input((28, 28, 1))
    a = layers.Conv2D(32, **HALVE)(image)
    a = layers.Conv2D(64, **HALVE)(a)
    a = layers.Dense(16, "relu")(layers.Flatten()(a))
    code = Sample()(layers.Dense(2)(a), layers.Dense(2)(a))

    decoder = Model(
        [
            Input((2,)),
            layers.Dense(7 * 7 * 64, "relu"),
            layers.Reshape((7, 7, 64)),
            layers.Conv2DTranspose(64, **DOUBLE),
            layers.Conv2DTranspose(32, **DOUBLE),
            layers.Conv2DTranspose(1, 3, padding="same", activation="sigmoid"),
        ],
        seed=1,
    )
    return Model(image, decoder(code), seed=0), decoder


def main(epochs=10, batch_size=128, side=15):
    (x, _), (x_test, _) = datasets.mnist.load_data()
    x = np.concatenate([x, x_test])[..., None].astype("float32") / 255  # no labels are needed

    vae, decoder = networks()
    # The divergence is weighed against a sum over the pixels, and cross-entropy gives their mean.
    # A layer of one's own is compiled only on request, which needs the jit extra.
    jit = find_spec("llvmlite") is not None
    vae.compile("adam", "binary_crossentropy", loss_weights=[28 * 28], jit_compile=jit)
    history = vae.fit(x, x, batch_size, epochs).history
    print(f"Loss in the last epoch: {history['loss'][-1]:.1f}")

    ticks = np.linspace(-2, 2, side)
    digits = decoder.predict([[across, up] for up in ticks[::-1] for across in ticks])
    sheet = digits.reshape(side, side, 28, 28).swapaxes(1, 2).reshape(side * 28, side * 28)
    plt.imsave("vae.png", sheet, cmap="gray_r", vmin=0, vmax=1)
    print("The digits for a grid of codes are in vae.png.")


if __name__ == "__main__":
    main()
