"""An epoch that fails is undone, so that an error never leaves a spoiled model."""

from numpy.random import Generator

from potatolemon.optimizers import Optimizer
from potatolemon.support.arrays import Array, all_finite


class DivergenceError(ArithmeticError):
    """The loss or the weights stopped being finite. The model is back at its last good epoch."""


class Rollback:
    """Guards a block that trains. `where` names that block in the error."""

    def __init__(
        self, weights: list[Array], optimizer: Optimizer, rng: Generator, where: str
    ) -> None:
        self.weights, self.optimizer, self.rng, self.where = weights, optimizer, rng, where

    def __enter__(self) -> None:
        arrays = *self.weights, *self.optimizer.state.values()
        self.saved = [(array, array.copy()) for array in arrays]
        self.rng_state = self.rng.bit_generator.state

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # Ctrl-C is no failure: what was learned up to then is kept.
        failed = error is not None and not isinstance(error, KeyboardInterrupt)
        # An infinite mean square in the optimizer would hold its weight still for ever.
        if not failed and all(all_finite(array) for array, _ in self.saved):
            return
        culprit = "the optimizer's state" if all(map(all_finite, self.weights)) else "a weight"
        rate = self.optimizer.learning_rate
        for array, values in self.saved:
            array[...] = values
        self.rng.bit_generator.state = self.rng_state
        if error is None or isinstance(error, DivergenceError):
            raise DivergenceError(
                f"Training diverged in {self.where}: {error or culprit} is no longer finite. "
                "The weights and the optimizer are back as they were before it. Try a learning "
                f"rate below {rate:g}, inputs of a modest scale, or an optimizer with clipnorm=1."
            ) from None
