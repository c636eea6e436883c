"""What is trained: each network, its data and its first weights, in terms that suit any library.

All are float32, end in a softmax and minimize sparse cross-entropy, at Keras's default rates.
"""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

LEARNING_RATES = {"adam": 0.001, "sgd": 0.01}
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7
NORM_EPSILON = 1e-5  # of a GPT's layer normalization
MNIST, GREY, COLOUR = (784,), (28, 28, 1), (32, 32, 3)
EPOCH_WORK = 6e9  # the multiplications at which a drawn shape's epoch is cut short


@dataclass(frozen=True)
class Workload:
    shape: tuple[int, ...]  # of one example
    units: tuple[int, ...]  # of each dense layer, the output last
    batch: int
    rows: int
    activation: str = "relu"
    optimizer: str = "adam"
    filters: tuple[int, ...] = ()  # of each convolution; 2×2 max pooling follows each
    kernel: int = 3
    padding: str = "valid"
    batch_norm: bool = False
    dropout: float = 0.0  # between the convolutions and the dense layers
    cell: str = ""  # "LSTM" or "GRU": the first of `units` is that layer's, and gives its last step
    blocks: int = 0  # of a GPT, whose `units` are its width and its vocabulary
    heads: int = 4

    @property
    def kind(self):
        if self.cell or self.blocks:
            return "recurrent" if self.cell else "gpt"
        return "conv" if self.filters else "dense"

    @property
    def steps(self):
        return math.ceil(self.rows / self.batch)

    def multiplications(self):
        """In the matrix products of training on one example.

        Each product is made three times: forward, and for the gradient of either factor. But the
        data needs no gradient, and attention only the half that is not masked.
        """
        if self.blocks:
            (length,), (width, vocabulary) = self.shape, self.units
            return 3 * length * width * (self.blocks * (12 * width + length + 1) + vocabulary)
        kernels = [array.size for array in initial_weights(self) if array.ndim > 1]
        if self.cell:
            products = [self.shape[0] * kernels[0], self.shape[0] * kernels[1], kernels[-1]]
        else:
            uses = [side**2 for side in self.sides()] + [1] * len(self.units)
            products = [size * count for size, count in zip(kernels, uses)]
        return 3 * sum(products) - products[0]

    def sides(self):
        """Of each convolution's square output, before its pooling."""
        side = self.shape[0]
        for _ in self.filters:
            side -= self.kernel - 1 if self.padding == "valid" else 0
            yield side
            side //= 2

    def describe(self):
        if self.cell:
            return "{} steps of {} → {} {} → {}".format(*self.shape, self.cell, *self.units)
        if self.blocks:
            blocks = f"{self.blocks} blocks of width {self.units[0]}, {self.heads} heads"
            return f"{self.shape[0]} tokens → {blocks} → {self.units[1]}"
        block = f"{self.kernel}×{self.kernel} {self.padding}" + ", batch norm" * self.batch_norm
        parts = ["×".join(map(str, self.shape))]
        parts += [f"conv {filters} ({block})" for filters in self.filters]
        parts += [f"dropout {self.dropout}"] * bool(self.dropout)
        return " → ".join([*parts, *map(str, self.units)])


WORKLOADS = {
    "tiny": Workload((4,), (16, 3), 16, 160, "sigmoid"),
    "tabular": Workload((30,), (64, 64, 2), 32, 20_000),
    "narrow": Workload(MNIST, (30, 10), 10, 20_000, "sigmoid", "sgd"),
    "medium": Workload(MNIST, (128, 10), 32, 60_000),
    "wide": Workload(MNIST, (512, 512, 10), 128, 30_720),
    "conv": Workload(GREY, (10,), 128, 3_840, filters=(32, 64), dropout=0.5),
    "conv-5x5": Workload(GREY, (10,), 64, 1_960, filters=(16, 32), kernel=5, padding="same"),
    "conv-colour": Workload(COLOUR, (64, 10), 64, 1_280, filters=(32, 64)),
    "conv-batch-norm": Workload(GREY, (10,), 64, 1_920, filters=(16, 32), batch_norm=True),
    "lstm-small": Workload((40, 8), (32, 10), 32, 4_096, "tanh", cell="LSTM"),
    "gru": Workload((60, 16), (64, 10), 64, 2_048, "tanh", cell="GRU"),
    "lstm": Workload((80, 64), (128, 10), 32, 1_024, "tanh", cell="LSTM"),
    "gpt-small": Workload((32,), (64, 65), 16, 1_024, blocks=2),
    "gpt": Workload((64,), (128, 65), 12, 384, blocks=4),
}
MORE_CONVNETS = ("conv-5x5", "conv-colour", "conv-batch-norm")  # on request, and without targets


def draw(name, seed, count):
    """Shapes with each size within 40% of the workload's, and a short last batch.

    They depend on nothing but the name and the seed. What real data fixes stays as it is.
    """
    base, rng = WORKLOADS[name], np.random.default_rng([seed, *name.encode()])

    def near(size):
        return size + int(rng.integers(-(2 * size // 5), 2 * size // 5, endpoint=True))

    def one():
        shape, (*hidden, classes) = base.shape, base.units
        images = shape in (MNIST, GREY, COLOUR)
        if not (images or base.blocks):  # 3 never becomes 2, where scikit-learn's network differs
            classes = max(near(classes), min(classes, 3))
        multiple = base.heads if base.blocks else 1
        drawn = replace(
            base,
            shape=shape if images else tuple(map(near, shape)),
            units=(*(multiple * near(units // multiple) for units in hidden), classes),
            filters=tuple(map(near, base.filters)),
            batch=near(base.batch),
        )
        rows = min(base.rows, max(int(EPOCH_WORK / drawn.multiplications()), 8 * drawn.batch))
        return replace(drawn, rows=rows - rows % drawn.batch - int(rng.integers(1, drawn.batch)))

    return [one() for _ in range(count)]


def with_rows(name, rows):
    return replace(WORKLOADS[name], rows=rows)


def with_length(name, length, rows):
    return replace(WORKLOADS[name], shape=(length, *WORKLOADS[name].shape[1:]), rows=rows)


def gpt_weights(workload):
    """Matrices from N(0, 0.02), in Keras's shapes, and in the order that the layers are used."""
    rng = np.random.default_rng(0)
    (length,), (width, vocabulary) = workload.shape, workload.units
    heads = workload.heads, width // workload.heads

    def dense(inputs, outputs):
        return [rng.normal(0, 0.02, (*inputs, *outputs)), np.zeros(outputs)]

    norm = [np.ones(width), np.zeros(width)]
    weights = [rng.normal(0, 0.02, (rows, width)) for rows in (vocabulary, length)]
    for _ in range(workload.blocks):
        weights += norm
        for _ in ("query", "key", "value"):
            weights += dense([width], heads)
        weights += dense(heads, [width])
        weights += norm + dense([width], [4 * width]) + dense([4 * width], [width])
    weights += norm + dense([width], [vocabulary])
    return [array.astype(np.float32) for array in weights]


def initial_weights(workload):
    """Glorot kernels and zero biases, in the shapes and order of Keras's `get_weights`."""
    if workload.blocks:
        return gpt_weights(workload)
    rng = np.random.default_rng(0)

    def kernel_and_bias(*shape):
        limit = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
        return [rng.uniform(-limit, limit, shape), np.zeros(shape[-1])]

    if workload.cell:  # with Keras's orthogonal matrix and open forget gate
        units, classes = workload.units
        gates = {"LSTM": 4, "GRU": 3}[workload.cell] * units
        kernel, bias = kernel_and_bias(workload.shape[-1], gates)
        recurrent = np.linalg.qr(rng.standard_normal((gates, units))).Q.T
        bias = np.repeat([0, 1, 0, 0], units) if workload.cell == "LSTM" else np.stack([bias, bias])
        weights = [kernel, recurrent, bias, *kernel_and_bias(units, classes)]
        return [np.ascontiguousarray(array, np.float32) for array in weights]

    weights = []
    inputs, places = workload.shape[-1], 1
    for filters, side in zip(workload.filters, workload.sides()):
        weights += kernel_and_bias(workload.kernel, workload.kernel, inputs, filters)
        if workload.batch_norm:
            weights += [np.full(filters, value) for value in (1, 0, 0, 1)]
        inputs, places = filters, (side // 2) ** 2
    inputs *= places
    for units in workload.units:
        weights += kernel_and_bias(inputs, units)
        inputs = units
    return [array.astype(np.float32) for array in weights]


def make_data(workload):
    """MNIST for images and Shakespeare for text; else Gaussian, labelled by a noisy linear rule."""
    rng = np.random.default_rng(0)
    if workload.blocks:
        return tuple(array[: workload.rows].copy() for array in shakespeare(*workload.shape))
    if workload.shape in (MNIST, GREY, COLOUR):
        x, y = (array[: workload.rows] for array in mnist())
        x = x / np.float32(255)
        if workload.shape == COLOUR:  # each digit in a random light colour on a random dark one
            ink, paper = rng.random((2, len(x), 1, 1, 3), np.float32)
            x = np.pad(x, [(0, 0), (2, 2), (2, 2)])[..., None]
            x = x * (1 - ink / 2) + (1 - x) * paper / 4
    else:
        x = rng.standard_normal((workload.rows, *workload.shape), np.float32)
        telling = x[:, -4:].sum(axis=1) if workload.cell else x  # a rule that needs some memory
        scores = telling @ rng.standard_normal((x.shape[-1], workload.units[-1]))
        y = rng.normal(scores, scores.std() / 2).argmax(axis=1)
    return x.reshape(-1, *workload.shape), y.astype(np.int64)


@cache
def mnist():
    from potatolemon.datasets import mnist  # here, so that the peers' processes don't load us

    return mnist.load_data()[0]


def shakespeare(length):
    from potatolemon.datasets import shakespeare

    return shakespeare.load_data(length)[0]
