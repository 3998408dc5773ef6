"""A moment class's rows in a frame's coordinates, formed only where they are asked for."""

from dataclasses import dataclass

import numpy as np

from .cloud import Cloud
from .coordinates import Frame
from .floats import Array
from .hull import holds_origin

FEW_CELLS = 4096  # up to this size, no shortcut is worth trying


@dataclass(frozen=True, eq=False)
class Conditioned:
    """One row for each point, and then one for each bound's slack. The constraints are `offsets + rows @ y` ≥ 0."""

    cloud: Cloud  # centred
    frame: Frame
    size: int  # the number of points

    def __len__(self) -> int:
        return len(self.cloud)

    @property
    def width(self) -> int:
        return self.frame.rank

    @property
    def offsets(self) -> Array:
        return np.repeat([1.0, 0.0], [self.size, len(self) - self.size])

    def __getitem__(self, index: slice | Array) -> Array:
        return self.frame.project(self.cloud.points(index))

    def roughly_times(self, y: Array) -> Array:
        """rows @ y in one quick pass, which loses the digits that the points share."""
        coef = self.frame.coef(y)
        values = self.cloud.rows @ coef
        return values if self.cloud.origin is None else np.add(values, self.cloud.origin @ coef, out=values)

    def surround_origin(self, among: Array | None = None) -> bool:
        """True only if the origin is well inside the hull of these rows. False may mean only that they are few."""
        length, count = len(self if among is None else among), max(512, 6 * self.width)
        last = np.arange(max(length - len(self.frame.centre), 0), length)  # no other rows can stand for the bounds'
        while length * self.width > FEW_CELLS:
            at = np.union1d(np.arange(0, length, length // count | 1), last)
            if (holds := holds_origin(self[at if among is None else among[at]])) or len(at) == length:
                return holds
            count *= 8
        return False
