import io
import itertools
import pickle
import sys

import numpy as np
import pytest

from potatolemon import (
    GradientTape,
    Input,
    McCullochPitts,
    Model,
    Perceptron,
    SigmoidNeuron,
    activations,
    datasets,
    layers,
    losses,
    plot,
    utils,
)
from potatolemon.layers import Dense

plt = pytest.importorskip("matplotlib.pyplot")

X, IDS = datasets.blobs(60, classes=3, seed=0)
AWKWARD = np.array(["$5 or $6", r"$\nonsense^$", "_hidden"])
Y = AWKWARD[IDS]
TWO_POINTS = [1.4, 2.5], [0.6, 0.9]


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")
    yield
    plt.close("all")


def classifier():
    model = Model([Dense(3, "tanh", name=AWKWARD[1]), Dense(3, "softmax")], seed=0)
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


@pytest.fixture(scope="module")
def model():
    model = classifier()
    model.fit(X, Y, batch_size=4, epochs=40, validation_split=0.2, verbose=0)
    return model


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def ticks(labels):
    return [label.get_text() for label in labels]


def boundary(ax):
    contours = [c for c in ax.collections if hasattr(c, "levels")]
    return np.concatenate([path.vertices for c in contours for path in c.get_paths()])


def svg(ax):
    text = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(text, format="svg")
    return text.getvalue()


PICTURES = {
    "activation": lambda model, **ax: plot.activation("gelu", **ax),
    "attention": lambda model, **ax: plot.attention(np.eye(3), **ax),
    "confusion_matrix": lambda model, **ax: plot.confusion_matrix(model, X, Y, **ax),
    "decision_boundary": lambda model, **ax: plot.decision_boundary(model, X, Y, **ax),
    "error_surface": lambda model, **ax: plot.error_surface(*TWO_POINTS, **ax),
    "gradient_sizes": lambda model, **ax: plot.gradient_sizes(model, X, Y, **ax),
    "history": lambda model, **ax: plot.history(model.history, **ax),
    "learning": lambda model, **ax: plot.learning(model, X, Y, epochs=2, **ax),
    "network": plot.network,
    "weights": plot.weights,
}


@pytest.mark.parametrize("name", plot.__all__)
def test_each_draws_on_the_given_axes_labels_them_and_leaves_the_model(name, model):
    before = pickle.dumps((model.get_weights(), model.rng, model.optimizer.state))
    figure, (other, ax) = plt.subplots(1, 2)
    assert PICTURES[name](model, ax=ax) is ax
    assert ax.get_xlabel() in svg(ax)
    assert ax.get_xlabel()
    assert ax.get_ylabel() or name == "network"
    assert not other.has_data()
    assert plt.get_fignums() == [figure.number]
    assert pickle.dumps((model.get_weights(), model.rng, model.optimizer.state)) == before


@pytest.mark.parametrize("name", plot.__all__)
def test_the_missing_extra_is_named(name, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\.\[plot\]"):
        PICTURES[name](model)


@pytest.mark.parametrize("name", ["confusion_matrix", "decision_boundary", "learning", "network"])
def test_labels_stay_text(name, model):
    drawn = svg(PICTURES[name](model))
    assert all(f">{label}</text>" in drawn for label in AWKWARD)


def test_column_layer_and_run_names_stay_text():
    pandas = pytest.importorskip("pandas")
    frame, model = pandas.DataFrame(X, columns=AWKWARD[:2]), classifier()
    history = model.fit(frame, Y, verbose=0)
    backwards = frame[frame.columns[::-1]]
    for ax in plot.decision_boundary(model, backwards, Y), plot.weights(model), plot.network(model):
        assert f">{AWKWARD[1]}</text>" in svg(ax)
    assert plot.decision_boundary(model, backwards, Y).get_xlabel() == AWKWARD[0]
    assert f">{AWKWARD[1]}</text>" in svg(plot.gradient_sizes(model, frame, Y))
    ax = plot.history(history, label=AWKWARD[1], ax=plot.history(history, label="_first"))
    assert all(f">{label}</text>" in svg(ax) for label in ("_first", AWKWARD[1]))


def test_activations_share_axes_each_in_its_own_colour():
    ax = plot.activation(np.sin, ax=plot.activation(activations.sigmoid))
    assert legend(ax) == ["sigmoid", "gradient of sigmoid", "sin", "gradient of sin"]
    assert len({line.get_color() for line in ax.lines}) == 2
    assert ax.lines[1].get_ydata().max() == 0.25
    z, slope = ax.lines[3].get_data()
    np.testing.assert_allclose(slope, np.cos(z), atol=1e-6)


def test_history_of_a_model_a_neuron_and_a_dict(model):
    training, validation = plot.history(model.history, "accuracy").lines
    assert list(training.get_xdata()) == list(range(1, 41))
    assert list(validation.get_ydata()) == model.history.history["val_accuracy"]
    path = SigmoidNeuron().fit(*TWO_POINTS, epochs=5)
    np.testing.assert_array_equal(plot.history(path).lines[0].get_data(), [range(6), path.loss])
    assert legend(plot.history({"loss": [2, 1]})) == ["training"]
    with pytest.raises(ValueError, match="Did you mean 'accuracy'"):
        plot.history(model.history, "acuracy")


def test_history_has_a_panel_for_each_score_and_a_colour_for_each_run(model):
    other = {"loss": [2, 1], "accuracy": [0, 1]}
    panels = plot.history({AWKWARD[1]: model.history, "_b": other}, ["loss", "accuracy"])
    for ax, score in zip(panels, other, strict=True):
        assert ax.get_ylabel() == score
        assert legend(ax) == [AWKWARD[1], f"{AWKWARD[1]}, validation", "_b"]
        logs = model.history.history
        curves = [list(line.get_ydata()) for line in ax.lines]
        assert curves == [logs[score], logs[f"val_{score}"], other[score]]
        assert ax.lines[0].get_color() == ax.lines[1].get_color() != ax.lines[2].get_color()
    assert f">{AWKWARD[1]}</text>" in svg(panels[0])
    assert plot.history(other, list(other), label="c", ax=np.array(panels)) == panels
    assert legend(panels[1])[-1] == "c"
    assert legend(plot.history([other, other])) == ["run 1", "run 2"]


def test_history_draws_nothing_if_any_curve_is_wrong():
    for runs, options, message in [
        ([{"loss": [1]}, {"mae": [1]}], {}, "of 'run 2' has no 'loss'"),
        ([{"loss": [1]}], {"label": "a"}, "no label"),
        ([], {}, "one run or more"),
        ({"loss": [1]}, {"metric": []}, "one metric or more"),
        ({"loss": [1]}, {"metric": ["loss", "loss"], "ax": object()}, "axes for each"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.history(runs, **options)
    assert not plt.get_fignums()


@pytest.mark.parametrize("neuron", [Perceptron, SigmoidNeuron])
def test_a_neurons_boundary_is_its_line(neuron):
    ax = plot.decision_boundary(neuron([2, 1], -1.5), *datasets.xor())
    np.testing.assert_allclose(boundary(ax) @ [2, 1], 1.5, atol=1e-9)


def test_a_models_boundary_is_where_its_best_two_classes_tie(model):
    ax = plot.decision_boundary(model, X, Y)
    second, best = np.sort(model.predict(boundary(ax)))[:, -2:].T
    assert np.quantile(best - second, 0.99) < 0.01
    for dots, label in zip(ax.collections, legend(ax)):
        np.testing.assert_allclose(dots.get_offsets(), X[label == Y], rtol=1e-6)


def test_a_boundary_from_logits_is_at_zero():
    model = Model([Input((2,)), Dense(1)])
    model.set_weights([[[2], [1]], [-1.5]])
    model.compile("sgd", losses.BinaryCrossentropy(from_logits=True))
    ax = plot.decision_boundary(model, *datasets.xor())
    np.testing.assert_allclose(boundary(ax) @ [2, 1], 1.5, atol=1e-3)


def test_labelled_boundaries_share_the_points():
    ax = plot.decision_boundary(Perceptron([1, 1], -1.5), *datasets.xor(), label="and")
    plot.decision_boundary(Perceptron([0, 0]), *datasets.xor(), label="no line", ax=ax)
    assert legend(ax) == ["0", "1", "and", "no line"]
    assert not ax.images


def test_confusion_matrix_counts_true_by_predicted(model):
    y = Y.copy()
    y[:15] = AWKWARD[0]
    guesses = model.predict_classes(X)
    expected = [[np.sum((y == a) & (guesses == b)) for b in model.classes] for a in model.classes]
    ax = plot.confusion_matrix(model, X, y)
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert ticks(ax.get_yticklabels()) == ticks(ax.get_xticklabels()) == list(model.classes)


def test_confusion_matrix_shows_shares_and_rounds_no_mistake_away():
    model, called = Model([Input((3,)), layers.Softmax()]), [0] * 299 + [1, 1, 2]
    ax = plot.confusion_matrix(model, np.eye(3)[called], [0] * 300 + [1, 1], normalize="true")
    assert ticks(ax.texts) == [">99%", "<1%", "50%", "50%"]
    assert ax.get_title() == "300 of 302 right; % of each row"


def test_confusion_matrix_takes_one_hot_rows_and_absent_classes():
    model = Model([Input((3,)), layers.Softmax()])
    for y in np.eye(3)[[0, 0]], [0, 0]:
        counts = plot.confusion_matrix(model, np.eye(3)[[0, 2]], y).images[0].get_array()
        assert counts.tolist() == [[1, 0, 1], [0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("loss", ["mse", "binary_crossentropy"])
@pytest.mark.parametrize("projection", [None, "3d"])
def test_error_surface_carries_the_path(loss, projection):
    path = SigmoidNeuron([0], -8).fit(*TWO_POINTS, loss=loss, learning_rate=1, epochs=50)
    ax = plt.figure().add_subplot(projection=projection)
    line = plot.error_surface(*TWO_POINTS, path, loss=loss, ax=ax).lines[0]
    np.testing.assert_array_equal(line.get_data(), [path.weights[:, 0], path.bias])
    with pytest.raises(ValueError, match="does not lie on this surface"):
        plot.error_surface(*TWO_POINTS, path, loss="mae")


@pytest.mark.parametrize("loss", ["binary_crossentropy", "mse"])
@pytest.mark.parametrize("case", ["plain", "outliers", "rare class", "soft targets"])
def test_the_error_surface_of_many_rows_is_that_of_them_all(loss, case, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.standard_cauchy(100_000) if case == "outliers" else rng.normal(size=100_000)
    chance = 0.5 + 0.5 * np.tanh(x + rng.normal(size=len(x)) - 6 * (case == "rare class"))
    y = chance if case == "soft targets" else rng.random(len(x)) < chance
    ax, drawn = plt.figure().add_subplot(), []
    contourf = ax.contourf
    monkeypatch.setattr(ax, "contourf", lambda *a, **k: drawn.extend(a) or contourf(*a, **k))
    plot.error_surface(x, y, SigmoidNeuron().fit(x, y, loss, epochs=5), loss=loss, ax=ax)
    w, b, surface, _ = drawn
    for i, j in [(0, 0), (0, 120), (120, 0), (120, 120), (60, 60), (40, 90)]:
        true = SigmoidNeuron([w[j]], b[i]).fit(x, y, loss, epochs=0).loss[0]
        assert surface[i, j] == pytest.approx(true, rel=2e-3)


def test_a_crowd_is_thinned_but_keeps_its_outliers():
    x = np.r_[np.random.default_rng(0).normal(size=(100_000, 2)), [[9, -8]]]
    ax = plot.decision_boundary(Perceptron([1, 0]), x, x[:, 0] > 0)
    dots = ax.collections[1].get_offsets().tolist()
    assert len(dots) < 10_000
    assert [9, -8] in dots


def test_gradient_sizes_are_those_of_a_step_of_descent():
    model = Model([Input((2,)), Dense(4, "tanh"), Dense(3, "softmax")], seed=0, dtype="float64")
    model.compile("sgd", "sparse_categorical_crossentropy")
    drawn = plot.gradient_sizes(model, X, Y).lines[0].get_ydata()
    before = model.get_weights()
    model.train_on_batch(X, Y)
    steps = [(old - new) / 0.01 for old, new in zip(before, model.get_weights())][::2]
    np.testing.assert_allclose(drawn, [np.sqrt(np.mean(step**2)) for step in steps])


def test_a_gradient_of_zero_is_marked():
    model = Model([Dense(4, "step"), Dense(3, "softmax")], seed=0)
    model.compile("sgd", "sparse_categorical_crossentropy")
    assert ticks(plot.gradient_sizes(model, X, Y).texts) == ["0"]


def test_network_shows_a_small_ones_numbers_and_shortens_a_large_one():
    assert ticks(plot.network(Perceptron([-2, 0.5], 3)).texts) == ["−2", "0.50", "3"]
    ax = plot.network(Model([Input((784,)), Dense(300), layers.ReLU(), Dense(2)]))
    assert ticks(ax.get_xticklabels()) == ["784\ninputs", "300\nrelu", "2\nlinear"]
    assert len(ax.lines) == 10 * 10 + 10 * 2


@pytest.mark.parametrize(
    ("stack", "shape", "second_tile"),
    [
        ([Input((6, 6, 1)), layers.Conv2D(4, (2, 3))], None, lambda w: w[:, :, 0, 1]),
        ([Input((6, 6, 3)), layers.Conv2D(4, (2, 3))], None, lambda w: w[:, :, 0, 1]),
        ([Input((9, 2)), layers.Conv1D(4, 3)], None, lambda w: w[:, :, 1].T),
        (
            [Input((2, 3)), layers.Flatten(), layers.Rescaling(2), Dense(4)],
            None,
            lambda w: w[:, 1].reshape(2, 3),
        ),
        ([Input((6,)), Dense(4)], (2, 3), lambda w: w[:, 1].reshape(2, 3)),
    ],
)
def test_weights_become_tiles(stack, shape, second_tile):
    model = Model(stack, seed=0)
    mosaic = plot.weights(model, shape=shape).images[0].get_array()
    np.testing.assert_array_equal(mosaic[:6:3, 10:19:3], second_tile(model.weights[0]))


def test_weights_of_a_table_are_centred_on_zero(model):
    image = plot.weights(model).images[0]
    np.testing.assert_array_equal(image.get_array(), model.weights[0])
    assert sum(image.get_clim()) == 0


def test_learning_ends_where_fit_would_and_plays(tmp_path):
    x, y = datasets.blobs(40, classes=2, seed=0)
    neuron = SigmoidNeuron()
    ax = plot.learning(neuron, x, y, epochs=20, frames=3, learning_rate=0.5)
    assert neuron.weights is None
    neuron.fit(x, y, epochs=20, learning_rate=0.5)
    assert ax.get_title() == "epoch 20"
    np.testing.assert_allclose(neuron.predict(boundary(ax)), 0.5)
    assert ax._repr_html_().count("data:image/png") == 3

    ax = plot.learning(classifier(), X, Y, epochs=4, frames=3)
    ax.animation.save(tmp_path / "learning.gif", writer="pillow", dpi=30)
    with pytest.importorskip("PIL.Image").open(tmp_path / "learning.gif") as film:
        assert film.n_frames == 3


def test_what_cannot_be_drawn_is_explained(model):
    regressor = Model([Dense(1)], seed=0)
    regressor.compile("sgd", "mse")
    regressor.fit(X, X[:, 0], verbose=0)
    convolution = Model([Input((4, 1)), layers.Conv1D(1, 2)])
    for message, draw in {
        "predicts quantities": lambda: plot.decision_boundary(regressor, X, X[:, 0]),
        "two columns": lambda: plot.decision_boundary(Perceptron([1]), [0, 1], [0, 1]),
        "McCullochPitts": lambda: plot.decision_boundary(McCullochPitts(1), *datasets.xor()),
        "not one of the model's classes": lambda: plot.confusion_matrix(model, X, IDS),
        "no weights yet": lambda: plot.weights(classifier()),
        "Start it with an Input": lambda: plot.network(classifier()),
        "cannot show Conv1D": lambda: plot.network(convolution),
        "no images of": lambda: plot.weights(model, shape=(3, 3)),
        "no single slope": lambda: plot.activation("softmax"),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            draw()
    assert not plt.get_fignums()


class Bend(layers.Layer):
    def build(self, input_shape):
        self.curve = self.add_weight(shape=input_shape[-1:], initializer="ones")

    def call(self, z):
        return z + self.curve * z**2


class Backwards(Model):
    """Declares its layers in the opposite order to that of their use."""

    def __init__(self):
        super().__init__(seed=0)
        self.last, self.first = Dense(3, "softmax", name="last"), Dense(2, name="first")

    def call(self, x):
        return self.last(x + self.first(x))


def residual():
    x = Input((2,), name="x")
    a = Dense(2, name="outer")(Dense(5, "tanh", name="inner")(x))
    return Model(x, Dense(3, "softmax", name=AWKWARD[1])(layers.Add(name="sum")([x, a])), seed=0)


def test_plot_model_draws_a_box_for_each_layer_and_an_arrow_for_each_use(tmp_path):
    ax = utils.plot_model(residual(), tmp_path / "model.png", show_shapes=True)
    assert (tmp_path / "model.png").read_bytes().startswith(b"\x89PNG")
    boxes = {text.get_text().split()[0]: text for text in ax.texts if text.get_text()}
    assert list(boxes) == ["x", "inner", "outer", "sum", AWKWARD[1]]
    assert boxes["inner"].get_text() == "inner\nDense, tanh\n(None, 5)"
    following = {}
    for arrow in (text for text in ax.texts if not text.get_text()):
        following.setdefault(arrow.xyann, []).append(arrow.xy)
    names = {box.get_position(): name for name, box in boxes.items()}

    def end(place):
        return names.get(place) or end(*following[place])

    links = {(name, end(to)) for place, name in names.items() for to in following.get(place, [])}
    row = ["x", "inner", "outer", "sum", AWKWARD[1]]
    assert links == {*itertools.pairwise(row), ("x", "sum")}


def test_plot_model_keeps_boxes_apart_and_inside_the_figure():
    inputs = [Input((2,), name=f"a_rather_long_name_{i}") for i in range(4)]
    shared = Dense(3)
    ax = utils.plot_model(Model(inputs, layers.add([shared(x) for x in inputs])), show_shapes=True)
    ax.figure.canvas.draw()
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts if text.get_text()]
    assert len(boxes) == 9
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_an_activation_layer_gets_the_curve_of_each_unit():
    bend = Bend()
    Model([Input((3,)), Dense(2, bend)])
    bend.set_weights([[0.5, -2]])
    lines = plot.activation(bend).lines
    z = lines[0].get_xdata()
    expected = [z + 0.5 * z**2, z - 2 * z**2, 1 + z, 1 - 4 * z]
    np.testing.assert_allclose([line.get_ydata() for line in lines], expected, atol=1e-4)


def test_drawing_a_new_activation_layer_leaves_it_unbuilt():
    bend = Bend()
    assert plot.activation(bend, limits=(0, 2)).lines[0].get_ydata()[-1] == 6
    assert not bend.built


def test_a_flat_activation_layer_has_slope_zero():
    assert not plot.activation(layers.Lambda(np.round)).lines[1].get_ydata().any()


@pytest.mark.parametrize("make", [residual, Backwards])
def test_gradient_sizes_of_a_branching_model_are_in_order_of_use(make):
    model = make()
    model.compile("adam", "sparse_categorical_crossentropy")
    model.build((None, 2))
    ax = plot.gradient_sizes(model, X, IDS)
    names = ["first", "last"] if make is Backwards else ["inner", "outer", AWKWARD[1]]
    assert [label.get_text() for label in ax.get_xticklabels()] == names
    with GradientTape() as tape:
        loss = -np.mean(np.log(model(X))[np.arange(len(X)), IDS])
    gradients = tape.gradient(loss, [model.get_layer(name).kernel for name in names])
    sizes = [np.sqrt(np.mean(one**2)) for one in gradients]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), sizes, rtol=1e-4)


def test_pictures_that_would_mislead_are_refused():
    subclass = Backwards()
    subclass.build((None, 2))
    for model in (residual(), subclass):
        with pytest.raises(ValueError, match="in one row"):
            plot.network(model)
    with pytest.raises(ValueError, match="summary"):
        utils.plot_model(subclass)
    with pytest.raises(ValueError, match="Pass its activation"):
        plot.activation(Dense(1, "relu"))
    x = Input((2,))
    two = Model(x, [Dense(1)(x), Dense(3, "softmax")(x)])
    two.compile("adam", ["mse", "sparse_categorical_crossentropy"])
    two.fit(X, [X[:, 0], IDS], verbose=0)
    with pytest.raises(ValueError, match="one output"):
        plot.confusion_matrix(two, X, IDS)
    two.trainable = False
    with pytest.raises(ValueError, match="no trainable weights"):
        plot.gradient_sizes(two, X, [X[:, 0], IDS])


@pytest.mark.parametrize(
    ("middle", "label"),
    [
        ([Dense(3), layers.PReLU()], "PReLU"),
        ([Dense(3, layers.PReLU())], "PReLU"),
        ([Dense(3), layers.Lambda(np.tanh)], "Lambda"),
        ([Dense(3, "relu"), layers.Activation("tanh")], "relu, tanh"),
        ([Dense(3), layers.Dropout(0.5)], "linear"),
    ],
)
def test_network_calls_no_curve_linear(middle, label):
    ax = plot.network(Model([Input((2,)), *middle, Dense(1)]))
    assert ticks(ax.get_xticklabels())[1] == f"3\n{label}"


def test_the_filters_of_a_transposed_convolution_lie_like_any_others():
    plain, transposed = (
        Model([Input((4, 4, 2)), kind(5, 3, use_bias=False)])
        for kind in (layers.Conv2D, layers.Conv2DTranspose)
    )
    transposed.set_weights([plain.get_weights()[0].swapaxes(-1, -2)])
    np.testing.assert_array_equal(
        *(plot.weights(one).images[0].get_array() for one in (plain, transposed))
    )


def test_attention_clips_no_score():
    assert plot.attention([[-3, 0], [0, 5]]).images[0].get_clim() == (-3, 5)


def test_long_axes_name_only_some_places_and_those_rightly():
    ax = plot.attention(np.full((8, 500, 99), 0.01), keys=[f"k{i}" for i in range(99)])
    assert ticks(ax.get_xticklabels()) == [f"k{place % 100}" for place in ax.get_xticks()]
    assert len(ax.get_xticks()) < 140
    assert len(ax.get_yticks()) <= 40
    ax = plot.confusion_matrix(Model([Input((2,)), Dense(500, "softmax")]), X, IDS)
    assert ticks(ax.get_xticklabels()) == [str(place) for place in range(0, 500, 5)]
    assert ax.get_xticks().tolist() == ax.get_yticks().tolist() == list(range(0, 500, 5))
