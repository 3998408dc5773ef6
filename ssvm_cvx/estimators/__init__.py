"""scikit-learn classifiers: thin shells over the factories. Each keeps its certified solution."""

from .margin import MaxMarginClassifier
from .ssvm import SSVMClassifier

__all__ = ["MaxMarginClassifier", "SSVMClassifier"]
