"""Three species of iris, four measurements a flower: the classic small table.

By R. A. Fisher, from the UCI Machine Learning Repository, under CC BY 4.0.
"""

import numpy as np

from potatolemon.datasets.bundled import FILES, Pair, hold_out

FEATURE_NAMES = ("sepal_length_cm", "sepal_width_cm", "petal_length_cm", "petal_width_cm")
CLASS_NAMES = ("setosa", "versicolor", "virginica")


def load_data() -> tuple[Pair, Pair]:
    """Give `(x, y), (x_test, y_test)`: 120 flowers to train on and 30 to test on.

    The columns of `x` are `FEATURE_NAMES`. Labels are 0 to 2, positions in `CLASS_NAMES`.
    """
    table = np.loadtxt(FILES / "iris.csv", delimiter=",")
    return hold_out(table[:, :-1], table[:, -1].astype(np.int64))
