"""Values that carry names are matched by name, whatever holds them."""

import contextlib
import sqlite3

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from small_models import IDS, NAMES, QUANTITIES, X, classifier, fitted, network, refused, regressor

from potatolemon import Input, Model, SigmoidNeuron, layers, losses, metrics

FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
MIXED = FRAME[["c", "a", "b"]]


def series_rows(frame):
    return [row for _, row in frame.iterrows()]


def database_rows(frame):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database, index=False)
        database.row_factory = sqlite3.Row
        return database.execute("select * from t").fetchall()


def every_other_backwards(frame):
    return [row[::-1] if i % 2 else row for i, row in frame.iterrows()]


NAMED = {
    "iterrows": series_rows,
    "series in two orders": every_other_backwards,
    "dicts in two orders": lambda frame: [dict(row) for row in every_other_backwards(frame)],
    "dict of lists": lambda frame: frame.to_dict("list"),
    "dict of series": lambda frame: frame.to_dict("series"),
    "itertuples": lambda frame: list(frame.itertuples()),
    "itertuples without the index": lambda frame: tuple(frame.itertuples(index=False)),
    "records": lambda frame: list(frame.to_records(index=False)),
    "object array of dicts": lambda frame: np.array(frame.to_dict("records")),
    "series of dicts": lambda frame: pd.Series(frame.to_dict("records")),
    "polars structs": lambda frame: polars.from_pandas(frame).to_struct(),
    "arrow structs": lambda frame: pa.array(frame.to_dict("records")),
    "arrow batch": lambda frame: pa.record_batch(frame.to_dict("list")),
    "database rows": database_rows,
}
each_container = pytest.mark.parametrize("named", NAMED.values(), ids=NAMED)


@each_container
def test_features_are_matched_by_name(named):
    model, mixed = fitted(regressor(), named(FRAME)), named(MIXED)
    assert model.columns == ["a", "b", "c"]
    assert np.array_equal(model.predict(mixed), fitted(regressor()).predict(X))
    assert np.array_equal(model.predict(named(MIXED.assign(note="text"))), model.predict(X))
    assert model.evaluate(mixed, IDS) == model.evaluate(X, IDS)
    history = model.fit(mixed, IDS, verbose=0, validation_data=(mixed, IDS))
    assert history.history["val_loss"] == [model.evaluate(X, IDS)]
    with refused(model, r"lacks the columns \['b'\]"):
        model.predict(named(FRAME[["a", "c"]]))
    with refused(model, "'b', which is y itself"):
        model.fit(mixed, FRAME["b"])

    neuron, scaler = SigmoidNeuron(), layers.Normalization()
    neuron.fit(named(FRAME), IDS % 2, epochs=2)
    scaler.adapt(named(FRAME))
    assert np.array_equal(neuron.predict(mixed), neuron.predict(X))
    assert np.array_equal(scaler(mixed), scaler(X))


@each_container
def test_targets_are_matched_by_name(named):
    model = fitted(regressor(3), X, named(FRAME))
    assert model.evaluate(X, named(MIXED)) == model.evaluate(X, X)
    for score in losses.MeanSquaredError(), metrics.MeanAbsoluteError():
        assert score(named(FRAME), named(MIXED)) == 0
    model = fitted(classifier(), X, NAMES)
    backwards = pd.get_dummies(NAMES, dtype=float).iloc[:, ::-1]
    assert model.evaluate(X, named(backwards)) == model.evaluate(X, NAMES)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"a": 1, "b": 2, "d": 3}, r"Row 1 of x has the names \['a', 'b', 'd'\], but row 0"),
        (pd.Series({"a": 1, "b": 2}), r"Row 1 of x has the names \['a', 'b'\], but row 0"),
        ([1, 2, 3], "Row 1 of x has no names, but row 0"),
    ],
)
def test_rows_must_agree_on_their_names(second, message):
    with pytest.raises(ValueError, match=message):
        regressor().predict([FRAME.iloc[0], second])


def test_the_columns_of_a_dict_must_agree_on_their_rows():
    columns = FRAME.to_dict("series")
    with pytest.raises(ValueError, match=r"x\['b'\] has 24 rows, but x\['c'\] has 2"):
        regressor().predict(columns | {"c": [1, 2]})
    with pytest.raises(ValueError, match=r"x\['a'\] and x\['c'\] have the same index in different"):
        regressor().predict(columns | {"c": FRAME["c"].sort_values()})
    with refused(model := regressor(), "x and y have the same index in different orders"):
        model.fit(columns, pd.Series(QUANTITIES).sort_values())


def test_names_that_itertuples_lost_are_not_guessed():
    with pytest.raises(ValueError, match=r"\['_2'\].* Pass the frame itself"):
        regressor().predict(list(FRAME.rename(columns={"b": "b (cm)"}).itertuples()))


@pytest.mark.parametrize("columns", [["a"], ["a", "b", "c"]])
@pytest.mark.parametrize(
    "row",
    [
        MIXED.iloc[0],
        dict(MIXED.iloc[0]),
        next(MIXED.itertuples()),
        MIXED.to_records(index=False)[0],
    ],
    ids=["series", "dict", "named tuple", "record"],
)
def test_a_single_named_row_is_never_read_by_position(row, columns):
    model = fitted(regressor(shape=None), FRAME[columns])
    with pytest.raises(ValueError, match=r"single example.* \[x\]"):
        model.predict(row)
    assert np.array_equal(model.predict([row]), model.predict(FRAME[:1]))

    neuron = SigmoidNeuron()
    neuron.fit(FRAME[columns], IDS % 2, epochs=2)
    assert np.array_equal(np.ravel(neuron.predict(row)), neuron.predict(FRAME[:1]))


def test_windows_of_a_series_are_taken_by_position():
    for index in None, pd.date_range("2020", periods=24):
        series = pd.Series(QUANTITIES, index)
        windows = [series.iloc[i : i + 3] for i in range(20)]
        model = fitted(regressor(), windows, QUANTITIES[3:23])
        assert model.columns is None
        assert np.array_equal(model.predict(windows), model.predict(np.array(windows)))


def test_windows_of_a_frame_are_matched_by_name():
    def windows(frame):
        return [frame[i : i + 4] for i in range(20)]

    model = network(layers.Flatten(), layers.Dense(1), shape=None)
    fitted(model, windows(FRAME), QUANTITIES[4:])
    assert np.array_equal(model.predict(windows(MIXED)), model.predict(windows(X)))


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("make", [pd.DataFrame, polars.DataFrame, pa.table])
def test_a_wide_frame_of_many_types_is_matched_by_name(make, rows):
    x = np.random.default_rng(0).integers(0, 100, (rows, 500))
    types = ["u1", "i8", "u8", "f4", "f8"]
    columns = {f"c{i}": x[:, i].astype(types[i % 5]) for i in range(500)}
    model = Model([Input((500,)), layers.Rescaling(pd.Series(1, list(columns)))])
    assert np.array_equal(model.predict(make(dict(reversed(columns.items())))), x)
    with pytest.raises(ValueError, match=r"lacks the columns \['c1', .*\.\.\.\]") as error:
        model.predict(make({"c0": x[:, 0]}))
    assert len(str(error.value)) < 400
