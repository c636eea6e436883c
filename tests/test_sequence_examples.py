"""The examples for sequences learn, in forms small enough to take seconds."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from potatolemon import models
from potatolemon.datasets import shakespeare

EXAMPLES = Path(__file__).parents[1] / "examples"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def figure(label, printed):
    return float(re.search(rf"{label}: ([\d.]+)", printed)[1])


def test_the_gpt_learns_saves_and_writes(monkeypatch, tmp_path, capsys):
    training, (x_test, y_test) = shakespeare.load_data(stride=1)
    test = x_test[::10], y_test[::10]
    monkeypatch.setattr(shakespeare, "load_data", lambda *_, **__: (training, test))
    monkeypatch.chdir(tmp_path)
    example("gpt")["main"](steps=200, blocks=1, width=32)
    printed = capsys.readouterr().out
    loss = figure("Validation loss", printed)
    assert loss < 3.1  # knowing only how common each character is gives 3.35

    saved = models.load_model("gpt.npz")
    assert saved.evaluate(*test, verbose=0) == pytest.approx(loss, abs=1e-4)

    sample = printed.partition("ROMEO:\n")[2].removesuffix("\n")
    assert len(sample) == 500
    assert 0.08 < sample.count(" ") / len(sample) < 0.3  # a blind draw gives one space in 65


def test_the_gpt_cannot_see_the_character_that_it_must_guess():
    model = example("gpt")["gpt"](blocks=2, width=16)
    one, other = model.predict(np.stack([*map(shakespeare.encode, ["To be", "To me"])]))
    np.testing.assert_allclose(one[:3], other[:3], atol=1e-6)
    assert np.abs(one[4] - other[4]).max() > 1e-5  # the same character, but another past


def test_the_full_gpt_has_the_size_and_schedule_of_nanogpts():
    gpt = example("gpt")
    assert gpt["gpt"](blocks=4, width=128).count_params() == 804_096
    rate = gpt["adamw"](2000).schedule
    assert [rate(step) for step in (50, 100, 2000)] == pytest.approx([5e-4, 1e-3, 1e-4])


def test_addition_learns_sums_that_it_has_not_seen(capsys):
    example("addition")["main"](digits=2, count=4000, epochs=10, units=64)
    # Ignoring the question, and giving each place's commonest character, gets 40%.
    assert figure("Characters right", capsys.readouterr().out) > 47


def test_no_sum_is_asked_twice_and_either_number_may_be_the_larger():
    pairs = example("addition")["distinct_pairs"](4000, 2, np.random.default_rng(0))
    assert len(np.unique(np.sort(pairs), axis=0)) == 4000
    assert 0.45 < np.mean(pairs[:, 0] < pairs[:, 1]) < 0.55


def test_the_forecast_beats_the_same_as_now_on_a_later_year(capsys):
    example("forecast")["main"](epochs=4)
    printed = capsys.readouterr().out
    assert figure("The network", printed) < figure("The same as now", printed) - 0.1
