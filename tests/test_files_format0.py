"""What release 0.1.0 pickled still opens. That release's own code, from git history, writes the pickles."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
import warnings
from pathlib import Path

import numpy as np
import old_objects
import pytest

import ssvm_cvx as sv

RELEASE = "e2e8a85"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("release"), Path(__file__).parents[1]
    try:
        source = subprocess.run(["git", "archive", RELEASE, "ssvm_cvx"], cwd=root, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"this copy has no git history with commit {RELEASE}, whose code writes format 0")
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    environment = os.environ | {"PYTHONPATH": str(folder)}
    subprocess.run([sys.executable, old_objects.__file__], cwd=folder, env=environment, check=True, timeout=300)
    assert Path((folder / "source").read_text()).is_relative_to(folder.resolve())
    return folder


@pytest.mark.parametrize("name", old_objects.OBJECTS)
def test_it_gives_the_answers_that_it_gave(written, name):
    found = sv.load(written / f"{name}.pkl", allow_pickle=True)
    again = pickle.loads(pickle.dumps(found))
    expected = pickle.loads((written / f"{name}.answers").read_bytes())
    np.testing.assert_allclose(old_objects.answers(name, found), expected, rtol=2e-6, atol=1e-7)
    assert repr(found) and type(again) is type(found)
    solution = getattr(found, "solution_", found)
    if isinstance(solution, sv.Solution):
        assert solution.certificate.verify() and solution._repr_html_()
        solution.save(written / "migrated.ssvm")
        assert sv.check(written / "migrated.ssvm") == sv.check(solution)
        assert sv.check(solution).verdict == "proven"


def test_a_wrong_value_is_replaced_and_said_to_be(written):
    (claimed,) = pickle.loads((written / "wrong.answers").read_bytes())
    with pytest.warns(sv.InaccurateWarning, match="does not hold up"):
        found = sv.load(written / "wrong.pkl", allow_pickle=True)
    assert sv.check(found) and not found.lower - 1e-4 <= claimed <= found.upper + 1e-4
    assert f"{claimed:.9g}" in found.message


def test_joblib_files_and_pipelines_open(written):
    with warnings.catch_warnings(action="error"):
        found = sv.load(written / "pipeline.joblib", allow_pickle=True)
    expected = pickle.loads((written / "pipeline.answers").read_bytes())
    np.testing.assert_allclose(found.decision_function(old_objects.X), expected, atol=1e-9)
    assert found.fit(old_objects.X, old_objects.Y).score(old_objects.X, old_objects.Y) > 0.6


def test_a_pickle_is_refused_without_the_flag(written):
    for read in (sv.load, sv.check):
        with pytest.raises(sv.InputError, match="pickle.*can run any code.*allow_pickle=True"):
            read(written / "exponent.pkl")


def test_todays_pickles_open_too(tmp_path):
    law = sv.pmf([0.2, 0.8])
    solution = sv.mismatched_divergence(law, sv.pmf([0.5, 0.5]), sv.features.linear()).solve()
    for original in (solution, solution.hyperplane, law, sv.sets.band([0.1, 0.1], [0.9, 0.9])):
        (tmp_path / "new.pkl").write_bytes(pickle.dumps(original))
        assert repr(sv.load(tmp_path / "new.pkl", allow_pickle=True)) == repr(original)
