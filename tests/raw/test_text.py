"""Strings into a model."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from potatolemon import Input, Model, layers, models, optimizers
from potatolemon.layers import TableVectorization, TextVectorization

rng = np.random.default_rng(0)
WORDS = ["good", "bad", "the", "a", "Film", "was", "very", "not", "plot,", "end!"]
TEXTS = [" ".join(rng.choice(WORDS, rng.integers(1, 9))) for _ in range(96)]
Y = np.array(["good" in text for text in TEXTS])


def adapted(texts=TEXTS, **options):
    layer = TextVectorization(**options)
    layer.adapt(texts)
    return layer


def tokens(text, **options):
    layer = adapted([text], **options)
    return [layer.get_vocabulary()[i] for i in layer([text])[0]]


def compiled(model, **options):
    model.compile(optimizers.Adam(0.05), "binary_crossentropy", metrics=["accuracy"], **options)
    return model


def classifier(words):
    middle = [layers.Embedding(12, 4), layers.GlobalAveragePooling1D()] * words.takes_ids
    return Model([Input((1,), dtype="string"), words, *middle, layers.Dense(1, "sigmoid")], seed=0)


def test_ids_and_the_vocabularys_order_are_kerass():
    words = adapted(["foo bar", "bar baz", "baz bada boom"], output_sequence_length=4)
    assert words.get_vocabulary() == ["", "[UNK]", "baz", "bar", "foo", "boom", "bada"]
    assert words([["foo qux bar"], ["qux baz"]]).tolist() == [[4, 1, 3, 0], [1, 2, 0, 0]]
    assert words("bar bar foo foo baz").tolist() == [[3, 3, 4, 4]]
    assert adapted(["a a b b c"], max_tokens=3).get_vocabulary(False) == ["b"]


@pytest.mark.parametrize("ngrams", [None, 3, (2,)])
def test_bags_are_scikit_learns(ngrams):
    pytest.importorskip("sklearn")
    from sklearn.feature_extraction.text import CountVectorizer

    lengths = {None: (1, 1), 3: (1, 3), (2,): (2, 2)}[ngrams]
    theirs = CountVectorizer(token_pattern=r"\w+", ngram_range=lengths)
    counts = theirs.fit_transform(TEXTS).toarray()
    idf = np.log(1 + len(TEXTS) / (1 + (counts > 0).sum(axis=0)))
    for mode, expected in {
        "count": counts,
        "multi_hot": counts > 0,
        "tf_idf": counts * idf,
    }.items():
        ours = adapted(output_mode=mode, ngrams=ngrams)
        order = [theirs.vocabulary_[token] for token in ours.get_vocabulary()[1:]]
        assert sorted(order) == list(range(counts.shape[1]))
        np.testing.assert_allclose(ours(TEXTS)[:, 1:], expected[:, order], rtol=1e-6)
    assert ours(["x y"])[0, 0] == pytest.approx(idf.mean() * {None: 2, 3: 3, (2,): 1}[ngrams])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Été été e\u0301te\u0301", "été été été"),
        ("Don't, don’t—DON'T!", "dont dont dont"),
        ("¿Qué? «Привет», ПРИВЕТ…", "qué привет привет"),
        ("Straße STRASSE ΟΔΟΣ οδος", "strasse strasse οδοσ οδοσ"),
        ("İstanbul istanbul", "istanbul istanbul"),
        ("हिन्दी भाषा। हिन्दी", "हिन्दी भाषा हिन्दी"),
        ("مرحبا، عالم؟", "مرحبا عالم"),
        ("我爱NumPy。猫が好き", "我 爱 numpy 猫 が 好 き"),
        ("ที่นี่", "ที่ นี่"),
        ("안녕 세계", "안녕 세계"),
        ("\ufeffＡＢＣ\u00a0ﬁn\u200bco\u00adop\0x", "abc fin coop x"),
    ],
)
def test_words_in_every_script(text, expected):
    assert tokens(text) == expected.split()


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(st.sampled_from("aaab \t\0!é\u0301猫") | st.characters(), max_size=40)))
def test_words_are_told_apart_as_python_would(texts):
    texts = [*texts, "abcdefgh abcdefghi abcdefghij abcdefgh12345678x abcdefgh12345678y"]
    # With bigrams too, the words are split one text at a time.
    quick, plain = adapted(texts), adapted(texts, ngrams=2)
    ids, vocabulary = plain(texts), np.array(plain.get_vocabulary(), object)
    for ours, theirs in zip(
        np.array(quick.get_vocabulary(), object)[quick(texts)], vocabulary[ids]
    ):
        assert list(filter(None, ours)) == [token for token in theirs if token and " " not in token]


def test_other_ways_to_clean_and_to_split():
    assert tokens("Ab, e\u0301!", standardize=None, split="character") == list("Ab, é!")
    assert tokens("A。b c!", split="character") == list("ab c")
    assert tokens("Ab, c", standardize="lower") == ["ab,", "c"]
    assert tokens("Ab, c", standardize="strip_punctuation", split=None) == ["Ab c"]
    assert tokens("a-b", standardize=str.upper, split=lambda text: text.split("-")) == ["A", "B"]


def test_a_text_is_read_alike_whatever_its_neighbours():
    texts = ["\u0301a", "ที", "่ b", "", "e", "\u0301", "猫"]
    texts = texts + ["long " * 2000] * 1000 + texts  # more than one block
    words = adapted(texts, output_mode="count")
    assert np.array_equal(words(texts)[-7:], np.vstack([words([text]) for text in texts[:7]]))


@pytest.mark.parametrize(
    "form",
    [tuple, np.array, pd.Series, pd.DataFrame, pl.Series, pa.array, lambda x: np.array(x)[:, None]],
)
def test_every_container_gives_the_same(form):
    assert np.array_equal(adapted(form(TEXTS))(form(TEXTS)), adapted()(TEXTS))


def test_a_vocabulary_may_be_given():
    for listed in ["b", "a"], ["", "[UNK]", "b", "a"]:
        assert TextVectorization(vocabulary=listed)("a b c").tolist() == [[3, 2, 1]]
    options = {"output_mode": "tf_idf", "pad_to_max_tokens": True, "idf_weights": [1, 3]}
    words = TextVectorization(5, vocabulary=["b", "a"], **options)
    assert words("a a c").tolist() == [[2, 0, 6, 0, 0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: adapted(pd.Series(["a", None])), "in row 1.* fill in ''"),
        (lambda: adapted([["a", "b"]]), "one string in each row"),
        (lambda: adapted()(np.ones((2, 1))), "one string in each row"),
        (lambda: adapted(pd.DataFrame({"a": ["x"], "b": ["y"]})), "Pass the one with the text"),
        (lambda: adapted(iter(TEXTS)), "list of strings"),
        (lambda: adapted([]), "empty"),
        (lambda: adapted(["!", ""]), "no tokens"),
        (lambda: adapted(split=str.lower), "list of strings"),
        (lambda: TextVectorization()(TEXTS), "Call its adapt"),
        (lambda: TextVectorization(vocabulary=["a", "a"]), "'a' twice"),
        (lambda: TextVectorization(vocabulary="words.txt"), "list of tokens"),
        (lambda: TextVectorization(3, vocabulary=["a", "b"]), "more than max_tokens"),
        (lambda: TextVectorization(output_mode="tf_idf", vocabulary=["a"]), "idf_weights"),
        (lambda: TextVectorization(output_mode="count", output_sequence_length=3), "only for"),
        (lambda: TextVectorization(output_mode="tfidf"), "Did you mean 'tf_idf'"),
        (lambda: Model([adapted(output_sequence_length=3), layers.Dense(1)])(TEXTS), "Embedding"),
        (lambda: compiled(Model([layers.Dense(1, "sigmoid")])).fit(TEXTS, Y), "TextVectorization"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("options", [{}, {"output_sequence_length": 8}, {"output_mode": "tf_idf"}])
@pytest.mark.parametrize("jit", [False, True])
def test_a_model_takes_strings_and_is_saved_whole(options, jit, tmp_path):
    if jit:
        pytest.importorskip("llvmlite")
    model = compiled(classifier(adapted(**options)), jit_compile=jit)
    model.fit(TEXTS, Y, epochs=30, validation_data=(TEXTS[:2], Y[:2]), verbose=0)
    assert model.evaluate(pd.Series(TEXTS), pd.Series(Y), verbose=0)[1] > 0.9
    model.save(tmp_path / "model")
    loaded, clone = models.load_model(tmp_path / "model"), models.clone_model(model)
    clone.set_weights(model.get_weights())
    for twin in loaded, clone:
        np.testing.assert_allclose(twin.predict(TEXTS), model.predict(TEXTS), atol=1e-6)
    # Beside a long text, a short one is padded further.
    alone, beside = loaded.predict("good plot"), loaded.predict(["good plot", "a " * 50, ""])
    np.testing.assert_allclose(alone, beside[:1], rtol=1e-5)


def test_text_is_encoded_once_in_a_fit():
    seen = []
    words = adapted(standardize=lambda text: seen.append(text) or text, max_tokens=12)
    seen.clear()
    compiled(classifier(words)).fit(TEXTS, Y, epochs=4, validation_split=0.25, verbose=0)
    assert seen == TEXTS


def test_a_tagger_ignores_its_padded_steps():
    words = adapted()
    model = Model([words, layers.Embedding(12, 4), layers.Dense(2, "softmax")], seed=0)
    model.compile(optimizers.Adam(0.1), "sparse_categorical_crossentropy", metrics=["accuracy"])
    ids = words(TEXTS)
    tags = np.where(ids == 0, -1, ids % 2)
    assert model.fit(TEXTS, tags, epochs=10, verbose=0).history["accuracy"][-1] == 1


def test_a_table_and_a_text_side_by_side(tmp_path):
    frame = pd.DataFrame({"shop": ["u", "v"] * 48, "stars": rng.integers(1, 6, 96)})
    table, words = TableVectorization(), adapted(output_mode="multi_hot")
    table.adapt(frame)
    inputs = {"facts": Input(dtype="table"), "review": Input((1,), dtype="string")}
    joined = layers.concatenate([table(inputs["facts"]), words(inputs["review"])])
    model = compiled(Model(inputs, layers.Dense(1, "sigmoid")(joined), seed=0))
    model.fit({"facts": frame, "review": TEXTS}, Y, epochs=30, verbose=0)
    model.save(tmp_path / "model")
    for twin in model, models.load_model(tmp_path / "model"):
        one = {"facts": {"shop": "u", "stars": 3}, "review": "Good!"}
        assert twin.predict_classes(one).tolist() == [True]


class Reader(Model):
    def __init__(self):
        super().__init__(seed=0)
        self.words, self.last = TextVectorization(output_mode="count"), layers.Dense(1, "sigmoid")

    def call(self, x):
        return self.last(self.words(x))


def test_inside_a_subclass_and_an_inner_model(tmp_path):
    own = Reader()
    own.words.adapt(TEXTS)
    inner, text = Model([adapted(output_mode="count")]), Input(dtype="string")
    chain = Model([inner, layers.Dense(1, "sigmoid")], seed=0)
    for model in own, chain, Model(text, layers.Dense(1, "sigmoid")(inner(text)), seed=0):
        compiled(model).fit(TEXTS, Y, epochs=30, verbose=0)
        model.save(tmp_path / "model")
        clone = models.clone_model(model)
        clone.set_weights(model.get_weights())
        for twin in models.load_model(tmp_path / "model"), clone:
            assert twin.predict_classes(["good", "bad"]).tolist() == [True, False]


@pytest.mark.parametrize("options", [{}, {"output_mode": "tf_idf"}])
def test_an_export_holds_the_vocabulary(options, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model = classifier(words := adapted(**options))
    with pytest.warns(UserWarning, match="starts after TextVectorization"):
        model.export(tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    (output,) = session.run(None, {"input": words(TEXTS).astype(np.float32)})
    np.testing.assert_allclose(output, model.predict(TEXTS), atol=1e-6)
    recipe = json.loads(session.get_modelmeta().custom_metadata_map["preparation"])
    assert recipe["learned"]["vocabulary"] == words.get_vocabulary()
    assert recipe["settings"]["split"] == "whitespace"
