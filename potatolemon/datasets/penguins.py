"""Three species of penguin: a table as real ones come, with text, gaps and mixed units.

`load_data` gives the tidy part. For all of it, hand `CSV_PATH` to `pandas.read_csv`; a missing
value is written `NA`.

By K. Gorman, T. Williams and W. Fraser, with Palmer Station Antarctica LTER, under CC0.
"""

import numpy as np

from potatolemon.datasets.bundled import FILES, Pair, hold_out

CSV_PATH = FILES / "penguins.csv"
FEATURE_NAMES = ("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g")


def load_data() -> tuple[Pair, Pair]:
    """Give `(x, y), (x_test, y_test)`: 275 penguins to train on and 67 to test on.

    The columns of `x` are `FEATURE_NAMES`, unscaled; the two birds that were not measured are
    left out. Labels are the species' names.
    """
    table = np.loadtxt(CSV_PATH, delimiter=",", skiprows=1, dtype=str)
    species, measurements = table[:, 0], table[:, 2:6]
    complete = (measurements != "NA").all(axis=1)
    return hold_out(measurements[complete].astype(np.float64), species[complete])
