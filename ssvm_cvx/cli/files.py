"""From a path to text or to a typed table. The suffix says how: Parquet, a spreadsheet, compression, or plain text."""

import io
import sys
import warnings
import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pandas.io.common import get_handle, infer_compression

from ..errors import InputError

PARQUET = (".parquet", ".pq")
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Text(NamedTuple):
    content: str
    separator: str | None  # if it is known
    is_sheet: bool = False


def load(path: str, options: Namespace) -> Text | pd.DataFrame:
    is_parquet = bool(set(PARQUET) & set(Path(path.lower()).suffixes[-2:]))
    try:
        is_dataset = is_parquet and Path(path).is_dir()  # as Spark and Dask write one
        data = sys.stdin.buffer.read() if path == "-" else b"" if is_dataset else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}): check the path.") from None
    try:
        # The compression in a name such as data.parquet.gzip is usually Parquet's own.
        data, suffix = (data, ".parquet") if is_parquet and data[:4] in (b"", b"PAR1") else _unpacked(path, data)
        if options.sheet is not None and suffix not in SPREADSHEETS and options.command != "test":
            raise InputError(f"--sheet has no effect on {path}, which is no spreadsheet: leave it out.")
        if suffix in PARQUET:
            return pd.read_parquet(path if is_dataset else io.BytesIO(data), engine="pyarrow")
        if suffix in SPREADSHEETS:
            return Text(_sheet(path, data, options), "\t", is_sheet=True)
    except ImportError:
        raise InputError(f'{path} needs PyArrow, from the extra "parquet": pip install "ssvm-cvx[parquet]"') from None
    except InputError:
        raise
    except Exception as error:  # each format's library has errors of its own
        raise InputError(f"{path} cannot be read as its suffix says ({error}): check the file.") from None
    return Text(_decoded(path, data, options.encoding), options.separator)


def _unpacked(path: str, data: bytes) -> tuple[bytes, str]:
    """The content, and the suffix of its format."""
    compression = infer_compression(path, "infer")
    suffix = Path(Path(path).stem if compression else path).suffix.lower()
    if compression == "zip":  # pandas would count folders, and the hidden files of macOS
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = [name for name in archive.namelist() if name[-1] != "/" and Path(name).name[0] != "."]
            if len(names) != 1:
                raise InputError(f"{path} holds {len(names)} files, {names[:8]}: unpack it, and give one table.")
            return archive.read(names[0]), Path(names[0]).suffix.lower() or suffix
    if compression == "zstd":  # pandas would take half of such a file for the whole
        import pyarrow

        return pyarrow.input_stream(pyarrow.py_buffer(data), compression).read(), suffix
    with get_handle(io.BytesIO(data), "rb", compression=compression, is_text=False) as opened:
        return opened.handle.read(), suffix


def _sheet(path: str, data: bytes, options: Namespace) -> str:
    """As text, so that titles, headers and row numbers are those of any other table."""

    def typed(cell: Any) -> str:
        return str(cell).replace(".", options.decimal or ".") if isinstance(cell, float) else str(cell)

    with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
        first, *others = book.sheet_names
        if options.sheet is None and others:
            warnings.warn(f"{path}: read the sheet {first!r}. --sheet chooses another, of {others}.", stacklevel=1)
        elif options.sheet not in (None, first, *others):
            raise InputError(f"{path} has no sheet {options.sheet!r}: give --sheet one of {book.sheet_names}.")
        cells = book.parse(options.sheet or first, header=None, dtype=object, keep_default_na=False)
    return cells.map(typed, na_action="ignore").to_csv(sep="\t", header=False, index=False, lineterminator="\n")


def _decoded(path: str, data: bytes, encoding: str) -> str:
    mend = "give its encoding, such as --encoding cp1252 or --encoding utf-16, or the suffix of its format"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown: use a name such as cp1252 or utf-16.") from None
    except UnicodeError:
        raise InputError(f"{path} is not {encoding} text: {mend}.") from None
    if "\0" in text:
        raise InputError(f"{path} is not {encoding} text, for it has zero bytes: {mend}.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
