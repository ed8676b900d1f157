"""IDX, the format of MNIST.

0, 0, a byte for the type, a byte for the number of axes
the length of each axis, in 4 bytes
the elements in row order                       (every number is big-endian)
"""

from __future__ import annotations

import contextlib
import gzip
import math
import os
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minigrad.api.arguments import constant
from minigrad.api.tensor import Tensor

_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GZIP_MARK = b"\x1f\x8b"
_GZIP_BEST_RATIO = 1032  # deflate cannot shrink anything by more
_MAX_AXES = 64  # NumPy's limit
_CHUNK = 1 << 20


class Idx(NamedTuple):
    """A checked IDX file: its two parts as they are once unpacked, and the array in them."""

    header: bytes
    body: bytearray
    array: np.ndarray[Any, Any]


def read_idx(path: str | os.PathLike[str]) -> Tensor:
    """The tensor in an IDX file, packed with gzip or not, whatever its name says.

    It keeps the file's dtype, except that int8 and int16 become int32.
    """
    array = parse(Path(path).expanduser()).array
    dtype = np.dtype("int32") if array.dtype.kind == "i" else array.dtype.newbyteorder("=")
    return constant(array.astype(dtype))


def parse(path: Path) -> Idx:
    """Read and check a file. A `ValueError` says what is wrong with it."""
    with contextlib.ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb"))
        capacity = path.stat().st_size
        try:
            for _ in range(2):  # some servers and browsers pack a .gz file once more
                if stream.peek(2)[:2] == _GZIP_MARK:
                    stream = stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb"))
                    capacity *= _GZIP_BEST_RATIO
            return _parse(stream, capacity)
        except EOFError:
            raise ValueError(f"{path} is truncated: its gzip data ends too early") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} has damaged gzip data: {error}") from None
        except ValueError as error:
            raise ValueError(f"{path} {error}") from None


def _parse(stream: Any, capacity: int) -> Idx:
    mark = stream.read(4)
    if not mark:
        raise ValueError("is empty")
    if mark == b"PK\x03\x04":
        raise ValueError("is a zip archive: unpack it first")
    if len(mark) < 4 or mark[:2] != b"\0\0" or mark[2] not in _TYPES or mark[3] > _MAX_AXES:
        raise ValueError(f"is not an IDX file: it starts with {mark + stream.read(28)!r}")
    lengths = stream.read(4 * mark[3])
    if len(lengths) < 4 * mark[3]:
        raise ValueError("is truncated: it ends inside its header")
    shape, dtype = struct.unpack(f">{mark[3]}I", lengths), np.dtype(_TYPES[mark[2]])
    size = math.prod(shape) * dtype.itemsize

    # In pieces, so that memory follows what the file holds and not what its header claims.
    body = bytearray()
    while size <= capacity and len(body) <= size and (chunk := stream.read(_CHUNK)):
        body += chunk
    claim = f"its header claims shape {shape}, which takes {size:,} bytes"
    if len(body) < size:
        raise ValueError(f"is truncated or has a wrong header: {claim}, and the file holds less")
    if len(body) > size:
        raise ValueError(f"is too long: {claim}, and the file holds more")
    return Idx(mark + lengths, body, np.frombuffer(body, dtype).reshape(shape))
