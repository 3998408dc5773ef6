"""Array routines that know nothing of distributions, features or CVXPY."""
