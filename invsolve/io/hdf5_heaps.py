"""Checking the global heaps of an HDF5 file, where it keeps text and the links to dimension scales.

They have no checksum, and the HDF5 library loops for ever on one in which a length is damaged.
"""

import mmap
import struct
from pathlib import Path

import numpy as np

_FILE_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_HEAP_SIGNATURE = b"GCOL\x01\0\0\0"
_HEAD = 16  # bytes, of a heap and of each object in it
_SMALLEST_HEAP = 4096
_MOST_CHARACTERS = 2**30  # of an array of text, in which each item takes the room of the longest


def check_heaps(path: Path) -> None:
    """Raises ValueError unless the objects of each heap lead from its start to its end."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        superblock = content.find(_FILE_SIGNATURE)
        if content[superblock + (14 if content[superblock + 8] < 2 else 10)] != 8:
            return  # lengths of another size, which are very rare, are laid out otherwise
        start = content.find(_HEAP_SIGNATURE, superblock)
        while start >= 0:
            (size,) = struct.unpack_from("<Q", content, start + 8)
            # Any other size, the library refuses by itself.
            whole = _SMALLEST_HEAP <= size <= len(content) - start
            if whole:
                _walk(content, start + _HEAD, start + size)
            start = content.find(_HEAP_SIGNATURE, start + (size if whole else _HEAD))


def check_text_lengths(path: Path, offset: int, count: int) -> None:
    """Each item of a text array is a length and a place in a heap. The library allocates that length unchecked."""
    longest = int(np.fromfile(path, "<u4", 4 * count, offset=offset)[::4].max(initial=0))
    if longest > path.stat().st_size or longest * count > _MOST_CHARACTERS:
        raise ValueError("a text has an impossible length")


def _walk(content: mmap.mmap, at: int, end: int) -> None:
    while at + _HEAD <= end:
        index, size = struct.unpack_from("<H6xQ", content, at)
        step = _HEAD + -(-size // 8) * 8 if index else size  # object 0 is the free space, its head included
        if not _HEAD <= step <= end - at:
            raise ValueError("an object of a global heap has an impossible length")
        at += step
