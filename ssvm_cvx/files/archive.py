"""The container: a zip of one JSON document and its arrays. Nothing in it is trusted, not even a size."""

import hashlib
import io
import json
import math
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array

FORMAT = 1
DOCUMENT, DIGEST = "ssvm.json", "ssvm.json.sha256"
MAX_BYTES = 4 << 30
MAX_DOCUMENT = 32 << 20
MAX_INFLATION = 20  # we do not compress, but a file that was zipped again should open
PICKLE_STARTS = (b"\x80", b"ccopy_reg\n", b"\x78\x5e", b"\x78\x9c", b"\x78\xda", b"\x78\x01")  # joblib's zlib too
GZIP = b"\x1f\x8b"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft beside the path, which then takes its place, so that a failure leaves the old file as it was."""
    target = Path(path).resolve()
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise PermissionError("it is read-only" if target.is_file() else "it is not a file")
    with tempfile.TemporaryDirectory(prefix=".ssvm-cvx-", dir=target.parent) as folder:
        yield (draft := Path(folder, Path(path).name))
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def packed(array: Array) -> tuple[str, bytes]:
    """An array's member, which is named by its digest."""
    np.save(stream := io.BytesIO(), array, allow_pickle=False)
    return _name(data := stream.getvalue()), data


def _name(data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()[:16]}.npy"


def write(path: Path, content: Any, arrays: Mapping[str, bytes]) -> None:
    text = json.dumps({"format": FORMAT, "content": content}, indent=1, allow_nan=False).encode()
    if len(text) > MAX_DOCUMENT:
        raise InputError(f"its words and names take {len(text):,} bytes, and the limit is {MAX_DOCUMENT:,}: use codes.")
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {DOCUMENT: text, DIGEST: hashlib.sha256(text).hexdigest().encode(), **arrays}.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # with no date, equal contents give equal files


def is_pickle(path: Path, is_expected: bool) -> bool:
    """A gzip file could be anything, so it counts only if a pickle is expected."""
    with path.open("rb") as file:
        return file.read(16).startswith((*PICKLE_STARTS, GZIP) if is_expected else PICKLE_STARTS)


class Archive:
    """An open file. An array is read when it is first asked for."""

    def __init__(self, opened: zipfile.ZipFile, size: int) -> None:
        self.zip, self.size = opened, size
        self._arrays: dict[str, Array] = {}
        members = opened.infolist()
        limit = min(MAX_BYTES, MAX_DOCUMENT + MAX_INFLATION * size)
        if (inflated := sum(member.file_size for member in members)) > limit:
            raise InputError(f"it is oversized: it would unpack to {inflated:,} bytes, and the limit is {limit:,}.")
        if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise InputError("it is compressed by a method other than deflate: zip it again with that, or with none.")
        if len(names := set(opened.namelist())) < len(members) or DOCUMENT not in names:
            raise InputError(f"it is a zip, but not one with just one {DOCUMENT}: give a file that save() wrote.")
        if opened.getinfo(DOCUMENT).file_size > MAX_DOCUMENT:
            raise InputError(f"it is oversized: {DOCUMENT} is limited to {MAX_DOCUMENT:,} bytes.")
        document = json.loads(text := self._read(DOCUMENT), object_pairs_hook=_without_repeats)
        if (version := document["format"]) != FORMAT or type(version) is not int:
            mend = "upgrade ssvm-cvx" if type(version) is int and version > FORMAT else "get another copy"
            raise InputError(f"it has format {version!r:.20}, and the newest that is known here is {FORMAT}: {mend}.")
        if self._read(DIGEST)[:64] != hashlib.sha256(text).hexdigest().encode():
            raise InputError(f"it was altered after it was saved, for {DOCUMENT} has another digest: get another copy.")
        self.content = document["content"]

    @staticmethod
    @contextmanager
    def open(path: Path) -> Iterator["Archive"]:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(f"it is oversized: it has {size:,} bytes, and the limit is {MAX_BYTES:,}.")
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise InputError(f"it is {'no saved test' if size else 'empty'}: give a file that save() wrote.")
            try:
                with zipfile.ZipFile(file) as opened:
                    yield Archive(opened, size)
            except (zipfile.BadZipFile, EOFError, OSError) as error:
                raise InputError(f"it is truncated or damaged ({error}): get another copy.") from None

    def _read(self, name: str) -> bytes:
        with self.zip.open(member := self.zip.getinfo(name)) as stream:
            return stream.read(member.file_size)

    def array(self, name: str) -> Array:
        if name not in self._arrays:
            if _name(data := self._read(name)) != name:
                raise InputError(f"it was altered after it was saved, for {name} has another digest: get another copy.")
            self._arrays[name] = _unpacked(data)
        return self._arrays[name]


def _unpacked(data: bytes) -> Array:
    """np.load would first allocate whatever the header asks for."""
    np.lib.format.read_magic(stream := io.BytesIO(data))
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biufmM" or dtype.itemsize > 8:
        raise ValueError(f"an array holds {dtype}, not plain numbers")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell() or max(shape, default=0) > len(data) + 10_000:
        raise ValueError(f"an array of {len(data):,} bytes claims the shape {shape}")
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if is_fortran else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Another reader might take the other value of a repeated key."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return found
