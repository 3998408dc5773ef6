"""What the text in a column stands for: numbers, dates, durations or words."""

import re
import warnings
from decimal import Decimal

import pandas as pd
from pandas.tseries.api import guess_datetime_format

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
TRUTH = {"true": "1", "false": "0"}
# With separators, a currency, a percent sign, or a decimal and a unit. Codes such as 9E, E11.9 and 65+ are not.
DRESSED_NUMBER = re.compile(
    r"[-+−(]?([A-Z]{0,2}[$¢-¥₠-⃀]\s?-?)?\d+(,\d\d(?=,)|[.,'’\s]\d{3})*([.,]\d+)?([eE][+-]?\d+)?\s?[%‰°$¢-¥₠-⃀]?\)?"
    r"|(\D{1,3}\s)?-?\d+[.,]\d+\D*"
)
DATE = re.compile(r"\d{1,4}([-/.])(\d\d?|[^\W\d]{3,9})\1(\d{2,4}|(?<=\d{4}.\d.)\d|(?<=\d{4}.\d\d.)\d)([ T].*)?")
ISO_DATE = re.compile(r"\d{4}-(0\d|1[0-2])(-\d\d([ T]\d\d:.*)?)?")
ZONED = re.compile(r".*:\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)")
DURATION = re.compile(r"-?\d+ days?|(-?\d+ days?,? \+?)?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?")


def mostly(pattern: re.Pattern[str], times: pd.Series) -> bool:
    """Whether half of the cells match, or half of the distinct values: a column of numbers may be mostly NA."""
    matches = times.index.map(lambda cell: bool(pattern.fullmatch(cell))).to_numpy(dtype=bool)
    return bool(matches.mean() >= 0.5 or times[matches].sum() >= times.sum() / 2)


def number(cell: str, decimal: str | None) -> str | None:
    """The cell as Python would write the number, if it is one."""
    if decimal == ",":
        cell = cell.translate(str.maketrans(".,", ",."))
    cell = cell.replace("\N{MINUS SIGN}", "-")
    return cell if NUMBER.fullmatch(cell) else None


def symbol(cell: str, decimal: str | None) -> str:
    """1, 1.0 and 1e0 are one symbol. A code with leading zeros, such as 007, stays as it is."""
    found = number(cell, decimal)
    if found is None or re.match(r"[+-]?0\d", found) or abs(Decimal(found).adjusted()) > 30:
        return cell
    digits = f"{Decimal(found):zf}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def date_formats(times: pd.Series, given: str | None) -> list[str]:
    """The formats that read most of the cells as dates: none, the best one, or two that read them differently."""
    cells = times.index.to_series()
    if mostly(ISO_DATE, times):
        return ["ISO8601"]
    if given is not None and dates(cells, given).notna().mean() >= 0.5:
        return [given]
    with warnings.catch_warnings(action="ignore"):
        some = [cell for cell in cells[:20] if re.search(r"\d{4}", cell) and not NUMBER.fullmatch(cell)]
        guesses = {guess_datetime_format(cell, dayfirst=first) or "" for cell in some for first in (False, True)}
    read = {form: dates(cells, form) for form in sorted(guesses) if re.fullmatch(r"(?!%Y.%d)(?=.*%Y).*%[mbB].*", form)}
    most = max((found.count() for found in read.values()), default=0)
    best = [form for form, found in read.items() if found.count() == most >= len(cells) / 2]
    return best[:1] + [form for form in best if not read[form].equals(read[best[0]])][:1]


def dates(cells: pd.Series, form: str) -> pd.Series:
    """In UTC, with NaT for what does not fit."""
    return pd.to_datetime(cells, format=form, errors="coerce", utc=True)


def durations(cells: pd.Series) -> pd.Series:
    """A time of day is the time since midnight."""
    fitting = cells.where(cells.map(lambda cell: bool(DURATION.fullmatch(cell))))
    return pd.to_timedelta(fitting.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True), errors="coerce")
