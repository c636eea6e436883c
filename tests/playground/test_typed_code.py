"""Activations that the reader types, and what a link may and may not do."""

from urllib.parse import urlencode

import pytest
from playground import harness

BUMP = "def custom(z):\n    return np.exp(-z * z)"


def test_a_typed_activation_is_drawn_and_trains(reader, tmp_path):
    before = reader["curve"].evaluate("canvas => canvas.toDataURL()")
    assert "In use" in reader.type(BUMP)
    assert reader["curve"].evaluate("canvas => canvas.toDataURL()") != before
    reader.step(30)
    assert reader.score("val_accuracy") > 0.95
    assert BUMP in reader.text("program")
    assert "Dense(4, custom)" in reader.text("program")
    assert reader.run_copy(tmp_path)["loss"] == pytest.approx(reader.score("loss"), rel=1e-7)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("def custom(z):\n    return z +", "SyntaxError in line 2"),
        ("def custom(z):\n    return tanh(z)", "NameError in line 2"),
        ("def swish(z):\n    return z", "called custom"),
        ("def custom(z):\n    z + 1", "Is a return missing?"),
        ("def custom(z):\n    return z.sum()", "shape (1, 201) into ()"),
        ("def custom(z):\n    return np.log(z)", "NaN at z = -5"),
        ("def custom(z):\n    return 1j * z", "real numbers"),
        ("def custom(z):\n    return max(z, 0)", "z is a whole array"),
        ("def custom(z):\n    return z - z.mean()", "element"),
        ("def custom(z):\n    return custom(z)", "RecursionError"),
        ("y = 2\ndef custom(z):\n    return y * z", "needs the name y"),
        ("raise SystemExit", "SystemExit"),
        ("def custom(z):\n    while True:\n        pass", "endless loop"),
    ],
    ids=lambda text: text.splitlines()[-1].strip(),
)
def test_a_bad_formula_is_explained_and_nothing_is_lost(reader, formula, cause):
    reader.type(BUMP)
    reader.step(3)
    before = reader.text("program"), reader.score("loss")
    assert cause in reader.type(formula)
    assert reader["formula"].input_value() == formula
    assert (reader.text("program"), reader.score("loss")) == before
    reader.step(1)
    assert reader.text("epoch") == "4"


def test_a_formula_that_fails_only_in_training_is_suspected(reader):
    assert "In use" in reader.type("def custom(z):\n    return np.log(z + 5.5)")
    reader.choose(weights="huge")
    assert "Your activation may be NaN" in reader.text("error")


def test_a_link_repeats_the_run_once_its_code_is_accepted(reader, newcomer):
    reader.type(BUMP)
    reader.choose(data="moons", optimizer="Adam", rate=0.03, seed=7)
    reader.step(3)
    newcomer.open("?" + reader.copy("a link").partition("?")[2])
    newcomer.press("Run this code")
    newcomer.step(3)
    assert newcomer.text("program") == reader.text("program")
    assert newcomer.score("loss") == reader.score("loss")


def fetching(address):
    """Code that asks one of our servers for a page, and waits for the outcome."""
    return (
        "import js\nrequest = js.XMLHttpRequest.new()\n"
        f"request.open('GET', '{address}/it-ran', False)\nrequest.send()\n{BUMP}"
    )


def test_linked_code_is_shown_and_runs_only_when_asked(newcomer, server):
    address, asked = server
    newcomer.open("?" + urlencode({"layers": "4-custom", "code": fetching(address)}))
    assert newcomer["formula"].input_value() == fetching(address)
    assert newcomer["stranger"].is_visible()
    assert newcomer["run"].is_disabled()
    newcomer.press("Add a hidden layer")
    newcomer.choose(all_layers="tanh")
    newcomer.step(1)
    newcomer.choose(all_layers="custom")
    newcomer.open("?" + newcomer.page.url.partition("?")[2])  # as a reload would
    assert "/it-ran" not in asked
    newcomer.press("Run this code")
    assert "/it-ran" in asked


def test_code_cannot_reach_another_site(reader, tmp_path):
    with harness.serve(tmp_path) as (address, asked):
        assert "in line 4" in reader.type(fetching(address))
    assert not asked


def test_nothing_else_in_a_link_becomes_code(reader, newcomer):
    names = reader.page.evaluate(
        "import('./playground/settings.js').then(module => Object.keys(module.CHOICES))"
    )
    query = dict.fromkeys(names, "0)\nprint(1") | {"layers": '4-tanh"),print(1', "data": "file"}
    newcomer.open("?" + urlencode(query | {"preset": "constructor"}))
    reader.press("One neuron")
    assert newcomer.text("program") == reader.text("program")
    assert all(name in newcomer.text("notice") for name in [*names, "layers", "preset"])
