"""Stacks of layers train as they do in Keras."""

import os

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from parts import built_in
from twins import assert_same_training, twins

from potatolemon import layers
from potatolemon.support import parallel

ACTIVATIONS = st.sampled_from([None, "relu", "tanh", "sigmoid", "elu", "selu", "gelu", "silu"])
STACKS = int(os.environ.get("POTATOLEMON_STACKS", "12"))  # Keras takes a second to compile each


def make(module, recipe):
    return [getattr(module, name)(**options) for name, options in recipe]


@st.composite
def windows(draw, shape):
    """Draw a convolution or a pool that fits examples of this shape."""
    kind = draw(st.sampled_from(["Conv", "MaxPooling", "AveragePooling"]))
    padding = draw(st.sampled_from(["same", "valid"]))
    size = tuple(draw(st.integers(1, 4 if padding == "same" else min(n, 4))) for n in shape[:-1])
    options = {"padding": padding, "strides": tuple(draw(st.integers(1, 3)) for _ in size)}
    if kind == "Conv":
        options |= {"filters": draw(st.integers(1, 4)), "kernel_size": size}
        options |= {"activation": draw(ACTIVATIONS), "use_bias": draw(st.booleans())}
    else:
        options |= {"pool_size": size}
    return f"{kind}{len(size)}D", options


def for_any_shape(shape):
    switches = st.fixed_dictionaries({"center": st.booleans(), "scale": st.booleans()})
    dense = st.fixed_dictionaries({"units": st.integers(2, 5), "activation": ACTIVATIONS})
    plain = [
        ("ReLU", {}),
        ("LeakyReLU", {}),
        ("PReLU", {}),
        ("Activation", {"activation": "softplus"}),
        ("Rescaling", {"scale": -1.5, "offset": 0.2}),
        ("Reshape", {"target_shape": shape[::-1]}),
    ]
    return st.one_of(
        st.tuples(st.just("Dense"), dense),
        st.tuples(st.sampled_from(["BatchNormalization", "LayerNormalization"]), switches),
        st.sampled_from(plain),
    )


@st.composite
def stacks(draw):
    """Draw the shape of an example, and a recipe of layers that ends in a flat shape."""
    sizes = [draw(st.integers(5, 11)) for _ in range(draw(st.sampled_from([2, 1])))]
    start = shape = (*sizes, draw(st.integers(1, 3)))
    recipe = []
    if len(sizes) == 1 and draw(st.booleans()):
        start, recipe = shape[:1], [("Embedding", {"input_dim": 9, "output_dim": shape[-1]})]
    for i in range(draw(st.integers(3, 6))):
        recipe.append(draw(for_any_shape(shape) if i % 2 else windows(shape)))
        shape = make(layers, recipe[-1:])[0].connect(shape)
    ends = ["Flatten", f"GlobalMaxPooling{len(sizes)}D", f"GlobalAveragePooling{len(sizes)}D"]
    return start, [*recipe, (draw(st.sampled_from(ends)), {})]


def compare(shape, recipe, rows, batch_size, weighted=False):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, *shape)).astype("float32")
    if recipe[0][0] == "Embedding":
        x = rng.integers(9, size=x.shape)

    def settings(lib):
        loss = lib.losses.SparseCategoricalCrossentropy(from_logits=True)
        return {"optimizer": lib.optimizers.SGD(0.02, 0.5), "loss": loss}

    models = twins(shape, lambda module: [*make(module, recipe), module.Dense(3)])
    weight = rng.uniform(0, 2, rows) if weighted else None
    y = rng.integers(3, size=rows)
    assert_same_training(models, settings, x, y, 1e-4, batch_size=batch_size, sample_weight=weight)


UNEVEN = {"strides": 2, "padding": "same"}
CHOSEN = [  # so that every layer, uneven padding and overlapping pools are met in any run
    (
        (11, 8, 2),
        [
            ("Normalization", {"mean": [1.0, -1.0], "variance": [4.0, 0.5]}),
            ("Conv2D", {"filters": 4, "kernel_size": (4, 3), "activation": "relu", **UNEVEN}),
            ("MaxPooling2D", {"pool_size": 3, **UNEVEN}),
            ("BatchNormalization", {}),
            ("PReLU", {"shared_axes": [1, 2]}),
            ("AveragePooling2D", {"pool_size": 2, "strides": 1, "padding": "same"}),
            ("Dropout", {"rate": 0.0}),
            ("GlobalMaxPooling2D", {}),
        ],
    ),
    (
        (14,),
        [
            ("Embedding", {"input_dim": 9, "output_dim": 3}),
            ("Conv1D", {"filters": 4, "kernel_size": 3, **UNEVEN}),
            ("LayerNormalization", {}),
            ("MaxPooling1D", {"pool_size": 3, "strides": 1}),
            ("LeakyReLU", {}),
            ("AveragePooling1D", {"pool_size": 4, **UNEVEN}),
            ("GlobalAveragePooling1D", {}),
        ],
    ),
    ((5, 3), [("Dense", {"units": 4}), ("Softmax", {}), ("GlobalMaxPooling1D", {})]),
    (
        (12,),
        [
            ("Dense", {"units": 12}),
            ("Rescaling", {"scale": 2.0, "offset": 1.0}),
            ("Reshape", {"target_shape": (3, -1, 2)}),
            ("ReLU", {}),
            ("Lambda", {"function": lambda x: x * x}),
            ("GlobalAveragePooling2D", {}),
            ("Activation", {"activation": "tanh"}),
            ("Flatten", {}),
        ],
    ),
]


# Those that are compared in test_sequences.py, and those for which Keras is no judge.
SEQUENCE_LAYERS = {
    "Bidirectional",
    "GRU",
    "LSTM",
    "MultiHeadAttention",
    "RepeatVector",
    "SimpleRNN",
}
SEQUENCE_LAYERS |= {"TimeDistributed", "Masking", "PositionEmbedding", "ReversibleEmbedding"}
SEQUENCE_LAYERS |= {"WithMask"}


def test_the_chosen_stacks_have_every_layer():
    joining = {"Add", "Average", "Concatenate", "Dot", "Multiply", "Subtract"}
    in_stacks = built_in(layers.Layer) - joining - {"Model", "Operation"} - SEQUENCE_LAYERS
    # tests/images and tests/raw compare these.
    in_stacks -= {"Conv1DTranspose", "Conv2DTranspose", "UpSampling2D", "ZeroPadding2D"}
    in_stacks -= {"RandomFlip", "RandomRotation", "RandomTranslation", "RandomZoom"}
    in_stacks -= {"TableVectorization", "TextVectorization"}
    assert {name for _, recipe in CHOSEN for name, _ in recipe} == in_stacks


@pytest.mark.parametrize(("shape", "recipe"), CHOSEN)
def test_chosen_stacks(shape, recipe):
    compare(shape, recipe, rows=18, batch_size=6)


@settings(max_examples=STACKS, phases=[Phase.generate])
@given(stacks())
def test_random_stacks(stack):
    compare(*stack, rows=18, batch_size=6)


@pytest.mark.parametrize("middle", [[], [("BatchNormalization", {})]], ids=["plain", "normalized"])
def test_a_convnet_whose_batch_is_cut_into_uneven_pieces(middle, monkeypatch):
    pieces, cut = [], parallel.cut

    def spy(size, count):
        slices = cut(size, count)
        pieces.extend(rows.stop - rows.start for rows in slices if size == 75)
        return slices

    monkeypatch.setattr(parallel, "cut", spy)
    recipe = [
        ("Conv2D", {"filters": 16, "kernel_size": 3, "activation": "tanh"}),
        *middle,
        ("AveragePooling2D", {"pool_size": 4}),  # which leaves rows and columns over
        ("Conv2D", {"filters": 8, "kernel_size": 3, "padding": "same", "activation": "tanh"}),
        ("Conv2D", {"filters": 8, "kernel_size": 3, "kernel_regularizer": "l2", **UNEVEN}),
        *middle,
        ("Flatten", {}),
    ]
    compare((32, 32, 3), recipe, rows=2 * 75, batch_size=75, weighted=True)
    assert len(set(pieces)) > 1
