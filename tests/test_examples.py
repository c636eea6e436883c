"""The scripts in examples/ run and learn. Those for MNIST get less data and fewer epochs."""

import re
import runpy
from pathlib import Path

import pytest
import stand_ins

from potatolemon import Model, datasets

EXAMPLES = Path(__file__).parents[1] / "examples"
CASES = {  # the most epochs, and the least accuracy for each line that reports one
    "quickstart": (None, [96]),
    "penguins": (None, [95]),
    "custom_activation": (None, [60, 95, 95]),
    "nielsen_mnist": (4, [40, 70, 70]),
    "mnist_convnet": (4, [80]),
    "fashion_mnist": (4, [80]),
}
RANGES = {  # for each line that ends in a figure, where it must lie
    "learned_activation": [(0, 70), (95, 100)],
    "residual_network": [(0, 80), (93, 100)],
    "two_inputs_two_outputs": [(0, 1), (92, 100)],  # always guessing 9 is out by 3.3
    "saliency_map": [(70, 100), (0, 30)],
    "gan": [(90, 100), (8, 12.5)],  # an even spread puts 12.5% in each eighth
    "policy_gradient": [(0, 10), (95, 100)],
}


def test_the_tables_have_every_example():
    elsewhere = {"addition", "forecast", "gpt", "vae"}
    assert {*CASES, *RANGES, *elsewhere} == {path.stem for path in EXAMPLES.glob("*.py")}


@pytest.mark.parametrize("name", CASES)
def test_the_example_learns(name, monkeypatch, tmp_path, capsys):
    epochs, marks = CASES[name]
    if epochs:
        fit = Model.fit
        monkeypatch.setattr(Model, "fit", lambda *a, **k: fit(*a, **k | {"epochs": epochs}))
        monkeypatch.setattr(datasets.mnist, "load_data", stand_ins.mnist)
        monkeypatch.setattr(datasets.fashion_mnist, "load_data", stand_ins.mnist)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    found = [float(number) for number in re.findall(r": ([\d.]+)%", printed)]
    assert len(found) == len(marks)
    assert all(accuracy >= mark for accuracy, mark in zip(found, marks)), found
    assert ("Gentoo" in printed) == (name == "penguins")


@pytest.mark.parametrize("name", RANGES)
def test_the_example_reaches_its_marks(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    found = re.findall(r": ([\d.]+)%?$", capsys.readouterr().out, re.MULTILINE)
    for figure, (least, most) in zip(found, RANGES[name], strict=True):
        assert least <= float(figure) <= most, found


def test_the_vae_learns_and_draws_a_sheet_of_different_digits(monkeypatch, tmp_path, capsys):
    plt = pytest.importorskip("matplotlib.pyplot")
    monkeypatch.setattr(datasets.mnist, "load_data", stand_ins.mnist)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "vae.py"))["main"](epochs=8, batch_size=8, side=2)
    loss = float(re.search(r"last epoch: ([\d.]+)", capsys.readouterr().out)[1])
    # Ignoring the code gives 244 at best, and copying every pixel exactly would give 140.
    assert 140 < loss < 235
    digits = plt.imread("vae.png")[..., 0].reshape(2, 28, 2, 28)
    assert digits.std(axis=(0, 2)).max() > 0.2
