"""Input as people really have it gives the right answer, or an error that names the cause."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from known import LINE_X, LINE_Y, TILT_COEF, TILT_VALUE, TILTED, UNIFORM, UNIT, XOR, kl, mean_is
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, kernel, linear, polynomial

Z = np.array([0.0, 1, 2])
WORDS = ["low", "mid", "high"]
DRAWS = np.repeat([0, 1, 2], [1, 3, 6])
MARGINS = [sv.max_margin, lambda X, y: sv.soft_margin(X, y, C=np.inf), lambda X, y: sv.soft_margin(X, y, C=1e30)]


def tilt(mu=TILTED, pi=UNIFORM, features=Z):
    return sv.mismatched_divergence(mu, pi, features).solve()


@pytest.mark.parametrize("margin", MARGINS)
@pytest.mark.parametrize(("scale", "shift"), [(1e8, 0), (1e-8, 0), (1, 1e12), (1e100, 0), (1e-12, 0)])
def test_a_margin_follows_the_units(margin, scale, shift):
    solution = margin(LINE_X * scale + shift, LINE_Y).solve()
    assert solution.value == pytest.approx(scale if margin is sv.max_margin else 0.5 / scale**2, rel=1e-9, abs=0)
    assert solution.hyperplane.threshold / solution.hyperplane.coef[0] == pytest.approx(
        2 * scale + shift, rel=1e-9, abs=0
    )
    assert list(solution.support) == [1, 2]


@pytest.mark.parametrize("solver", [None, "CLARABEL"])
@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-9, 0), (1e200, 0), (1e-200, 0), (1, 1e15), (0.25, 1e12)])
def test_a_divergence_ignores_the_units(scale, shift, solver):
    solution = sv.mismatched_divergence(TILTED, UNIFORM, Z * scale + shift).solve(solver)
    assert solution.value == pytest.approx(TILT_VALUE, rel=1e-8)
    assert solution.hyperplane.coef[0] * scale == pytest.approx(TILT_COEF, rel=1e-4)
    assert solution.hyperplane([0, 1, 2]) == pytest.approx(TILT_COEF * (Z - 1.5), rel=1e-4)


def test_polynomials_far_from_zero_keep_their_digits():
    p, q = np.random.default_rng(0).dirichlet(np.ones(21), 2)
    results = []
    for years in (np.arange(-10, 11), np.arange(2000, 2021)):
        pi, mu = sv.pmf(p, years), sv.pmf(q, years)
        robust = sv.robust_divergence(mu, sv.MomentClass.of(pi, polynomial(7))).solve()
        results.append([robust.value, *tilt(mu, pi, polynomial(7)).hyperplane(years)])
    assert results[1] == pytest.approx(results[0], rel=1e-7)
    plane = tilt(mu, pi, polynomial(2)).hyperplane
    assert plane.intercept + np.column_stack([years, years**2]) @ plane.coef == pytest.approx(plane(years), abs=1e-8)


@pytest.mark.parametrize("columns", [0, slice(None)])
def test_a_sentinel_value_does_not_drown_the_other_rows(columns):
    X = np.random.default_rng(0).normal(size=(300, 3))
    mu, dirty = sv.samples(X + 0.3), np.vstack([X, np.zeros(3)])
    dirty[-1, columns] = -999_999_999_999
    assert tilt(mu, sv.samples(dirty), linear()).value == pytest.approx(
        tilt(mu, sv.samples(X), linear()).value + np.log(301 / 300)
    )


def test_soft_margins_with_an_offset_or_no_free_support_vector():
    shifted = sv.soft_margin(LINE_X + 1000, LINE_Y, C=10).solve().hyperplane
    assert [*shifted.coef, shifted.intercept] == pytest.approx([1, -1002])
    loose = sv.soft_margin(LINE_X, LINE_Y, C=0.01).solve().hyperplane
    assert [*loose.coef, loose.intercept] == pytest.approx([0.07, (-1 + 0.65) / 2])
    assert sv.soft_margin([-1, 0, 1], [1, -1, 1]).solve().alpha == pytest.approx([0.5, 1, 0.5])


def test_inseparable_data_comes_with_a_point_in_both_hulls():
    for witness in sv.max_margin(*XOR).solve().witnesses:
        assert witness.weights @ witness.points == pytest.approx([1, 1])


def test_dependent_columns_share_the_normal():
    solution = sv.max_margin(np.column_stack([LINE_X, LINE_X, [7] * 4]), LINE_Y).solve()
    assert solution.hyperplane.coef == pytest.approx([0.5**0.5, 0.5**0.5, 0], abs=1e-9)


def test_more_columns_than_rows():
    X = np.pad(LINE_X[:, None], [(0, 0), (0, 20_000)]) + 3
    assert sv.max_margin(X, LINE_Y).solve().value == pytest.approx(1)
    assert tilt(sv.samples(X[DRAWS]), sv.samples(X[:3]), linear()).value == pytest.approx(
        tilt(features=[0, 1, 3]).value
    )


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
@pytest.mark.parametrize(
    "y",
    [
        [0, 0, 1, 1],
        [False, False, True, True],
        ["no", "no", "yes", "yes"],
        pd.Categorical(list("aabb")),
        pd.array([3, 3, 7, 7], "Int64"),
        np.array([[0], [0], [1], [1]]),
    ],
)
def test_any_two_labels_in_any_order(y, order):
    plane = sv.max_margin(LINE_X[order], y[order]).solve().hyperplane
    assert [*plane.coef, plane.intercept] == pytest.approx([1, -2])
    assert list(plane.predict(LINE_X)) == list(np.ravel(y))
    assert (plane.decide([1, 3]), plane.decide([1, 4])) == (np.ravel(y)[0], np.ravel(y)[-1])  # a tie goes to H₀


SAME_AS_TILT = {
    "dicts in different orders": lambda: tilt(sv.pmf({2: 0.6, 0: 0.1, 1: 0.3}), UNIFORM, linear()),
    "words and an indexed table": lambda: tilt(
        sv.pmf(pd.Series([0.1, 0.3, 0.6], WORDS)),
        sv.counts([5, 5, 5], WORDS[::-1]),
        pd.DataFrame({"level": [1, 2, 0]}, ["mid", "high", "low"]),
    ),
    "a categorical sample": lambda: tilt(
        sv.samples(pd.Series(np.take(WORDS, DRAWS), dtype="category")),
        sv.samples(WORDS),
        dict(zip(WORDS, Z, strict=True)),
    ),
    "value_counts": lambda: tilt(
        sv.counts(pd.Series(np.take(WORDS, DRAWS), dtype="string").value_counts()),
        sv.samples(WORDS),
        pd.Series(Z, WORDS),
    ),
    "a Series with an alphabet": lambda: tilt(
        sv.pmf(pd.Series({2: 0.6, 0: 0.1, 1: 0.3}), alphabet=[0, 1, 2, 3]), UNIFORM, linear()
    ),
    "a table on one alphabet": lambda: tilt(sv.pmf([0.1, 0.3, 0.6], WORDS), sv.counts([1, 1, 1], WORDS), Z),
    "column vectors": lambda: tilt(sv.samples(DRAWS[:, None]), sv.pmf(np.full((3, 1), 1 / 3)), linear()),
    "single precision": lambda: tilt(
        sv.samples(DRAWS.astype("float32")), sv.pmf(np.full(3, 1 / 3, "float32")), linear()
    ),
    "narrow integers": lambda: tilt(
        sv.samples(DRAWS.astype("uint8")), sv.samples(Z.astype("uint8")), lambda z: 200 * z
    ),
    "nullable and boolean columns, reordered": lambda: tilt(
        sv.samples(pd.DataFrame({"z": pd.array(DRAWS, "Int64"), "on": pd.array([True] * 10, "boolean")})),
        sv.samples(pd.DataFrame({"on": True, "z": Z})),
        linear(),
    ),
    "rows of weight zero": lambda: tilt(
        sv.samples([0, 1, 2, 99], [1, 3, 6, 0]), sv.samples([-1, 0, 1, 2], [0, 2, 2, 2]), lambda z: np.sqrt(z) ** 2
    ),
    "a generator": lambda: tilt(sv.samples(int(z) for z in DRAWS)),
    "an unfitted transformer": lambda: tilt(features=StandardScaler()),
    "a fitted transformer": lambda: tilt(features=PolynomialFeatures(1).fit([[5.0]])),
    "a function that works in place": lambda: tilt(features=lambda z: np.multiply(z, 2, out=z)),
}


@pytest.mark.parametrize("name", SAME_AS_TILT)
def test_the_same_problem_written_another_way(name):
    solution = SAME_AS_TILT[name]()
    assert solution.value == pytest.approx(TILT_VALUE, rel=1e-12)
    assert pickle.loads(pickle.dumps(solution)).certificate.verify()


@pytest.mark.parametrize("features", [indicators(), OneHotEncoder()])
def test_rows_of_mixed_columns_are_symbols(features):
    table = pd.DataFrame({"word": WORDS, "flag": [True, False, True]})
    solution = tilt(sv.samples(table.iloc[DRAWS, ::-1]), sv.samples(table), features)
    assert solution.value == pytest.approx(kl([0.1, 0.3, 0.6], [1 / 3] * 3))
    assert list(solution.hyperplane.predict(table)) == [False, False, True]


def test_witnesses_lie_on_the_points_in_the_order_given():
    (nu,) = tilt(sv.counts([7, 0, 3]), sv.samples([1, 0, 1, 2, 0], [1, 1, 1, 0, 1]), linear()).witnesses
    assert list(nu.points) == [1, 0, 1, 2, 0]
    assert nu.weights == pytest.approx([0.3, 0.2, 0.3, 0, 0.2])


def test_named_levels_are_matched_by_name():
    table = pd.DataFrame({"word": WORDS, "number": [1, 1, 2]})
    solution = tilt(sv.counts(table.iloc[DRAWS, ::-1].value_counts()), sv.counts(table.value_counts()), indicators())
    assert solution.value == pytest.approx(kl([0.1, 0.3, 0.6], [1 / 3] * 3))


def test_a_typed_decimal_is_the_grid_point_that_it_rounds_to():
    grid = np.linspace(0, 1, 11)  # its fourth point is 0.30000000000000004
    assert tilt(sv.samples([0.3]), sv.pmf([1 / 11] * 11, grid), indicators()).value == pytest.approx(np.log(11))
    assert sv.robust_divergence(sv.samples([0.3]), mean_is(0.5, grid)).solve().value == pytest.approx(np.log(1.4))


def test_an_ordered_categorical_says_which_label_is_larger():
    y = pd.Categorical(["low", "low", "high", "high"], ["low", "high"], ordered=True)
    assert sv.max_margin(LINE_X, y).solve().hyperplane.coef == pytest.approx([1])


def test_moments_are_matched_by_name():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    values = [
        sv.robust_divergence(sv.samples(X), sv.MomentClass(linear(), m, support="observed")).solve().value
        for m in ([0.1, 0.3], pd.Series({"b": 0.3, "a": 0.1}))
    ]
    assert values[0] == values[1] > 0


def test_later_changes_by_the_caller_do_not_reach_a_program():
    p, table, X, y, moments = (
        np.array([0.1, 0.3, 0.6]),
        Z.copy(),
        pd.DataFrame({"x": LINE_X}),
        LINE_Y.copy(),
        np.array([1.0]),
    )
    programs = [
        sv.mismatched_divergence(sv.pmf(p), UNIFORM, table),
        sv.max_margin(X, y),
        sv.robust_divergence(sv.pmf([1, 0, 0]), sv.MomentClass(table, moments, support=Z)),
    ]
    p[:], table[:], X.iloc[:], y[:], moments[:] = 0, 0, 0.0, 0, 0
    assert [program.solve().value for program in programs] == pytest.approx([TILT_VALUE, 1, np.log(2)])


def test_indicators_on_a_large_alphabet_need_no_square_matrix():
    p, q = np.random.default_rng(0).dirichlet(np.ones(100_000), 2)
    tracemalloc.start()
    pi0, pi1 = sv.pmf(p), sv.pmf(q)
    programs = [
        sv.mismatched_divergence(pi1, pi0, indicators()),
        sv.mismatched_variation(pi1, pi0, indicators()),
        sv.error_exponent(pi0, pi1, indicators(), 0.1),
    ]
    values = [program.solve().value for program in programs]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values[:2] == pytest.approx([q @ np.log(q / p), abs(p - q).sum() / 2])
    assert peak < 100 * p.nbytes


def test_a_kernel_says_how_it_works_and_suggests_a_ridge():
    first, second = (sv.samples(rows) for rows in np.random.default_rng(0).normal(size=(2, 200, 1)))
    bare = sv.mismatched_divergence(first, second, kernel("rbf")).solve()
    assert bare.status == "infinite" and "ridge" in bare.message
    exact, rough = (
        sv.mismatched_divergence(first, second, kernel("rbf", landmarks=m), ridge=0.1).solve() for m in (None, 30)
    )
    assert "exact on 400 points" in repr(exact) and "30 landmarks" in repr(rough)
    assert 0.9 * exact.value < rough.value <= exact.value
    many = sv.samples(np.random.default_rng(0).normal(size=4000))
    assert "500 landmarks" in repr(sv.mismatched_divergence(many, second, kernel("rbf"), ridge=0.1).solve())


def holed(value):
    table = pd.DataFrame({"age": LINE_X, "dose": LINE_X.astype(object if isinstance(value, str) else float)})
    table.loc[2, "dose"] = value
    return table


REFUSED = {
    "sums to 0.6.*counts": lambda: sv.pmf([0.2, 0.2, 0.2]),
    "negative at row 1": lambda: sv.pmf([1.5, -0.5]),
    "p has a missing value.*row 1": lambda: sv.pmf([1, np.nan]),
    "not a whole number": lambda: sv.counts([1.5, 2]),
    "zero everywhere": lambda: sv.counts([0, 0]),
    "repeats the symbol 'a'": lambda: sv.pmf([0.5, 0.5], ["a", "a"]),
    "2 entries but alphabet has 3": lambda: sv.pmf([0.5, 0.5], Z),
    "X is empty": lambda: sv.samples(np.zeros((0, 2))),
    "different lengths": lambda: sv.samples([[1, 2], [3]]),
    "missing value.*row 1": lambda: tilt(sv.samples(pd.Series(["a", None]))),
    "missing value.*row 0": lambda: tilt(sv.samples(pd.array([None, 1], "Int64"))),
    "mu has a missing value.*row 1": lambda: tilt(sv.samples(np.ma.array([1, 2], mask=[0, 1]))),
    "complex": lambda: sv.samples([1j]),
    "NaN.*row 2, column 'dose'": lambda: sv.max_margin(holed(np.nan), LINE_Y),
    "inf.*row 2, column 'dose'": lambda: sv.samples(holed(np.inf)),
    "inf.*row 2, column 1": lambda: sv.soft_margin(holed(np.inf).to_numpy(), LINE_Y),
    "text.*'n/a' at row 2, column 'dose'": lambda: sv.max_margin(holed("n/a"), LINE_Y),
    "text.*'x' at row 1, column 0": lambda: sv.max_margin([[1, 2], ["x", 3]], [0, 1]),
    "1 class": lambda: sv.max_margin(LINE_X, [1, 1, 1, 1]),
    "3 classes": lambda: sv.max_margin(LINE_X, [0, 1, 2, 2]),
    "1 class among the rows with weight": lambda: sv.soft_margin(LINE_X, LINE_Y, weights=[1, 1, 0, 0]),
    "y has a missing value": lambda: sv.max_margin(LINE_X, [0, 0, 1, np.nan]),
    "y has 3 entries but X has 4": lambda: sv.max_margin(LINE_X, [0, 1, 1]),
    "index of X in another order": lambda: sv.max_margin(holed(1.0), pd.Series(LINE_Y)[::-1]),
    "C must be": lambda: sv.soft_margin(LINE_X, LINE_Y, C=0),
    "eta must be": lambda: sv.error_exponent(UNIFORM, TILTED, Z, -0.1),
    "ridge must be": lambda: sv.chernoff_information(UNIFORM, TILTED, Z, ridge=np.nan),
    "mu must be a distribution": lambda: tilt([0.1, 0.3, 0.6]),
    "rename .*'x'": lambda: tilt(sv.samples(holed(1.0)), sv.samples(holed(1.0).rename(columns={"age": "x"})), linear()),
    "2 columns, but 1": lambda: tilt(sv.samples([[1, 2]]), features=linear()),
    "4 rows but the alphabet has 3": lambda: tilt(features=np.eye(4)),
    "cannot be matched": lambda: tilt(sv.pmf([0.1, 0.3, 0.6], WORDS), sv.counts([1, 1, 1], WORDS[::-1])),
    "symbol 2.*no row": lambda: tilt(features={0: 0, 1: 1}),
    "one row for each point": lambda: tilt(features=lambda z: [z, z**2]),
    "features of pi has an infinite value.*row 0": lambda: tilt(features=np.log),
    "call it": lambda: tilt(features=linear),
    "features is None": lambda: tilt(features=None),
    "positive semi-definite": lambda: sv.soft_margin(LINE_X, LINE_Y, features=kernel(lambda A, B: np.cos(A * B.T))),
    r"empty: moment 0 \(z\) is set at 3": lambda: mean_is(3),
    "empty: the moments z = 0.5, z.2 = 0.2499": lambda: sv.MomentClass(polynomial(2), [0.5, 0.2499], support=UNIT),
    "2 entries, but there are 1": lambda: sv.MomentClass(linear(), [1, 2], support=Z),
    "lower .* is above upper": lambda: sv.MomentClass(linear(), lower=1, upper=0.5, support=Z),
    "give a finite support": lambda: sv.MomentClass(np.sin, [0.5], support=UNIT),
    "two numbers with a < b": lambda: sv.Interval(np.inf, np.inf),
    "mass at 1.5, outside": lambda: sv.robust_divergence(sv.samples([0.5, 1.5]), mean_is(0.5, UNIT)),
    "state its support": lambda: sv.robust_exponent(mean_is(1, "observed"), UNIFORM, 0.1),
    r"polynomial\(10\) on 64 columns.*lower the degree": lambda: sv.max_margin(
        np.eye(64), np.arange(64) % 2, polynomial(10)
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_is_refused_with_its_cause(message):
    with pytest.raises(sv.InputError, match=message):
        REFUSED[message]()
