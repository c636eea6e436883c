"""MNIST: 70,000 handwritten digits, the data that most published small networks are scored on.

By Y. LeCun, C. Cortes and C. Burges, under CC BY-SA 3.0.
"""

from potatolemon.datasets.bundled import Pair
from potatolemon.datasets.download import load_images

URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
CHECKSUMS = (  # in the order of download.FILE_NAMES
    "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "md5:9fb629c4189551a2d022fa330f9573f3",
    "md5:ec29112dd5afa0611ce80d1b7f02629c",
)


def load_data() -> tuple[Pair, Pair]:
    """Give `(x, y), (x_test, y_test)`: 60,000 images to train on and 10,000 to test on.

    Images are uint8 of shape `(n, 28, 28)`, from 0 (paper) to 255 (ink). Labels are 0 to 9.
    The first call downloads 12 MB into `mnist` in the user's cache folder, or in the folder that
    the environment variable `POTATOLEMON_DATA` names. Files already there are used as they are.
    """
    return load_images("mnist", URL, CHECKSUMS)
