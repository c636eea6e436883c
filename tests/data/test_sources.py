"""Every batch of a source counts, and the source hears of each epoch."""

import numpy as np
import pytest
from small_models import IDS, QUANTITIES, X, classifier, fitted, refused, regressor

from potatolemon import utils

BATCHES = [(X[i : i + 4], np.sort(IDS)[i : i + 4]) for i in range(0, 24, 4)]


class ReadsOn:
    """Like a loop over a file that was opened once."""

    def __init__(self):
        self.batches = iter(BATCHES)

    def __iter__(self):
        for batch in self.batches:  # noqa: UP028 (`yield from` would close it)
            yield batch


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.fit(ReadsOn()),
        lambda model: model.fit(X, IDS, validation_data=ReadsOn()),
        lambda model: model.evaluate(ReadsOn()),
        lambda model: model.row_losses(ReadsOn()),
    ],
)
def test_a_source_that_only_reads_on_is_refused(use):
    with refused(model := fitted(classifier(), X, IDS), "used up.*inside __iter__"):
        use(model)


class Dealt(utils.PyDataset):
    def __init__(self, **options):
        super().__init__(**options)
        self.events = []

    def __len__(self):
        return len(BATCHES)

    def __getitem__(self, index):
        self.events.append(index)
        return BATCHES[index]

    def on_epoch_begin(self):
        self.events.append("begin")

    def on_epoch_end(self):
        self.events.append("end")

    def passes(self):
        starts = [i for i, event in enumerate(self.events) if event == "begin"]
        return [self.events[i + 1 : self.events.index("end", i)] for i in starts]


def test_a_dataset_hears_of_each_epoch_and_is_shuffled_only_for_training():
    training, validation = Dealt(), Dealt()
    classifier().fit(training, epochs=3, validation_data=validation, verbose=0)
    assert validation.passes() == [list(range(6))] * 3
    assert [sorted(order) for order in training.passes()] == validation.passes()
    assert len(set(map(tuple, training.passes()))) == 3
    classifier().fit(in_order := Dealt(), shuffle=False, verbose=0)
    assert in_order.passes() == [list(range(6))]


def test_any_source_with_on_epoch_end_is_called():
    class Plain:
        ends = 0

        def __iter__(self):
            return iter(BATCHES)

        def on_epoch_end(self):
            self.ends += 1

    classifier().fit(source := Plain(), epochs=4, verbose=0)
    assert source.ends == 4


def test_predict_takes_a_source():
    model = fitted(classifier(), X, IDS)
    np.testing.assert_allclose(model.predict(Dealt()), model.predict(X), atol=1e-6)
    assert (model.predict_classes(ReadsOn()) == model.predict_classes(X)).all()
    with pytest.raises(ValueError, match="In batch 1: x has a missing value"):
        regressor().predict(iter([X, X * np.nan]))
    with pytest.raises(TypeError, match="y is missing"):
        regressor().fit({"a": QUANTITIES})
