"""A search on two worker processes, from a `__main__` that they cannot import, as in a notebook."""

import json
import os
import subprocess
import sys

import pytest

pytest.importorskip("sklearn")
pytest.importorskip("distributed")

NOTEBOOK = """
import json, os
import joblib
import numpy as np
from dask.distributed import Client, LocalCluster
from sklearn.datasets import load_diabetes, load_wine
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from potatolemon import Activation, activations
from potatolemon.support import parallel
from potatolemon.estimators import NetworkClassifier, NetworkRegressor

def bent(z):
    return z + np.sin(z) / 2

@activations.register
def squareplus(z):
    return (z + np.sqrt(z * z + 4)) / 2

class Wave(Activation):
    def __init__(self, pace=1.0):
        self.pace = pace
    def forward(self, z):
        return np.sin(self.pace * z)
    def derivative(self, z, a):
        return self.pace * np.cos(self.pace * z)

def observe(estimator, x, y):
    with parallel.team() as team:
        return {"score": estimator.score(x, y), "process": os.getpid(), "threads": team.helpers + 1}

def search(estimator, grid, data):
    options = {"scoring": observe, "refit": False, "cv": 3, "error_score": "raise"}
    results = GridSearchCV(estimator, grid, **options).fit(*data).cv_results_
    return {
        name: [float(v) for i in range(3) for v in results[f"split{i}_test_{name}"]]
        for name in ("score", "process", "threads")
    }

def compare(*arguments):
    with joblib.parallel_config(backend="dask", n_jobs=-1):
        remote = search(*arguments)
    return {"remote": remote, "local": search(*arguments)}

settings = {"hidden_layer_sizes": (8, 8), "epochs": 3, "dropout": 0.1, "random_state": 0}
choices = ["relu", bent, Wave(0.5), "squareplus", "wave", ["squareplus", bent]]
regressor, diabetes = NetworkRegressor(**settings), load_diabetes(return_X_y=True)
cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
with cluster, Client(cluster):
    runs = {
        "classifier": compare(
            NetworkClassifier(**settings), {"activation": choices}, load_wine(return_X_y=True)
        ),
        "regressor": compare(regressor, {"activation": choices}, diabetes),
    }

    @activations.register
    def squareplus(z):
        return (z + np.sqrt(z * z + 1)) / 2

    runs["redefined"] = compare(regressor, {"activation": ["squareplus"]}, diabetes)
    runs["cloned on the worker"] = compare(
        TransformedTargetRegressor(regressor), {"regressor__activation": ["squareplus"]}, diabetes
    )
print(json.dumps(runs))
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    # Without inherited limits, only the cluster itself can hold the workers to one thread.
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    run = subprocess.run(
        [sys.executable, "-c", NOTEBOOK],
        env=environment | {"DASK_TEMPORARY_DIRECTORY": str(folder)},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize("name", ["classifier", "regressor", "redefined", "cloned on the worker"])
def test_the_scores_are_those_of_one_process(runs, name):
    assert runs[name]["remote"]["score"] == runs[name]["local"]["score"]


def test_every_activation_gives_its_own_scores(runs):
    scores = runs["regressor"]["remote"]["score"] + runs["redefined"]["remote"]["score"]
    assert len(set(scores)) == len(scores)


def test_both_workers_took_part_with_one_thread_each(runs):
    def seen(where, what):
        return {value for run in runs.values() for value in run[where][what]}

    assert len(seen("remote", "process") - seen("local", "process")) == 2
    assert seen("remote", "threads") == {1}
