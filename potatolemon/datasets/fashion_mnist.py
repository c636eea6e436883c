"""Fashion-MNIST: pictures of clothes in the shape of MNIST, for when digits prove too easy.

By H. Xiao, K. Rasul and R. Vollgraf of Zalando, under the MIT licence.
"""

from potatolemon.datasets.bundled import Pair
from potatolemon.datasets.download import load_images

URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
CHECKSUMS = (  # in the order of download.FILE_NAMES
    "sha256:3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    "sha256:a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    "sha256:346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "sha256:67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
)
CLASS_NAMES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)


def load_data() -> tuple[Pair, Pair]:
    """Give `(x, y), (x_test, y_test)`: 60,000 images to train on and 10,000 to test on.

    Images are uint8 of shape `(n, 28, 28)`. Labels are 0 to 9, positions in `CLASS_NAMES`.
    The first call downloads 31 MB into `fashion_mnist`, beside the folder that `mnist` uses.
    """
    return load_images("fashion_mnist", URL, CHECKSUMS)
