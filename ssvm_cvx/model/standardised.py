"""The default features of SSVMClassifier."""

from dataclasses import dataclass

import numpy as np

from ..numerics.floats import Array
from .features import Features, Setting
from .maps import FeatureMap
from .points import Points


@dataclass(frozen=True)
class standardised(Features):
    """The features of `linear()`, each with mean 0 and variance 1 over the pooled points."""

    def bind(self, setting: Setting) -> FeatureMap:
        return Standardised(setting)


class Standardised(FeatureMap):
    description = "the standardised columns"

    def __init__(self, setting: Setting) -> None:
        from sklearn.preprocessing import StandardScaler

        super().__init__(setting.layout)
        scaler = StandardScaler().fit(np.concatenate(setting.tables()))
        self.inputs, self.mean, self.scale = setting.inputs, scaler.mean_, scaler.scale_

    def evaluate(self, points: Points, name: str) -> Array:
        return (self.inputs.rows(points, name) - self.mean) / self.scale

    def names(self, width: int) -> list[str]:
        return self.inputs.names(width)
