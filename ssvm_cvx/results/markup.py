"""The pieces that displays are made of. Every function here that takes text escapes it."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from html import escape

CELL = "text-align:left;vertical-align:middle;padding:2px 10px 2px 0;border:none"


def typeset(tex: str) -> str:
    return rf"\(\displaystyle {escape(tex)}\)"


def code(text: object) -> str:
    """MathJax skips a <code> element, so a user's dollar signs and backslashes stay text."""
    return f'<code style="background:none;padding:0">{escape(str(text))}</code>'


def prose(text: str) -> str:
    """A sentence that may quote a user's labels. MathJax cannot match a delimiter that is inside <code>."""
    return escape(text).translate({ord(character): code(character) for character in "$\\"})


def faint(html: str) -> str:
    return f'<span style="opacity:0.75">{html}</span>'


def table(rows: Iterable[Sequence[str]]) -> str:
    """Cells are HTML. A row of one cell spans the table."""
    rows = list(rows)
    width = max(map(len, rows))
    cells = (
        "".join(f'<td colspan="{width if len(row) == 1 else 1}" style="{CELL}">{cell}</td>' for cell in row)
        for row in rows
    )
    body = "".join(f'<tr style="background:none">{row}</tr>' for row in cells)
    return f'<table style="margin:0;border:none;table-layout:auto;font-size:13px">{body}</table>'


def card(heading: str, lines: Iterable[str], panels: dict[str, str]) -> str:
    """A heading, some lines, and titled panels that stand side by side where there is room. All are HTML."""
    top = "".join(f'<div style="margin:4px 0">{line}</div>' for line in (heading, *lines))
    boxes = "".join(
        '<div style="flex:1 1 auto;overflow-x:auto">'
        f'<div style="border-bottom:1px solid #8888;margin-bottom:4px"><b>{title}</b></div>{body}</div>'
        for title, body in panels.items()
    )
    return f'<div>{top}<div style="display:flex;flex-wrap:wrap;gap:10px 20px;margin-top:8px">{boxes}</div></div>'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, length: int = 40) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def _outwards(lower: float, upper: float, digits: int) -> list[float]:
    return [
        float(Context(digits, rounding).create_decimal_from_float(end)) + 0.0 if math.isfinite(end) else end
        for end, rounding in ((float(lower), ROUND_FLOOR), (float(upper), ROUND_CEILING))
    ]


def bracket(lower: float, upper: float, digits: int = 12) -> str:
    """Rounded outwards, so that the printed interval still holds the value."""
    return f"[{', '.join(f'{end:.{digits}g}' for end in _outwards(lower, upper, digits))}]"


def headline(value: float, lower: float, upper: float, digits: int = 12) -> str:
    """Nine digits, or as many more as it takes to lie in the printed bracket."""
    low, high = _outwards(lower, upper, digits)
    texts = [f"{value + 0.0:.{count}g}" for count in range(9, digits + 1)]
    return next((text for text in texts if low <= float(text) <= high), texts[0])


def decay(exponent: float) -> str:
    """A bound on an error probability, rounded so that it stays one."""
    return f"exp(-{float(Context(6, ROUND_FLOOR).create_decimal(str(float(exponent)))):.6g} n)"


def error_bounds(eta: float, beta: float) -> str:
    """What a test with these exponents promises. An exponent of 0 promises nothing."""
    false_alarms = f"false alarms below {decay(eta)}" if eta > 0 else "no limit on false alarms, since eta is 0,"
    return f"{false_alarms} and misses below {decay(beta)}"
