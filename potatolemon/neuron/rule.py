"""The perceptron's rule: go through the rows in order, and correct the weights at each mistake.

A NumPy call for each row would be slow, and a row that is right changes nothing. So rows are judged
a block at a time, and the block is judged again after each correction.
"""

import numpy as np

from potatolemon.support.arrays import Array

_BLOCK = 48  # more rows save calls where mistakes are rare, and waste sums where they are common


class PerceptronRule:
    """Learns `weights` whose last entry is the bias: the weight of an input that is always 1."""

    @np.errstate(over="ignore")  # which is reported if it reaches the weights
    def __init__(self, x: Array, y: Array, rate: float) -> None:
        self.x, self.y = x, y[:, 0]
        # What each row adds to the weights if it is wrong: ηx for a yes, and −ηx for a no.
        self.corrections = np.hstack([x, np.ones_like(y)])
        self.corrections *= rate * (2 * y - 1)
        self.largest = max(self.corrections.max(), -self.corrections.min())

    def one_epoch(self, weights: Array) -> None:
        doubt = self._rounding(weights)
        for start in range(0, len(self.x), _BLOCK):
            corrections = self.corrections[start : start + _BLOCK]
            margins = corrections.dot(weights)  # ±ηz, which is above 0 where a row is right
            if margins[margins.argmin()] > doubt:
                continue
            for i, margin in enumerate(margins.data):  # `data` sees the changes made below
                if margin > doubt:
                    continue
                if margin < -doubt or self._is_wrong(start + i, weights):
                    weights += corrections[i]
                    corrections.dot(weights, out=margins)

    def _is_wrong(self, row: int, weights: Array) -> bool:
        return bool((self.x[row].dot(weights[:-1]) + weights[-1] > 0) != self.y[row])

    def _rounding(self, weights: Array) -> float:
        """Bound a margin's error in this epoch. Any nearer to 0, the row's own sum must decide."""
        heaviest = np.abs(weights).max() + len(self.x) * self.largest
        return float(2 * len(weights) ** 2 * np.finfo(float).eps * self.largest * heaviest)
