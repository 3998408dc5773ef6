"""The course and the displays, used as a student uses them, in a window 800 pixels wide."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

NOTEBOOKS = sorted(path.name for path in (Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
SETUP = """\
import numpy as np, ssvm_cvx as sv
from ssvm_cvx.features import linear
pi0, pi1 = sv.pmf([0.6, 0.3, 0.1]), sv.pmf([0.15, 0.2, 0.65])"""
SLIDER = """\
from ssvm_cvx import plots
plots.explore(lambda ax, eta: sv.error_exponent(pi0, pi1, linear(), eta).solve().plot(ax), eta=(-0.25, 0.5, 0.125))"""
SPILLING = "all => all.filter(one => one.scrollWidth > one.clientWidth + 2).map(one => one.textContent.slice(0, 80))"


def pictures(place):
    return place.locator(".jp-OutputArea img").filter(visible=True)


def slide(place, key, readout):
    place.locator(".noUi-handle").press(key)
    expect(place.locator(".widget-readout")).to_have_text(readout)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_and_fits_the_window(lab, name):
    lab.open(name)
    expect(pictures(lab.notebook)).to_have_count(stored := (lab.folder / name).read_text("utf-8").count('"image/png"'))
    lab.command("notebook:run-all-cells")
    expect(lab.cells.last).to_contain_text("Not answered yet.")
    expect(lab.notebook.locator(".ssvm-sliders")).to_have_count(lab.cells.filter(has_text="plots.explore(").count())
    expect(pictures(lab.notebook)).to_have_count(stored)
    expect(lab.notebook.locator("[data-mime-type='application/vnd.jupyter.error']")).to_have_count(0)

    prose = lab.notebook.locator(".jp-RenderedMarkdown")
    expect(prose.filter(has_text="$")).to_have_count(0)  # all of it is typeset
    expect(lab.notebook.locator("mjx-merror")).to_have_count(0)
    expect(prose.locator("details pre").filter(visible=True)).to_have_count(0)
    lab.photograph(Path(name).stem)
    assert prose.evaluate_all(SPILLING) == []
    if lab.screenshots:
        lab.page.set_viewport_size({"width": 1200, "height": 900})
        for summary in prose.locator("summary").all():
            summary.click()
        lab.photograph(Path(name).stem)


def test_an_exercise_is_answered_by_typing_and_its_solution_unfolds(lab):
    lab.open("01-margin.ipynb")
    lab.command("notebook:run-all-cells")
    for answer, verdict in (("[0.5, 0.5, 0.5, 0.5]", "Not yet"), ("[5/9, 4/9, 2/3, 1/3]", "Correct.")):
        lab.cells.last.locator(".cm-content").fill(f'check("1.3", {answer})')
        lab.start(lab.cells.last)
        expect(lab.cells.last.locator(".jp-OutputArea")).to_contain_text(verdict)
    solution = lab.notebook.locator("details").last
    if solution.get_attribute("open") is None:
        expect(solution.locator("pre")).to_be_hidden()
        solution.locator("summary").click()
    expect(solution.locator("pre")).to_be_visible()


@pytest.mark.parametrize("name", ["02-divergence.ipynb", "06-exponent.ipynb"])
def test_cells_run_again_backwards_give_the_same(lab, name):
    def shown():
        expect(lab.notebook.locator(".ssvm-sliders img")).to_be_visible()
        texts = lab.notebook.locator(".jp-RenderedText").all_inner_texts()
        drawn = lab.notebook.locator(".jp-RenderedImage img, .ssvm-still img")
        return texts, drawn.evaluate_all("all => all.map(image => image.src)")

    lab.open(name)
    lab.command("notebook:run-all-cells")
    before = shown()
    for cell in reversed(lab.cells.all()):
        lab.run(cell)
    expect(lab.cells.first.locator(".jp-InputPrompt")).to_have_text(f"[{2 * lab.cells.count()}]:")
    assert shown() == before


def test_a_saved_slider_reopens_as_its_last_picture(lab):
    name = lab.new(SETUP, SLIDER)
    lab.command("notebook:run-all-cells")
    slide(lab.notebook, "ArrowRight", "0.25")
    still = lab.notebook.locator(".ssvm-still")
    expect(still).to_contain_text("eta = 0.25")
    expect(still).to_be_hidden()
    last = still.locator("img").get_attribute("src")
    lab.close()

    lab.open(name)
    complaint = lab.notebook.get_by_text("model not found")
    expect(complaint).to_have_count(1)  # JupyterLab has given up on the widget, and yet:
    expect(complaint).to_be_hidden()
    expect(pictures(lab.notebook)).to_have_attribute("src", last)
    lab.photograph("reopened")

    lab.command("notebook:run-all-cells")
    expect(lab.notebook.locator(".ssvm-sliders img")).to_be_visible()
    expect(pictures(lab.notebook)).to_have_count(1)


def test_a_slider_that_fails_shows_the_error_and_no_figure(lab):
    lab.new(SETUP, SLIDER)
    lab.command("notebook:run-all-cells")
    slide(lab.notebook, "ArrowLeft", "0.00")
    slide(lab.notebook, "ArrowLeft", "−0.13")
    expect(error := lab.notebook.locator(".ssvm-sliders").get_by_role("alert")).to_contain_text("eta")
    expect(pictures(lab.notebook)).to_have_count(0)
    lab.photograph("failed")
    slide(lab.notebook, "ArrowRight", "0.00")
    expect(pictures(lab.notebook)).to_have_count(1)
    expect(error).to_have_count(0)


def test_an_interrupt_ends_a_long_clarabel_solve(lab):
    # Steps this short would take hours to arrive, so only the interrupt can end it.
    lab.new(
        f"{SETUP}\nrows = np.random.default_rng(0).normal(size=(5000, 20))\n"
        "program = sv.mismatched_divergence(sv.samples(rows[:99]), sv.samples(rows), linear())",
        "program.solve('CLARABEL', max_iter=10**7, max_step_fraction=2e-4, min_terminate_step_length=0)",
        "import threading, time\nwhile any('clarabel' in t.name for t in threading.enumerate()): time.sleep(0.1)\n"
        "print(program.solve().status, program.solve('CLARABEL').status)",
    )
    lab.run(lab.cells.first)
    lab.start(solving := lab.cells.nth(1))
    expect(solving).to_contain_text(re.compile(r"mismatched_divergence: \d\d+ steps"))
    lab.notebook.locator("[data-command='notebook:interrupt-kernel']").click()
    expect(solving).to_contain_text("KeyboardInterrupt", timeout=15_000)
    lab.start(lab.cells.last)
    expect(lab.cells.last.locator(".jp-OutputArea")).to_contain_text("optimal optimal")


def test_a_comparison_shows_who_was_wrong_without_scrolling(lab):
    lab.new(f"{SETUP}\nsv.mismatched_divergence(sv.samples([2 + 1e-9]), pi0, linear()).compare(['NEWTON', 'SCS'])")
    table = lab.run(lab.cells.first).locator("table")
    columns = table.locator("thead th").all_inner_texts()[1:]
    rows = [
        dict(zip(columns, row.locator("td").all_inner_texts(), strict=True)) for row in table.locator("tbody tr").all()
    ]
    assert [(row["status"], row["gap"]) for row in rows] == [
        ("infinite", "0.0"),
        ("refuted", "inf"),
        ("refuted", "inf"),
    ]
    expect(table.get_by_text("refuted").first).to_be_in_viewport(ratio=1)
    lab.photograph("compare")


def test_a_progress_bar_needs_no_widgets_and_shows_a_share(lab):
    lab.new(
        f"import sys; sys.modules['ipywidgets'] = None\n{SETUP}",
        "sv.exponent_curve(pi0, pi1, linear(), np.linspace(0.01, 0.5, 100_000))",
    )
    lab.run(lab.cells.first)
    lab.start(lab.cells.last)
    output = lab.cells.last.locator(".jp-OutputArea")
    expect(output).to_contain_text(re.compile(r"exponent_curve: +\d+%.*\[00:0\d<"), timeout=15_000)
    expect(output).not_to_contain_text(re.compile("IProgress|Warning"))
    lab.command("notebook:interrupt-kernel")
    expect(output).to_contain_text("KeyboardInterrupt")


def test_a_solution_reads_rightly(lab):
    lab.new(
        f"{SETUP}\nsv.error_exponent(pi0, pi1, linear(), eta=0).solve()",
        "import cvxpy as cp\nsv.soft_margin([[0], [1], [3]], [0, 1, 1]).subject_to(lambda w: [cp.norm_inf(w) <= 1])",
    )
    text = lab.run(lab.cells.first).inner_text()
    value, low, high = map(float, re.search(r" = ([\d.]+).*?\[([\d.]+), ([\d.]+)\]", text, re.S).groups())
    assert low <= value <= high and "exp(-0 n)" not in text and "no limit on false alarms" in text
    card = lab.run(lab.cells.last)
    expect(card.locator("mjx-container").first).to_be_visible()
    expect(card.locator("mjx-merror")).to_have_count(0)
    lab.photograph("solution")
