"""MATLAB v5 to v7 files, through SciPy. An array keeps the order of its indices in MATLAB."""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from invsolve.io.rasters.variables import Variable

NUMERIC_CLASSES = {"double", "single", "logical"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}

_COMPRESSED, _COMPLEX, _DENSE_CLASSES = 15, 0x800, range(6, 16)
_ITEM_SIZES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 4, 9: 8, 12: 8, 13: 8}  # by the code of the stored type
_OTHER_CLASSES = {1: "cell array", 2: "struct", 4: "char array", 5: "sparse matrix"}


@contextmanager
def matlab_variables(path: Path) -> Iterator[dict[str, Variable]]:
    """SciPy crashes on an array whose type code is damaged, so the head of each is checked here first."""
    variables = {}
    with path.open("rb") as stream:
        order = {b"IM": "<", b"MI": ">"}[stream.read(128)[126:]]
        for head in _heads(stream, order):
            name, shape, unusable = _describe(head, order)
            if name in variables:
                raise ValueError("two variables share a name")
            if name:
                variables[name] = Variable(shape, partial(_read, path, name), unusable)
    yield variables


def _read(path: Path, name: str) -> np.ndarray:
    from scipy.io import loadmat

    with path.open("rb") as stream:
        return loadmat(stream, variable_names=[name])[name]


def _heads(stream: BinaryIO, order: str) -> Iterator[bytes]:
    while tag := stream.read(8):
        kind, size = struct.unpack(f"{order}II", tag)
        following, head = stream.tell() + size, stream.read(min(size, 4096))
        yield zlib.decompressobj().decompress(head, 1024)[8:] if kind == _COMPRESSED else head
        stream.seek(following)


def _elements(head: bytes, order: str) -> Iterator[tuple[int, int, bytes]]:
    """The type, the size and the content of each. A small one is packed into its tag."""
    at = 0
    while True:
        kind, size = struct.unpack_from(f"{order}II", head, at)
        if kind >> 16:
            yield kind & 0xFFFF, kind >> 16, head[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        else:
            yield kind, size, head[at + 8 : at + 8 + size]
            at += 8 + -(-size // 8) * 8


def _describe(head: bytes, order: str) -> tuple[str, tuple[int, ...], str]:
    flags, _ = struct.unpack_from(f"{order}II", head, 8)
    elements, matlab_class = _elements(head[16:], order), flags & 0xFF
    if matlab_class > _DENSE_CLASSES.stop:  # tables, strings and other objects have no shape in their head
        return next(elements)[2].decode("latin-1"), (), "a MATLAB object"
    shape = tuple(np.frombuffer(next(elements)[2], f"{order}u4").tolist())
    name = next(elements)[2].decode("latin-1")
    if matlab_class not in _DENSE_CLASSES:
        return name, shape, f"a MATLAB {_OTHER_CLASSES.get(matlab_class, 'object')}"
    kind, size, _ = next(elements)
    item_size = _ITEM_SIZES[kind]
    if size > item_size * math.prod(shape):
        raise ValueError("more data than the shape holds")
    return name, shape, "complex numbers" if flags & _COMPLEX else ""
