"""With a batch callback, keeping score takes work in proportion to the rows."""

import copy
import json
import pickle

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from potatolemon import Input, Model, callbacks, layers, metrics, optimizers

X = np.random.default_rng(0).normal(size=(40, 2))
Y = np.arange(40) % 2


def batch_logs(listed):
    """Return the logs of each batch, unread, and the outputs of a model that does not change."""
    kept = []

    class Keep(callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            kept.append(logs)

    model = Model([Input((2,)), layers.Dense(1, "sigmoid")], seed=0, dtype="float64")
    model.compile(optimizers.SGD(0), "binary_crossentropy", metrics=listed)
    model.fit(X, Y, 4, shuffle=False, callbacks=[Keep()], verbose=0)
    return kept, model.predict(X)


def test_the_tallies_of_r2_merge_in_constant_space():
    metric, sizes = metrics.R2Score(), set()
    for rows in range(0, 40, 2):
        metric.update_state(X[rows : rows + 2] + 1e8, X[rows : rows + 2] / 2 + 1e8)
        sizes.add(len(pickle.dumps(metric)))
    assert len(sizes) == 1
    assert metric.result() == pytest.approx(r2_score(X, X / 2), rel=1e-6)


def test_a_function_is_called_only_for_logs_that_are_read():
    calls = []

    def rows(y, a):
        calls.append(len(y))
        return len(y)

    logs, _ = batch_logs([rows])
    assert calls == [40]
    assert (logs[2]["rows"], logs[2]["rows"], calls) == (12, 12, [40, 12])


def test_logs_hold_the_scores_up_to_their_own_batch():
    kept, a = batch_logs(["auc", "r2_score"])
    for logs, end in zip(kept, range(4, 41, 4), strict=True):
        assert logs["auc"] == pytest.approx(roc_auc_score(Y[:end], a[:end]))
        assert logs["r2_score"] == pytest.approx(r2_score(Y[:end], a[:end]))


@pytest.mark.parametrize(
    "read",
    [
        dict,
        repr,
        json.dumps,
        copy.copy,
        copy.deepcopy,
        lambda logs: logs.copy(),
        lambda logs: {**logs},
        lambda logs: logs | {},
        lambda logs: {} | logs,
        lambda logs: logs.get("auc"),
        lambda logs: logs.pop("auc"),
        lambda logs: logs.popitem(),
        lambda logs: logs.setdefault("auc"),
        lambda logs: list(logs.items()),
        lambda logs: list(logs.values()),
        lambda logs: "{auc:.3f}".format(**logs),
        lambda logs: pickle.loads(pickle.dumps(logs)),
        lambda logs: logs,
    ],
)
def test_logs_behave_as_a_dict(read):
    logs, twin = (batch_logs(["auc"])[0][3] for _ in range(2))
    assert isinstance(logs, dict)
    assert read(logs) == read({name: twin[name] for name in ("loss", "auc")})
