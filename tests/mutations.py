"""Random changes to saved files, and what the loader and the checker make of them."""

import copy
import math
import warnings

import numpy as np
from saved_files import add, opened, seal

import ssvm_cvx as sv

ODD = [None, True, 0, -1, 1, 2, 10**9, 10**30, 0.5, -0.5, 1e300, 1e-300, math.nan, "", "x", "infinite", [], {}, [[]]]
ODD += [{"kind": "float", "text": text} for text in ("inf", "-inf", "nan")] + [{"kind": "same", "as": "/content"}]
ARRAY_CHANGES = [
    lambda a, rng: a[::-1],
    lambda a, rng: a[:-1],
    lambda a, rng: a[:0],
    lambda a, rng: a.T[None],
    lambda a, rng: np.concatenate([a, a]),
    lambda a, rng: a * rng.choice([-1, 0, 1 + 1e-9, 1.001, 2, 1e150]),
    lambda a, rng: a + rng.normal(size=a.shape) * 10.0 ** rng.integers(-12, 1),
    lambda a, rng: np.where(rng.random(a.shape) < 0.3, rng.choice([np.nan, np.inf, 0, -1, 1e9]), a),
    lambda a, rng: a.astype(rng.choice(["i1", "u8", "?", "f2", ">f8", "c16", "U3", "M8[s]", "O"])),
]


def _slots(node):
    for key, item in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        if key != "attempts" and not (key == "file" or item == "array"):
            yield node, key
            yield from _slots(item)


def mutate(source, target, rng):
    """Returns whether the digests were made to match, so that the change reaches the loader's own checks."""
    if rng.random() < 0.2:
        data = bytearray(source.read_bytes())
        at, span = rng.integers(len(data)), rng.integers(1, 40)
        kinds = [(1, bytes([data[at] ^ 1 << rng.integers(8)])), (span, rng.bytes(span)), (span, b""), (len(data), b"")]
        length, new = kinds[rng.integers(4)]
        data[at : at + length] = new
        target.write_bytes(data)
        return False
    document, arrays = opened(source)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        if not (slots := list(_slots(document.get("content")))):
            break
        holders = [(n, k) for n, k in slots if isinstance(n[k], dict) and n[k].get("file") in arrays]
        floats, how = [(n, k) for n, k in slots if type(n[k]) is float], rng.random()
        chosen = (holders if how < 0.4 else floats if how < 0.55 else slots) or slots
        node, key = chosen[rng.integers(len(chosen))]
        if chosen is holders:
            try:
                with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                    node[key] = add(arrays, rng.choice(ARRAY_CHANGES)(arrays[node[key]["file"]], rng))
            except (TypeError, ValueError, IndexError, AttributeError):  # this change does not suit this array
                node[key] = add(arrays, np.float64(1))
        elif chosen is floats:
            node[key] *= float(rng.choice([-1, 0, 0.5, 1 - 1e-7, 1 + 1e-12, 1.001, 3]))
        elif how < 0.62:
            del node[key]
        else:
            other, at = slots[rng.integers(len(slots))]
            node[key] = copy.deepcopy(other[at] if how < 0.75 else ODD[rng.integers(len(ODD))])
    seal(target, document, arrays)
    return True


def outcome(source, target, seed, features=None, points=None):
    """Any exception but an InputError escapes, and so does the AssertionError of a false verdict."""
    is_sealed = mutate(source, target, np.random.default_rng(seed))
    try:
        found = sv.load(target, features=features)
    except sv.InputError as error:
        assert str(target) in str(error)
        return "refused"
    plane = getattr(found, "hyperplane", found)
    try:
        with np.errstate(all="ignore"):
            repr(found)
            plane is None or plane.predict(points)
    except sv.InputError:
        pass
    if not isinstance(found, sv.Solution):
        return "a hyperplane"
    found.certificate.verify()
    try:
        verdict = sv.check(target)
    except sv.InputError:
        return "refused"
    assert is_sealed or verdict == sv.check(source)
    if verdict.verdict == "unproven":
        return "unproven"
    # The truth is that of the problem which the file now shows, solved afresh.
    try:
        true = sv.Program(found.quantity).solve()
    except (sv.InputError, sv.SolveError):
        return f"{verdict.verdict}, and the solver has no answer"
    room = 1e-9 * abs(true.value) + 1e-12 if math.isfinite(true.value) else 0
    if true.certificate.convention:
        return f"{verdict.verdict}, and the solver has no proof"
    assert verdict.lower <= true.upper + room and true.lower - room <= verdict.upper, (verdict, true)
    if verdict.verdict == "proven":
        assert found.lower <= true.upper + room and true.lower - room <= found.upper, (found, true)
    else:
        holds = found.lower <= min(true.lower, found.value) and max(true.upper, found.value) <= found.upper
        assert not (holds and found.status == true.status), (found, true)
    return verdict.verdict


def originals(programs, own, folder):
    """For each file: its path, the function that it needs, and points to ask it about."""
    found = []
    for index, (name, build) in enumerate(programs.items()):
        solution = build().solve()
        points = (solution.witnesses or solution.quantity.laws)[0].support
        solution.save(path := folder / f"{index}.ssvm")
        found += [(path, None, points)] * 3
        if solution.hyperplane is not None:
            solution.hyperplane.save(path := folder / f"{index} plane.ssvm")
            found.append((path, own.get(name), points))
    return found
