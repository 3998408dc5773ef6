"""Solvers only propose points. The certificate decides what they are worth."""
