"""Raw tables into a model."""

import datetime
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

from potatolemon import Input, Model, callbacks, datasets, layers, models, optimizers
from potatolemon.estimators import NetworkClassifier, NetworkRegressor
from potatolemon.layers import TableVectorization

PENGUINS = pd.read_csv(datasets.penguins.CSV_PATH)
DAYS = pd.to_timedelta(np.random.default_rng(0).integers(0, 1000, len(PENGUINS)), "D")
X = PENGUINS.drop(columns="species").assign(seen=pd.Timestamp("2007-11-01") + DAYS)
X = X.assign(seen=X["seen"].mask(X.index == 7), ringed=X.index % 3 == 0)
Y = PENGUINS["species"]
CSV = X.to_csv(index=False, na_rep="NA")


def adapted(data=X, *args, **options):
    layer = TableVectorization(*args, **options)
    layer.adapt(data)
    return layer


def network(table=None, **options):
    model = Model(
        [
            adapted() if table is None else table,
            layers.Dense(8, "relu"),
            layers.Dense(3, "softmax"),
        ],
        seed=0,
    )
    model.compile(
        optimizers.Adam(0.02), "categorical_crossentropy", metrics=["accuracy"], **options
    )
    return model


@pytest.fixture(scope="module")
def trained():
    model = network()
    model.fit(X, Y, epochs=10, verbose=0)
    return model


def test_it_says_what_it_decided():
    table, lines = adapted(), []
    kinds = {"island": "category", "sex": "category", "ringed": "category", "seen": "date"}
    assert table.kinds == dict.fromkeys(X, "number") | kinds
    table.summary(print_fn=lines.append)
    assert " ".join(lines[1].split()) == "island category 3 Biscoe, Dream, Torgersen"
    assert "mean 43.92, deviation 5.452; has gaps" in lines[2]
    with pytest.raises(TypeError):
        table.kinds["year"] = "drop"


def test_the_numbers_are_scikit_learns():
    pytest.importorskip("sklearn")
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = adapted()
    got = pd.DataFrame(table(X), columns=table.columns)
    mass = StandardScaler().fit_transform(X[["body_mass_g"]])[:, 0]
    np.testing.assert_allclose(got["body_mass_g"], np.nan_to_num(mass), atol=1e-6)
    assert (got["body_mass_g is missing"] == np.isnan(mass)).all()
    sexes = OneHotEncoder().fit_transform(X[["sex"]]).toarray()
    assert (got[["sex=female", "sex=male", "sex is missing"]] == sexes).all().all()
    assert (got["ringed=True"] == X["ringed"]).all()


def test_dates_become_a_time_and_the_cycles_that_they_go_round():
    hours = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=24 * 14, freq="h")})
    table = adapted(hours)
    assert table.columns == ["t", "t week sin", "t week cos", "t day sin", "t day cos"]
    got = table(hours)
    np.testing.assert_allclose(got[:, 3], np.sin(hours["t"].dt.hour * np.pi / 12), atol=1e-6)
    np.testing.assert_allclose(got[:168, 1:], got[168:, 1:], atol=1e-6)
    np.testing.assert_allclose([got[:, 0].mean(), got[:, 0].std()], [0, 1], atol=1e-6)
    assert "seen year sin" in adapted().columns
    assert "seen day sin" not in adapted().columns


def test_one_moment_is_the_same_in_every_zone_and_never_mixed_with_local_times():
    naive = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=48, freq="h")})
    tokyo = naive.assign(t=naive["t"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    table = adapted(tokyo)
    for same in pl.from_pandas(tokyo), pa.table(tokyo), tokyo.to_dict("records"), tokyo.astype(str):
        np.testing.assert_allclose(table(same), adapted(naive)(naive), atol=1e-6)
    with pytest.raises(ValueError, match=r"row 0, column 't'.* have a time zone"):
        table(naive)


def test_durations_and_times_of_day_are_seconds():
    seconds = [60, 7200, None, 90]
    times = [s and datetime.time(s // 3600, s // 60 % 60, s % 60) for s in seconds]
    expected = adapted({"t": seconds})({"t": seconds})
    for column in pd.to_timedelta(seconds, "s"), pa.array(times), pl.Series(times), times:
        np.testing.assert_allclose(adapted({"t": column})({"t": column}), expected)


FORMS = {
    "polars": lambda: pl.from_pandas(X),
    "arrow": lambda: pa.table(X),
    "arrow dictionaries": lambda: pa.table(X.astype({"sex": "category"})),
    "polars categories": lambda: pl.from_pandas(X.astype({"sex": "category"})),
    "categories": lambda: X.astype({"sex": "category", "island": "category"}),
    "nullable": X.convert_dtypes,
    "pyarrow dtypes": lambda: X.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda: X.astype(object),
    "dicts": lambda: X.to_dict("records"),
    "json": lambda: json.loads(X.to_json(orient="records", date_format="iso")),
    "lists": lambda: X.to_dict("list"),
    "series": lambda: dict(X.items()),
    "tuples": lambda: list(X.itertuples()),
    "rows": lambda: [row for _, row in X.iterrows()],
    "records": lambda: X.to_records(index=False),
    "csv": lambda: pd.read_csv(io.StringIO(CSV)),
    "csv as text": lambda: pd.read_csv(io.StringIO(CSV), dtype=str),
    "csv by polars": lambda: pl.read_csv(CSV.encode()),
    "csv by arrow": lambda: pyarrow.csv.read_csv(io.BytesIO(CSV.encode())),
    "spaces": lambda: pd.read_csv(io.StringIO(X.to_csv(index=False).replace("male", "male "))),
    "capitals": lambda: pd.read_csv(io.StringIO(CSV.replace("True", "TRUE")), dtype=str),
    "empty column": lambda: X.assign(**{"Unnamed: 9": np.nan}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_a_table_gives_the_same_numbers(form):
    np.testing.assert_allclose(adapted(form())(form()), adapted()(X), atol=1e-6)
    np.testing.assert_allclose(adapted()(form()), adapted()(X), atol=1e-6)


def with_cell(column, value, row=11):
    cells = X[column].astype(object)
    cells[row] = value
    return X.assign(**{column: cells})


@pytest.mark.parametrize("cell", ["3,750", "about 39", "3750 g", "heavy", "1_0", "inf", np.inf])
@pytest.mark.parametrize("convert", [lambda x: x, lambda x: x.astype({"body_mass_g": "category"})])
def test_one_bad_cell_among_numbers_is_named(cell, convert):
    dirty = convert(with_cell("body_mass_g", cell))
    for call in adapted, adapted():
        if convert(X) is not X and not isinstance(cell, str) and call is adapted:
            continue  # numbers that were declared categories
        with pytest.raises(ValueError, match=f"{cell}'? in row 11, column 'body_mass_g'"):
            call(dirty)


@pytest.mark.parametrize(
    "form",
    ["{:,}", "${}", "{} €", "USD {}", "R$ {}", "{}%", "{} g", "{}kg", "({})", "{},5", "−{}", "0{}"],
)
@pytest.mark.parametrize("distinct", [3, 200])
def test_a_whole_column_of_dressed_up_numbers_never_becomes_categories(form, distinct):
    with pytest.raises(ValueError, match=r"row 0, column 'a'.* taken as numbers"):
        adapted({"a": [form.format(3000 + i % distinct) for i in range(400)]})


def test_numbers_among_many_words_for_a_gap_do_not_either():
    with pytest.raises(ValueError, match="'unknown' in row 0"):
        adapted({"a": ["unknown"] * 90 + list("123")})


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%Y-%m", "%b %Y"],
)
def test_dates_that_need_a_format_are_not_guessed(form):
    with pytest.raises(ValueError, match=r"row 0, column 'seen'.* pd.to_datetime"):
        adapted(X.assign(seen=X["seen"].dt.strftime(form)))


@pytest.mark.parametrize(
    "names",
    [
        ["1st", "2nd", "3rd"],
        ["18-25", "26-64", "65+"],
        ["Q1", "Q2", "store_12", "Zone 3"],
        ["May", "June", "Mars"],
        ["NA", "EU", "None", "null"],
        ["4WD", "FWD", "RWD"],
    ],
)
def test_names_with_digits_are_categories(names):
    assert adapted({"a": names * 5}).columns == [f"a={name}" for name in sorted(names)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X.assign(id=[f"bird {i}" for i in X.index]), "'id'.* drop it.* TextVectorization"),
        (with_cell("island", "dream"), "'dream' in row 11, column 'island'.* has 'Dream'"),
        (with_cell("island", "Dream."), "in row 11, column 'island'.* has 'Dream'"),
        (with_cell("island", "Dream\u200b"), "in row 11, column 'island'.* has 'Dream'"),
        (with_cell("island", ["Dream"]), "'island' of data must hold one value"),
        (with_cell("seen", "soon"), "'soon' in row 11, column 'seen'"),
        (pd.read_csv(io.StringIO(X.to_csv())), "'Unnamed: 0' of data has no heading"),
        (pl.read_csv(X.to_csv().encode()), "has no heading"),
        (X[["sex", "sex"]], "two columns named 'sex'"),
        (X[:0], "no rows"),
        ({"a": [None, None]}, "Every column"),
        ({"a": [1, 2], "b": [1]}, "differ in length"),
        ([{"a": 1, "b": 2}, {"a": 1}], "Row 1 of data lacks 'b'"),
        ({"a": Y, "b": Y[::-1]}, "different orders"),
        (X.to_numpy(), "must have named columns"),
    ],
)
def test_what_it_cannot_decide_is_an_error(data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        adapted(data)


@pytest.mark.parametrize(
    "cell",
    [
        *["Draem", "rDeam", "Drem", "Drea", "Dreeam", "Dreams", "Dresm", "Dréam", "Dream\nor not"],
        *["<b>Dream</b>&nbsp;", "**Dream**", '"Dream"', "\x1b[32mDream\x1b[0m", "Dream<br/>"],
    ],
)
def test_a_lone_typo_or_piece_of_markup_never_becomes_a_category(cell):
    x = with_cell("island", cell)
    with pytest.raises(ValueError, match=r"in row 11, column 'island'.* has 'Dream'"):
        adapted(x)
    assert f"island={cell}" in adapted(x, {"island": "category"}).columns


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        ("Type A", "Type B"),
        ("FuseA", "FuseP"),
        ("store_12", "store_13"),
        ("Level II", "Level III"),
        ("male", "female"),
        ("typical", "atypical"),
        ("Zambia", "Gambia"),
        ("Iran", "Iraq"),
        ("Austria", "Australia"),
        ("Mr", "Mrs"),
        ("A", "A*"),
        ("<low", "low>"),
        ("東京都港区", "東京都北区"),
    ],
)
def test_real_neighbours_stay_apart_however_rare(common, rare):
    assert len(adapted({"a": [common] * 50 + [rare]}).columns) == 2


@pytest.mark.parametrize("slip", ["adelie", "Adeile", "<b>Adelie</b>"])
def test_a_lone_slip_among_the_labels_never_becomes_a_class(slip):
    y = Y.where(Y.index != 11, slip)
    model = Model([adapted(), layers.Dense(y.nunique(), "softmax")])
    model.compile("adam", "categorical_crossentropy")
    for learner in model, NetworkClassifier(epochs=1):
        with pytest.raises(ValueError, match=r"in row 11, .* elsewhere 'Adelie'"):
            learner.fit(X, y)
    model.classes = sorted(set(y))
    model.fit(X, y, verbose=0)
    assert slip in model.classes


@pytest.mark.parametrize("y", [["q"] * 50 + ["Q"], ["Rose"] * 30 + ["rose"] * 21])
def test_letters_and_common_labels_may_differ_only_in_case(y):
    assert len(NetworkClassifier(epochs=1).fit(np.eye(51), y).classes_) == 2


def test_names_one_letter_apart_are_meant_if_both_are_common():
    assert len(adapted({"a": ["Ireland"] * 50 + ["Iceland"] * 6}).columns) == 2


@pytest.mark.parametrize("code", [-99, -999, -9999, 99999])
def test_a_code_for_a_gap_is_named_in_adapt_and_afterwards(code):
    x = with_cell("body_mass_g", code)
    for read in adapted, adapted():
        with pytest.raises(ValueError, match=r"row 11, column 'body_mass_g'.* na_values="):
            read(x)
    assert np.isfinite(adapted(X, {"body_mass_g": "number"})(x)).all()


@pytest.mark.parametrize(("low", "high", "nines"), [(5, 500, 999), (-40, 40, -99), (18, 90, 99)])
def test_nines_among_their_like_are_numbers(low, high, nines):
    values = np.append(np.linspace(low, high, 20), nines)
    standardized = (values - values.mean()) / values.std()
    np.testing.assert_allclose(adapted({"a": values})({"a": values})[:, 0], standardized, 1e-5)


def test_a_row_of_totals_is_named():
    x = pd.concat([X, X[["body_mass_g"]].sum().to_frame().T], ignore_index=True)
    with pytest.raises(ValueError, match=r"row 344, column 'body_mass_g'.* totals"):
        adapted(x)
    assert adapted({"a": [0, 1, 1, 0, 2] + [0] * 20}).kinds == {"a": "number"}


def test_an_estimator_names_the_slips_in_a_frame_of_nothing_but_numbers():
    x = X[["bill_length_mm", "body_mass_g"]].dropna().reset_index(drop=True)
    y, coded = x.pop("bill_length_mm"), x.copy()
    coded.loc[11, "body_mass_g"] = -999
    network = NetworkRegressor(epochs=1).fit(x, y)
    for use in network.predict, lambda frame: network.fit(frame, y):
        with pytest.raises(ValueError, match=r"row 11, column 'body_mass_g'.* na_values="):
            use(coded)
    with pytest.raises(ValueError, match="totals"):
        network.fit(pd.concat([x, x.sum().to_frame().T], ignore_index=True), [*y, y.sum()])
    assert np.isfinite(network.fit(coded.to_numpy(), y).predict(coded.to_numpy())).all()


def test_an_estimator_takes_a_dark_pixel_that_is_once_99():
    x = pd.DataFrame({"edge": [0] * 19 + [99], "middle": range(20)})
    assert len(NetworkClassifier(epochs=1).fit(x, [0, 1] * 10).predict(x)) == 20


def test_a_spreadsheets_serial_dates_are_named_and_the_advice_mends_them():
    days = np.arange(39_400, 40_100, 7)
    with pytest.raises(ValueError, match=r"column 'a'.* unit='D', origin='1899-12-30'"):
        adapted({"a": days})
    dates = pd.to_datetime(days, unit="D", origin="1899-12-30")
    assert dates[0] == pd.Timestamp("2007-11-14")
    assert adapted({"a": dates}).kinds == {"a": "date"}
    assert adapted({"a": days}, {"a": "number"}).kinds == {"a": "number"}


def test_the_user_overrules_it():
    x = X.assign(id=[f"bird {i}" for i in X.index], code=["007", "008"] * 172)
    table = adapted(x, {"year": "category", "id": "drop", "code": "category"})
    assert {"year=2008", "code=007"} <= set(table.columns)
    assert np.array_equal(table(x.drop(columns="id").astype({"year": float})), table(x))
    with pytest.raises(ValueError, match="Did you mean 'year'"):
        adapted(X, {"years": "drop"})
    with pytest.raises(ValueError, match="Did you mean 'category'"):
        TableVectorization({"year": "categorical"})


def test_new_categories():
    with pytest.raises(ValueError, match=r"row 11.* nearest is 'Dream'.* new_categories='ignore'"):
        adapted()(with_cell("island", "dream"))
    assert not adapted(new_categories="ignore")(with_cell("island", "dream"))[11, :3].any()
    warning = adapted(new_categories="warn")
    with pytest.warns(UserWarning, match="'Anvers' in row 11"):
        assert not warning(with_cell("island", "Anvers"))[11, :3].any()
    with pytest.raises(ValueError, match="nearest is 'Dream'"):
        warning(with_cell("island", "dream"))


def test_gaps_that_adapt_never_saw_and_constants_add_nothing():
    table = adapted({"a": [1, 3], "b": ["u", "v"], "c": [0.1 + 0.2, 0.3]})
    assert table({"a": None, "b": None, "c": 5}).tolist() == [[0, 0, 0, 0]]


def test_large_numbers_keep_their_small_differences():
    data = {"t": 1.7e9 + np.arange(5)}
    np.testing.assert_allclose(adapted(data)(data)[:, 0], np.arange(-2, 3) / 2**0.5, rtol=1e-6)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("categories", [2, 200])  # spelt out once, or for each batch
def test_a_model_trains_as_it_would_on_the_numbers(jit, categories):
    if jit:
        pytest.importorskip("llvmlite")
    x = X.assign(nest=[f"n{i % categories}" for i in X.index])
    table = adapted(x)
    raw, plain = network(table, jit_compile=jit), network(Input(table.input_shape), jit_compile=jit)
    for model, data in (raw, x), (plain, table(x)):
        model.fit(data, Y, epochs=3, validation_data=(data[:50], Y[:50]), verbose=0)
    assert raw.history.history == plain.history.history
    assert np.array_equal(raw.predict(x), plain.predict(table(x)))


def test_a_new_process_predicts_from_one_dict(trained, tmp_path):
    trained.save(tmp_path / "penguins.model")
    bird = X.iloc[200].to_dict() | {"seen": "2009-01-01", "sex": None, "note": "unused"}
    code = (
        "import json, sys; from potatolemon.models import load_model; "
        "print(*load_model(sys.argv[1]).predict_classes(json.loads(sys.argv[2])), "
        "'pandas' in sys.modules)"
    )
    command = [sys.executable, "-c", code, tmp_path / "penguins.model", json.dumps(bird)]
    assert subprocess.check_output(command, text=True).split() == ["Gentoo", "False"]


def test_every_way_into_a_model_takes_the_raw_table(trained):
    expected = trained.predict(X)
    assert trained.evaluate(X, Y, verbose=0)[1] > 0.97
    for one in X.iloc[3], X.iloc[3].to_dict(), X[3:4][X.columns[::-1]]:
        np.testing.assert_allclose(trained.predict(one), expected[3:4], rtol=1e-5)
    np.testing.assert_allclose(trained(X), expected)
    watch = callbacks.Callback()
    watch.on_predict_batch_end = lambda *_: None
    np.testing.assert_allclose(trained.predict(X, callbacks=[watch]), expected, rtol=1e-4)
    assert np.array_equal(pickle.loads(pickle.dumps(trained)).predict(X), expected)
    assert np.array_equal(trained.up_to(0).predict(X), trained.layers[0](X))
    assert trained.row_losses(X, Y).shape == (len(X),)
    assert not network().diagnose(X, Y).findings
    network().train_on_batch(X, Y)
    network().fit([(X[::2], Y[::2]), (X[1::2], Y[1::2])], verbose=0)
    with pytest.raises(TypeError, match="named columns"):
        trained.predict(trained.layers[0](X))  # it would be standardized twice


def test_the_checks_of_fit_still_hold():
    with pytest.raises(ValueError, match="'species', which is y itself"):
        network(adapted(PENGUINS)).fit(PENGUINS, Y)
    with pytest.raises(ValueError, match=r"\['extra'\], which the model has no place for"):
        network().fit(X.assign(extra=1), Y)
    with pytest.raises(ValueError, match="different orders"):
        network().fit(X[::-1], Y)
    with pytest.raises(ValueError, match=r"lacks the columns \['sex'\]"):
        network().predict(X.drop(columns="sex"))
    with pytest.raises(ValueError, match="Call its adapt"):
        network(TableVectorization()).fit(X, Y)
    network(adapted(PENGUINS, {"species": "drop"})).fit(PENGUINS, Y, verbose=0)


@pytest.mark.parametrize("columns", [["island"], ["seen"], ["body_mass_g"]])
def test_errors_about_text_dates_and_gaps_point_to_it(columns):
    with pytest.raises(ValueError, match="TableVectorization"):
        network(layers.Dense(2)).fit(X[columns][8:], Y[8:])


def test_weights_bring_their_preparation(trained, tmp_path):
    for save in trained.save, trained.save_weights:
        save(tmp_path / "file")
        for table in TableVectorization(), adapted(X.assign(year=X["year"] * 2)):
            model = network(table)
            model.load_weights(tmp_path / "file")
            assert np.array_equal(model.predict(X), trained.predict(X))


def test_a_trained_models_preparation_stays_but_a_clones_may_change(trained, tmp_path):
    other = X.assign(year=X["year"] * 2)
    trained.save(tmp_path / "file")
    for model in trained, models.load_model(tmp_path / "file"):
        model.layers[0].adapt(X)  # as when a notebook's cell is run again
        with pytest.raises(ValueError, match="has been trained"):
            model.layers[0].adapt(other)
    clone = models.clone_model(trained)
    assert np.array_equal(clone.layers[0](X), trained.layers[0](X))
    clone.layers[0].adapt(other)
    np.testing.assert_allclose(clone.layers[0](other), trained.layers[0](X), atol=1e-5)
    with pytest.raises(ValueError, match="its model was made for"):
        clone.layers[0].adapt(X.dropna())


def test_it_may_be_adapted_after_its_chain_is_made(trained):
    model = network(TableVectorization())
    model.layers[0].adapt(X)
    model.fit(X, Y, epochs=10, verbose=0)
    assert np.array_equal(model.predict(X), trained.predict(X))


def test_it_never_passes_numbers_through_unprepared():
    table = adapted({"a": [1, 2]})
    for front in layers.Dense(1), Input((1,)):
        with pytest.raises(ValueError, match="must come first"):
            Model([front, table])
    x = Input((1,))
    for output in table(layers.Dense(1)(x)), table(x) + x:
        with pytest.raises(ValueError, match="an input of the model to itself"):
            Model(x, output).predict([[1.0]])
    with pytest.raises(ValueError, match="cannot take raw data"):
        layers.Dense(1)(Input(dtype="table"))


def test_an_export_starts_after_it_and_says_so(trained, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    with pytest.warns(UserWarning, match="starts after TableVectorization") as caught:
        trained.export(tmp_path / "model.onnx")
    assert caught[0].filename == __file__
    session, table = runtime.InferenceSession(tmp_path / "model.onnx"), trained.layers[0]
    np.testing.assert_allclose(session.run(None, {"input": table(X)})[0], trained(X), atol=1e-6)
    metadata = session.get_modelmeta().custom_metadata_map
    assert "starts after" in metadata["note"]
    assert json.loads(metadata["columns"]) == table.columns
    island, bill, *_ = json.loads(metadata["preparation"])["learned"]
    assert island["categories"] == ["Biscoe", "Dream", "Torgersen"]
    assert bill["mean"] == pytest.approx(X["bill_length_mm"].mean())
