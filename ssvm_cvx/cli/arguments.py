"""The commands, their options and their help."""

import argparse
from typing import Any, NoReturn

from ..errors import InputError

# Each quantity, with the options that are its own.
QUANTITIES = {
    "max-margin": ((), "the widest gap between the classes"),
    "soft-margin": (("C",), "the support vector classifier's objective"),
    "mismatched-divergence": (("ridge",), "D^MM(H1 || H0)"),
    "error-exponent": (("eta", "ridge"), "the best miss exponent for a false-alarm exponent"),
    "chernoff-information": (("ridge",), "the best exponent that both errors can share"),
    "mismatched-variation": ((), "the total variation that the features can see"),
    "robust-divergence": ((), "D(H1 || P0), where P0 is every law on the rows with H0's moments"),
    "robust-exponent": (("eta",), "the minimax miss exponent between P0 and P1"),
}
FILES = "Text, Parquet or a spreadsheet, by its suffix, and compressed or not."
FEATURES = ("linear", "polynomial", "indicators", "rbf")

QUANTITY_HELP = "quantities:\n" + "\n".join(f"  {name:<23}{meaning}" for name, (_, meaning) in QUANTITIES.items())
EXAMPLES = {
    "demo": ["demo", "demo --figure digits.pdf"],
    "solve": [
        "solve max-margin data.csv --label species",
        "solve error-exponent data.csv --label fault --eta 0.1 --columns speed load --json",
        "solve soft-margin data.csv --label fault --C 10 --features rbf --figure boundary.png",
        "solve chernoff-information data.csv --label fault --save test.ssvm",
    ],
    "compare": ["compare mismatched-divergence data.csv --label fault"],
    "test": ["test last_month.csv today.csv", "test last_month.csv today.csv --alpha 0.01 --drop id --json"],
    "check": ["check test.ssvm"],
    "decide": ["decide test.ssvm today.csv", "decide test.ssvm today.csv --as-sample"],
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


class Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"ssvm-cvx {version('ssvm-cvx')}")
        parser.exit()


def parser() -> Parser:
    top = Parser(
        prog="ssvm-cvx",
        description="Statistical SVMs as certified convex programs, on your own tables.",
        epilog=_examples([lines[0] for lines in EXAMPLES.values()]),
    )
    top.add_argument("--version", action=Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True, title="commands")

    def command(name: str, summary: str, *notes: str, draws: bool = True, figure: str | None = None) -> Parser:
        epilog = "\n\n".join([*notes, _examples(EXAMPLES[name])])
        made = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", epilog=epilog)
        made.add_argument("--json", action="store_true", help='print strict JSON; an infinite value is "Infinity"')
        if draws:
            saved = "save a picture: .png, .pdf or .svg" + (f" (default: {figure})" if figure else "")
            made.add_argument("--figure", metavar="PATH", default=figure, help=saved)
        return made

    command("demo", "run the paper's example, handwritten 7s against 8s", figure="ssvm-cvx-demo.png")

    statuses = "exit status: 0 certified, 2 failed, 3 not certified"
    solve = command("solve", "solve one quantity for the two classes of a table", QUANTITY_HELP, statuses)
    _program_options(solve, "NEWTON or an installed CVXPY solver (default: the first that certifies)")
    solve.add_argument("--form", choices=("primal", "dual"), default="primal", help="what a CVXPY solver is given")
    solve.add_argument("--no-interval", action="store_true", help="skip the interval for the populations' value")
    solve.add_argument("--seed", type=int, default=0, help="for that interval's random draws (default: 0)")
    solve.add_argument("--save", metavar="PATH", help="write the solution, with the rows, for check and decide")

    compare = command("compare", "run each solver on both forms of one quantity", QUANTITY_HELP, statuses)
    _program_options(compare, "solvers, separated by commas (default: every installed one that has the cones)")
    compare.add_argument("--form", choices=("primal", "dual"), help="list only this form")

    statuses = "exit status: 0 no change found, 1 changed, 2 failed"
    test = command("test", "test whether a batch has the law of a reference sample", statuses)
    test.add_argument("reference", metavar="REFERENCE", help="a table of normal rows")
    test.add_argument("batch", metavar="BATCH", help="a table of new rows with the same columns; - is standard input")
    test.add_argument("--alpha", type=float, default=0.05, help="the false-alarm probability (default: 0.05)")
    test.add_argument("--seed", type=int, default=0, help="for the calibration's random draws (default: 0)")
    test.add_argument("--independent", action=argparse.BooleanOptionalAction, help="whether the rows are independent, "
                      "or a series (default: their order decides)")  # fmt: skip
    _feature_options(test, "chosen by UniversalTest")
    _table_options(test)

    statuses = "exit status: 0 proven, 1 refuted, 2 unreadable, 3 unproven"
    check = command("check", "prove a saved solution again, in exact arithmetic", statuses, draws=False)
    check.add_argument("saved", metavar="FILE", help="from solve --save, or solution.save()")

    statuses = "exit status: 0 decided, 2 failed"
    decide = command("decide", "apply a saved test to the rows of a table", statuses, draws=False)
    decide.add_argument("saved", metavar="FILE", help="a saved solution or hyperplane")
    decide.add_argument("file", metavar="TABLE", help="a table with the test's columns; - is standard input")
    decide.add_argument("--as-sample", action="store_true", help="print one decision, for the mean of h over the rows")
    decide.set_defaults(features=None, groups=None, categories=None)
    _table_options(decide, fits=False)
    return top


def _examples(lines: list[str]) -> str:
    return "examples:\n" + "\n".join(f"  ssvm-cvx {line}" for line in lines)


def _program_options(command: Parser, solver_help: str) -> None:
    add = command.add_argument
    add("quantity", metavar="QUANTITY", choices=QUANTITIES, type=lambda name: name.replace("_", "-"), help="see below")
    add("file", metavar="FILE", help="a table with a header row; - is standard input")
    add("--label", metavar="COLUMN", required=True, help="the column that holds the class; the larger label is H1")
    add("--classes", nargs=2, metavar=("H0", "H1"), help="the two labels to use, in this order")
    add("--eta", type=float, help="the false-alarm exponent, which error-exponent and robust-exponent need")
    add("--C", "-C", type=float, help="soft-margin's price of slack (default: 1)")
    add("--ridge", type=float, help="a penalty on the coefficients, which keeps the value finite (default: 0)")
    add("--solver", help=solver_help)
    add("--tol", type=float, default=1e-6, help="the relative gap that counts as certified (default: 1e-6)")
    _feature_options(command, "linear; indicators for a few columns that are all words")
    _table_options(command)


def _feature_options(command: Parser, default: str) -> None:
    add = command.add_argument_group("features").add_argument
    add("--features", choices=FEATURES, help=f"the class of functions (default: {default})")
    add("--degree", type=int, help="of the polynomial (default: 2)")
    add("--gamma", type=float, help="of the rbf kernel (default: 1 / (columns * variance))")
    exact = "it is exact for a margin, or on up to 3,000 points, and otherwise takes 500"
    add("--landmarks", type=int, help=f"how many rows approximate the rbf kernel (default: {exact})")


def _table_options(command: Parser, fits: bool = True) -> None:
    add = command.add_argument_group("reading tables", FILES).add_argument
    add("--columns", nargs="+", action="extend", metavar="NAME", help="the columns to use (default: all)")
    add("--drop", nargs="+", action="extend", metavar="NAME", help="columns to leave out")
    if fits:
        add("--groups", metavar="COLUMN", help="rows that share its value are one unit: a subject, a day, a customer")
        add("--categories", nargs="+", action="extend", metavar="NAME", help="columns of codes, to be read as words")
    add("--missing", nargs="+", action="extend", default=[], metavar="WORD", help="marks of a missing value, as NA")
    add("--drop-incomplete", action="store_true", help="leave out the rows that have a missing value, and count them")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, for dates that could be read in two ways")
    add("--sheet", metavar="NAME", help="of a spreadsheet (default: the first)")
    add("--separator", "--sep", metavar="CHAR", help="a character, 'tab' or 'space' (default: found from the file)")
    add("--decimal", choices=(".", ","), metavar="CHAR", help="the decimal mark, . or , (default: .)")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--skip-rows", type=int, default=0, metavar="N", help="the number of lines above the header")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns; if not, "
        "they are 1, 2, ...")  # fmt: skip
