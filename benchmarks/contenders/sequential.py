"""potatolemon through its public API. Keras runs the same code with another import."""

from importlib import import_module
from itertools import islice

from benchmarks.workloads import NORM_EPSILON, initial_weights


def chain(library, workload):
    layers = library.layers
    stack = [library.Input(workload.shape)]
    for filters in workload.filters:
        settings = {"kernel_size": workload.kernel, "padding": workload.padding}
        if workload.batch_norm:
            stack += [layers.Conv2D(filters, **settings), layers.BatchNormalization()]
            stack += [layers.Activation(workload.activation)]
        else:
            stack += [layers.Conv2D(filters, activation=workload.activation, **settings)]
        stack += [layers.MaxPooling2D()]
    if workload.filters:
        stack += [layers.Flatten()]
    if workload.dropout:
        stack += [layers.Dropout(workload.dropout)]
    stack += [layers.Dense(units, workload.activation) for units in workload.units[:-1]]
    stack += [layers.Dense(workload.units[-1], "softmax")]

    model = library.Sequential(stack)
    model.set_weights(initial_weights(workload))
    return model


def recurrent(library, workload):
    layers, (units, classes) = library.layers, workload.units
    cell = getattr(layers, workload.cell)(units)
    model = library.Sequential([library.Input(workload.shape), cell, layers.Dense(classes)])
    model.set_weights(initial_weights(workload))
    return model


def gpt(library, workload, positions):
    layers, (width, vocabulary) = library.layers, workload.units
    used = []  # the libraries need not list a branching model's weights in the same order

    def use(layer, *inputs, **options):
        used.append(layer)
        return layer(*inputs, **options)

    def normalized(x):
        return use(layers.LayerNormalization(epsilon=NORM_EPSILON), x)

    ids = library.Input(workload.shape, dtype="int32")
    x = use(layers.Embedding(vocabulary, width), ids)
    x = x + use(positions, x)
    for _ in range(workload.blocks):
        attention = layers.MultiHeadAttention(workload.heads, width // workload.heads)
        h = normalized(x)
        x = x + use(attention, h, h, use_causal_mask=True)
        h = use(layers.Dense(4 * width, workload.activation), normalized(x))
        x = x + use(layers.Dense(width), h)
    model = library.Model(ids, use(layers.Dense(vocabulary), normalized(x)))
    weights = iter(initial_weights(workload))
    for layer in used:
        layer.set_weights(list(islice(weights, len(layer.weights))))
    return model


class Runner:
    LIBRARY = "potatolemon"

    def __init__(self, workload, x, y, **compile_options):
        library = import_module(self.LIBRARY)
        loss = library.losses.SparseCategoricalCrossentropy(from_logits=True)
        if workload.blocks:
            self.model = gpt(library, workload, self.positions(library, *workload.shape))
        elif workload.cell:
            self.model = recurrent(library, workload)
        else:
            self.model, loss = chain(library, workload), "sparse_categorical_crossentropy"
        self.model.compile(workload.optimizer, loss, **compile_options)
        self.x, self.y, self.batch = x, y, workload.batch

    def positions(self, library, length):
        return library.layers.PositionEmbedding(length)

    @property
    def compiled(self):
        try:
            return bool(self.model.jit_source)
        except ValueError:
            return False

    def fit(self, epochs, **options):
        history = self.model.fit(self.x, self.y, self.batch, epochs, verbose=0, **options)
        return history.history["loss"][-1]

    def predict(self, x):
        return self.model.predict(x)
