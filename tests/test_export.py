import functools
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from potatolemon import Input, Model, activations, datasets, layers, ops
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
        arrays = zip(session.get_inputs(), x if isinstance(x, list) else [x], strict=True)
        (theirs,) = session.run(["output"], {i.name: a.astype(model.dtype) for i, a in arrays})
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
        example = np.zeros((1, *sizes, channels))
        room = (model.predict(example) if model.layers else example).shape[1:-1]
        padding = pick("valid", "same")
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


SIGNAL, IMAGE = (6, 3), (6, 5, 3)
# For each layer, the shapes of its inputs and its constructor's arguments.
LAYERS = {
    "Activation": ([SIGNAL], "tanh"),
    "Add": ([SIGNAL] * 3,),
    "Average": ([SIGNAL] * 3,),
    "AveragePooling1D": ([SIGNAL],),
    "AveragePooling2D": ([IMAGE],),
    "BatchNormalization": ([SIGNAL],),
    "Concatenate": ([SIGNAL, (2, 3)], 1),
    "Conv1D": ([SIGNAL], 2, 3),
    "Conv1DTranspose": ([SIGNAL], 2, 3, 2),
    "Conv2D": ([IMAGE], 2, 3),
    "Conv2DTranspose": ([IMAGE], 2, 3, 2),
    "Dense": ([SIGNAL], 2),
    "Dot": ([SIGNAL, (3, 4)], (2, 1), True),
    "Dropout": ([SIGNAL], 0.5),
    "Embedding": ([SIGNAL], 4, 2),
    "Flatten": ([SIGNAL],),
    "GlobalAveragePooling1D": ([SIGNAL],),
    "GlobalAveragePooling2D": ([IMAGE],),
    "GlobalMaxPooling1D": ([SIGNAL],),
    "GlobalMaxPooling2D": ([IMAGE],),
    "Lambda": ([SIGNAL], lambda x: x[:, ::-2].cumsum(axis=1)),
    "LayerNormalization": ([SIGNAL],),
    "LeakyReLU": ([SIGNAL],),
    "MaxPooling1D": ([SIGNAL],),
    "MaxPooling2D": ([IMAGE],),
    "Multiply": ([SIGNAL, (1, 3)],),
    "Normalization": ([SIGNAL], -1, [1, 2, 3], [4, 0, 9]),
    "PReLU": ([SIGNAL],),
    "RandomFlip": ([IMAGE],),
    "RandomRotation": ([IMAGE], 0.3),
    "RandomTranslation": ([IMAGE], 0.3, 0.3),
    "RandomZoom": ([IMAGE], 0.3),
    "ReLU": ([SIGNAL],),
    "Rescaling": ([SIGNAL], [1, 2, 3], 0.5),
    "Reshape": ([SIGNAL], (-1, 2)),
    "Softmax": ([SIGNAL],),
    "Subtract": ([SIGNAL] * 2,),
    "UpSampling2D": ([IMAGE],),
    "ZeroPadding2D": ([IMAGE],),
}


@pytest.mark.parametrize("name", LAYERS)
def test_every_built_in_layer(path, name):
    shapes, *arguments = LAYERS[name]
    inputs = [Input(shape) for shape in shapes]
    output = getattr(layers, name)(*arguments)(inputs if inputs[1:] else inputs[0])
    model = stirred(Model(inputs, output, seed=0))
    draw = functools.partial(RNG.integers, 4) if name == "Embedding" else RNG.normal
    assert_agrees(model, path, [draw(size=(5, *shape)) for shape in shapes])


@settings(max_examples=60)
@given(st.data(), st.booleans(), st.sampled_from(["float32", "float64"]))
def test_layers_that_enlarge_an_image(path, data, free, dtype):
    pair = st.tuples(st.integers(1, 4), st.integers(1, 4))
    padding = st.sampled_from(["valid", "same"])
    smoothing = st.sampled_from(["nearest", "bilinear"])
    choices = st.one_of(
        st.builds(layers.Conv2DTranspose, st.just(2), pair, pair, padding, use_bias=st.booleans()),
        st.builds(layers.Conv2DTranspose, st.just(2), pair, st.just(3), padding, st.integers(1, 2)),
        st.builds(layers.Conv2DTranspose, st.just(2), pair, padding=padding, dilation_rate=pair),
        st.builds(layers.UpSampling2D, pair, interpolation=smoothing),
        st.builds(layers.ZeroPadding2D, pair | st.just(((0, 2), (1, 0)))),
    )
    start = Input((None, None, 3) if free else (1, 4, 3))
    model = stirred(Model([start, data.draw(choices)], seed=0, dtype=dtype))
    shapes, rng = [(1, 1, 4, 3), (4, 1 + 5 * free, 4 + free, 3)], np.random.default_rng(0)
    assert_agrees(model, path, *(rng.normal(size=shape) for shape in shapes))


def test_inputs_and_outputs_keep_their_names_and_what_is_known_of_them(path):
    b, a = Input((2,)), Input((1,))
    model = Model({"b": b, "a": a}, {"kind": Dense(2, "softmax")(b * a), "a": Dense(1)(a)})
    model.classes = {"kind": ["no", "yes"]}
    session = served(model, path)
    assert [port.name for port in session.get_inputs()] == ["b", "a"]
    assert [port.name for port in session.get_outputs()] == ["kind", "a_output"]
    classes = session.get_modelmeta().custom_metadata_map["classes"]
    assert json.loads(classes) == {"kind": ["no", "yes"], "a": None}


def test_integer_inputs_are_integers_for_a_users_code(path):
    def permuted(ids):
        return np.take_along_axis(ids * 0.5, ids, axis=1)

    model = Model([Input((4,), dtype="int32"), layers.Lambda(permuted)])
    x = RNG.integers(4, size=(3, 4))
    (found,) = served(model, path).run(None, {"input": x.astype(np.float32)})
    np.testing.assert_allclose(found, permuted(x))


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


ON_SEQUENCES = {
    "the first ten": lambda x: x[:, :10].mean(axis=1),
    "the last ten": lambda x: x[:, -10:].std(axis=1),
    "backwards": lambda x: x[:, 4::-2] + x[:, -1:],
    "backwards from too far": lambda x: np.concatenate([x[:, -5::-1], x], axis=1),
    "halves": lambda x: x[:, x.shape[1] // 2 :],
    "picks": lambda x: x[:, 0][:, [2, -3]] + x[..., None, -1, 1:][:, 0],
    "pad": lambda x: np.pad(x, ((0, 0), (2, 1), (0, 0))),
    "roll": lambda x: np.roll(x, 2, axis=-1),
    "tile and repeat": lambda x: np.tile(x, (1, 2, 1)) + np.repeat(x, 2, axis=1),
    "stack and split": lambda x: np.stack(np.split(x, 3, axis=-1)[::-1], axis=1),
    "triangle": lambda x: np.tril(x @ np.swapaxes(x, 1, 2)),
    "positions": lambda x: ops.one_hot(x.argmax(axis=-1), 3) + (x > 0).sum(axis=1, keepdims=True),
    "whole numbers": lambda x: (3 * x).astype(int) // 2 + (3 * x).astype(int) % -2 + x % 0.75,
    "norms": lambda x: ops.normalize(x, axis=1) + ops.logsumexp(x, 1, keepdims=True),
    "differences": lambda x: np.diff(x, axis=-1) * np.flip(x, 1)[..., 1:],
}


@pytest.mark.parametrize("name", ON_SEQUENCES)
def test_a_users_code_on_sequences_of_any_length(path, name):
    model = Model([Input((None, 3)), layers.Lambda(ON_SEQUENCES[name])])
    rng = np.random.default_rng(0)
    batches = (rng.normal(size=(*shape, 3)) for shape in [(1, 1), (4, 2), (2, 7), (1, 120)])
    session = served(model, path)
    for x in batches:
        (found,) = session.run(None, {"input": x.astype(np.float32)})
        np.testing.assert_allclose(found, ON_SEQUENCES[name](x), atol=1e-5)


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


def test_a_users_code_may_mix_elements(path):
    model = Model([Input((None, 3)), ExportedDouble(3), Dense(3, lambda z: z - z.mean())], seed=0)
    assert_agrees(stirred(model), path, RNG.normal(size=(4, 5, 3)), RNG.normal(size=(1, 2, 3)))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (Dense(3, lambda z: z if z.max() > 0 else -z), "activation '<lambda>' of Dense.*branch"),
        (Dense(3, lambda z: z / len(z)), "a size that is left free"),
        (Dense(3, np.spacing), "np.spacing"),
        (layers.Lambda(lambda x: x if x.shape[1] > 10 else -x), "branch.*free size"),
        (layers.Lambda(np.sort), "Lambda.*no translation"),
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


@pytest.mark.parametrize("divisor", [0.1, 7.0, -7.0, -0.3])
@pytest.mark.parametrize("function", [np.remainder, np.floor_divide])
def test_a_remainder_is_numpys_also_near_a_whole_quotient(path, function, divisor):
    x = np.array([[1, 2, 0.5, 3, -3, 14, -14, 0, 1e9, -1e9]], np.float32)
    assert_agrees(Model([Input((10,)), layers.Lambda(lambda x: function(x, divisor))]), path, x)


def test_hypot_does_not_overflow(path):
    x = np.array([[3e25, 0, -3, 1e-3]], np.float32)
    assert_agrees(Model([Input((4,)), layers.Lambda(lambda x: np.hypot(x, 2 * x))]), path, x)


def _zeroed_by_mask(x):
    a = x * 2
    a[a < 0] = 0
    return a


class _InPlace(layers.Layer):
    def forward(self, x, context):
        return _zeroed_by_mask(x), lambda dz, gradients: 2 * dz * (x >= 0)


@pytest.mark.parametrize(
    "layer",
    [
        _InPlace(),
        layers.Lambda(lambda x: x * np.any(x > 1, axis=-1, keepdims=True)),
        layers.Lambda(lambda x: x * np.all(x > -1, axis=1)[:, None]),
        layers.Lambda(lambda x: x[:, None].flatten().reshape(-1, 3)),
    ],
)
def test_truths_and_assignments_by_a_mask(path, layer):
    x = np.random.default_rng(0).normal(size=(40, 3)).astype("float32")
    assert_agrees(Model([Input((3,)), layer]), path, x)
