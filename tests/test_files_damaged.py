"""A truncated, altered, oversized or newer file gets a quick, clear error, or else a true verdict."""

import io
import json
import pickle
import tracemalloc
import zipfile
from collections import Counter

import numpy as np
import pytest
from mutations import originals, outcome
from saved_files import OWN, PROGRAMS, add, opened, seal

import ssvm_cvx as sv
from ssvm_cvx.files import archive


@pytest.fixture
def path(tmp_path):
    PROGRAMS["linear"]().solve().save(path := tmp_path / "test.ssvm")
    return path


def refused(path, words):
    for read in (sv.load, sv.check):
        with pytest.raises(sv.InputError, match=f"{path.name}.*{words}"):
            read(path)


def test_files_that_are_not_ours(path):
    refused(path.with_name("absent"), "no such file")
    refused(path.parent, "not a file")
    for data, words in {b"": "empty", b"x,y\n1,2\n": "no saved test", pickle.dumps(3): "pickle"}.items():
        path.write_bytes(data)
        refused(path, words)
    np.savez(other := path.with_suffix(".npz"), a=np.ones(3))
    refused(other, "is a zip, but not")


def test_truncation_and_a_flipped_bit(path):
    data = path.read_bytes()
    for end in (2, 100, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:end])
        refused(path, "truncated")
    path.write_bytes(data.replace(b'"optimal"', b'"optimam"'))
    refused(path, "damaged.*CRC")


@pytest.mark.parametrize("member", [0, 2])
def test_an_edit_that_was_zipped_again(path, member):
    with zipfile.ZipFile(path) as saved:
        members = {name: saved.read(name) for name in saved.namelist()}
    name = list(members)[member]
    members[name] = members[name].replace(b"0.1", b"0.2") if member == 0 else members[name][:-8] + bytes(8)
    with zipfile.ZipFile(path, "w") as edited:
        for name, data in members.items():
            edited.writestr(name, data)
    refused(path, "altered after it was saved")


def test_a_newer_file(path):
    document, arrays = opened(path)
    refused(seal(path, {"format": 2}, {}), "format 2.*upgrade ssvm-cvx")
    document["content"]["problem"]["h0"]["kind"] = "os.system"
    refused(seal(path, document, arrays), "/content/problem/h0.*not known here")


def test_the_verdict_is_about_the_data_that_the_file_shows(path):
    document, arrays = opened(path)
    assert sv.check(seal(path, document, arrays, zipfile.ZIP_DEFLATED))
    columns = document["content"]["problem"]["h1"]["points"]["columns"]
    columns[0] = add(arrays, arrays[columns[0]["file"]] + 0.01)
    assert sv.check(seal(path, document, arrays)).verdict == "refuted"


def test_a_kernels_values_must_be_those_of_its_points(path):
    PROGRAMS["rbf"]().solve().save(path)
    document, arrays = opened(path)
    document["content"]["problem"]["features"]["function"]["gamma"] *= 1.0001
    refused(seal(path, document, arrays), "those of the kernel")


def test_an_array_of_objects_is_never_unpickled(path):
    class Trap:
        def __reduce__(self):
            return open, (str(path.with_name("sprung")), "w")

    document, arrays = opened(path)
    document["content"]["hyperplane"]["normal"] = add(arrays, np.array([Trap()]))
    refused(seal(path, document, arrays), "not plain numbers")
    with pytest.raises(sv.InputError, match="not plain numbers"):
        sv.load(path, allow_pickle=True)
    assert not path.with_name("sprung").exists()


def test_small_files_that_ask_for_much(path, monkeypatch):
    (document, arrays), header = opened(path), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**10,)})
    bomb = seal(path.with_name("bomb"), document, {"zeros.npy": bytes(40 << 20)}, zipfile.ZIP_DEFLATED)
    problem = document["content"]["problem"]
    problem["h0"] |= {"points": add(arrays, np.ones((30_000, 2), bool))}
    problem["features"] |= {"kind": "polynomial", "inputs": None, "degree": 90, "shift": None, "description": ""}
    vast = seal(path.with_name("vast"), document, arrays)
    problem["h0"]["points"] = add(arrays, header.getvalue())
    tracemalloc.start()
    try:
        refused(bomb, "oversized")
        refused(seal(path, document, arrays), "claims the shape")
        refused(seal(path, b"[" * 100_000, {}), "damaged")
        with pytest.raises(sv.InputError, match="oversized.*max_cells"):
            sv.load(vast)
        assert sv.check(vast).verdict == "unproven" and tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    refused(vast, "oversized")


def test_a_slice_of_the_fuzz(tmp_path):
    chosen = ("encoded", "landmarks", "own class", "interval", "set: both", "term: diamond", "types")
    files = originals({name: PROGRAMS[name] for name in chosen}, OWN, tmp_path)
    cases = [(seed, *files[seed % len(files)]) for seed in range(150)]
    tally = Counter(outcome(source, tmp_path / "mutated", seed, *rest) for seed, source, *rest in cases)
    assert all(tally[kind] for kind in ("refused", "proven", "unproven", "refuted"))


def test_weights_that_miss_their_total_slightly_are_solved_as_the_checker_reads_them(tmp_path):
    PROGRAMS["bounds"]().solve().save(path := tmp_path / "test.ssvm")
    document, arrays = opened(path)
    name = next(name for name, array in arrays.items() if np.array_equal(array, [0.1, 0.2, 0.25, 0.45]))
    lighter = add(arrays, arrays[name] * (1 - 4e-8))["file"]
    loaded = sv.load(seal(path, json.dumps(document).replace(name, lighter).encode(), arrays))
    assert sv.check(sv.Program(loaded.quantity).solve()).verdict == "proven"
