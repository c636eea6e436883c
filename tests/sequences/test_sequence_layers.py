"""Recurrent layers and attention: values worked out by hand, mistakes, files, memory."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from potatolemon import Input, Model, initializers, layers, losses, models, ops, optimizers, plot

RNG = np.random.default_rng(0)
IDS = RNG.integers(1, 9, (12, 6)) * (np.arange(6) < RNG.integers(1, 7, (12, 1)))


def test_a_gru_resets_after_its_product():
    model = Model([Input((1, 1)), layers.GRU(1)])
    model.set_weights([np.zeros((1, 3)), np.zeros((1, 3)), [[0, 0, 0], [0, 0, 1]]])
    assert model.predict([[[5]]]).item() == pytest.approx(0.231, abs=1e-3)


def test_causal_attention_with_equal_scores_is_a_running_mean():
    layer, x = layers.MultiHeadAttention(1, 1, use_bias=False), np.reshape([1.0, 2, 6], (1, 3, 1))
    layer(x, x)
    layer.set_weights(np.reshape([0, 0, 1, 1], (4, 1, 1, 1)))
    assert_allclose(layer(x, x, use_causal_mask=True).ravel(), [1, 1.5, 3], rtol=1e-6)
    assert_allclose(layer(x, x, attention_mask=np.tri(3)).ravel(), [1, 1.5, 3], rtol=1e-6)
    with pytest.raises(ValueError, match="mask == 0"):
        layer(x, x, attention_mask=np.where(np.tri(3), 0, -np.inf))
    with pytest.raises(ValueError, match=r"mask\[:, None\]"):
        layer(x, x, attention_mask=np.ones((1, 3)))


@pytest.mark.parametrize("cell", [layers.SimpleRNN, layers.LSTM, layers.GRU])
def test_a_sequence_can_be_read_in_two_parts(cell):
    layer, x = cell(3, return_state=True), RNG.normal(size=(2, 6, 4))
    _, *states = layer(x[:, :2])
    assert_allclose(layer(x[:, 2:], initial_state=states), layer(x), atol=1e-6)
    with pytest.raises(ValueError, match="initial_state"):
        layer(x, initial_state=np.zeros((1, 3)))


@pytest.mark.parametrize(
    ("shape", "advice"), [((8, 8, 3), "row by row"), ((5,), r"Reshape\(\(-1, 1\)\).*Dense")]
)
def test_images_and_tables_are_told_what_to_reshape(shape, advice):
    with pytest.raises(ValueError, match=advice):
        Model([Input(shape), layers.LSTM(2)])
    model = Model([layers.GRU(2), layers.Dense(1)])
    model.compile("sgd", "mse")
    with pytest.raises(ValueError, match=advice):
        model.fit(np.ones((4, *shape)), np.ones(4))


def transformer(mask_zero=True, dropout=0.1):
    ids, table = (
        Input((None,), dtype="int32"),
        layers.ReversibleEmbedding(9, 4, mask_zero=mask_zero),
    )
    x = table(ids)
    x = x + layers.PositionEmbedding(8)(x)
    x = x + layers.MultiHeadAttention(2, 3, dropout=dropout)(x, x, use_causal_mask=True)
    return ids, layers.Softmax()(table(layers.LayerNormalization()(x), reverse=True))


def translator(mask_zero=True, dropout=0.1):
    ids = Input((None,))
    x = layers.Conv1D(3, 2, padding="causal", dilation_rate=2)(
        layers.Embedding(9, 4, mask_zero=mask_zero)(ids)
    )
    read, h, c = layers.LSTM(4, return_sequences=True, return_state=True, dropout=dropout)(x)
    x = layers.Bidirectional(layers.GRU(2, return_sequences=True, recurrent_dropout=dropout))(x)
    x = layers.LSTM(4, return_sequences=True)(x, initial_state=[h, c])
    x = layers.MultiHeadAttention(1, 2)(x, read)
    return ids, layers.TimeDistributed(layers.Dense(9, "softmax"))(x)


def summarizer(mask_zero=True, dropout=0.1):
    ids = Input((None,))
    x = layers.Embedding(9, 4, mask_zero=mask_zero)(ids)
    pooled = [layers.GlobalMaxPooling1D()(x), layers.GlobalAveragePooling1D()(x)]
    x = layers.concatenate([*pooled, layers.SimpleRNN(3, go_backwards=True, dropout=dropout)(x)])
    return ids, layers.Dense(9, "softmax")(layers.RepeatVector(6)(x))


every_model = pytest.mark.parametrize("make", [transformer, translator, summarizer])


def trained(make, **options):
    model = Model(*make(**options), seed=0)
    rate = optimizers.schedules.CosineDecay(0, 20, warmup_target=0.05, warmup_steps=4)
    optimizer = optimizers.AdamW(rate, 0.5)
    optimizer.exclude_from_weight_decay(model.trainable_weights[:1], ["bias"])
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(IDS, IDS, 5, 2, 0)
    return model


@every_model
def test_resuming_is_exact(make, tmp_path):
    model = trained(make)
    model.save(tmp_path / "model")
    twin = models.load_model(tmp_path / "model")
    for one in model, twin:
        one.fit(IDS, IDS, 5, 4, 0, initial_epoch=2)
    assert all(map(np.array_equal, model.get_weights(), twin.get_weights()))
    assert models.clone_model(model).count_params() == model.count_params()


@every_model
def test_nothing_crosses_the_batch_and_lengths_may_differ(make):
    model = trained(make)
    for x in IDS, IDS[:, :3]:
        assert_allclose(model.predict(x)[:1], model.predict(x[:1]), atol=1e-6)


@every_model
@pytest.mark.parametrize("mask_zero", [False, True])
def test_the_export_has_a_free_batch_size_and_length(make, mask_zero, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = trained(make, mask_zero=mask_zero)
    model.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for x in IDS, IDS[:1, :1], np.pad(IDS[:5], [(0, 0), (2, 0)]):
        assert_allclose(session.run(None, {"input": x.astype("f")})[0], model.predict(x), atol=1e-5)


@pytest.mark.parametrize("cell", [layers.SimpleRNN, layers.LSTM, layers.GRU])
def test_the_compiler_can_record_each_step(cell):
    pytest.importorskip("llvmlite")
    x, results = RNG.normal(size=(4, 3, 2)) * (np.arange(3) < 2)[:, None], []
    for jit in False, True:
        given = Input((3, 2))
        a = cell(2, return_sequences=True, dropout=0.2)(layers.Masking()(given))
        if cell is layers.SimpleRNN:
            a = layers.MultiHeadAttention(1, 2)(a, a, use_causal_mask=True)
        model = Model(given, a, seed=0)
        model.compile("sgd", "mse", jit_compile=jit)
        results.append(model.fit(x, 0.5 * x, 4, 3, 0).history["loss"])
    assert model.jit_source
    assert results[1] == pytest.approx(results[0], rel=1e-5)


def test_a_large_vocabulary_takes_about_three_times_the_logits():
    ids, words = RNG.integers(20_000, size=(64, 32)), 20_000
    model = Model(
        [Input((32,)), layers.Embedding(words, 4), layers.Dense(words, "softmax")], seed=0
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.classes = np.arange(words)
    tracemalloc.start()
    model.fit(ids, ids, 16, verbose=0, validation_data=(ids[:32], ids[:32]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3.3 * (16 * 32 * words * 4)


def test_ids_stay_integers_and_a_loss_of_your_own_gets_one_hot_rows():
    seen = set()

    class Spy(layers.Layer):
        def __init__(self):
            self.table = layers.Embedding(9, 9)

        def call(self, ids):
            seen.add(("x", ids.dtype.kind))
            return self.table(ids)

    class Own(losses.Loss):
        targets = "categorical"

        def call(self, y, a):
            seen.add(("y", y.dtype.kind, y.shape[1:]))
            return np.sum((y - a) ** 2, axis=-1)

    model = Model([Spy()])
    model.compile("sgd", Own())
    model.fit(IDS, IDS, verbose=0)
    assert seen == {("x", "i"), ("y", "f", (6, 9))}


def test_weight_decay_spares_what_was_excluded():
    model = Model([Input((2,)), layers.Dense(2), layers.LayerNormalization()])
    model.set_weights([np.ones(w.shape) for w in model.weights])
    optimizer = optimizers.SGD(0.5, weight_decay=1)
    optimizer.exclude_from_weight_decay([model.layers[0].bias], ["gam"])
    optimizer.apply([np.zeros(w.shape) for w in model.weights], model.weights)
    assert [w.mean() for w in model.get_weights()] == [0.5, 1, 1, 0.5]
    optimizer = optimizers.AdamW()
    optimizer.exclude_from_weight_decay(var_names=["biass"])
    with pytest.raises(ValueError, match="Did you mean 'bias'"):
        optimizer.apply(model.get_weights(), model.weights)


@pytest.mark.parametrize("shape", [(5, 5), (3, 12), (2, 4, 3)])
def test_orthogonal_weights_keep_lengths(shape):
    w = initializers.Orthogonal(2, seed=0)(shape).reshape(-1, shape[-1])
    small = w.T @ w if len(w) >= shape[-1] else w @ w.T
    assert_allclose(small, 4 * np.eye(len(small)), atol=1e-5)


def test_the_plot_of_attention_shows_each_head_with_the_tokens_as_text():
    pytest.importorskip("matplotlib")
    x = RNG.normal(size=(1, 3, 4))
    scores = layers.MultiHeadAttention(2, 2)(x, x, return_attention_scores=True)[1]
    ax = plot.attention(scores, ["$a", "b$", "\n"])
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$a", "b$", "\\n"]
    assert_allclose(ax.images[0].get_array()[:, 4:], scores[0, 1])
    with pytest.raises(ValueError, match="3 queries"):
        plot.attention(scores, ["a"])


def test_freezing_the_layer_that_bidirectional_copied_is_refused():
    layers.Bidirectional(lstm := layers.LSTM(2))
    with pytest.raises(AttributeError, match="copies"):
        lstm.trainable = False


def test_a_model_without_an_input_takes_other_lengths():
    model = Model([layers.Embedding(9, 3), layers.GRU(2), layers.Dense(1)])
    twin = models.clone_model(model)
    model.compile("sgd", "mse")
    model.fit(IDS, IDS[:, 0], validation_data=(IDS[:, :2], IDS[:, 0]), verbose=0)
    assert twin(IDS).shape == twin(IDS[:, :4]).shape == model.predict(IDS[:, :3]).shape


def test_positions_from_arange_are_exported(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")

    class Positions(layers.Layer):
        def __init__(self):
            self.words, self.places = layers.Embedding(9, 3), layers.Embedding(8, 3)

        def call(self, ids):
            return self.words(ids) + self.places(ops.arange(ops.shape(ids)[-1]))

    model = Model([Input((None,), dtype="int32"), Positions()])
    model.export(tmp_path / "model.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"input": IDS.astype("f")}
    )
    assert_allclose(found[0], model.predict(IDS), atol=1e-6)
