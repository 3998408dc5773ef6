"""Distributions, features and moment classes. All input is checked here, once."""
