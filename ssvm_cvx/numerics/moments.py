"""Second moments: of many laws on the same rows at once, and the axes along which they are more than rounding."""

import numpy as np

from .floats import Array


def outer_products(rows: Array, most_cells: int) -> Array | None:
    """One flat matrix for each row, if they are few enough to keep. Every law's moments are then one product."""
    if rows.size * rows.shape[1] > most_cells:
        return None
    return (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)


def second_moments(laws: Array, rows: Array, products: Array | None) -> Array:
    """Σ law·row·rowᵀ for each of a stack of laws."""
    if products is not None:
        return (laws @ products).reshape(len(laws), rows.shape[1], rows.shape[1])
    scaled = rows * np.sqrt(laws)[:, :, None]
    return scaled.mT @ scaled


def strong_axes(moments: Array, share: float = 0.0, least: float = 0.0) -> tuple[Array, Array]:
    """The eigenvalues above this share of the largest, plus `least`, in increasing order, and their axes."""
    strengths, axes = np.linalg.eigh(moments)
    kept = strengths > share * strengths[-1] + least
    return strengths[kept], axes[:, kept]
