"""The controls, and that each preset teaches what its sentence says."""

import pytest
from playground.harness import Reader


def pictures(reader):
    canvases = reader.page.locator("#pg-map, #pg-losses, #pg-layers canvas")
    return canvases.evaluate_all("all => all.map(canvas => canvas.toDataURL())")


def test_one_neuron_fails_at_xor_and_a_hidden_layer_solves_it(reader):
    reader.step(40)
    assert reader.score("val_loss") > 0.68
    assert "add a layer" in reader.diagnose()
    reader.press("Add a hidden layer")
    reader.step(40)
    assert reader.score("val_accuracy") == 1


def test_saturation_ends_with_standardized_inputs(reader):
    reader.press("Saturation")
    reader.step(40)
    assert reader.score("val_accuracy") < 0.5
    assert "Saturated units" in reader.diagnose()
    reader.choose(inputs="standardized")
    reader.step(40)
    assert reader.score("val_accuracy") > 0.85


def test_gradients_vanish_in_sigmoids_and_not_in_tanh(reader):
    reader.press("Vanishing gradients")
    first, *_, last = map(float, reader.page.locator(".pg-gradient span").all_text_contents())
    assert 0 < first < 1e-4 * last
    reader.step(60)
    assert reader.score("val_loss") > 0.68
    assert "Vanishing gradients" in reader.diagnose()
    reader.choose(all_layers="tanh")
    reader.step(60)
    assert reader.score("val_accuracy") > 0.95


def test_overfitting_parts_the_losses_and_a_penalty_holds_it_back(reader):
    reader.press("Overfitting")
    reader.step(15)
    early = reader.score("loss"), reader.score("val_loss")
    reader.step(185)
    assert reader.score("loss") < early[0] / 2
    assert reader.score("val_loss") > 2 * early[1]
    assert "by heart" in reader.diagnose()
    accuracy = reader.score("val_accuracy")
    reader.choose(l2=0.01)
    reader.step(200)
    assert reader.score("val_loss") < 0.7
    assert reader.score("val_accuracy") > accuracy


def test_run_pause_step_and_reset_by_keyboard(reader):
    page, start = reader.page, pictures(reader)
    reader["run"].press("Enter")
    page.wait_for_function("() => document.getElementById('pg-epoch').textContent >= 3")
    page.keyboard.press("Enter")
    reader.settle()
    paused = int(reader.text("epoch"))
    for key in "n", "Tab", "Space":  # the theme would take N to mean the next page
        page.keyboard.press(key)
    reader.settle()
    assert int(reader.text("epoch")) == paused + 1
    assert all(now != then for now, then in zip(pictures(reader), start, strict=True))
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    reader.settle()
    assert (reader.text("epoch"), pictures(reader)) == ("0", start)


def test_the_focus_stays_on_a_layer_s_button(reader):
    reader.press("Add a hidden layer")
    reader.page.get_by_label("Layer 1: add a neuron").focus()
    for _ in range(2):
        reader.page.keyboard.press("Enter")
    reader.settle()
    assert 'Dense(6, "tanh")' in reader.text("program")
    assert reader["layers"].locator("canvas").count() == 7
    reader.press("Remove layer 1")
    assert reader.page.evaluate("document.activeElement.id") == "pg-add-layer"


@pytest.mark.parametrize(
    "settings",
    [
        {"data": "spirals", "optimizer": "Adam", "rate": 0.01, "weights": "he", "l2": 0.001},
        {"data": "iris", "optimizer": "RMSprop", "rate": 0.01, "weights": "tiny", "seed": 3},
        {"data": "penguins", "batch": 64},
    ],
    ids=lambda settings: settings["data"],
)
def test_the_copied_program_gives_the_same_scores(reader, settings, tmp_path):
    reader.press("Add a hidden layer")
    reader.choose(**settings)
    reader.step(12)
    reader.diagnose()  # which must leave the run as it was
    reader.step(11)
    shown = {name: reader.score(name) for name in ("loss", "val_loss", "accuracy", "val_accuracy")}
    assert reader.run_copy(tmp_path) == pytest.approx(shown, rel=1e-7)


def test_a_run_that_diverges_says_so_and_can_start_again(reader):
    for _ in range(3):
        reader.press("Add a hidden layer")
    reader.choose(all_layers="linear", rate=100)
    reader.step(20)
    assert "learning rate" in reader.text("error").replace("_", " ")
    reader.choose(rate=0.01)
    reader.step(1)
    assert (reader.text("error"), reader.text("epoch")) == ("", "1")


def test_it_fits_a_phone(browser, server):
    phone = {"viewport": {"width": 340, "height": 640}, "is_mobile": True, "has_touch": True}
    reader = Reader(browser, server[0], **phone).open("?preset=overfitting")
    reader["step"].tap()
    reader.settle()
    assert reader.text("epoch") == "1"
    edges = "all => all.map(one => one.getBoundingClientRect().right)"
    assert max(reader["app"].locator("button, select, canvas").evaluate_all(edges)) <= 340
    reader.context.close()
