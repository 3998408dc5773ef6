"""What someone at a prompt or in a notebook sees: sliders, printed numbers, comparisons and Ctrl-C."""

import base64
import math
import re
import signal
import threading

import clarabel
import cvxpy as cp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import ssvm_cvx as sv
from ssvm_cvx import plots
from ssvm_cvx.features import linear
from ssvm_cvx.results.markup import bracket, decay, headline

PI0, PI1, UNIFORM = sv.pmf([0.6, 0.3, 0.1]), sv.pmf([0.15, 0.2, 0.65]), sv.pmf([1 / 3] * 3)


class Output(dict):
    def update(self, bundle, raw):
        self.clear()
        super().update(bundle)


def test_a_slider_keeps_its_still_picture_current_and_shows_errors_in_its_place(monkeypatch):
    def draw(ax, eta):
        sv.error_exponent(PI0, PI1, linear(), {-1: -1, 1: 0.1, 2: 0.2}[eta]).solve()
        ax.axhline(eta)

    outputs = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, **_: outputs.append(Output(bundle)) or outputs[-1])
    explorer = plots.explore(draw, eta=(-1, 3, 1))
    explorer._ipython_display_()
    (live, still), slider = outputs, explorer.controls["eta"]
    assert "application/vnd.jupyter.widget-view+json" in live
    first = still["image/png"]
    for value, words in ((-1, "eta"), (3, "KeyError: 3")):
        slider.value = value
        assert words in explorer.message.value and explorer.image.layout.visibility == "hidden"
        assert explorer.message.value in still["text/html"] and "<img" not in still["text/html"]
        assert "image/png" not in still
    slider.value = 2
    assert not explorer.message.value and explorer.image.layout.visibility is None
    assert base64.b64decode(still["image/png"]) == bytes(explorer.image.value) != base64.b64decode(first)
    assert "eta = 2" in still["text/html"]


@given(st.floats(-1e30, 1e30), st.floats(0, 1e-8), st.floats(0, 1e-8))
@example(math.log(2), 1e-13, 1e-13)
def test_a_headline_lies_in_its_bracket(value, below, above):
    ends = value - abs(value) * below, value + abs(value) * above
    low, high = map(float, bracket(*ends)[1:-1].split(","))
    assert low <= float(headline(value, *ends)) <= high
    assert float(headline(value, *ends)) == pytest.approx(value, rel=1e-8)


def test_a_solution_prints_a_value_inside_its_bracket():
    solution = sv.mismatched_divergence(PI1, PI0, linear()).solve()
    for text in (repr(solution), solution._repr_html_()):
        value, low, high = map(float, re.search(r" = ([\d.]+).*?\[([\d.]+), ([\d.]+)\]", text).groups())
        assert low <= value <= high
    assert headline(0.375, 0.375 - 1e-12, 0.375 + 1e-12) == "0.375"


def test_a_message_promises_no_more_than_holds():
    assert (decay(0.3), decay(0.1999999)) == ("exp(-0.3 n)", "exp(-0.199999 n)")
    classes = [sv.MomentClass(linear(), [mean], support=[0, 1, 2]) for mean in (0.5, 1.5)]
    for program in (sv.error_exponent(PI0, PI1, linear(), 0), sv.robust_exponent(*classes, 0)):
        message = program.solve().message
        assert "exp(-0 n)" not in message and "no limit on false alarms" in message and "misses below" in message


def test_a_restricted_margin_keeps_y_for_its_labels():
    margin = sv.soft_margin([[0.0, 1], [1, 2], [3, 1]], [0, 1, 1]).subject_to(lambda w: [cp.norm_inf(w) <= 1])
    assert r"- \|d\|_1" in margin._repr_html_() and "y_{1}" not in margin._repr_html_()


def test_a_comparison_credits_no_solver_with_our_proof():
    edge = sv.robust_divergence(UNIFORM, sv.MomentClass(linear(), [2], support=[0, 1, 2]))
    table = edge.compare({"NEWTON": {}, "SCS": {"max_iters": 500}})
    assert list(table.columns[:3]) == ["solver", "form", "status"]
    assert list(table.status) == ["infinite", "refuted", "refuted"] and list(table.gap) == [0, math.inf, math.inf]
    outside = sv.mismatched_divergence(sv.samples([3]), UNIFORM, linear())
    table = outside.compare("CLARABEL")
    assert set(table.status) == {"unproven"} and set(table.lower) == {0} and set(table.solver_value) == {math.inf}
    assert "a proof of our own (CLARABEL said 'unbounded')" in repr(outside.solve("CLARABEL"))


def test_an_interrupt_is_seen_within_a_step_of_clarabel(monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    real, seen, stopped, answers = clarabel.DefaultSolver, threading.Event(), threading.Event(), []

    class Interrupted:
        """Ctrl-C comes during the third step, which lasts until the caller has seen it."""

        def __init__(self, *problem):
            self.solver = real(*problem)

        def set_termination_callback(self, callback):
            def after_step(info):
                if info.iterations == 3:
                    signal.raise_signal(signal.SIGINT)
                    seen.wait(30)
                return callback(info)

            self.solver.set_termination_callback(after_step)

        def solve(self):
            answers.append(self.solver.solve())
            stopped.set()

    program = sv.error_exponent(PI0, PI1, linear(), 0.1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(clarabel, "DefaultSolver", Interrupted)
        program.solve("CLARABEL")
    assert not stopped.is_set()
    seen.set()
    assert stopped.wait(30) and (str(answers[0].status), answers[0].iterations) == ("CallbackTerminated", 3)
    assert np.isclose(program.solve("CLARABEL").value, program.solve().value)
