"""solve --save, check and decide."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from saved_files import MIXED, PROGRAMS, Y

import ssvm_cvx as sv
from ssvm_cvx.cli.arguments import QUANTITIES


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_each_quantity_is_saved_proven_and_applied(run, quantity):
    near = [] if quantity == "max-margin" else ["4,no", "1,yes"]
    table = "\n".join(["x,y", "0,no", "0,no", "1,no", "4,yes", "5,yes", "5,yes", *near])
    eta = "--eta 0.05" * quantity.endswith("exponent")
    assert run(f"solve {quantity} t.csv --label y --save s.ssvm --no-interval {eta}", **{"t.csv": table})[0] == 0
    status, out, _ = run("check s.ssvm --json")
    found = json.loads(out)
    assert status == 0 and found["claim"]["lower"] <= found["lower"] <= found["upper"] <= found["claim"]["upper"]
    status, out, _ = run("decide s.ssvm new.csv", **{"new.csv": "id,X\n7,5\n8,0\n"})
    assert status == 0 and pd.read_csv(io.StringIO(out)).iloc[:, :2].values.tolist() == [[2, "yes"], [3, "no"]]
    assert run("decide s.ssvm new.csv --as-sample", **{"new.csv": "x\n5\n5\n"})[1] == "yes\n"


def test_the_four_statuses_of_check(run):
    solution = PROGRAMS["linear"]().solve()
    solution.save("proven")
    replace(solution, certificate=replace(solution.certificate, dual={})).save("unproven")
    replace(solution, value=9.0, certificate=replace(solution.certificate, lower=9.0, upper=9.0)).save("refuted")
    solution.hyperplane.save("plane")
    for name, expected in {"proven": 0, "refuted": 1, "unproven": 3}.items():
        status, out, _ = run(f"check {name}")
        assert status == expected and out.startswith(name) and "ridge = 0.1" in out
    for name, words in {"plane": "makes no claim", "absent": "no such file", "text": "no saved test"}.items():
        status, out, err = run(f"check {name}", text="x\n1\n")
        assert (status, out) == (2, "") and words in err


def test_decide_reads_columns_as_the_test_had_them(run):
    table = MIXED.assign(word=np.array(["007", "1.0", "x"])[np.arange(24) % 3]).astype({"word": "category"})
    plane = sv.soft_margin(table, Y, C=100).solve().hyperplane
    plane.save("plane")
    table.iloc[:2, ::-1].to_csv("new.csv")  # these two words look like numbers
    status, out, err = run("decide plane new.csv --json")
    assert status == 0 and "never saw" not in err
    np.testing.assert_allclose([row["h"] for row in json.loads(out)["rows"]], plane(table[:2]), atol=1e-9)
    table[:2].assign(word="z").to_csv("new.csv")
    assert "never saw 'z' (2 rows)" in run("decide plane new.csv")[2]


def test_what_decide_and_save_refuse(run):
    sv.Hyperplane.from_coefficients({"a": 1, "b": -1}).save("named")
    sv.Hyperplane.from_coefficients([1, -1]).save("unnamed")
    PROGRAMS["inseparable"]().solve().save("none")
    files = {"t.csv": "a,b,y\n1,0,u\n0,,v\n0,2,v\n", "other.csv": "a,c\n1,2\n", "words.csv": "a,b\n1,x\n"}
    for command, words in {
        "decide named other.csv": "no column 'b'",
        "decide named words.csv": "row 2, column 'b'",
        "decide named t.csv": "row 3, column 'b' is empty",
        "decide unnamed t.csv": "in order with --columns",
        "decide none t.csv": "inseparable",
        "solve max-margin t.csv --label y --save t.csv": "would overwrite",
        "solve max-margin t.csv --label y --save absent/s": "does not exist",
    }.items():
        status, _, err = run(command, **files)
        assert status == 2 and words in err, command
    assert run("decide unnamed t.csv --columns b a --drop-incomplete")[1] == "row,decision,h\n2,H0,-1.0\n4,H1,2.0\n"
