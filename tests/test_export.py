import inspect
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from potatolemon import Input, Model, activations, datasets, layers
from potatolemon.layers import Dense

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # tests use no network
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

ACTIVATIONS = sorted(
    name for name, value in vars(activations).items() if isinstance(value, activations.Activation)
)
SMOOTH = st.sampled_from([name for name in ACTIVATIONS if name not in ("step", "softmax")])
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("export") / "model.onnx"


def served(model, path):
    model.export(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def assert_agrees(model, path, *batches):
    session = served(model, path)
    for x in batches:
        (theirs,) = session.run(["output"], {"input": x.astype(model.dtype)})
        np.testing.assert_allclose(theirs, model.predict(x), rtol=1e-5, atol=1e-5, strict=True)


def stirred(model):
    """Move biases, slopes and statistics off the zeros and ones that would hide a mistake."""
    rng = np.random.default_rng(0)
    model.set_weights([w + rng.uniform(-0.2, 0.2, w.shape) for w in model.get_weights()])
    return model


def shape_keepers():
    flags = {"center": st.booleans(), "scale": st.booleans()}
    return st.one_of(
        st.builds(layers.BatchNormalization, **flags),
        # A large epsilon, since rounding errors grow as 1 / √epsilon where the inputs are alike.
        st.builds(layers.LayerNormalization, epsilon=st.just(0.1), **flags),
        st.builds(layers.Activation, SMOOTH),
        st.builds(layers.Dropout, st.just(0.5)),
        st.builds(layers.Rescaling, st.just(0.5), st.just(-0.25)),
        st.builds(layers.LeakyReLU),
    )


@settings(max_examples=60)
@given(st.data(), st.sampled_from([(1,), (5,), (3, 4)]), st.sampled_from(["float32", "float64"]))
def test_random_dense_models(path, data, shape, dtype):
    dense = st.builds(Dense, st.integers(1, 12), SMOOTH, st.booleans())
    hidden = data.draw(st.lists(dense | shape_keepers() | st.builds(layers.PReLU), max_size=5))
    last = Dense(3, data.draw(st.sampled_from([None, "sigmoid", "softmax"])))
    model = stirred(Model([Input(shape), *hidden, last], seed=0, dtype=dtype))
    rng = np.random.default_rng(0)
    assert_agrees(model, path, *(rng.normal(size=(rows, *shape)) for rows in (1, 7)))


@settings(max_examples=120)
@given(st.data(), st.integers(1, 2), st.booleans(), st.sampled_from(["float32", "float64"]))
def test_random_convolutional_models(path, data, rank, free, dtype):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    sizes = [data.draw(st.integers(4, 11)) for _ in range(rank)]
    channels = pick(1, 3, 8)
    model = Model([Input((*([None] * rank if free else sizes), channels))], seed=0, dtype=dtype)
    for _ in range(pick(1, 2, 3)):
        room, padding = model.connect((*sizes, channels))[:-1], pick("valid", "same")
        size = [data.draw(st.integers(1, 4 if padding == "same" else min(4, n))) for n in room]
        longest = size if free and padding == "same" else [4] * rank
        window = size, [data.draw(st.integers(1, n)) for n in longest], padding
        kind = pick("Conv", "MaxPooling", "AveragePooling")
        make = getattr(layers, f"{kind}{rank}D")
        if kind == "Conv":
            options = {"activation": data.draw(SMOOTH), "use_bias": pick(True, False)}
            model.add(make(pick(2, 5, 16), *window, **options))
        else:
            model.add(make(*window))
        if pick(True, False):
            model.add(data.draw(shape_keepers()))
    ending = pick(f"GlobalMaxPooling{rank}D", f"GlobalAveragePooling{rank}D", "Flatten")
    model.add(getattr(layers, ending)())
    if None not in model.output_shape:
        model.add(Dense(3))
    shapes = [(1, *sizes), (4, *(n + 3 * free for n in sizes))]
    rng = np.random.default_rng(0)
    assert_agrees(stirred(model), path, *(rng.normal(size=(*s, channels)) for s in shapes))


BUILT_IN_LAYERS = {
    cls for cls in vars(layers).values() if isinstance(cls, type) and issubclass(cls, layers.Layer)
}
ARGUMENTS = {
    "Activation": ["tanh"],
    "Conv1D": [2, 3],
    "Conv2D": [2, 3],
    "Dense": [2],
    "Dropout": [0.5],
    "Embedding": [4, 2],
    "Normalization": [-1, [1, 2, 3], [4, 0, 9]],
    "Rescaling": [[1, 2, 3], 0.5],
    "Reshape": [(-1, 2)],
}


@pytest.mark.parametrize(
    "name", sorted(cls.__name__ for cls in BUILT_IN_LAYERS if not inspect.isabstract(cls))
)
def test_every_built_in_layer(path, name):
    shape = (6, 5, 3) if "2D" in name else (6, 3)
    model = Model([Input(shape), getattr(layers, name)(*ARGUMENTS.get(name, []))], seed=0)
    x = RNG.integers(4, size=(5, *shape)) if name == "Embedding" else RNG.normal(size=(5, *shape))
    assert_agrees(stirred(model), path, x)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_built_in_activation_out_to_the_extremes(path, name, dtype):
    z = np.r_[np.linspace(-12, 12, 97), -1e6, -200, -90, 90, 200, 1e6, 1e-8]
    assert_agrees(
        Model([Input((4,)), layers.Activation(name)], dtype=dtype), path, z.reshape(-1, 4)
    )


TAILS = {
    **{name: name for name in ACTIVATIONS},
    "log1p": lambda z: np.log1p(np.abs(z)),
    "expm1": np.expm1,
    "logaddexp": lambda z: np.logaddexp(z, 0),
}


@pytest.mark.parametrize("name", TAILS)
@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 2e-5), ("float64", 1e-12)])
def test_small_outputs_keep_their_digits(path, name, dtype, rtol):
    sizes = np.r_[np.geomspace(1e-30, 1, 91), np.arange(1, 81), 17.3]
    z = np.r_[-sizes, sizes].astype(dtype).reshape(-1, 4)
    model = Model([Input((4,)), layers.Activation(TAILS[name])], dtype=dtype)
    (theirs,) = served(model, path).run(["output"], {"input": z})
    np.testing.assert_allclose(theirs, model.predict(z), rtol=rtol, atol=np.finfo(dtype).tiny)


def test_softplus_far_below_zero(path):
    session = served(Model([Input((1,)), layers.Activation("softplus")]), path)
    (a,) = session.run(["output"], {"input": np.float32([[-17]])})
    assert a[0, 0] == pytest.approx(4.139938e-8, rel=1e-5)


@pytest.mark.parametrize("name", [*sorted(set(ACTIVATIONS) - {"softmax"}), "logistic"])
def test_a_users_activation_may_call_ours(path, name):
    gated = layers.Activation(lambda z: z * getattr(activations, name)(z))
    assert_agrees(Model([Input((3,)), gated]), path, np.linspace(-4, 4, 33).reshape(-1, 3))


ANYWHERE = "arcsinh cbrt ceil cos cosh exp2 expm1 fabs floor isnan rint sin sinh square trunc"
BETWEEN_0_AND_1 = "arccos arcsin arctanh log10 log1p log2 positive reciprocal tan"
OWN = {
    "squareplus": lambda z: (z + np.sqrt(z * z + 4)) / 2,
    "mish": lambda z: z * np.tanh(np.logaddexp(0, z)),
    "widened to float64": lambda z: np.arctan(np.sqrt(2 / np.pi) * z) ** 3,
    "branches": lambda z: np.where((z > -1) & ~(z >= 1) | (z == 2), z, np.clip(z, -2, 2) / 2),
    "arithmetic on booleans": lambda z: z * ((z > 0) + (z > 1)) + (z != 0) * 2 - (z < 1) * (z <= 0),
    "integers": lambda z: z.astype(np.int8) * 2 + np.logical_xor(z, z > 1),
    "a slope for each unit": lambda z: z * np.array([1, 2, 3]),
    "constant": np.ones_like,
    "two operands": lambda z: np.hypot(z, 2) + np.heaviside(z, 0.5) + np.abs(z) ** 1.5,
    "arccosh": lambda z: np.arccosh(1.5 + z * z),
    **{name: getattr(np, name) for name in ANYWHERE.split()},
    **{
        name: lambda z, name=name: getattr(np, name)(np.abs(z) / 8 + 0.1)
        for name in BETWEEN_0_AND_1.split()
    },
}


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_users_own_activation(path, name, dtype):
    model = Model([Input((3,)), layers.Activation(OWN[name])], dtype=dtype)
    assert_agrees(model, path, np.linspace(-4, 4, 33).reshape(-1, 3))


def test_a_users_own_elementwise_layer(path):
    class ExportedGain(layers.Layer):
        def build(self, shape):
            self.add_weight("gain", shape[-1:], "ones")
            return shape

        def forward(self, x, context):
            return x * np.exp(self.gain), None

    assert_agrees(stirred(Model([Input((3,)), ExportedGain()])), path, RNG.normal(size=(4, 3)))


def test_nested_and_shared_layers_are_stored_once(path):
    shared = Dense(40, "tanh")
    model = Model([Input((40,)), Model([shared, Model([shared])]), shared], seed=0)
    assert_agrees(stirred(model), path, RNG.normal(size=(3, 40)))
    assert path.stat().st_size < 1.5 * shared.kernel.nbytes


def test_a_trained_model_with_its_labels_and_columns(path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.read_csv(datasets.penguins.CSV_PATH).dropna()
    x = frame[list(datasets.penguins.FEATURE_NAMES)].rename(columns={"body_mass_g": 'g, "größe"'})
    normalization = layers.Normalization()
    normalization.adapt(x)
    stack = [normalization, Dense(8), layers.BatchNormalization(), Dense(3, "softmax")]
    model = Model(stack, seed=0)
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(x, frame["species"], epochs=3, verbose=0)
    assert_agrees(model, path, x.to_numpy())
    metadata = served(model, path).get_modelmeta().custom_metadata_map
    assert {key: json.loads(value) for key, value in metadata.items()} == {
        "columns": list(x.columns),
        "classes": ["Adelie", "Chinstrap", "Gentoo"],
    }


def test_text_of_any_length_and_bad_ids_fail_in_the_runtime_too(path):
    model = Model([Input((None,)), layers.Embedding(9, 4), layers.GlobalAveragePooling1D()], seed=0)
    assert_agrees(model, path, RNG.integers(9, size=(2, 3)), RNG.integers(9, size=(1, 20)))
    session = served(model, path)
    assert session.get_inputs()[0].shape == ["batch", "input_axis_1"]
    for wrong in (-1, 9, 2.5, np.nan):
        with pytest.raises(Exception, match="out of data bounds"):
            session.run(None, {"input": np.float32([[wrong]])})


class ExportedDouble(Dense):
    def forward(self, x, context):
        z, backward = super().forward(x, context)
        return 2 * z, backward


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (Dense(3, lambda z: z if z.max() > 0 else -z), "activation '<lambda>' of Dense.*branch"),
        (Dense(3, lambda z: z - z.mean()), "mixes elements"),
        (Dense(3, lambda z: z / len(z)), "depends on the batch size"),
        (Dense(3, np.spacing), "np.spacing"),
        (ExportedDouble(3), "ExportedDouble.*must be elementwise"),
        (layers.MaxPooling1D(1, 3, "same"), "Give the Input its sizes"),
        (layers.Normalization(), "adapt"),
    ],
)
def test_what_cannot_be_exported_is_named_and_an_older_file_is_kept(tmp_path, layer, message):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"older")
    with pytest.raises(ValueError, match=message):
        Model([Input((None, 3)), layer]).export(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"older"]


def test_a_model_without_weights(path):
    with pytest.raises(ValueError, match="nothing to export"):
        Model([Dense(1)]).export(path)


def test_the_missing_extra_is_named(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"\.\[onnx\]"):
        Model([Input((1,)), Dense(1)]).export(path)


def test_numba_is_not_needed(tmp_path):
    program = (
        "import sys; sys.modules['numba'] = None\n"
        "from potatolemon import Input, Model, layers\n"
        "Model([Input((2,)), layers.Dense(2, 'gelu')]).export(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "model.onnx"], check=True)
    assert onnx.load(tmp_path / "model.onnx").producer_name == "potatolemon"
