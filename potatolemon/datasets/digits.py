"""Handwritten digits at 8×8 pixels: real images that train in seconds, with no download.

By E. Alpaydin and C. Kaynak, from the UCI Machine Learning Repository, under CC BY 4.0.
"""

import numpy as np

from potatolemon.datasets.bundled import FILES, Pair, hold_out


def load_data() -> tuple[Pair, Pair]:
    """Give `(x, y), (x_test, y_test)`: 1,442 images to train on and 355 to test on.

    Images are uint8 of shape `(n, 8, 8)`, from 0 (paper) to 16 (ink). Labels are 0 to 9.
    """
    table = np.loadtxt(FILES / "digits.csv.gz", delimiter=",", dtype=np.uint8)
    return hold_out(table[:, :-1].reshape(-1, 8, 8), table[:, -1].astype(np.int64))
