"""A saved solution or hyperplane comes back the same, holds no code, and holds only the data that the docs say."""

import math
import os
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from known import EVERY, TILT_VALUE
from saved_files import MIXED, OWN, PROGRAMS, P, Q, X, Y, opened, squares, standardised, two
from scipy import sparse, stats
from sklearn.preprocessing import StandardScaler

import ssvm_cvx as sv
from ssvm_cvx.estimators import MaxMarginClassifier, SSVMClassifier
from ssvm_cvx.features import kernel, linear, polynomial
from ssvm_cvx.model import pickling

DATA = Path(__file__).parent / "data"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.ssvm"


def dense(law):
    return law.points.toarray() if sparse.issparse(law.points) else law.points


def assert_survives(solution, path, own=None):
    solution.save(path)
    copy, laws = sv.load(path), [*solution.quantity.laws, *solution.witnesses]
    claim = ("name", "value", "lower", "upper", "status", "attempts")
    assert [getattr(copy, name) for name in claim] == [getattr(solution, name) for name in claim]
    assert type(copy) is type(solution) and repr(copy) == repr(solution)
    assert copy._repr_html_() == solution._repr_html_()
    assert copy.certificate.verify() and sv.check(path) == sv.check(solution)
    for name in ("witnesses", "least_favourable"):
        for saved, law in zip(getattr(copy, name), getattr(solution, name), strict=True):
            assert np.array_equal(saved.weights, law.weights) and np.array_equal(dense(saved), dense(law))
    if (plane := solution.hyperplane) is not None:
        plane.save(path)
        alone = sv.load(path, features=own)
        assert alone.names == plane.names and np.array_equal(alone.coef, plane.coef)
        for law in solution.witnesses if solution.name == "neyman_pearson" else laws:
            assert np.array_equal(copy.hyperplane(law.support), plane(law.support))
            assert np.array_equal(alone.predict(law.support), plane.predict(law.support))
            assert alone.decide(law) == plane.decide(law)
    return copy


@pytest.mark.parametrize("name", EVERY)
def test_every_factory_and_status(name, path):
    assert_survives(EVERY[name].build().solve(), path)


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_kind_of_features_hypothesis_and_term(name, path):
    assert_survives(PROGRAMS[name]().solve(), path, OWN.get(name))


def test_an_inaccurate_solution(path):
    with pytest.warns(sv.InaccurateWarning):
        solution = PROGRAMS["linear"]().solve("SCS", max_iters=3)
    assert assert_survives(solution, path).status == "inaccurate"


def test_estimators_solutions_and_hyperplanes(path):
    assert_survives(standardised(), path)
    model = MaxMarginClassifier(features=kernel()).fit(MIXED, Y)
    model.hyperplane_.save(path)
    np.testing.assert_allclose(sv.load(path)(MIXED), model.decision_function(MIXED), atol=1e-12)


def test_the_solution_of_a_test_on_a_table_with_gaps(path):
    table = MIXED.assign(a=MIXED.a.where(MIXED.b > 0))
    for features in (None, linear()):
        solution = sv.UniversalTest(sv.samples(table), features, ridge=1, random_state=0).test(table[:12]).solution
        solution.save(path)
        assert sv.check(path) == sv.check(solution) and sv.check(path)


def test_a_saved_test_of_chains_takes_a_path(path):
    plane = PROGRAMS["chains"]().solve().hyperplane
    plane.save(path)
    copy = sv.load(path)
    assert [copy.decide("aaaaaaabbbb"), copy.decide("abababab"), copy.factors] == [False, True, plane.factors]


def test_samples_on_disk_go_into_the_file(path):
    np.save(rows := path.with_suffix(".npy"), X.to_numpy(np.float32))
    program = sv.error_exponent(sv.samples(np.load(rows, mmap_mode="r")), two(X.values)[1], polynomial(2), 0.001)
    assert_survives(program.solve(), path)


def test_a_loaded_solution_works_and_saves_again(path):
    solution = PROGRAMS["encoded"]().solve()
    solution.save(path)
    copy = sv.load(path)
    assert copy.interval() == pytest.approx(solution.interval(), rel=1e-6)
    assert copy.witnesses[0].points.index.equals(MIXED.index[Y == 0])
    assert copy.witnesses[0].points["size"].dtype == MIXED["size"].dtype
    pickle.loads(pickle.dumps(copy)).save(path)
    assert sv.check(path)
    for name in ("own class", "half line", "own observed", "rbf"):
        pickle.loads(pickle.dumps(PROGRAMS[name]().solve())).save(path)
        sv.load(path).save(path)
        assert sv.check(path), name


def test_a_false_claim_is_refuted_in_a_file_too(path):
    solution = PROGRAMS["linear"]().solve()
    forged = replace(solution, value=1.5, certificate=replace(solution.certificate, lower=1.5, upper=1.5))
    forged.save(path)
    assert sv.check(path) == sv.check(forged) and sv.check(path).verdict == "refuted"
    assert not sv.load(path).certificate.verify()


def test_a_proof_does_not_vouch_for_another_hyperplane(path):
    solution = PROGRAMS["linear"]().solve()
    plane = solution.hyperplane
    for changes in ({"normal": -plane.normal}, {"level": plane.level + 0.01}, {"labels": plane.labels[::-1]}):
        replace(solution, hyperplane=replace(plane, **changes)).save(path)
        assert sv.check(path).verdict == "unproven" and "hyperplane" in sv.check(path).reason


@pytest.mark.parametrize("name", ["function", "own kernel", "transformer"])
def test_own_code_is_asked_for_again(name, path):
    solution, new = PROGRAMS[name]().solve(), X + 0.5
    solution.save(path)
    with pytest.raises(sv.InputError, match=r"no value for the features.*features=\.\.\."):
        sv.load(path).hyperplane(new)
    np.testing.assert_allclose(sv.load(path).hyperplane(X[3:6]), solution.hyperplane(X)[3:6], atol=1e-12)
    np.testing.assert_allclose(sv.load(path, features=OWN[name]).hyperplane(new), solution.hyperplane(new), atol=1e-12)
    with pytest.raises(sv.InputError, match="do not have the values in the file"):
        sv.load(path, features=(lambda a, b: a @ b.T) if name == "own kernel" else np.cos)
    solution.hyperplane.save(path)
    with pytest.raises(sv.InputError, match="your own.*holds no code"):
        sv.load(path)


def test_a_loaded_margin_on_your_kernel_is_solved_again_with_it(path):
    solution = PROGRAMS["own span"]().solve()
    solution.save(path)
    again = sv.Program(sv.load(path, features=OWN["own span"]).quantity).solve()
    assert again.value == pytest.approx(solution.value, rel=1e-6)
    with pytest.raises(sv.InputError, match=r"no such values of your kernel.*features=\.\.\."):
        sv.Program(sv.load(path).quantity).solve()


def test_a_transformer_that_the_factory_fitted(path):
    solution = sv.chernoff_information(*two(X), StandardScaler(), 0.1).solve()
    solution.save(path)
    np.testing.assert_allclose(sv.load(path, features=StandardScaler()).hyperplane(X + 1), solution.hyperplane(X + 1))
    solution.hyperplane.save(path)
    with pytest.raises(sv.InputError, match="not fitted"):
        sv.load(path, features=StandardScaler())
    with pytest.raises(sv.InputError, match="4 .*2|2 .*4"):
        sv.load(path, features=squares)(X)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_hyperplane_holds_no_row(offset, path):
    rows = np.random.default_rng(1).normal(size=(2000, 3)) + offset
    plane = sv.soft_margin(rows, rows[:, 0] + rows[::-1, 1] > 2 * offset).solve().hyperplane
    plane.save(path)
    assert np.isin(plane.centre, rows).any() and path.stat().st_size < 3000
    assert not any(np.isin(array, rows).any() for array in opened(path)[1].values())
    np.testing.assert_allclose(sv.load(path)(rows), plane(rows), atol=1e-8)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    power = [2]
    solution = sv.mismatched_divergence(*two(X), lambda points: points ** power[0], 0.1).solve()
    solution.save(path)
    before, power[0] = path.read_bytes(), 3
    with pytest.raises(sv.InputError, match="no longer gives the values"):
        solution.save(path)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "writestr", full)
    with pytest.raises(sv.InputError, match="No space left"):
        solution.hyperplane.save(path)
    assert path.read_bytes() == before and os.listdir(path.parent) == [path.name]


def test_what_cannot_be_written_is_refused(path):
    class Mine(sv.sets.band):
        pass

    with pytest.raises(sv.InputError, match="cannot write a Mine"):
        sv.mismatched_divergence(sv.pmf(Q), Mine(0.9 * P, 1.1 * P), linear()).solve().save(path)
    with pytest.raises(sv.InputError, match="a density needs its features everywhere"):
        sv.chernoff_information(stats.norm(), stats.norm(1), np.tanh).solve().save(path)
    with pytest.raises(sv.InputError, match="can name only SciPy's"):
        histogram = stats.rv_histogram(([1, 2], [0, 1, 2]))
        sv.mismatched_divergence(sv.samples([0.5, 1]), histogram, linear()).solve().save(path)
    for place in (path.parent, path.parent / "no folder" / "test.ssvm", 3):
        with pytest.raises(sv.InputError, match="path"):
            sv.Hyperplane.from_coefficients([1.0]).save(place)
    assert not os.listdir(path.parent)


def test_the_kept_files_still_open():
    """Never write these again: they stand for the files that users have."""
    values = {"divergence": TILT_VALUE, "margin": 0.03755, "interval": math.log(10), "sets": None, "kernel": None}
    for name, value in values.items():
        solution = sv.load(DATA / f"{name}.ssvm")
        assert sv.check(DATA / f"{name}.ssvm").verdict == "proven" and solution.certificate.verify()
        assert solution.value == pytest.approx(value or sv.Program(solution.quantity).solve().value, rel=2e-6)
    assert sv.load(DATA / "hyperplane.ssvm").predict([1.9, 2.1]).tolist() == ["no", "yes"]


def test_the_manual_names_every_kind():
    from ssvm_cvx.files import codec, format1  # noqa: F401  (it registers them)

    page = (DATA.parents[1] / "docs" / "files.md").read_text(encoding="utf-8")
    assert [kind for kind in codec.BY_NAME if f"`{kind}`" not in page and kind not in sv.__all__] == []


def test_our_pickles_hold_no_bytecode():
    null, other = two(X)
    test = sv.UniversalTest(sv.samples(MIXED), random_state=0)
    held = [PROGRAMS[name]().solve() for name in ("rbf", "landmarks", "transformer", "set: conic", "half line")]
    held += [test, test.test(MIXED[:9]), sv.UniversalTest(null, kernel(), ridge=1), PROGRAMS["term: conic"]()]
    held += [
        model(features=kernel()).fit(X, Y)
        for model in (MaxMarginClassifier, lambda **k: SSVMClassifier(alpha=0.3, **k))
    ]
    held += [sv.StreamingExponent(kernel(landmarks=4), 0.01, 1).update(null.points, other.points)]
    held += [sv.ChangeDetector(null, kernel(landmarks=3), 20), sv.MinimaxTest([sv.pmf(P), sv.pmf(Q)])]
    data = pickle.dumps(held)
    assert b"CodeType" not in data and len(pickle.loads(data)) == len(held)
    assert b"CodeType" in pickle.dumps(sv.mismatched_divergence(null, other, lambda points: points))


def test_another_pythons_lambda_is_refused_before_it_can_crash(monkeypatch):
    own, ours = (pickle.dumps(sv.mismatched_divergence(*two(X), psi, 1)) for psi in (lambda points: points, kernel()))
    monkeypatch.setattr(pickling, "_python", lambda: "3.99")
    assert pickle.loads(ours).solve().certificate.verify()
    with pytest.raises(sv.InputError, match="bytecode of Python"):
        pickle.loads(own)
