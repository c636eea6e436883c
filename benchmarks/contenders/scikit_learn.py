"""scikit-learn's MLP, with its weight penalty, momentum and early stop turned off."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.workloads import EPSILON, LEARNING_RATES, initial_weights

warnings.simplefilter("ignore", ConvergenceWarning)


class Runner:
    def __init__(self, workload, x, y):
        self.model = MLPClassifier(
            workload.units[:-1],
            {"sigmoid": "logistic", "relu": "relu"}[workload.activation],
            solver=workload.optimizer,
            learning_rate_init=LEARNING_RATES[workload.optimizer],
            batch_size=workload.batch,
            epsilon=EPSILON,
            alpha=0,
            momentum=0,
            nesterovs_momentum=False,
            n_iter_no_change=np.inf,
        )
        # Weights can only be replaced once they exist.
        self.model.partial_fit(x[: workload.batch], y[: workload.batch], classes=np.unique(y))
        weights = initial_weights(workload)
        if workload.units[-1] == 2:  # it uses one sigmoid unit where the others use a softmax of 2
            weights[-2:] = [np.diff(array) for array in weights[-2:]]
        self.model.coefs_, self.model.intercepts_ = weights[::2], weights[1::2]
        self.model.warm_start = True
        self.x, self.y = x, y

    def fit(self, epochs, shuffle=True):
        return self.model.set_params(max_iter=epochs, shuffle=shuffle).fit(self.x, self.y).loss_

    def predict(self, x):
        return self.model.predict_proba(x)
