import hashlib

import numpy as np
import pytest

from potatolemon.datasets import shakespeare

TEXT = shakespeare.load_text()
TRAINING, TEST = TEXT[:1_003_854], TEXT[1_003_854:]


def test_the_text_is_tinyshakespeare():
    digest = hashlib.sha256(TEXT.encode()).hexdigest()
    assert digest == "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"
    assert list(shakespeare.CHARACTERS) == sorted(set(TEXT))


def test_passages_tile_each_part_and_targets_are_one_character_on():
    for (x, y), text, rows in zip(shakespeare.load_data(), (TRAINING, TEST), (15_685, 1_742)):
        assert x.shape == y.shape == (rows, 64)
        assert shakespeare.decode(x.ravel()) == text[: x.size]
        assert shakespeare.decode(y.ravel()) == text[1 : y.size + 1]


@pytest.mark.parametrize("stride", [1, 7, 50])
def test_a_stride_moves_only_the_training_passages_and_none_reaches_the_test_text(stride):
    (x, y), (x_test, _) = shakespeare.load_data(20, stride)
    starts = range(0, len(TRAINING) - 20, stride)
    assert len(x) == len(starts)
    for row in (0, 1, -1):
        assert shakespeare.decode(x[row]) == TRAINING[starts[row] :][:20]
        assert shakespeare.decode(y[row]) == TRAINING[starts[row] + 1 :][:20]
    assert shakespeare.decode(x_test[1]) == TEST[20:40]


def test_inputs_cannot_be_changed_under_the_targets_that_share_their_memory():
    (x, _), _ = shakespeare.load_data()
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 0


def test_an_id_is_a_position_among_the_characters():
    assert shakespeare.encode(shakespeare.CHARACTERS).tolist() == list(range(65))
    assert shakespeare.decode(range(65)) == shakespeare.CHARACTERS
    assert shakespeare.decode(np.int64(13)) == "A"
    assert shakespeare.decode(shakespeare.encode("")) == ""


@pytest.mark.parametrize("ids", [[-1], [65], [0.5], [[1, 2]], "To be"])
def test_decode_refuses_what_is_not_a_row_of_ids(ids):
    with pytest.raises(ValueError, match="from 0 to 64"):
        shakespeare.decode(ids)


def test_encode_names_what_it_cannot_take():
    with pytest.raises(ValueError, match=r"never uses \['2', 'é'\]"):
        shakespeare.encode("Henry 2, blessé")
    with pytest.raises(TypeError, match="takes a string"):
        shakespeare.encode(["To be"])


@pytest.mark.parametrize(("name", "value"), [("length", 0), ("length", len(TEST)), ("stride", 0)])
def test_impossible_passages_are_refused(name, value):
    with pytest.raises(ValueError, match=name):
        shakespeare.load_data(**{name: value})
