"""The weighted sum and its gradients: the arithmetic of one neuron, or of many side by side."""

from potatolemon.support.arrays import Array, column_sums, product, spread, transposed_product


def weighted_sum(x: Array, w: Array, b: Array | None) -> Array:
    """z = x·w + b, for a row of `x` for each example and a column of `w` for each neuron."""
    z = product(x, w)
    if b is not None:
        z += spread(b, z)
    return z


def weight_gradients(x: Array, dz: Array, dw: Array, db: Array | None) -> None:
    """Fill `dw` and `db`. A weight's share of the blame is its input times its neuron's `dz`."""
    transposed_product(x, dz, out=dw)  # xᵀ·dz
    if db is not None:
        column_sums(dz, out=db)  # a bias is a weight whose input is always 1


def input_gradient(dz: Array, w: Array) -> Array:
    """Pass the blame back to the inputs, through the same weights."""
    return product(dz, w.T)
