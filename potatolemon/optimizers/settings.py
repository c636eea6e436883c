"""What an optimizer is told, and what it keeps: its learning rate, its limits and its state."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.variable import Variable
from potatolemon.optimizers.packing import Packed
from potatolemon.optimizers.schedules import LearningRateSchedule
from potatolemon.support import registry
from potatolemon.support.arguments import hint, number
from potatolemon.support.arrays import Array, aligned_zeros

Rate = float | LearningRateSchedule
State = dict[str, Array]
FLUSH_STEPS = 200  # between calls of `flush`


class DivergenceError(ArithmeticError):
    """The loss or the weights stopped being finite. The model is back at its last good epoch."""


class Settings:
    """The constructor of every optimizer.

    Args:
        learning_rate: A number, or a schedule.
        weight_decay: Each step first multiplies the weights by 1 − rate · weight_decay.
        clipnorm: The longest that the gradient of any one weight array may be.
        clipvalue: The largest that any one number in the gradient may be.
        global_clipnorm: The longest that the whole gradient may be.
    """

    # An elementwise rule is given long runs of weights, regardless of layers, which is quicker.
    elementwise: ClassVar[bool] = False
    # With these, a subclass works even if it does not call this constructor.
    schedule: Rate = 0.001
    weight_decay: float | None = None
    clipnorm: float | None = None
    clipvalue: float | None = None
    global_clipnorm: float | None = None
    state: State = {}  # noqa: RUF012 (`start` replaces it)
    variables: Sequence[Variable] = ()  # that the state belongs to
    packed: Packed | None = None
    spared: Sequence[Variable] = ()  # from weight decay
    spared_names: Sequence[str] = ()
    unreached: Counter[Variable] | None = None  # while `fit` counts the gradients that are None

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        *,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay and number("weight_decay", weight_decay, 0)
        limits = {"clipnorm": clipnorm, "clipvalue": clipvalue, "global_clipnorm": global_clipnorm}
        given = {k: number(k, v, 0, zero=False) for k, v in limits.items() if v is not None}
        if len(given) > 1:
            raise ValueError(f"Use one kind of clipping at most; received {' and '.join(given)}.")
        self.clipnorm, self.clipvalue, self.global_clipnorm = map(given.get, limits)
        self.state = {}

    def slots(self) -> dict[str, float]:
        """Name the arrays that the rule keeps beside the weights, with their starting values."""
        return {}

    @property
    def state_fits(self) -> bool:
        """False if the rule now needs other arrays, as after momentum is turned on."""
        return self.state.keys() == {"iterations", *self.slots()}

    def start(self, size: int, dtype: DTypeLike) -> None:
        """Make fresh state for this many weights."""
        self.state = {"iterations": self._steps_to_keep()}
        for name, value in self.slots().items():
            self.state[name] = aligned_zeros(size, dtype)
            self.state[name] += value

    def build(self, variables: Sequence[Variable]) -> None:
        """Start afresh, for these variables."""
        if not variables:
            raise ValueError("There are no trainable weights. Add a layer, or unfreeze one.")
        if not all(isinstance(one, Variable) and one.trainable for one in variables):
            raise TypeError(
                "An optimizer takes trainable variables, such as model.trainable_weights."
            )
        if len(set(variables)) < len(variables) or len({one.dtype for one in variables}) > 1:
            raise ValueError("An optimizer takes each variable once, and all in one dtype.")
        self.start(sum(one.size for one in variables), variables[0].dtype)
        self.variables, self.packed = list(variables), None

    def forget(self) -> None:
        """Let go of the variables and their state, so that the next step may be for others."""
        self.variables, self.packed = (), None
        self.state = {"iterations": steps} if (steps := self._steps_to_keep()) else {}

    def _steps_to_keep(self) -> Array:
        """A schedule goes on from where it was, or freezing a layer would raise the rate again."""
        scheduled = isinstance(self.schedule, LearningRateSchedule)
        return np.array(self.iterations if scheduled else 0, np.int64)

    def pack(self, variables: Sequence[Variable]) -> Packed:
        """Move the variables into one array. They must be those that the state belongs to."""
        if not self.variables or not self.state_fits:
            self.build(variables)
        elif list(variables) != self.variables:
            raise ValueError(
                "This optimizer holds the momentum of other variables. Use one optimizer for each "
                "set of variables, or start it afresh with optimizer.build(variables)."
            )
        for pattern in self.spared_names:
            if not (named := [one for one in variables if re.search(pattern, one.name)]):
                known = hint(pattern, {one.name for one in variables})
                raise ValueError(
                    f"No variable is named like {pattern!r}, to spare from decay. {known}"
                )
            self.spared = [*dict.fromkeys([*self.spared, *named])]
        self.packed = Packed(variables, {n: self.state[n] for n in self.slots()}, self.elementwise)
        return self.packed

    def checked_gradient(self, gradient: Any, variable: Variable) -> Any:
        """Accept a gradient that is not a plain array of the right shape, or say what is wrong."""
        if gradient is None and self.unreached is not None:
            self.unreached[variable] += 1
            return 0
        if gradient is None:
            raise unreached_error(variable)
        if np.shape(gradient := value_of(gradient)) != variable.shape:
            raise ValueError(
                f"{variable.label} has shape {variable.shape}, but its gradient has shape "
                f"{np.shape(gradient)}. List gradients and variables in the same order."
            )
        return gradient

    def apply_gradients(self, pairs: Iterable[tuple[Any, Variable]]) -> None:
        """`apply`, for pairs of a gradient and its variable."""
        pairs = list(pairs)
        self.apply([gradient for gradient, _ in pairs], [variable for _, variable in pairs])  # type: ignore[attr-defined]

    def exclude_from_weight_decay(
        self, var_list: Sequence[Variable] = (), var_names: Sequence[str] = ()
    ) -> None:
        """Spare these variables, and those whose names contain a match for any of `var_names`."""
        if isinstance(var_names, str) or not all(isinstance(one, Variable) for one in var_list):
            raise TypeError('Give lists: var_list=[layer.bias], or var_names=["bias", "gamma"].')
        if self.variables:
            raise ValueError("Call exclude_from_weight_decay before the optimizer's first step.")
        self.spared, self.spared_names = list(var_list), list(var_names)

    def decaying(self, packed: Packed) -> list[Array]:
        """List the weights that weight decay applies to."""
        if not (spared := set(self.spared)):
            return [packed.w]
        return [w for one, w in zip(self.variables, packed.weights) if one not in spared]

    def clip(self, packed: Packed) -> None:
        """Limit the gradient, in place."""
        whole = packed.dw
        if self.clipvalue:
            whole[...] = np.clip(whole, -self.clipvalue, self.clipvalue)
        elif limit := self.clipnorm or self.global_clipnorm:
            for dw in packed.gradients if self.clipnorm else [whole]:
                wide = dw.ravel().astype(np.float64)  # exploding squares would overflow float32
                dw *= (limit / np.maximum(np.sqrt(wide.dot(wide)), limit)).astype(dw.dtype)

    def flush(self) -> None:
        """Zero state that is fading away, before it turns subnormal and slows the processor."""
        for name in self.slots():
            slot = self.state[name]
            # At a decay of 0.9, what is kept is over 300 steps away from subnormal.
            slot[...] = np.where(np.abs(slot) < np.finfo(slot.dtype).tiny ** 0.62, 0, slot)

    @property
    def iterations(self) -> int:
        """The number of steps taken."""
        return int(self.state.get("iterations", 0))

    @property
    def learning_rate(self) -> float:
        """The rate of the next step. Assign a number or a schedule to change it."""
        return self.rates(self.iterations, 1)[0]

    @learning_rate.setter
    def learning_rate(self, rate: Rate) -> None:
        if not isinstance(rate, LearningRateSchedule):
            self.require_settable_rate()
            rate = number("learning_rate", rate, 0)
        self.schedule = rate

    def require_settable_rate(self) -> None:
        if isinstance(self.schedule, LearningRateSchedule):
            raise TypeError("This optimizer follows a schedule, so its rate cannot be set as well.")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "lr" and "state" in vars(self) and name not in vars(self):
            raise AttributeError("An optimizer has no 'lr'. Did you mean 'learning_rate'?")
        super().__setattr__(name, value)

    def rates(self, first: int, count: int) -> list[float]:
        """Return the learning rates of `count` steps in a row."""
        if not isinstance(self.schedule, LearningRateSchedule):
            return [self.schedule] * count
        steps = range(first, first + count)
        return [number("The scheduled rate", float(self.schedule(step)), 0) for step in steps]

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = super().settings()  # type: ignore[misc]
        if "learning_rate" in registry.keywords(type(self)):  # type: ignore[arg-type]
            settings["learning_rate"] = self.schedule
        return settings

    def _shown(self) -> dict[str, Any]:
        shown: dict[str, Any] = super()._shown()  # type: ignore[misc]
        shown.pop("learning_rate", None)
        return {"learning_rate": self.schedule} | shown

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"packed": None}  # a copy's views would no longer share their memory


def unreached_error(variable: Variable, owner: object = None) -> ValueError:
    return ValueError(
        f"{variable.label}{f' of {owner}' if owner else ''} is trainable, but no gradient reached "
        "it. It is never used, or only behind round, argmax, stop_gradient or the like. Use it, or "
        "set its trainable = False."
    )
