"""The `ssvm-cvx` command: files in, one report out, and never a traceback."""

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout

from ..errors import InaccurateWarning, InputError, SolveError
from .arguments import parser
from .report import FAILED, Report, say, strict_json

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        report = _run(words)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:  # Python's own status for a crash is 1, which here means "changed"
        known = isinstance(error, InputError | SolveError | OSError)
        message = str(error) if known else f"unexpected {type(error).__name__}: {error}"
        say(f"ssvm-cvx: error: {message}", sys.stderr)
        report = Report("", {"status": "error", "error": message}, FAILED)
    try:
        if output := strict_json(report.fields) if "--json" in words else report.text:
            say(output, sys.stdout)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        if not isinstance(error, BrokenPipeError):
            print(f"ssvm-cvx: error: the report could not be written: {error.strerror}.", file=sys.stderr)
            return FAILED
    return report.status


def _run(words: list[str]) -> Report:
    options = parser().parse_args(words or ["--help"])

    from . import commands, demo, saved  # after parsing, so that --help does not wait for pandas

    # Some solvers print, and standard output is for the report alone.
    with warnings.catch_warnings(), redirect_stdout(sys.stderr):
        warnings.simplefilter("ignore", InaccurateWarning)  # the report and the exit status say so
        warnings.showwarning = lambda message, *_, **__: say(f"ssvm-cvx: note: {message}", sys.stderr)
        others = {"demo": demo.run, "check": saved.check, "decide": saved.decide}
        return (others.get(options.command) or getattr(commands, options.command))(options)
