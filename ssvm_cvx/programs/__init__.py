"""One file for each quantity: its primal, its dual, its bounds and its hyperplane."""
