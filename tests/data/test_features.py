"""Numbers in any container give one result, and anything else is refused at every entry point."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from small_models import IDS, QUANTITIES, X, classifier, fitted, network, refused, regressor, state

from potatolemon import Model, Perceptron, SigmoidNeuron, layers, losses, metrics
from potatolemon.layers import Dense

COLUMNS = ["a", "b", "c"]
YES = IDS % 2


def frame(values=X):
    return pd.DataFrame(values, columns=COLUMNS)


def polars_frame(values=X):
    return polars.DataFrame(values, schema=COLUMNS, orient="row")


def with_cell(value, values=X, dtype=float):
    changed = np.array(values, dtype)
    changed[(5, 1)[: changed.ndim]] = value
    return changed


def arrow_codes(values):
    return pa.chunked_array([pa.array(list(values)).dictionary_encode()])


def arrow(values):
    return frame(values).astype("double[pyarrow]")


def arrow_table(values):
    return pa.table(dict(zip(COLUMNS, values.T)))


CONTAINERS = {
    "list": np.ndarray.tolist,
    "tuple of rows": tuple,
    **{code: lambda x, code=code: x.astype(code) for code in ["u1", "i8", "f2", "f8", ">f4", "O"]},
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "backwards": lambda x: x[::-1].copy()[::-1],
    "matrix": lambda x: x.view(np.matrix),
    "masked": lambda x: np.ma.array(x, mask=False),
    "records": lambda x: np.rec.fromarrays(x.T, names=COLUMNS),
    "decimals": lambda x: [[Decimal(int(cell)) for cell in row] for row in x],
    "pandas": frame,
    "pandas, odd index": lambda x: frame(x).set_axis([7] * len(x)),
    "pandas, mixed": lambda x: frame(x).astype({"a": "Int64", "b": "category", "c": "Float32"}),
    "pandas, sparse": lambda x: frame(x).astype("Sparse[float]"),
    "pandas, arrow": arrow,
    "polars": polars_frame,
    "polars, mixed": lambda x: polars_frame(x).cast({"a": polars.UInt8, "b": polars.Decimal(4, 1)}),
    "arrow table": arrow_table,
    "dict of columns": lambda x: dict(zip(COLUMNS, x.T)),
    "list of dicts": lambda x: frame(x).to_dict("records"),
    "list of series": lambda x: [row for _, row in frame(x).iterrows()],
    "list of masked rows": lambda x: list(np.ma.array(x, mask=False)),
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_any_container_gives_the_result_of_a_clean_array(container):
    def results(x):
        model = network(layers.Normalization(), Dense(3))
        model.layers[0].adapt(x)
        history = model.fit(x, x, 8, epochs=2, verbose=0, validation_data=(x, x))
        neuron = SigmoidNeuron()
        neuron.fit(x, YES, epochs=2)
        return (
            history.history,
            model.train_on_batch(x, x),
            model.evaluate(x, x, verbose=0),
            model.predict(x).tolist(),
            neuron.predict(x).tolist(),
            losses.MeanSquaredError()(x, X + 1),
            metrics.MeanAbsoluteError()(X + 1, x),
        )

    x = container(X.copy())
    before = repr(x)
    assert results(x) == results(X)  # which is read-only
    assert repr(x) == before


def test_booleans_are_zeros_and_ones():
    model, on = regressor(), X > 1
    for x in on, frame(on), frame(on).astype("boolean"), polars_frame(on):
        assert np.array_equal(model.predict(x), model.predict(on.astype(float)))


def test_a_prediction_is_never_a_view_of_the_input():
    x = X.copy()
    for layer in layers.Flatten(), layers.Dropout(0.5):
        assert not np.shares_memory(Model([layer]).predict(x), x)


TAKING_X_AND_Y = {
    "fit": lambda model, x, y: model.fit(x, y),
    "validation_data": lambda model, x, y: model.fit(X, YES, validation_data=(x, y)),
    "source": lambda model, x, y: model.fit([(X, YES), (x, y)], verbose=0),
    "train_on_batch": lambda model, x, y: model.train_on_batch(x, y),
    "evaluate": lambda model, x, y: model.evaluate(x, y),
    "Perceptron.fit": lambda model, x, y: Perceptron([1, 1, 1]).fit(x, y),
    "SigmoidNeuron.fit": lambda model, x, y: SigmoidNeuron([1, 1, 1]).fit(x, y),
    "accuracy": lambda model, x, y: SigmoidNeuron([1, 1, 1]).accuracy(x, y),
}
TAKING_X = TAKING_X_AND_Y | {
    "predict": lambda model, x, y: model.predict(x),
    "predict_classes": lambda model, x, y: model.predict_classes(x),
    "call": lambda model, x, y: model(x, training=True),
    "neuron.predict": lambda model, x, y: Perceptron([1, 1, 1]).predict(x),
    "adapt": lambda model, x, y: layers.Normalization(input_shape=(3,)).adapt(x),
}
MASKED = np.ma.masked_equal(with_cell(-9), -9)
MASKED_RECORDS = np.ma.array(
    np.rec.fromarrays(X.T, names=COLUMNS).view(np.ndarray), mask=list(map(tuple, MASKED.mask))
)
BAD_X = {
    "nan": (with_cell(np.nan), r"missing value \(NaN\) in row 5, column 1"),
    "infinity": (with_cell(-np.inf), "infinite.* row 5, column 1"),
    "None": (with_cell(None, dtype=object).tolist(), "missing.* row 5, column 1"),
    "masked": (np.ma.masked_equal(with_cell(-9), -9), "missing.* row 5, column 1"),
    "masked rows": (list(np.ma.masked_equal(with_cell(-9), -9)), "missing.* row 5, column 1"),
    "masked cell": ([list(row) for row in MASKED], "missing.* row 5, column 1"),
    "masked cell, in tuples": (tuple(map(tuple, MASKED.astype(int))), "missing.* row 5, column 1"),
    "masked cell, in dicts": ([dict(zip(COLUMNS, row)) for row in MASKED], "missing.* 5, .* 'b'"),
    "masked column": (dict(zip(COLUMNS, MASKED.T)), "missing.* row 5, column 'b'"),
    "masked records": (MASKED_RECORDS, "missing.* row 5, column 'b'"),
    "list of masked records": (list(MASKED_RECORDS), "missing.* row 5, column 'b'"),
    "missing record": ([None if i == 5 else {"a": 1} for i in range(24)], "missing.* row 5"),
    "arrow null": (pa.table(frame(with_cell(np.nan))), "missing.* row 5, column 'b'"),
    "arrow dictionary": (
        pa.table({"a": X[:, 0], "b": arrow_codes(with_cell(None, IDS, object)), "c": X[:, 2]}),
        "missing.* row 5, column 'b'",
    ),
    "pandas categories": (frame(with_cell(np.nan)).astype("category"), "missing.* 5, column 'b'"),
    "polars booleans": (
        polars_frame(with_cell(np.nan)).fill_nan(None).cast(polars.Boolean),
        "missing.* row 5, column 'b'",
    ),
    "NaT": (frame().assign(b=pd.to_datetime(with_cell(np.nan, IDS))), "missing.* 5, column 'b'"),
    "NaT among numbers": (with_cell(np.timedelta64("NaT", "s"), dtype=object), "missing.* row 5"),
    "pandas NA": (frame(with_cell(np.nan)).astype("Int64"), "missing.* row 5, column 'b'"),
    "polars null": (polars_frame(with_cell(np.nan)).fill_nan(None), "row 5, column 'b'"),
    "text": (frame().assign(b="Biscoe"), "'Biscoe' in row 0, column 'b'"),
    "categories": (frame().assign(b=pd.Categorical(["u", "v"] * 12)), "'u' in row 0, column 'b'"),
    "polars text": (polars_frame().with_columns(b=polars.lit("u")), "'u' in row 0, column 'b'"),
    "one typo": (frame(with_cell("1,5", dtype=str)).astype({"a": float}), "'1,5' in row 5"),
    "dates": (frame().assign(b=pd.Timestamp("2020-01-01")), "2020-01-01.* column 'b'"),
    "zoned dates": (frame().assign(b=pd.Timestamp(0, tz="UTC")), "1970-01-01.* column 'b'"),
    "durations": (frame().assign(b=pd.Timedelta(1, "s")), "must hold numbers.* column 'b'"),
    "complex": (X + 1j, "must hold numbers"),
    "ragged": ([*X[1:].tolist(), [1]], "differ in length"),
    "twin columns": (frame().set_axis(["a", "b", "a"], axis=1), "two columns named 'a'"),
    "empty": (X[:0], "is empty"),
    "empty frame": (frame()[:0], "is empty"),
    "transposed": (X.T, r"transposed.* x\.T"),
    "too wide": (frame().assign(index=0), r"shape \(3,\).*\(24, 4\).*'c', 'index'"),
}


@pytest.mark.parametrize(("x", "message"), BAD_X.values(), ids=BAD_X)
def test_bad_features_are_refused_everywhere(x, message):
    model = fitted(classifier(1), X, YES)
    for call in TAKING_X.values():
        with refused(model, message):
            call(model, x, YES)


BAD_Y = {
    "nan": (with_cell(np.nan, YES), "missing.* row 5"),
    "infinity": (with_cell(np.inf, YES), "infinite.* row 5"),
    "None": (with_cell(None, YES, object).tolist(), "missing.* row 5"),
    "pandas NA": (pd.Series(with_cell(np.nan, YES)).astype("boolean"), "missing.* row 5"),
    "masked": (np.ma.masked_equal(with_cell(-9, YES), -9), "missing.* row 5"),
    "masked cell": (list(np.ma.masked_equal(with_cell(-9, YES), -9)), "missing.* row 5"),
    "arrow dictionary": (arrow_codes(with_cell(None, YES, object)), "missing.* row 5"),
    "arrow table": (pa.table({"y": arrow_codes(with_cell(None, YES, object))}), "missing.* row 5"),
    "pandas categories": (pd.Categorical(with_cell(None, YES, object)), "missing.* row 5"),
    "polars null": (polars.Series(with_cell(None, YES, object).tolist()), "missing.* row 5"),
    "NaT": (pd.Series(pd.to_timedelta(with_cell(np.nan, YES))), "missing.* row 5"),
    "decimal": (with_cell(Decimal("NaN"), YES, object), "missing.* row 5"),
    "short": (YES[:20], "24.* 20|20.* 24"),
    "wide": (np.zeros((24, 2)), r"\(24, 2\).*\(24, 1\)"),
}


@pytest.mark.parametrize("make", [regressor, lambda: classifier(1)], ids=["mse", "crossentropy"])
@pytest.mark.parametrize(("y", "message"), BAD_Y.values(), ids=BAD_Y)
def test_bad_targets_are_refused_everywhere(make, y, message):
    model = fitted(make(), X, YES)
    for call in TAKING_X_AND_Y.values():
        with refused(model, message):
            call(model, X, y)
    for score in model.loss, metrics.Accuracy(), metrics.R2Score(), losses.mse:
        with pytest.raises(ValueError, match=message):
            score(y, np.full(24, 0.5))


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (with_cell(np.nan, YES), "sample_weight has a missing.* row 5"),
        (list(np.ma.masked_equal(with_cell(-9, YES), -9)), "sample_weight has a missing.* row 5"),
        (arrow_codes(with_cell(None, YES, object)), "sample_weight has a missing.* row 5"),
        (with_cell(-1, YES), "negative in row 5"),
        (np.ones(3), r"shape \(24,\); received \(3,\)"),
    ],
)
def test_bad_weights_are_refused_everywhere(weight, message):
    model = regressor()
    for call in model.fit, model.evaluate, model.train_on_batch:
        with refused(model, message):
            call(X, YES, sample_weight=weight)
    with refused(model, message):
        model.fit(X, YES, validation_data=(X, YES, weight))
    with pytest.raises(ValueError, match=message):
        model.loss(YES, YES, weight)


def test_a_value_that_float32_cannot_hold_is_refused():
    with refused(model := regressor(), "too large value in row 5, column 1"):
        model.fit(with_cell(1e300), YES)


def test_predictions_that_are_not_finite_are_refused_by_losses_and_metrics():
    for score in losses.MeanSquaredError(), metrics.AUC():
        with pytest.raises(ValueError, match=r"y_pred has a missing.* row 5"):
            score(YES, with_cell(np.nan, YES))


def test_an_error_leaves_a_model_without_an_input_unbuilt():
    with refused(model := classifier(shape=None), "In validation_data.* row 5"):
        model.fit(frame(), IDS, validation_data=(with_cell(np.nan), IDS))
    assert fitted(model, X[:, :2], IDS + 1).input_shape == (2,)


@pytest.mark.parametrize("x", [{1, 2}, "data.csv", None, polars_frame().lazy()])
def test_what_is_no_table_is_named(x):
    with pytest.raises(TypeError, match=f"received {type(x).__name__}"):
        regressor().predict(x)


@pytest.mark.parametrize("make", [frame, polars_frame])
def test_columns_are_matched_by_name(make):
    x, mixed = make(), make()[["c", "a", "b"]]
    model, twin = (fitted(regressor(), x) for _ in range(2))
    assert np.array_equal(model.predict(mixed), model.predict(X))
    assert np.array_equal(model.up_to(0).predict(mixed), model.up_to(0).predict(X))
    assert np.array_equal(Model([model]).predict(mixed), model.predict(X))
    assert model.evaluate(mixed, YES) == model.evaluate(x, YES)
    assert state(fitted(model, mixed)) == state(fitted(twin, x))
    with refused(model, r"lacks the columns \['b'\]"):
        model.predict(x[["a", "c"]])

    neuron = SigmoidNeuron()
    neuron.fit(x, YES, epochs=2)
    assert np.array_equal(neuron.predict(mixed), neuron.predict(X))


def test_validation_columns_follow_those_of_training():
    mixed = frame()[["c", "a", "b"]]
    model = regressor()
    history = model.fit(frame(), YES, verbose=0, validation_data=(mixed, YES))
    assert history.history["val_loss"] == [model.evaluate(X, YES)]


def test_columns_follow_the_frame_that_a_normalization_was_adapted_on():
    scaler = layers.Normalization()
    scaler.adapt(frame(X * [1, 10, 100]))
    model = fitted(network(scaler, Dense(1)), frame()[["c", "a", "b"]])
    assert model.columns == COLUMNS


def test_extra_columns_are_skipped_in_predicting_but_refused_in_training():
    model, wider = fitted(regressor(), frame()), frame().assign(note="text")
    assert np.array_equal(model.predict(wider), model.predict(X))
    with refused(model, r"the columns \['note'\], which the model has no place for"):
        model.fit(wider, YES)


def test_pandas_rows_that_were_shuffled_apart_are_refused():
    model, y = regressor(), pd.Series(QUANTITIES)
    shuffled = frame().sample(frac=1, random_state=0)
    with refused(model, r"different orders.* y\.loc\[x\.index\].* y\.to_numpy"):
        model.fit(shuffled, y)
    with refused(model, "y and sample_weight have the same index in different orders"):
        model.fit(X, y, sample_weight=y.sort_values())
    with pytest.raises(ValueError, match="different orders"):
        losses.mse(y, y.sort_values())
    assert model.evaluate(shuffled, y.loc[shuffled.index]) == pytest.approx(model.evaluate(X, y))
    assert model.evaluate(frame()[:-1], y[1:]) == model.evaluate(X[:-1], QUANTITIES[1:])  # a lag


def test_indexes_that_have_nothing_in_common_pair_by_position():
    model, x = regressor(), frame().set_index([IDS, YES])
    assert model.evaluate(x, pd.Series(YES)) == model.evaluate(X, YES)


@pytest.mark.parametrize("make", [frame, polars_frame])
def test_a_target_that_was_left_among_the_features_is_refused(make):
    with refused(model := regressor(), "column 'b', which is y itself"):
        model.fit(make(), make()["b"])
    with refused(model, "column 'b', which is y itself"):
        model.fit(make(), make()[["b"]])
    assert model.fit(make()[:-1], make()["b"][1:]).epoch == [0]  # its next value is a fair target


def test_features_and_targets_that_are_both_transposed_are_recognised():
    with refused(model := regressor(shape=None), r"x has 3 rows, but y has 1.* x\.T"):
        model.fit(X.T, YES[None])


def test_one_example_without_its_batch_axis_is_recognised():
    for x in X[0], frame().iloc[0]:
        with pytest.raises(ValueError, match="single example"):
            regressor().predict(x)


@pytest.mark.parametrize("shape", [(1,), None])
def test_a_flat_x_serves_a_model_with_one_feature(shape):
    column = fitted(regressor(shape=shape), X[:, :1])
    for flat in X[:, 0], frame()["a"], polars_frame()["a"]:
        model = fitted(regressor(shape=shape), flat)
        assert np.array_equal(model.predict(flat), column.predict(X[:, :1]))


@pytest.mark.parametrize("shape", [(3, 3, 1), None])
def test_images_need_no_channel_axis(shape):
    def predictions(x):
        model = network(layers.Conv2D(2, 2), layers.Flatten(), Dense(1), shape=shape)
        return fitted(model, x, YES).predict(x)

    images = X[:, :, None] * X[:, None, :]
    assert np.array_equal(predictions(images), predictions(images[..., None]))


def test_a_constant_column_keeps_its_scale():
    scaler = layers.Normalization()
    scaler.adapt(frame().assign(b=0.1))
    assert scaler([[0, 2.1, 0]])[0, 1] == pytest.approx(2)
