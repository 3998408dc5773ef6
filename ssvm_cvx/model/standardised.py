"""The default features of SSVMClassifier."""

from dataclasses import dataclass
from typing import Any

from .checks import is_sparse
from .features import Features, Setting
from .maps import FeatureMap
from .points import Points, join


@dataclass(frozen=True)
class standardised(Features):
    """The features of `linear()`, each with variance 1 over the pooled points and, unless they are sparse, mean 0."""

    def bind(self, setting: Setting) -> FeatureMap:
        return Standardised(setting)


class Standardised(FeatureMap):
    description = "the standardised columns"

    def __init__(self, setting: Setting) -> None:
        from sklearn.preprocessing import StandardScaler

        super().__init__(setting.layout)
        self.inputs = setting.inputs
        rows = join([self.inputs.rows(law.support, name, sparse=True) for name, law in setting.laws.items()])
        scaler = StandardScaler(with_mean=not is_sparse(rows)).fit(rows)
        self.mean, self.scale = scaler.mean_ * scaler.with_mean, scaler.scale_

    @property
    def takes_sparse(self) -> bool:  # type: ignore[override]
        return self.inputs.takes_sparse and not self.mean.any()

    def evaluate(self, points: Points, name: str) -> Any:
        if is_sparse(rows := self.inputs.rows(points, name, sparse=True)):
            return type(rows)(
                (rows.data / self.scale[rows.indices], rows.indices.copy(), rows.indptr.copy()), rows.shape
            )
        return (rows - self.mean) / self.scale

    def names(self, width: int) -> list[str]:
        return self.inputs.names(width)
