"""An epoch that fails is undone, so that an error never leaves a spoiled model."""

from typing import TYPE_CHECKING

from potatolemon.optimizers.settings import DivergenceError
from potatolemon.support.arrays import all_finite

if TYPE_CHECKING:
    from potatolemon.models import Model


class Rollback:
    """Guards a block that trains. `where` names that block in the error."""

    def __init__(self, model: "Model", where: str = "") -> None:
        self.model, self.where = model, where
        notes = model.inventory.notes
        if "changing" not in notes:  # frozen weights may be vast, and stay as they are
            owners = model.inventory.owners.items()
            notes["changing"] = [one for one, layer in owners if layer.trainable or one.trainable]
        self.weights = [(one, one.value.copy()) for one in notes["changing"]]
        self.states = [
            (one, one.variables, {name: array.copy() for name, array in one.state.items()})
            for one in model.all_optimizers().values()
        ]
        self.rng_state = model.own_rng.bit_generator.state

    def undo(self) -> None:
        for variable, values in self.weights:
            variable.value[...] = values
        for optimizer, variables, state in self.states:
            if optimizer.variables is variables and optimizer.state.keys() == state.keys():
                for name, values in state.items():
                    optimizer.state[name][...] = values
            else:  # it took its first step in the block
                vars(optimizer).update(variables=variables, state=state, packed=None)
        self.model.own_rng.bit_generator.state = self.rng_state

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # Ctrl-C is no failure: what was learned up to then is kept.
        failed = error is not None and not isinstance(error, KeyboardInterrupt)
        sound = all(all_finite(one.value) for one, _ in self.weights)
        # An infinite mean square in the optimizer would hold its weight still for ever.
        states = (array for one, *_ in self.states for array in one.state.values() if array.ndim)
        if not failed and sound and all(map(all_finite, states)):
            return
        rate = self.states[-1][0].learning_rate
        self.undo()
        if error is None or isinstance(error, DivergenceError):
            culprit = error or ("the optimizer's state" if sound else "a weight")
            raise DivergenceError(
                f"Training diverged in {self.where}: {culprit} is no longer finite. "
                "The weights and the optimizer are back as they were before it. Try a learning "
                f"rate below {rate:g}, inputs of a modest scale, or an optimizer with clipnorm=1."
            ) from None
