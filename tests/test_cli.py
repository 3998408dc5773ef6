"""The commands give the library's answers, strict JSON, and exit statuses that a script can rely on."""

import io
import json
import subprocess
import sys
from math import inf, log

import numpy as np
import pandas as pd
import pytest
from known import bernoulli_kl, kl

import ssvm_cvx as sv
from ssvm_cvx.cli import commands, main

LINE = "x,y\n0,no\n1,no\n3,yes\n5,yes\n"
COINS = "z,y\n" + "0,a\n" * 3 + "1,a\n" + "0,b\n" + "1,b\n" * 3
SKEWED = "z,y\n0,9\n1,9\n" + "0,10\n" + "1,10\n" * 3
THREE = "z,y\n0,a\n1,a\n2,a\n0,b\n1,b\n2,b\n1,b\n"
HALF = bernoulli_kl(0.5, 0.25)


@pytest.fixture
def run(run):
    """Run a command with --json."""

    def with_json(command, **files):
        status, out, _ = run(f"{command} --json", **files)
        return status, json.loads(out, parse_constant=pytest.fail)

    return with_json


def column(values):
    return "\n".join(["level", *map(str, values)])


@pytest.mark.parametrize(
    "arguments, table, value",
    [
        ("max-margin", LINE, 1),
        ("soft-margin --C 0.01", LINE, 0.03755),
        ("soft-margin --C inf --solver clarabel --form dual", LINE, 0.5),
        ("mismatched-divergence", SKEWED, bernoulli_kl(0.75, 0.5)),
        ("mismatched-divergence --classes 10 9", SKEWED, bernoulli_kl(0.5, 0.75)),
        ("mismatched-divergence --features rbf", SKEWED, bernoulli_kl(0.75, 0.5)),
        ("mismatched-divergence --ridge 0.5", "z,y\n0,a\n2,b\n", 4),
        ("mismatched-divergence --features polynomial", THREE, kl([0.25, 0.5, 0.25], [1 / 3] * 3)),
        (f"error-exponent --eta {bernoulli_kl(0.6, 0.5)}", SKEWED, bernoulli_kl(0.6, 0.75)),
        ("chernoff-information --features indicators", COINS, HALF),
        ("mismatched-variation", COINS, 0.5),
        ("robust-divergence", "z,y\n1,a\n0,b\n0,b\n2,b\n0,b\n", bernoulli_kl(0.75, 0.5)),
        (f"robust-exponent --eta {bernoulli_kl(0.6, 0.5)}", SKEWED, bernoulli_kl(0.6, 0.75)),
    ],
)  # fmt: skip
def test_solve_holds_the_known_value(run, arguments, table, value):
    name, _, options = arguments.partition(" ")
    status, answer = run(f"solve {name} data --label y {options}", data=table)
    assert (status, answer["status"]) == (0, "optimal")
    assert answer["lower"] - 1e-12 <= value <= answer["upper"] + 1e-12
    assert answer["value"] == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize("classes, h1, sign", [("", "yes", 1), ("--classes yes no", "no", -1)])
def test_the_hyperplane_is_positive_on_h1(run, capsys, classes, h1, sign):
    _, answer = run(f"solve max-margin data --label y {classes}", data=LINE)
    assert answer["h1"] == h1 and answer["hyperplane"]["names"] == ["x"]
    assert [*answer["hyperplane"]["coef"], answer["hyperplane"]["intercept"]] == pytest.approx([sign, -2 * sign])
    main(f"solve max-margin data --label y {classes}".split())
    assert f"H1 is y = {h1}" in capsys.readouterr().out


def test_degenerate_answers_are_answers(run):
    status, answer = run("solve error-exponent data --label y --eta 0.1", data=LINE)
    assert (status, answer["status"], float(answer["value"]), float(answer["lower"])) == (0, "infinite", inf, inf)
    status, answer = run("solve max-margin data --label y", data=COINS)
    assert (status, answer["status"], answer["hyperplane"]) == (0, "inseparable", None)


def test_an_uncertified_answer_has_its_own_status(run):
    status, answer = run("solve soft-margin data --label y --C 0.01 --solver SCS --tol 1e-30", data=LINE)
    assert (status, answer["status"]) == (3, "inaccurate") and answer["lower"] <= 0.03755 <= answer["upper"]


def test_compare_lists_a_missing_solver_as_a_row(run, capsys):
    command = "compare mismatched-divergence data --label y --solver newton,clarabel,absent"
    status, answer = run(command, data=COINS)
    assert status == 0 and [row["status"] for row in answer["solvers"]] == ["optimal"] * 3 + ["not run"] * 2
    assert [row["upper"] for row in answer["solvers"][:3]] == pytest.approx([log(3) / 2] * 3)
    main(command.split())
    assert "'ABSENT' is not installed" in capsys.readouterr().out


def test_changed_is_told_from_failed(run, monkeypatch):
    normal = np.random.default_rng(0).normal(size=160)
    files = {"ref": column(normal[:100]), "same": column(normal[100:]), "moved": column([*normal[101:] + 2, 2])}
    assert run("test ref same", **files)[0] == 0
    status, answer = run("test ref moved")
    assert (status, answer["status"]) == (1, "changed") and answer["pvalue"] <= 0.05
    assert run("test ref moved")[1] == answer
    assert run("test ref absent")[0] == 2
    monkeypatch.setattr(commands, "test", lambda options: 1 / 0)
    assert run("test ref same")[0] == 2


def test_test_matches_columns_by_name(run):
    rows = np.random.default_rng(0).normal([0, 9], size=(40, 2))
    ref, batch = "a,b\n" + "".join(f"{a},{b}\n" for a, b in rows), "B,id,a\n" + "".join(f"{b},1,{a}\n" for a, b in rows)
    status, answer = run("test ref batch --drop id --features linear", ref=ref, batch=batch)
    assert status == 0 and answer["statistic"] == pytest.approx(0, abs=1e-9)
    assert run("test ref batch")[0] == 2


def test_test_takes_symbols(run):
    status, answer = run("test ref batch", ref=column("ht" * 40), batch=column("hhhhhhhhht" * 4))
    assert status == 1 and answer["statistic"] == pytest.approx(bernoulli_kl(0.9, 0.5))
    assert run("test ref batch --features indicators", ref=column([1, 2] * 20), batch=column([1.0, 2.0] * 20))[0] == 0


def test_every_column_of_words_is_tested(run, capsys):
    rng = np.random.default_rng(0)
    ref, batch = (pd.DataFrame(rng.choice(["9E", "AA", "UA", "DL"], (200, 8))).add_prefix("c") for _ in range(2))
    batch.loc[::2, "c5"] = "9E"
    status, answer = run("test ref batch", ref=ref.to_csv(index=False), batch=batch.to_csv(index=False))
    assert status == 1 and [row["column"] for row in answer["verdicts"] if row["changed"]] == ["c5"]
    main(["test", "ref", "batch"])
    assert "c5: " in capsys.readouterr().out
    assert "leave it out" in run("test ref batch --features indicators")[1]["error"]


@pytest.mark.parametrize("width", [1, 2])
def test_a_change_in_the_missing_share_is_found(run, width):
    rng = np.random.default_rng(0)
    ref, batch = (
        pd.DataFrame(rng.normal(size=(200, width)) * np.where(rng.uniform(size=(200, 1)) < share, np.nan, 1))
        .add_prefix("x")
        .to_csv(index=False)
        for share in (0.02, 0.4)
    )
    status, answer = run("test ref batch", ref=ref, batch=batch)
    assert status == 1 and "missing" in answer["verdicts"][0]["what"]
    status, answer = run("test ref batch --drop-incomplete")
    assert status == 0 and answer["dropped_rows"] + answer["n_batch"] + answer["n_reference"] >= 398


def test_codes_keep_their_zeros_where_one_file_has_only_digits(run):
    files = {"ref": column(["AA", "UA", "9E", "007"] * 20), "batch": column(["007"] * 8)}
    assert run("test ref batch", **files)[1]["statistic"] == pytest.approx(log(4))


def test_groups_are_permuted_whole(run):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"subject_id": np.repeat(range(18), 10), "level": np.repeat(rng.normal(size=18), 10)})
    table["level"] += rng.normal(0, 0.1, 180)
    ref, batch = (half.sample(frac=1, random_state=0).to_csv(index=False) for half in (table[:90], table[90:]))
    assert "--groups subject_id" in run("test ref batch", ref=ref, batch=batch)[1]["error"]
    assert run("test ref batch --drop subject_id")[0] == 1
    status, answer = run("test ref batch --groups subject_id")
    assert (status, answer["columns"]) == (0, ["level"]) and "18 groups" in answer["calibration"]


def test_the_order_of_the_rows_is_allowed_for_or_settled(run, capsys):
    series = np.convolve(np.random.default_rng(1).normal(size=940), 0.9 ** np.arange(41), "valid")
    status, answer = run("test ref batch", ref=column(series[:600]), batch=column(series[600:]))
    assert status == 0 and "dependent" in answer["calibration"]
    assert run("test ref batch --independent")[0] == 1 and run("test ref batch --no-independent")[0] == 0
    main(["test", "ref", "batch"])
    assert "independent=" not in capsys.readouterr().out


def test_solve_gives_the_populations_interval_and_promises_no_error_rate(run, capsys):
    x, y = np.random.default_rng(0).normal(size=400) + np.arange(400) % 2, np.arange(400) % 2
    command = "solve mismatched-divergence data --label y"
    low, high = run(command, data=pd.DataFrame({"x": x, "y": y}).to_csv(index=False))[1]["interval"]
    solution = sv.mismatched_divergence(sv.samples(x[1::2]), sv.samples(x[::2]), sv.features.linear()).solve()
    assert low < 0.5 < high and (low, high) == pytest.approx(solution.interval())
    main(command.split())
    text = capsys.readouterr().out
    assert f"[{low:.4g}, {high:.4g}]" in text and "in-sample" in text and "interval()" not in text
    assert run(f"{command} --no-interval")[1]["interval"] is None


def test_one_column_of_decimal_commas(run):
    values = np.linspace(1, 2, 30)
    commas = column(values).replace(".", ",")
    assert "--decimal" in run("test ref ref", ref=commas)[1]["error"]
    assert run("test ref ref --decimal , --features linear")[1]["shifts"][0]["null"] == pytest.approx(1.5)


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(LINE.encode())))
    assert run("solve max-margin - --label y")[1]["value"] == pytest.approx(1)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("error-exponent data --label y", "needs --eta"),
        ("error-exponent data --label y --eta -1", "eta must be"),
        ("max-margin data --label y --ridge 1", "--ridge has no effect"),
        ("max-margin data --label y --gamma 1", "--gamma has no effect"),
        ("max-margin data --label z", "'x', 'y'"),
        ("max-margin data --label y --columns y", "is the label"),
        ("max-margin data --label y --drop x", "no column left"),
        ("max-margin data --label y --classes no maybe", "two of them"),
        ("max-margin data --label y --solver absent", "not installed"),
        ("max-margin data --label y --figure plot.docx", ".png"),
        ("max-margin data --label y --figure absent/plot.png", "does not exist"),
        ("max-margin . --label y", "cannot be read"),
        ("max-margin data", "--label"),
        ("widest data --label y", "max-margin"),
    ],
)
def test_a_bad_argument_is_named(run, arguments, words):
    status, answer = run(f"solve {arguments}", data=LINE)
    assert (status, answer["status"]) == (2, "error") and words in answer["error"]


@pytest.mark.parametrize(
    "command", ["solve max-margin line --label y", "compare max-margin line --label y --solver scs", "test ref ref"]
)
def test_figure_is_saved(run, tmp_path, command):
    assert run(f"{command} --figure out.svg", line=LINE, ref=column(np.sin(np.arange(30))))[0] == 0
    assert "<svg" in (tmp_path / "out.svg").read_text()


def test_a_failed_figure_leaves_the_old_one(run, tmp_path, monkeypatch):
    def fill_the_disk(figure, path, **options):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fill_the_disk)
    status, answer = run("solve max-margin line --label y --figure out.svg", line=LINE, **{"out.svg": "old"})
    assert status == 2 and "No space left" in answer["error"]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"line": LINE, "out.svg": "old"}


def test_a_console_that_lacks_a_character_gets_it_spelled(tmp_path, monkeypatch):
    (tmp_path / "data").write_text(LINE.replace("x", "ψ").replace("no", "né否"), encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(console := io.BytesIO(), "cp1252"))
    assert main(["solve", "max-margin", str(tmp_path / "data"), "--label", "y"]) == 0
    assert b"columns: 'psi'" in console.getvalue() and b"n\xe9\\u5426" in console.getvalue()


def test_demo(run, tmp_path):
    status, answer = run("demo")
    expected = {"max_margin": 4.7625946, "mismatched_divergence": 0.664301, "error_exponent": 0.246947}
    assert status == 0 and {name: answer[name]["value"] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert 0 < answer["robust_divergence"]["value"] < expected["mismatched_divergence"]
    assert answer["error_exponent"]["solver"] == "NEWTON" and len(answer["solvers"]) >= 5
    assert (tmp_path / "ssvm-cvx-demo.png").read_bytes().startswith(b"\x89PNG")


def test_help_has_examples_and_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ssvm_cvx", "--help"], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "ssvm-cvx solve max-margin" in done.stdout
    assert "argparse" in loaded and not loaded & {"pandas", "scipy", "cvxpy", "sklearn", "matplotlib"}
