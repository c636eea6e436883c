"""The estimators refuse what `Model.fit` refuses, in the same words."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from small_models import IDS, NAMES, QUANTITIES, X

pytest.importorskip("sklearn")

from potatolemon.estimators import NetworkClassifier, NetworkRegressor

FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
Y = pd.Series(IDS)
GAP = np.arange(24) == 5
both = pytest.mark.parametrize("make", [NetworkClassifier, NetworkRegressor])

BAD = {
    "x sorted": ((FRAME.sort_values("a"), Y), "and y have the same index in different orders"),
    "weights sorted": ((FRAME, IDS, Y.sort_values()), "and sample_weight have the same index"),
    "NaT in y": ((FRAME, pd.to_timedelta(Y.mask(GAP))), "missing.* row 5"),
    "durations in y": ((FRAME, pd.to_timedelta(Y)), "must hold numbers|must be text or numbers"),
    "masked y": ((FRAME, np.ma.array(IDS, mask=GAP)), "missing.* row 5"),
    "null in y": (
        (FRAME, pa.chunked_array([pa.array(IDS, mask=GAP).dictionary_encode()])),
        "missing.* row 5",
    ),
    "masked x": ((np.ma.array(X, mask=np.c_[GAP, GAP, GAP]), Y), "missing.* row 5"),
    "masked rows": ((list(np.ma.array(X, mask=np.c_[GAP, GAP, GAP])), Y), "missing.* row 5"),
    "masked weights": ((FRAME, Y, np.ma.array(IDS, mask=GAP)), "sample_weight has a missing"),
    "negative weights": ((FRAME, Y, -Y), "negative in row 1"),
    "a word in x": ((FRAME.assign(b=FRAME["b"].mask(GAP, "x")), Y), "'x' in row 5, column 'b'"),
    "array of dates": ((X.astype(int).astype("M8[D]"), Y), "must hold numbers"),
}


@both
@pytest.mark.parametrize(("data", "message"), BAD.values(), ids=BAD)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_bad_data_is_refused_and_changes_nothing(make, data, message):
    estimator = make(4, epochs=1).fit(FRAME, Y)
    before = estimator.predict(FRAME)
    for call in estimator.fit, estimator.score:
        with pytest.raises(ValueError, match=message):
            call(*data)
    assert np.array_equal(estimator.predict(FRAME), before)
    assert estimator.feature_names_in_.tolist() == ["a", "b", "c"]


@both
def test_a_target_left_among_the_features_is_refused(make):
    with pytest.raises(ValueError, match="'b', which is y itself"):
        make().fit(FRAME, FRAME["b"])


def test_labels_that_differ_only_in_spaces_are_refused():
    spaced = np.where(GAP, "cat ", NAMES)
    estimator = NetworkClassifier(4, epochs=1).fit(X, NAMES)
    for call in estimator.fit, estimator.score:
        with pytest.raises(ValueError, match="differ only in spaces"):
            call(X, spaced)
    assert estimator.score(X, ["dog"] * 24) == 0  # as in a fold that alone has a rare class


@both
def test_named_rows_are_matched_by_name(make):
    mixed = FRAME[["c", "a", "b"]]
    estimator = make(4, epochs=1).fit(FRAME.to_dict("records"), Y)
    rows = [row for _, row in mixed.iterrows()]
    for x in rows, mixed.to_dict("list"), mixed.to_records(), list(mixed.itertuples()):
        assert np.array_equal(estimator.predict(x), estimator.predict(FRAME))
        assert estimator.score(x, Y) == estimator.score(FRAME, Y)
    with pytest.raises(ValueError, match="same order"):  # scikit-learn's rule for frames
        estimator.predict(mixed)
    numbered = pd.DataFrame(X)
    estimator.fit(numbered, Y)
    assert np.array_equal(estimator.predict(numbered[[2, 0, 1]]), estimator.predict(X))


def test_several_quantities_are_scored_by_name():
    estimator = NetworkRegressor(4, epochs=1).fit(X, FRAME)
    assert estimator.score(X, FRAME[["c", "a", "b"]]) == estimator.score(X, X)


def test_times_are_refused_unless_they_are_standardized():
    times, estimator = 1.7e9 + np.arange(24), NetworkRegressor(standardize=False)
    for x, y in (times[:, None], QUANTITIES), (X, times):
        with pytest.raises(ValueError, match=r"varies too little.* standardize=True"):
            estimator.fit(x, y)
