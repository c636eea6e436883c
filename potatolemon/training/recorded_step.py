"""`train_step` as a function of arrays, for the compiler to record on a copy of the model."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from potatolemon.autodiff.thread import apart
from potatolemon.data.examples import Chunk
from potatolemon.jit.record import Draw, new_input
from potatolemon.jit.standin import refuse
from potatolemon.layers.context import Context
from potatolemon.layers.recurrent import Recurrent
from potatolemon.support import nest
from potatolemon.support.lookalike import Lookalike
from potatolemon.support.registry import is_ours
from potatolemon.training.inference import as_batch
from potatolemon.training.scoring import entries
from potatolemon.training.snapshot import model_parts

if TYPE_CHECKING:
    from potatolemon.models import Model


class Findings(NamedTuple):
    """What a step does that its program does not say."""

    applied: list[str]  # the optimizers' names, in order of use
    keys: list[Any]  # of the step's entries
    draws: list[Draw]


class RecordedStep:
    """The compiler copies this object, with stand-ins for the arrays, and then calls the copy."""

    def __init__(self, model: "Model", batch: Chunk, report: Callable[[Findings], None]) -> None:
        self.model, self.rows, self.report = model, batch.size, report
        self.layout = nest.mapped(lambda _: None, batch.data)
        # A copy of an optimizer leaves out its packed weights, so they travel here.
        self.packs = [one.packed for one in model.all_optimizers().values()]
        self.original: Callable[[], Model] = lambda: model  # a function is not copied

    def __call__(self, rng: Any, *arrays: Any) -> list[Any]:
        model, applied = self.model, []

        def next_step(name: str) -> tuple[Any, Any]:
            applied.append(name)  # the step's rate and number become inputs of the program
            return new_input(rng.recording, 1.0), new_input(rng.recording, 1.0)

        for (name, optimizer), pack in zip(model.all_optimizers().items(), self.packs):
            counting = functools.partial(next_step, name)
            vars(optimizer).update(packed=pack, unreached=None, next_step=counting)
            if pack and optimizer.elementwise:  # a fused loop makes one pass, and needs no blocks
                slots = {slot: optimizer.state[slot] for slot in optimizer.slots()}
                pack.blocks = [(pack.w, pack.dw, slots)]
            optimizer.state["iterations"] = _COUNT
        for layer in model.inventory.layers:
            # Compiled code does not wait for the GIL, so these too gain from a piece for each core.
            if isinstance(layer, Recurrent):
                layer.heavy = True
        data, before = nest.refilled(self.layout, arrays), _plain_numbers(model)
        context = Context(True, rng, model.dtype)
        with apart(context), _out_of_reach(self.original()):
            found = entries(model.train_step(as_batch(data)), self.rows)
        for name in dict.fromkeys(applied):
            model.all_optimizers()[name].flush()  # which joins the update's own loop
        changed = before.items() ^ _plain_numbers(model).items()
        for (_, name), _ in changed:
            refuse(f"a step that changes self.{name}", "Keep it in a weight that is not trainable.")
        self.report(Findings(applied, list(found), rng.calls))
        return list(found.values())


class _Unreadable(Lookalike):
    """Takes the place of a value that moves on, and that a program would keep as it was."""

    level = 1

    def __init__(self, cause: str, like: Any) -> None:
        self.cause, self.shape, self.dtype = cause, like.shape, like.dtype

    def primitive(self, *_: Any, **__: Any) -> NoReturn:
        refuse(self.cause)

    __array__ = __int__ = __float__ = primitive


_COUNT: Any = _Unreadable(
    "a step that reads its optimizer's iterations or learning rate, which move on", np.int64()
)


@contextlib.contextmanager
def _out_of_reach(model: "Model") -> Iterator[None]:
    """A user's function may reach the model itself, and not the copy, by a closure or a global."""
    with contextlib.ExitStack() as undo:
        if not all(map(is_ours, [*model_parts(model), *model.all_optimizers().values()])):
            cause = "a step that reads the model's weights through a global or a closure"
            for variable in model.inventory.variables:
                undo.callback(setattr, variable, "value", variable.value)
                variable.value = _Unreadable(cause, variable)
            for state in (one.state for one in model.all_optimizers().values() if one.state):
                undo.callback(state.update, iterations=state["iterations"])
                state["iterations"] = _COUNT
        yield


def _plain_numbers(model: "Model") -> dict[tuple[int, str], str]:
    """Collect the users' attributes that a program would leave as they were recorded."""
    return {
        (id(part), name): repr(value)
        for part in model_parts(model)
        if not is_ours(part)
        for name, value in getattr(part, "__dict__", {}).items()
        if isinstance(value, int | float | np.number)
    }
