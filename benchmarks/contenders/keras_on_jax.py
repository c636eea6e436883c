"""Keras on its JAX backend."""

import os

import numpy as np

from benchmarks.contenders import sequential

os.environ["KERAS_BACKEND"] = "jax"


class Runner(sequential.Runner):
    LIBRARY = "keras"
    CHUNKS = (4096, 100_000)

    def __init__(self, workload, x, y, **compile_options):
        from keras import initializers

        # JAX would take seconds to compile the drawing of weights that are replaced at once.
        for kind in initializers.GlorotUniform, initializers.RandomUniform, initializers.Orthogonal:
            kind.__call__ = lambda _, shape, dtype=None: np.zeros(shape, dtype)
        super().__init__(workload, x, y, **compile_options)

    def positions(self, library, length):
        class Positions(library.Layer):  # Keras itself has no such layer
            def build(self, shape):
                self.table = self.add_weight(shape=(1, length, shape[-1]))

            def set_weights(self, weights):
                super().set_weights([weights[0][None]])

            def call(self, x):
                return library.ops.convert_to_tensor(self.table)

        return Positions()

    def predict(self, x, chunk):
        if len(x) <= chunk:  # far quicker than `predict`, for one batch
            return self.model.predict_on_batch(x)
        return self.model.predict(x, batch_size=chunk, verbose=0)
