"""Checking hand-written derivatives. A wrong one would still train, only badly and in silence."""

import contextlib
import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from potatolemon import activations
from potatolemon.activations import Activation
from potatolemon.activations.functions import FunctionActivation
from potatolemon.autodiff.tape import GradientTape, Tracked
from potatolemon.autodiff.thread import thread_state
from potatolemon.data.reader import Outlet
from potatolemon.layers import Context, Embedding, Layer
from potatolemon.layers.symbols import batch_of
from potatolemon.losses import Loss
from potatolemon.optimizers import Optimizer
from potatolemon.regularizers import Regularizer
from potatolemon.support import registry
from potatolemon.support.arrays import Array, Shape
from potatolemon.support.gradcheck import GradientError, check_gradient, check_slopes
from potatolemon.training.heads import Head

_WAY_OUT = "If that is deliberate, set check_gradient = False in the class."


def _require_unchanged(what: str, array: Array, before: Array) -> None:
    if not np.array_equal(array, before, equal_nan=True):
        raise GradientError(f"{what} changes its input in place. Return a new array instead.")


@np.errstate(all="ignore")
def check_activation(activation: Activation) -> None:
    what = f"The activation {activation.label!r}"
    z = np.linspace(-6, 6, 48).reshape(6, 8) + 0.01  # shifted, to step around corners
    before = z.copy()
    try:
        a = activation.forward(z)
    except (TypeError, ValueError) as error:
        raise GradientError(
            f"{what} must work on whole arrays, with np.maximum, np.where and np.exp in place of "
            f"max, if and math.exp. It raised: {error}"
        ) from error
    if getattr(a, "shape", None) != z.shape:
        raise GradientError(f"{what} must return an array in the shape of its input.")
    _require_unchanged(what, z, before)
    with GradientTape() as tape, contextlib.suppress(Exception):
        activation.forward(Tracked(z))  # type: ignore[arg-type]
    if tape.steps:
        raise GradientError(
            f"{what} uses a variable, which would never learn. Write it as a Layer."
        )
    if type(activation).backward is not Activation.backward:
        da = np.random.default_rng(0).normal(size=z.shape)
        claimed = activation.backward(z, a, da)
        check_gradient(f"{what}'s backward", lambda: np.vdot(activation.forward(z), da), z, claimed)
        return
    if not np.allclose(activation.forward(z[1:3, 2:5].copy()), a[1:3, 2:5], equal_nan=True):
        raise GradientError(
            f"{what} is not elementwise: an output depends on other inputs, or on chance. "
            "Write it as a Layer."
        )
    check_slopes(
        f"The derivative of {activation.label!r}",
        activation.forward,
        before.ravel(),
        np.broadcast_to(activation.derivative(z, a), z.shape).ravel().astype(float),
        f"In derivative(z, a), z is the input and a is the output. {_WAY_OUT}",
    )
    _require_unchanged(what, z, before)


@np.errstate(all="ignore")
def check_loss(loss: Loss, shape: Shape, unbounded: bool) -> None:
    """Check between 0 and 1, and for `unbounded` outputs also where the errors are large."""
    what, rng = f"The loss {type(loss).__name__}", np.random.default_rng(0)
    a, y = rng.uniform(0.05, 0.95, (2, 4, *shape))  # a range where any loss is defined
    if loss.targets == "categorical":
        y /= y.sum(axis=-1, keepdims=True)
    before = a.copy()
    losses, da = loss.forward(y, a)
    _require_unchanged(what, a, before)
    if np.shape(losses) != a.shape[:-1]:
        raise GradientError(
            f"{what} must give one value for each example: for outputs of shape {a.shape}, that "
            f"is shape {a.shape[:-1]}, not {np.shape(losses)}."
        )

    def total() -> Any:
        return np.sum(loss.forward(y, a)[0])

    check_gradient(f"{what}'s gradient", total, a, da.copy(), _WAY_OUT)
    if unbounded and loss.targets == "regression":  # a loss such as Huber's has a second branch
        a, y = 10 * a, 10 * y
        if np.isfinite(total()):
            check_gradient(f"{what}'s gradient", total, a, loss.forward(y, a)[1].copy(), _WAY_OUT)


def check_regularizer(regularizer: Regularizer, shape: Shape) -> None:
    w = np.random.default_rng(0).normal(size=shape)
    what = f"The gradient of {type(regularizer).__name__}"
    claimed = regularizer.forward(w)[1].copy()
    check_gradient(what, lambda: regularizer.forward(w)[0], w, claimed, _WAY_OUT)


@np.errstate(all="ignore")
def check_layer(layer: Layer, shape: Shape) -> None:
    """Check a copy of the layer, in float64 and in training mode."""
    layer, rng = copy.deepcopy(layer, {id(layer.uses): ()}), np.random.default_rng(0)
    layer.trainable = True
    if layer.by_hand:
        layer.activation = activations.linear  # which is checked on its own
    output_shape = layer.outline(batch_of(shape)).shape[1:]
    for one in layer.inventory.variables:
        values = one.value if one.drawn else one.initializer(one.shape, "d", rng)
        one.value = values.astype(np.float64)
        one.value += rng.uniform(0.05, 0.2, one.shape) * one.trainable  # 0 or 1 can hide a mistake

    def forward(x: Any) -> Any:
        same_chance = np.random.default_rng(1)
        with thread_state(context=Context(True, same_chance, np.dtype(np.float64))):
            return layer(x)

    x = rng.normal(size=(3, *shape))
    if isinstance(layer, Embedding):
        x = rng.integers(layer.input_dim, size=x.shape).astype(float)
    elif not np.isfinite(forward(x.copy()).value).all():
        x = np.abs(x)  # logarithms and roots
    with GradientTape() as tape:
        watched = tape.watch(x)
        z = forward(watched)
        if z.shape[1:] != output_shape:
            raise GradientError(
                f"{layer} outputs shape {z.shape[1:]}, but build says {output_shape}."
            )
        dz = rng.normal(size=z.shape)
        total = np.sum(z * dz)
    # Sublayers have weights of one name, so all but the first get a number.
    sources: dict[str, Tracked] = {}
    for i, one in enumerate(layer.trainable_weights):
        sources[one.name if one.name and one.name not in sources else f"weight {i}"] = one
    if not layer.takes_ids:
        sources["its input"] = watched
    claimed = tape.gradient(total, sources)
    _require_unchanged(str(layer), watched.value, x)

    def again() -> Any:
        return np.vdot(forward(watched.value).value, dz)

    for name, source in sources.items():
        gradient = np.zeros(source.shape) if claimed[name] is None else claimed[name]
        what = f"The gradient of {layer} for {name}"
        check_gradient(what, again, source.value, gradient, _WAY_OUT)


@np.errstate(all="ignore")
def check_optimizer(optimizer: Optimizer) -> None:
    """Refuse a user's rule that makes new arrays, which the model and its files never see."""
    if registry.is_built_in(optimizer.update):
        return
    optimizer, w = copy.deepcopy(optimizer), np.ones(4 if optimizer.elementwise else (2, 2))
    given = {name: np.full_like(w, value) for name, value in optimizer.slots().items()}
    state = dict(given)
    for t in range(1, 101):  # a rule may gather several gradients before it moves
        optimizer.update(w, np.full_like(w, 0.5), state, 0.1, t)
        if moved := (w != 1).any():
            break
    if not moved or any(array is not given.get(name) for name, array in state.items()):
        raise ValueError(
            f"{type(optimizer).__name__}.update must change w, and the arrays named by slots(), in "
            "place: write w -= step and state[name][...] = new, and return nothing."
        )


def _needs_check(part: Any) -> bool:
    """Say if a part has formulas from outside the library, and has not opted out."""
    methods = [getattr(part, name, None) for name in ("forward", "derivative", "backward")]
    own = not all(registry.is_built_in(method) for method in methods if method)
    return bool((own or isinstance(part, FunctionActivation)) and part.check_gradient)


def check_own_parts(model: Layer, heads: list[Head], outlets: Sequence[Outlet]) -> None:
    """Check each gradient that the user wrote. The library's own are checked by its tests."""
    for layer in model.inventory.layers:
        if layer.by_hand and layer.built and _needs_check(layer):
            check_layer(layer, next(s for s in layer.shapes if None not in s))
        for part in vars(layer).values():
            if isinstance(part, Activation) and _needs_check(part):
                check_activation(part)
    for one in model.inventory.variables:
        if isinstance(one.regularizer, Regularizer) and _needs_check(one.regularizer):
            check_regularizer(one.regularizer, one.shape)
    for head, outlet in zip(heads, outlets):
        if head.loss and _needs_check(head.loss):
            unbounded = not head.ending or head.ending.activation.bounds()[1] > 10
            check_loss(head.loss, outlet.shape, unbounded)
