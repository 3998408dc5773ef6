"""One file for each quantity: its primal, its dual, its hyperplane and its words."""
