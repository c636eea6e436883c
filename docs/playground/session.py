"""The worker's Python: it runs the page's program, and measures what the page draws."""

import json
import re
import traceback
import warnings

import numpy as np

from potatolemon import GradientTape, Model, activations, layers, losses

MAP, TILE = 60, 20  # points along each side of the large picture, and of a neuron's
FORMULA = "your formula"
# A formula shares its global names with the rest of the program, which would overwrite these.
TAKEN = re.compile(
    "x|y|x_val|y_val|columns|classes|chance|held_out|standardize|options|model|loss|train"
)

present = None


class Session:
    """One program, which defines `model`, `train`, `loss` and the data."""

    def __init__(self, program):
        self.names = names = {"__name__": "playground"}
        exec(compile(program, "the program", "exec"), names)
        self.model, self.x, self.y = names["model"], names["x"], names["y"]
        self.dense = [layer for layer in self.model.layers if isinstance(layer, layers.Dense)]
        self.points = np.concatenate([self.x, names["x_val"]])
        self.ids = np.unique(np.concatenate([self.y, names["y_val"]]), return_inverse=True)[1]
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        self.low, self.high = low - 0.06 * (high - low), high + 0.06 * (high - low)

    def grid(self, side):
        """Points in reading order, from the picture's top left corner to its bottom right."""
        across, up = np.linspace(self.low, self.high, side).T
        return np.stack(np.meshgrid(across, up[::-1]), axis=-1).reshape(-1, 2)

    def scene(self):
        """What stays the same throughout the run."""
        return {
            "low": self.low.tolist(),
            "high": self.high.tolist(),
            "points": self.points.tolist(),
            "ids": self.ids.tolist(),
            "training": len(self.x),
        }

    def scores(self):
        training = self.model.evaluate(self.x, self.y, verbose=0, return_dict=True)
        held_out = self.names["x_val"], self.names["y_val"]
        validation = self.model.evaluate(*held_out, verbose=0, return_dict=True)
        both = training | {f"val_{name}": value for name, value in validation.items()}
        return {name: [value] for name, value in both.items()}

    def probabilities(self):
        """A picture for each class."""
        p = self.model.predict(self.grid(MAP), verbose=0)
        return pictures(np.hstack([1 - p, p]) if p.shape[1] == 1 else p)

    def responses(self):
        """For each layer of neurons, a picture for each neuron."""
        a, found = self.grid(TILE), []
        for layer in self.model.layers:
            a = layer(a)
            if layer in self.dense:
                found.append(pictures(a))
        return found

    def gradients(self):
        """For each layer, the root mean square of the loss's gradient for its weights."""
        classes = self.dense[-1].units
        ids = self.ids[: len(self.x)]
        targets = ids[:, None].astype(float) if classes == 1 else np.eye(classes)[ids]
        with GradientTape() as tape:
            loss = losses.get(self.names["loss"])(targets, self.model(self.x))
        found = tape.gradient(loss, [layer.kernel for layer in self.dense])
        return [float(np.sqrt(np.mean(np.square(one)))) for one in found]

    @np.errstate(all="ignore")
    def frame(self, history):
        return {
            "history": {name: [*map(float, values)] for name, values in history.items()},
            "probabilities": self.probabilities(),
            "responses": self.responses(),
            "gradients": self.gradients(),
        }


def pictures(columns):
    return [np.ascontiguousarray(column, np.float32) for column in np.asarray(columns).T]


def start(program):
    global present  # noqa: PLW0603
    present = Session(program)
    return present.frame(present.scores()) | {"scene": present.scene()}


def train(epochs):
    return present.frame(present.names["train"](epochs))


def diagnose(_):
    """Add two things that `diagnose` does not look at: the network's size, and the validation."""
    report, scores = present.model.diagnose(present.x, present.y), present.scores()
    (loss,), (val_loss,) = scores["loss"], scores["val_loss"]
    if report.findings:
        return str(report)
    if report.loss > 0.9 * report.baseline:
        return (
            f"{report}\n\nThat is hardly better than guessing. If more training does not help, the "
            "network may be too simple for the data: add a layer or neurons."
        )
    if val_loss > 2 * loss + 0.2:
        return (
            f"{report}\n\nBut the validation loss is {val_loss:.3g}, so it is learning the "
            "training points by heart. Try an L2 penalty, more points or fewer neurons."
        )
    return str(report)


@np.errstate(all="ignore")
def curve(formula):
    """Try a typed activation, and return its values and slopes."""
    names = {"__name__": "playground", "np": np}
    exec(compile(formula, FORMULA, "exec"), names)
    if not callable(names.get("custom")):
        raise NameError("The code must define a function called custom: def custom(z): ...")
    if taken := [*filter(TAKEN.fullmatch, names)]:
        raise NameError(f"The program needs the name {taken[0]} for itself. Choose another.")
    activation, z = activations.get(names["custom"]), np.linspace(-5, 5, 201)[None]
    try:
        a = activation(z.copy())
    except (TypeError, ValueError) as error:
        error.add_note("z is a whole array: use np.where for if, np.maximum for max, np for math.")
        raise
    if a is None:
        raise TypeError("custom gave None. Is a return missing?")
    if np.shape(a) != z.shape:
        raise ValueError(
            f"custom must give one number for each z, but turned shape {z.shape} into "
            f"{np.shape(a)}."
        )
    if np.asarray(a).dtype.kind not in "fiu":
        raise TypeError(f"custom must give real numbers, but gave {np.asarray(a).dtype}.")
    require_finite("value", z, a)
    slope = activation.gradient(z.copy())
    require_finite("slope", z, slope)

    trial = Model([layers.Dense(3, activation), layers.Dense(1)], seed=0, dtype="float64")
    trial.compile("sgd", "mse", jit_compile=False)
    trial.fit(z.T / 5, z.T / 5, verbose=0)  # the library has checks of its own
    return {"z": z[0], "a": np.ravel(a).astype(float), "slope": np.ravel(slope).astype(float)}


def require_finite(what, z, values):
    if (bad := ~np.isfinite(values)).any():
        kind = "NaN" if np.isnan(values[bad][0]) else "infinite"
        raise ValueError(
            f"The {what} of custom is {kind} at z = {z[bad][0]:.3g}. A neuron's weighted sum may "
            "be any number, so an activation must be defined for all of them."
        )


def explain(error):
    lines = [
        frame.lineno
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == FORMULA
    ]
    if isinstance(error, SyntaxError):
        lines, message = [error.lineno], error.msg
    else:
        message = "\n".join([str(error), *getattr(error, "__notes__", [])])
    place = f" in line {lines[-1]}" if lines and lines[-1] else ""
    return f"{type(error).__name__}{place}: {message}"


def answer(request):
    """The one function that the worker calls. Whatever goes wrong comes back as text."""
    job, argument = json.loads(request)
    jobs = {"start": start, "train": train, "diagnose": diagnose, "curve": curve}
    with warnings.catch_warnings(record=True) as caught:
        try:
            reply = {"result": jobs[job](argument)}
        except BaseException as error:  # a formula may even raise SystemExit
            reply = {"error": explain(error)}
    return reply | {"warnings": sorted({str(one.message) for one in caught})}
