"""However a table was saved, it gives the clean file's answer, or a message with the cause and the mend."""

import bz2
import gzip
import io
import json
import lzma
import re
import shlex
import sys
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ssvm_cvx.cli import main
from ssvm_cvx.cli.arguments import parser
from ssvm_cvx.cli.table import Table
from ssvm_cvx.cli.values import read_columns

# The hulls' nearest points are (1.5, 0) and (4.5, 4), so the margin is 2.5.
CLEAN = "débit,load,état\n0.5,-1,arrêt\n1.5,0,arrêt\n4.5,4,marche\n6.5,7,marche\n"
HEADER, *ROWS = CLEAN.splitlines()
SEMICOLONS = CLEAN.replace(",", ";")


def with_column(name, cells, rows=ROWS):
    return "\n".join([f"{name},{HEADER}", *(f"{cell},{row}" for cell, row in zip(cells, rows, strict=True))])


@pytest.fixture
def solve(tmp_path, capsys):
    def solve(content, options="", name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["solve", "max-margin", str(path), "--label", "état", "--json", *shlex.split(options)])
        out, err = capsys.readouterr()
        return json.loads(out) | {"exit": status, "notes": err}

    return solve


def assert_clean(answer):
    assert answer.get("value") == pytest.approx(2.5), answer
    assert (answer["h1"], answer["n0"], answer["n1"]) == ("marche", 2, 2)


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "no-break spaces": CLEAN.replace(",", "\xa0,"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "accents of both kinds": CLEAN.replace("arrêt", unicodedata.normalize("NFD", "arrêt"), 1),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "a separator after each row": CLEAN.replace("\n", ",\n"),
    "a comma in a name": SEMICOLONS.replace("load", "load, kg"),
    "a header in capitals": CLEAN.replace(HEADER, HEADER.upper()),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAME)
def test_same_answer(solve, form):
    assert_clean(solve(SAME[form]))


# The content, what the message must say, and the options with which it then gives the clean answer.
REFUSED = {
    "decimal commas": (SEMICOLONS.replace(".", ","), "--decimal ','", "--decimal ,"),
    "quoted decimal commas": (re.sub(r"(\d)\.5", r'"\1,5"', CLEAN), "--decimal ','", "--decimal ,"),
    "bare decimal commas": (CLEAN.replace(".", ","), "decimal commas", None),
    "points for thousands": ("x;état\n850;a\n1.234;b\n", "thousands", None),
    "a title": ("Pump trial\n\n" + CLEAN, "--skip-rows", "--skip-rows 1"),
    "a padded title": ("Pump trial,,\n" + CLEAN, "--skip-rows", "--skip-rows 1"),
    "a title with commas": ("Pumps, March, 2024\n" + SEMICOLONS, "--skip-rows", "--skip-rows 1"),
    "an empty cell": (CLEAN.replace("1.5,0", "1.5,"), "row 3, column 'load' is empty", None),
    "an empty label": ("\n" + CLEAN.replace("4,marche", "4, "), "row 5, column 'état' is empty", None),
    "a cell of text": (CLEAN.replace("4.5", "n/a"), "row 4, column 'débit' has the text 'n/a'", None),
    "an infinite cell": (CLEAN.replace("4.5", "inf"), "row 4, column 'débit' is infinite", None),
    "dates in either order": (with_column("day", ["01/02/2024"] * 4), "%d/%m/%Y", "--date-format %d/%m/%Y"),
    "short years": (with_column("day", ["1/2/24"] * 4), "--date-format", "--date-format %m/%d/%y"),
    "a word among dates": (with_column("day", ["2024-01-02"] * 3 + ["soon"]), "row 5, column 'day'", "--drop day"),
    "some zones": (with_column("at", ["2024-01-02 03:04Z", "2024-01-02 03:04"] * 2), "time zone", "--drop at"),
    "codes that are mostly digits": (with_column("k", ["7", "7+"] * 2), "--categories k", "--drop k"),
    "money": (with_column("k", ['"$1,200.50"', "€ 7"] * 2), "no unit", "--drop k"),
    "units": (with_column("k", ["1.5 kg", "USD 2.25"] * 2), "no unit", "--drop k"),
    "percentages": (with_column("k", ["7%", "8%"] * 2), "no unit", "--drop k"),
    "numbers that are mostly NA": (with_column("k", ["NA", "NA", "NA", "1"]), "--missing=NA", "--drop k"),
    "a marked gap": (CLEAN + "NA,1,marche\n", "--missing=NA", "--missing=NA --drop-incomplete"),
    "gaps": (CLEAN + ",1,marche\n9,9,\n", "--drop-incomplete", "--drop-incomplete"),
    "two separators": ("a, m\tb, m\n" + "1,5\t2,5\n" * 3, "--separator tab", None),
    "an ID column": (with_column("PumpID", [17, 4, 90, 33]), "--drop PumpID", "--drop PumpID"),
    "a saved index": (with_column("", range(4)), "--drop '#1'", "--drop '#1'"),
    "a counter": (with_column("n", range(24), ROWS * 6), "counts the rows", None),
    "Latin-1": (CLEAN.encode("cp1252"), "--encoding", "--encoding cp1252"),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding", "--encoding utf-16"),
    "a repeated name": (CLEAN.replace("load", "débit"), "2 columns named 'débit'", None),
    "a third label": (CLEAN + "9,9,Marche\n", "6 ('Marche')", "--classes arrêt marche"),
    "one label": (CLEAN.replace("marche", "arrêt"), "1 label", None),
    "a long row, early": (CLEAN.replace("-1,arrêt", "-1,arrêt,7"), "a row below has 4", None),
    "a long row, late": (CLEAN + "\n".join(ROWS * 20) + ",7\n", "row 85 has 4 cells", None),
    "an open quotation": (CLEAN.replace("4,marche", '4,"marche'), "never closed", None),
    "no header": ("0,0\n1,1\n", "--no-header", None),
    "no rows": (HEADER, "no rows", None),
    "nothing": ("\n", "is empty", None),
}  # fmt: skip


@pytest.mark.parametrize("form", REFUSED)
def test_refusal_names_a_mend_that_works(solve, form):
    content, words, mend = REFUSED[form]
    answer = solve(content)
    assert answer["exit"] == 2 and words in answer["error"] and answer["error"] in answer["notes"]
    if mend:
        assert_clean(solve(content, mend))


@pytest.mark.parametrize(
    "low, high", [("9", "10"), ("NA", "None"), ("false", "true"), ("007", "7"), ("-1", "1"), ("N/A", "null")]
)
def test_labels_stay_as_written(solve, low, high):
    answer = solve(CLEAN.replace("arrêt", low).replace("marche", high))
    assert (answer["h0"], answer["h1"]) == (low, high) and answer["hyperplane"]["coef"] == pytest.approx([0.6, 0.8])


def test_whatever_is_skipped_or_converted_is_said(solve):
    assert "skipped 1 empty row, from row 3" in solve(CLEAN.replace("\n1.5", "\n\n1.5"))["notes"]
    assert "leaves out 1 of 5 rows" in solve(CLEAN + "9,9,other\n", "--classes arrêt marche")["notes"]
    for blank in ("", "\n"):
        answer = solve(f"on,état\nFALSE,a\n{blank}TRUE,b\n")
        assert answer["value"] == pytest.approx(0.5) and "true is read as 1" in answer["notes"]


def test_incomplete_rows_are_counted(solve):
    answer = solve(CLEAN + ",1,marche\n9,9,\n", "--drop-incomplete")
    assert answer["dropped_rows"] == 2 and "leaves out 2 of 6 rows" in answer["notes"]
    assert "class 'marche'" in solve(CLEAN.replace("4.5", "").replace("6.5", ""), "--drop-incomplete")["error"]


CODES = [["9E", "AA"], ["18-24", "65+"], ["<50", ">50"], ["E11.9", "J45.0"], ["1.2.3", "10.0.0.1"], ["V1.2", "V2.0"]]


@pytest.mark.parametrize("codes, options", [*((codes, "") for codes in CODES), (["007", "7"], "--categories k")])
def test_codes_beside_numbers_are_one_hot_encoded(solve, codes, options):
    answer = solve(with_column("k", np.repeat(codes, 2)), options)
    assert answer["value"] == pytest.approx((3**2 + 4**2 + 2) ** 0.5 / 2)
    assert answer["hyperplane"]["names"] == [f"k = {codes[0]!r}", f"k = {codes[1]!r}", "débit", "load"]


@pytest.mark.parametrize(
    "early, late",
    [
        ("2024-01-10", "2024-01-22"),
        ("2024/01/10", "2024/01/22"),
        ("10.01.2024", "22.01.2024"),
        ("1/10/2024", "1/22/2024"),
        ("Jan 10 2024", "Jan 22 2024"),
        ("2024-01-10T01:00:00+01:00", "2024-01-21 19:00:00.000-05:00"),
        ("0:00", "12 days 00:00:00"),
    ],
)
def test_dates_are_counted_in_days(solve, early, late):
    assert solve(with_column("day", [early, early, late, late]))["value"] == pytest.approx(13 / 2)


@pytest.mark.parametrize("name", ["note", "id"])
def test_names_are_left_out_with_a_note(solve, name):
    content = with_column(name, [f"pump {k}b" for k in range(24)], ROWS * 6)
    answer = solve(content)
    assert answer["value"] == pytest.approx(2.5) and f"left out column '{name}'" in answer["notes"]
    assert f"column '{name}' has 24 different" in solve(content, f"--columns {name} load")["error"]


def saved(write, **options):
    write(pd.read_csv(io.StringIO(CLEAN)), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


FILES = {
    "folder.zip": lambda: zipped({"data/": "", "data/t.xlsx": FILES["t.xlsx"](), "__MACOSX/data/._t.xlsx": "\0"}),
    "t.parquet.gzip": lambda: saved(pd.DataFrame.to_parquet, compression="gzip"),
    "t.parquet.gz": lambda: gzip.compress(FILES["t.parquet"]()),
    "t.csv.gz": lambda: gzip.compress(CLEAN.encode()),
    "t.tsv.bz2": lambda: bz2.compress(CLEAN.replace(",", "\t").encode()),
    "T.CSV.XZ": lambda: lzma.compress(CLEAN.encode()),
    "t.csv.zst": lambda: pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "t.zip": lambda: saved(pd.DataFrame.to_csv, index=False, compression="zip"),
    "t.parquet": lambda: saved(lambda t, to: t[::-1].astype({"état": "category", "débit": "f4"}).to_parquet(to)),
    "indexed.parquet": lambda: saved(lambda t, to: t.set_index("état").to_parquet(to)),
    "t.xlsx": lambda: saved(pd.DataFrame.to_excel, index=False, startrow=2, startcol=1, engine="openpyxl"),
}


@pytest.mark.parametrize("name", FILES)
def test_the_suffix_gives_the_format(solve, name):
    content = FILES[name]()
    assert_clean(solve(content, name=name))
    assert "cannot be read as its suffix says" in solve(content[: len(content) // 2], name=name)["error"]


def test_a_folder_of_parquet_files_is_one_table(tmp_path, capsys):
    pd.read_csv(io.StringIO(CLEAN)).to_parquet(path := str(tmp_path / "t.parquet"), partition_cols=["état"])
    main(["solve", "max-margin", path, "--label", "état", "--json"])
    assert_clean(json.loads(capsys.readouterr().out))


def test_a_missing_extra_is_named(solve, monkeypatch):
    content = FILES["t.parquet"]()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "ssvm-cvx[parquet]" in solve(content, name="t.parquet")["error"]


def test_a_file_with_no_header_keeps_its_first_row(solve):
    assert_clean(solve("\n".join(ROWS), "--no-header --label 3"))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_numbers_are_read_exactly(tmp_path, values, separator):
    path = tmp_path / "numbers.csv"
    path.write_text(f"a{separator}b\n" + "".join(f"{v!r}{separator}{np.format_float_positional(v)}\n" for v in values))
    table = Table(str(path), parser().parse_args(["test", "", ""]))
    (read,) = read_columns([table], ["a", "b"])
    assert read["a"].tolist() == read["b"].tolist() == values


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.sampled_from([*',;"\n\t .-e#', "", "True"])), max_size=4))
def test_typing_errors_never_crash(solve, edits):
    text = CLEAN
    for at, typed in edits:
        text = text[:at] + typed + text[at + 1 :]
    assert not solve(text).get("error", "").startswith("unexpected")
