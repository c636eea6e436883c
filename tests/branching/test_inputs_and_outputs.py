"""Labels, column names and every check on data hold for each input and each output."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import IDS, NAMES, QUANTITIES, X, fitted

from potatolemon import Input, Model, layers
from potatolemon.layers import Dense
from potatolemon.models import clone_model, load_model

B, A = pd.DataFrame(X, columns=["p", "q", "r"]), pd.DataFrame(X[::-1] / 2, columns=["s", "t", "u"])
INPUTS, TARGETS = {"b": B, "a": A}, {"size": QUANTITIES, "kind": NAMES}
LOSSES = {"kind": "sparse_categorical_crossentropy", "size": "mse"}


def two_by_two(**options):
    """Neither inputs nor outputs are in the alphabet's order, and the inputs have one shape."""
    b, a = Input((3,), name="b"), Input((3,), name="a")
    joined = layers.concatenate([Dense(4, "tanh", name="left")(b), Dense(2, name="right")(a)])
    hidden = layers.Dropout(0.1)(joined)
    outputs = [Dense(1, name="size")(hidden), Dense(3, "softmax", name="kind")(hidden)]
    model = Model([b, a], outputs, seed=0)
    model.compile("adam", **{"loss": LOSSES, **options})
    return model


def bits(model):
    return [one.tobytes() for one in model.get_weights()]


def backwards(parts):
    return dict(reversed(parts.items()))


def test_dicts_are_paired_by_name_and_lists_by_position():
    by_name = two_by_two(loss_weights={"kind": 2, "size": 0.5})
    by_position = two_by_two(loss=["mse", LOSSES["kind"]], loss_weights=[0.5, 2])
    fitted(by_name, backwards(INPUTS), backwards(TARGETS))
    fitted(by_position, [B, A], [QUANTITIES, NAMES])
    assert bits(by_name) == bits(by_position) != bits(two_by_two())
    logs = by_name.evaluate(INPUTS, TARGETS, verbose=0, return_dict=True)
    assert logs["loss"] == pytest.approx(0.5 * logs["size_loss"] + 2 * logs["kind_loss"])
    assert by_name.row_losses(INPUTS, TARGETS).mean() == pytest.approx(logs["loss"])


@pytest.mark.parametrize(
    "options",
    [
        {"loss": LOSSES | {"kin": "mse"}},
        {"loss_weights": {"kin": 2}},
        {"metrics": {"kin": "accuracy"}},
    ],
)
def test_compile_refuses_an_unknown_output(options):
    with pytest.raises(ValueError, match=r"'kin' is not known.*'kind'"):
        two_by_two(**options)


def test_an_input_must_be_declared_and_must_reach_an_output():
    a, b = Input((3,), name="a"), Input((3,), name="b")
    with pytest.raises(ValueError, match="'b' reaches no output"):
        Model([a, b], Dense(1)(a))
    with pytest.raises(ValueError, match=r"named 'b'.* not among the model's inputs"):
        Model(a, a + b)


def test_a_dict_of_outputs_keeps_its_order_and_its_labels(tmp_path):
    def make(arrange):
        x = Input((3,))
        model = Model(x, arrange({"size": Dense(1)(x), "kind": Dense(3, "softmax")(x)}))
        model.compile("sgd", list(arrange(backwards(LOSSES)).values()))
        return model

    model, other = fitted(make(dict), X, backwards(TARGETS)), make(backwards)
    model.save_weights(tmp_path / "weights")
    other.load_weights(tmp_path / "weights")
    assert list(other.predict(X)) == ["kind", "size"]
    assert_array_equal(other.predict_classes(X)["kind"], model.predict_classes(X)["kind"])


@pytest.mark.parametrize("route", ["fit", "file", "weights", "source"])
def test_each_keeps_its_own_columns_and_labels(route, tmp_path):
    model = two_by_two()
    if route == "source":  # whose first batch lacks a label
        parts = np.array_split(np.argsort(IDS), 3)
        model.fit([([B.iloc[i], A.iloc[i]], [QUANTITIES[i], NAMES[i]]) for i in parts], verbose=0)
    else:
        fitted(model, INPUTS, TARGETS)
    size, kind = model.predict([B.to_numpy(), A.to_numpy()])
    model.save(tmp_path / "model")
    if route == "file":
        model = load_model(tmp_path / "model")
    elif route == "weights":
        (model := two_by_two()).load_weights(tmp_path / "model")
    assert model.columns == [list(B), list(A)]
    assert model.classes["kind"].tolist() == ["ant", "bee", "cat"]
    found = model.predict_classes({"a": A.iloc[:, ::-1], "b": B.iloc[:, ::-1]})
    assert_array_equal(found[0], size)
    assert_array_equal(found[1], NAMES[kind.argmax(axis=1)])
    with pytest.raises(ValueError, match=r"x\['b'\]"):
        model.predict([A, B])


def test_weights_bring_their_columns_to_the_input_of_that_name(tmp_path):
    model = fitted(two_by_two(), INPUTS, TARGETS)
    model.save_weights(tmp_path / "weights")
    clone = clone_model(model)
    swapped = Model(clone.inputs[::-1], clone.outputs)
    swapped.load_weights(tmp_path / "weights")
    assert swapped.columns == [list(A), list(B)]


def test_a_trained_model_inside_another_keeps_its_labels():
    inner, b, a = fitted(two_by_two(), INPUTS, TARGETS), Input((3,)), Input((3,))
    outer = Model([b, a], inner([b, a])[::-1])
    assert_array_equal(outer.predict_classes([B, A])[0], inner.predict_classes(INPUTS)[1])


@pytest.mark.parametrize("outer", [list, tuple])
@pytest.mark.parametrize("inner", [list, tuple])
def test_validation_data_with_several_inputs_is_not_taken_for_batches(outer, inner):
    data = outer([inner([B, A]), inner([QUANTITIES, NAMES])])
    model = fitted(two_by_two(), INPUTS, TARGETS, validation_data=data)
    expected = model.evaluate(INPUTS, TARGETS, verbose=0)[0]
    assert model.history.history["val_loss"] == [pytest.approx(expected)]
    fitted(model, INPUTS, TARGETS, validation_data=outer([data, data]))
    expected = model.evaluate(INPUTS, TARGETS, verbose=0)[0]
    assert model.history.history["val_loss"] == [pytest.approx(expected)]


def test_ids_do_not_widen_a_chain_to_float64():
    assert Model([Input((2,), dtype="int64"), layers.Embedding(3, 2), Dense(1)]).dtype == "float32"


def test_classes_can_be_chosen_for_one_output():
    model = two_by_two()
    model.classes = {"kind": ["cat", "ant", "bee"]}
    fitted(model, INPUTS, TARGETS)
    assert model.classes["kind"].tolist() == ["cat", "ant", "bee"]
    assert model.classes["size"] is None


BAD_X = {
    r"x\['a'\].*(NaN|missing)|(NaN|missing).*x\['a'\]": INPUTS | {"a": A.where(A < 1)},
    r"x\['b'\] has 24 rows, but x\['a'\] has 23": INPUTS | {"a": A[:-1]},
    r"x\['a'\]": INPUTS | {"a": X[:, :2]},
    "order": INPUTS | {"a": A[::-1]},
    "'c' is not known": INPUTS | {"c": A},
    "nothing for 'a'": {"b": B},
    "list of 2": X,
}
BAD_Y = {
    r"y\['kind'\].*dog": TARGETS | {"kind": np.where(IDS == 2, "dog", NAMES)},
    r"y\['size'\].*(NaN|missing)": TARGETS | {"size": np.where(IDS, QUANTITIES, np.nan)},
    r"y\['kind'\].* 23": TARGETS | {"kind": NAMES[:-1]},
    r"y\['size'\].*shape": TARGETS | {"size": X},
    "order": TARGETS | {"kind": pd.Series(NAMES)[::-1]},
    "nothing for 'size'": {"kind": NAMES},
}
CALLS = {
    "fit": lambda model, x, y: model.fit(x, y, verbose=0),
    "train_on_batch": Model.train_on_batch,
    "evaluate": Model.evaluate,
    "validation": lambda model, x, y: fitted(model, INPUTS, TARGETS, validation_data=(x, y)),
    "source": lambda model, x, y: model.fit([(x, y)], verbose=0),
    "predict": lambda model, x, y: model.predict(x),
    "predict_classes": lambda model, x, y: model.predict_classes(x),
}
MISTAKES = [(call, message, x, TARGETS) for call in CALLS for message, x in BAD_X.items()] + [
    (call, message, INPUTS, y) for call in list(CALLS)[:5] for message, y in BAD_Y.items()
]


@pytest.mark.parametrize(("call", "message", "x", "y"), MISTAKES)
def test_bad_data_is_named_before_the_model_changes(call, message, x, y):
    model = fitted(two_by_two(), INPUTS, TARGETS)
    before = bits(model)
    with pytest.raises(ValueError, match=message):
        CALLS[call](model, x, y)
    assert bits(model) == before


def test_sample_weights_for_one_output_or_for_all():
    model, weight = fitted(two_by_two(), INPUTS, TARGETS), np.arange(24.0)
    size, kind = model.predict(INPUTS)
    losses = np.array([(size[:, 0] - QUANTITIES) ** 2, -np.log(kind[np.arange(24), IDS])])
    for given, each in [
        (weight, [weight, weight]),
        ({"kind": weight}, [weight * 0 + 1, weight]),
        ([weight, weight[::-1]], [weight, weight[::-1]]),
    ]:
        found = model.evaluate(INPUTS, TARGETS, verbose=0, sample_weight=given)
        assert_allclose(found[1:], (losses * each).mean(axis=1), rtol=1e-5)


def test_class_weights_name_their_output():
    by_class = fitted(two_by_two(), INPUTS, TARGETS, class_weight={"kind": {"bee": 3}})
    by_row = fitted(two_by_two(), INPUTS, TARGETS, sample_weight={"kind": 1 + 2 * (IDS == 1)})
    assert bits(by_class) == bits(by_row) != bits(fitted(two_by_two(), INPUTS, TARGETS))
    with pytest.raises(ValueError, match="class_weight, 'bee' is not known"):
        fitted(two_by_two(), INPUTS, TARGETS, class_weight={"bee": 3})


def test_a_validation_split_keeps_the_rows_of_all_arrays_together():
    b, a = Input((1,)), Input((1,))
    model = Model([b, a], [Dense(1, name="idle")(b), b - a, b + a])
    model.compile("sgd", ["mse", "mae", "mae"], loss_weights=[0, 1, 1])
    n = np.arange(24.0)
    fitted(model, [3 * n, n], [n, 2 * n, 4 * n], validation_split=0.25, batch_size=5)
    assert model.history.history["loss"] == model.history.history["val_loss"] == [0]


def test_an_output_without_a_loss_needs_no_targets():
    model = two_by_two(loss={"size": None, "kind": LOSSES["kind"]})
    model.get_layer("size").trainable = False
    assert set(fitted(model, INPUTS, {"kind": NAMES}).history.history) == {"loss", "kind_loss"}


def test_large_ids_stay_exact_beside_an_input_of_floats():
    ids, floats = Input((1,), dtype="int64"), Input((3,))
    model = Model([ids, floats], Dense(1)(floats) * 0 + ids % 2)
    assert model.predict([np.array([[2**24 + 1]]), X[:1]]).item() == 1


# What works on a chain works on a graph.


def test_a_frozen_branch_stays_so_in_a_file_and_in_a_clone(tmp_path):
    model = two_by_two()
    model.get_layer("left").trainable = False
    model.save(tmp_path / "model")
    (clone := clone_model(model)).compile("adam", LOSSES)
    for one in model, load_model(tmp_path / "model"), clone:
        before = {name: bits(one.get_layer(name)) for name in ("left", "right")}
        fitted(one, INPUTS, TARGETS)
        assert bits(one.get_layer("left")) == before["left"]
        assert bits(one.get_layer("right")) != before["right"]


def test_compiled_steps_train_alike():
    pytest.importorskip("llvmlite")
    options = {"batch_size": 8, "epochs": 2, "sample_weight": {"kind": IDS + 1}}
    plain, compiled = (
        fitted(two_by_two(jit_compile=jit, metrics={"kind": "acc"}), INPUTS, TARGETS, **options)
        for jit in (False, True)
    )
    for name, values in plain.history.history.items():
        assert_allclose(compiled.history.history[name], values, rtol=1e-5)
    for found, expected in zip(compiled.get_weights(), plain.get_weights(), strict=True):
        assert_allclose(found, expected, atol=1e-5)


def test_hidden_values():
    model = fitted(two_by_two(), INPUTS, TARGETS)
    kernel, bias = model.get_layer("right").get_weights()
    expected = A.to_numpy() @ kernel + bias
    front = Model(model.get_layer("a").output, model.get_layer("right").output)
    assert_allclose(front.predict(A), expected, atol=1e-6)
    assert_allclose(model.up_to("right").predict(A.iloc[:, ::-1]), expected, atol=1e-6)
    assert_allclose(model.up_to("concatenate").predict(INPUTS)[:, 4:], expected, atol=1e-6)


def test_a_model_made_from_anothers_inputs_matches_columns_by_name_too():
    model = fitted(two_by_two(), INPUTS, TARGETS)
    front = Model(model.inputs, model.get_layer("concatenate").output)
    assert_array_equal(front.predict([B.iloc[:, ::-1], A]), front.predict([B, A]))
    assert Model(model.inputs, layers.add(model.inputs)).columns == [None, None]


def test_a_layer_used_twice_has_no_single_output():
    x, shared = Input((3,)), Dense(3, name="shared")
    model = Model(x, shared(shared(x)))
    with pytest.raises(ValueError, match="more than once"):
        Model(x, shared.output)
    with pytest.raises(ValueError, match="used 2 times"):
        model.up_to("shared")


def test_a_layer_used_twice_still_has_no_single_output_after_joining_another_chain():
    shared = Dense(3)
    Model([Input((3,)), shared, shared]).up_to(0)
    with pytest.raises(ValueError, match="more than once"):
        _ = shared.output


def test_the_summary_shows_connections_and_counts_shared_weights_once():
    x, shared, lines = Input((3,), name="x"), Dense(3, name="shared"), []
    Model(x, x + shared(shared(x))).summary(print_fn=lines.append)
    assert [" ".join(line.split()) for line in lines[2:-2]] == [
        "x Input (None, 3) 0",
        "shared Dense (None, 3) x 12",
        "shared Dense (None, 3) shared 12",
        "add Operation (None, 3) x, shared 0",
    ]
    assert lines[-1].startswith("Total params: 12 ")
