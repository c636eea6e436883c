"""A call holds a few batches at once, whatever the number of rows or of frozen weights."""

import tracemalloc

import numpy as np
import pytest
from small_models import network

from potatolemon import callbacks, layers


def peak_megabytes(call):
    call()  # whatever is made once and kept, such as imports, does not count
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


IMAGES, Y = np.broadcast_to(np.uint8(1), (64, 1024, 1024, 1)), np.zeros(64)  # 4 MB each as floats


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.evaluate(IMAGES, Y, batch_size=2),
        lambda model: model.row_losses(IMAGES, Y),
        lambda model: model.predict(IMAGES, batch_size=2),
        lambda model: model.fit(IMAGES[:2], Y[:2], 2, validation_data=(IMAGES, Y)),
    ],
)
def test_large_images_are_read_a_few_at_a_time(call):
    model = network(layers.GlobalAveragePooling2D(), layers.Dense(1), shape=IMAGES.shape[1:])
    assert peak_megabytes(lambda: call(model)) < 50


@pytest.mark.parametrize("method", ["predict_classes", "evaluate"])
def test_the_outputs_for_many_classes_are_not_all_kept(method):
    model = network(layers.Dense(50_000, "softmax"), loss="categorical_crossentropy")
    data = (np.ones((1000, 3)), np.arange(1000))[: 1 + (method == "evaluate")]  # 200 MB of outputs
    assert peak_megabytes(lambda: getattr(model, method)(*data)) < 80


@pytest.mark.parametrize(
    "call",
    [
        lambda model, *data: model.train_on_batch(*data),
        lambda model, *data: model.fit(*data, epochs=2, callbacks=callbacks.EarlyStopping("loss")),
    ],
)
def test_frozen_weights_are_not_copied(call):
    table = layers.Embedding(200_000, 64, "ones", trainable=False)  # 51 MB
    model = network(table, layers.Flatten(), layers.Dense(1))
    assert peak_megabytes(lambda: call(model, np.ones((8, 3)), np.ones(8))) < 5
