"""Function classes. Each factory also takes a callable, a table or a scikit-learn transformer."""

from .model.features import indicators, kernel, linear, polynomial

__all__ = ["indicators", "kernel", "linear", "polynomial"]
