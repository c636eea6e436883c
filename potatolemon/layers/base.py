"""What a layer is: weights, and a function of them and its input that the tape can record."""

from typing import Any

from potatolemon.autodiff.tape import Tracked
from potatolemon.autodiff.thread import this_thread
from potatolemon.layers.calling import Calling, tracked
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.outside import Outside
from potatolemon.support import registry
from potatolemon.support.arrays import Array


class Layer(Calling, Outside, registry.Configurable):
    """Subclass this with `call`, whose gradient is found, or `forward`, which gives its own."""

    kind, by_hand = "layer", True

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        """Return the output and `backward(dz, gradients)`. Change neither `x` nor the layer."""
        raise TypeError(f"{self} needs a call(inputs) or a forward(x, context).")

    def call(self, x: Any) -> Any:
        """Return the output. By default that is `forward`, as one step on the tape."""
        context, weights = this_thread.context, self.declared
        if x.mask is not None:
            return self.call_on_padded(x)
        if x.value.dtype is not context.dtype or context.training is None:
            x = self.adjusted(x, context)
        z, backward = self.trusted_forward(x.value, context)

        def step_back(dz: Array) -> list[Any]:
            gradients = Gradients()
            gradients.needs_dx = x.watched
            return [backward(dz, gradients), *map(gradients.get, weights)]

        return self.activation(Tracked(z).record([x, *weights.values()], step_back))

    def __call__(self, *inputs: Any, training: bool | None = None, **options: Any) -> Any:
        """Run the layer, making its weights if need be. `training` reaches the layers inside."""
        outer = this_thread.context
        if "mask" in options:
            inputs = self.apply_mask_option(inputs, options)
        if type(outer) is not Context:
            return self.call_from_outside(inputs, training, options)
        inputs = tracked(inputs, outer.dtype)
        if self.by_hand or not self.built or this_thread.added:
            self.make_ready(inputs, options, outer)
        training = outer.training if training is None or this_thread.tracing else training
        this_thread.context = Context(training, outer.rng, outer.dtype, nested=True)
        try:
            return self.run(*inputs, **options)
        finally:
            this_thread.context = outer
