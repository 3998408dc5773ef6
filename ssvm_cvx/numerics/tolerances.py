"""The tolerances that several files share. They steer a search, and no certificate rests on them: see `floats`."""

TINY = 1e-300  # stands for zero in a divisor, or under a logarithm
TINY_SINGLE = 1e-30  # the same in single precision
TINY_DAMPING = 1e-100  # on a diagonal, keeps a matrix of zeros invertible, even once it is squared
TINY_VARIANCE = 1e-24  # of a value of order 1: what is left if it is constant
TIE = 1e-9  # relative: two statistics this close are equal
FLAT = 1e-9  # a spread, of values of order 1, at which they are a constant
CLOSED = 1e-9  # relative: a duality gap that no further repair need narrow
CONIC_ACCURACY = 1e-8  # relative: what a conic solver reaches, and so a gap that no repair of its points can narrow
NO_GAP = 1e-14  # absolute: a gap that is only rounding, where the value is 0
LEAST_GAP = 1e-13  # absolute: what an interior-point method aims for there
TO_THE_WALL = 0.99  # of the longest step that keeps everything positive: what such a method takes
NARROWEST = 1e-14  # relative, or on a log scale: a bracket that is not worth halving
DIAGONAL_SHIFT = 1e-14  # relative: makes a matrix definite that is semi-definite but for rounding
SUMMED = 1e-13  # relative: the rounding of a sum of some hundred terms, where no proof rests on it
DUST = 1e-9  # a mass that a solver leaves where there is none
