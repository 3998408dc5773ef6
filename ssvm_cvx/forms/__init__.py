"""Convex programs, written once: each gives its CVXPY problem and its typeset form."""
