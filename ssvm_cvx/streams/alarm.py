"""What a change detector found."""

from dataclasses import dataclass
from typing import Any

from ..numerics.floats import Array
from ..results.drawing import draw
from ..results.hyperplane import Hyperplane


@dataclass(frozen=True, eq=False, repr=False)
class Alarm:
    """A detected change. Both times are 0-based indices into the stream."""

    time: int  # the observation that raised the alarm
    change_point: int  # the estimated first observation of the new law
    direction: Array  # each feature's mean since the change, minus its mean before
    hyperplane: Hyperplane  # the function of the features that best shows the change: mean −1 before, +1 after
    statistic: float  # of the window from `change_point` to `time`; inf for a symbol that an exact null rules out
    threshold: float
    recent: Array  # up to `time`: the feature if there is only one, and otherwise the hyperplane's values
    level: float  # the mean of `recent` before the change
    cause: str = ""
    allowance: str = ""  # the dependence between observations that the threshold allows for
    decycled: bool = False  # whether `recent` has had its cycles taken out

    @property
    def names(self) -> list[str]:
        """The feature that each entry of `direction` belongs to."""
        return self.hyperplane.names

    def plot(self, ax: Any = None) -> Any:
        """The recent observations, with the change point and the alarm. Returns the Axes."""
        return draw("plot_alarm", self, ax)

    def __repr__(self) -> str:
        moves = [f"{name} {move:+.4g}" for name, move in zip(self.names[:6], self.direction, strict=False)]
        what = self.cause or "the means moved by " + ", ".join(moves) + ", ..." * (len(self.direction) > 6)
        allowing = f", allowing for {self.allowance}" * bool(self.allowance)
        return f"<Alarm at {self.time}: a change at {self.change_point}{allowing}; {what}>"
