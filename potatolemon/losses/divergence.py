"""How far one distribution over classes is from another."""

from potatolemon.losses.crossentropy import CategoricalCrossentropy
from potatolemon.support.arrays import Array
from potatolemon.support.shortcuts import row_sums


class KLDivergence(CategoricalCrossentropy, aliases=("kl_divergence", "kld")):
    """Σ y ln(y / a): the cross-entropy less the targets' own entropy, so 0 where a = y."""

    def __init__(self, *, from_logits: bool = False) -> None:
        super().__init__(from_logits)

    def forward(self, y: Array, z: Array) -> tuple[Array, Array]:
        losses, dz = super().forward(y, z)
        if y.ndim < z.ndim:  # class ids, which have no entropy
            return losses, dz
        return losses + row_sums(y * self.to_logits(y))[..., 0], dz
