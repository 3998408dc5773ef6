"""What can go wrong: the input, or the solve."""


class InputError(ValueError):
    """An argument cannot be used. The message names it, the cause and the mend."""


class SolveError(RuntimeError):
    """No solver produced an answer that could be certified."""


class UnusableSolverError(InputError, SolveError):
    """The solver asked for is not installed, or cannot take this program."""


class InaccurateWarning(UserWarning):
    """A named solver's answer did not certify. Its bracket still holds the true value."""
