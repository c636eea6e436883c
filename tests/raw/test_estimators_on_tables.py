"""Raw tables and sparse matrices in scikit-learn."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

pytest.importorskip("sklearn")

from scipy import sparse
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.class_weight import compute_sample_weight

from potatolemon import Model, datasets, layers, models
from potatolemon.estimators import NetworkClassifier, NetworkRegressor

PENGUINS = pd.read_csv(datasets.penguins.CSV_PATH).sample(frac=1, random_state=0)
X, Y = PENGUINS.drop(columns="species"), PENGUINS["species"]


def small(make=NetworkClassifier, **options):
    return make(8, epochs=15, random_state=0, **options)


@pytest.mark.parametrize("x", [X, pl.from_pandas(X), X.to_dict("records")])
def test_a_raw_table_cross_validates(x):
    assert cross_val_score(small(), x, Y, cv=3, error_score="raise").mean() > 0.97


def test_each_fold_learns_from_its_own_rows_alone():
    given = layers.TableVectorization({"year": "category"})
    given.adapt(X)
    folds = cross_validate(small(table=given), X, Y, return_estimator=True, return_indices=True)
    for estimator, rows in zip(folds["estimator"], folds["indices"]["train"]):
        table = estimator.model_.layers[0]
        assert table.kinds["year"] == "category"
        mass = table(X.iloc[rows])[:, table.columns.index("body_mass_g")]
        assert abs(mass.mean()) < 1e-6


def test_what_only_the_test_fold_has():
    estimator = small().fit(X, Y)
    with pytest.warns(UserWarning, match="'Anvers'"):
        assert estimator.score(X.assign(island="Anvers"), Y) > 0.8
    with pytest.raises(ValueError, match="nearest is 'Dream'"):
        estimator.predict(X.assign(island="dream"))
    numbers = X.select_dtypes("number").dropna()
    estimator.fit(numbers, Y[numbers.index])
    gap, mean = numbers.assign(year=np.nan), numbers.assign(year=numbers["year"].mean())
    np.testing.assert_allclose(estimator.predict_proba(gap), estimator.predict_proba(mean))


def test_a_regressors_model_takes_raw_rows(tmp_path):
    known = PENGUINS.dropna(subset="body_mass_g")
    x, y = known.drop(columns="body_mass_g"), known["body_mass_g"]
    estimator = small(NetworkRegressor).fit(x, y)
    assert estimator.score(x, y) > 0.8
    assert (estimator.n_features_in_, list(estimator.feature_names_in_)) == (7, list(x))
    estimator.model_.save(tmp_path / "model")
    row = x.iloc[0].to_dict()
    assert models.load_model(tmp_path / "model").predict(row)[0] == estimator.predict(row)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, sparse.dok_array])
def test_a_sparse_matrix_gives_what_its_dense_form_does(form):
    x = sparse.random_array((60, 200), density=0.1, rng=0).toarray() * 50
    y, scaled = x[:, :100].sum(axis=1) > 250, MaxAbsScaler().fit_transform(x)
    expected = small(standardize=False).fit(scaled, y).predict_proba(scaled)
    np.testing.assert_allclose(small().fit(form(x), y).predict_proba(form(x)), expected, atol=1e-5)
    x[7, 3] = np.nan
    with pytest.raises(ValueError, match=r"missing value.* row 7, column 3"):
        small().fit(form(x), y)


def test_a_sparse_matrix_is_never_dense_all_at_once():
    x = sparse.random_array((5000, 5000), density=0.001, rng=0, format="csr")
    model = Model([layers.Dense(1)], seed=0)
    model.compile("sgd", "mse", jit_compile=False)
    tracemalloc.start()
    try:
        model.fit(x, x.sum(axis=1), verbose=0)
        model.predict(x)
        assert tracemalloc.get_traced_memory()[1] < 5000 * 5000 * 4 / 3
    finally:
        tracemalloc.stop()


def test_balanced_class_weights_are_scikit_learns():
    x, found = np.random.default_rng(0).normal(size=(len(Y), 3)), []
    for options in (
        {"class_weight": "balanced"},
        {"sample_weight": compute_sample_weight("balanced", Y)},
    ):
        model = Model([layers.Dense(3, "softmax")], seed=0)
        model.compile("sgd", "categorical_crossentropy")
        found.append(model.fit(x, Y, epochs=2, verbose=0, **options).history["loss"])
    assert found[0] == pytest.approx(found[1])
    with pytest.raises(ValueError, match="needs all of y at once"):
        model.fit([(x, Y)], class_weight="balanced")
    with pytest.raises(TypeError, match="must be 'balanced' or a dict"):
        model.fit(x, Y, class_weight="auto")
