"""Rows of fixed-width slots, cut into Arrow columns without a Python object for each cell."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Units = NDArray[np.uint16]


class AmbiguousRow(ValueError):
    """A row cannot be cut with this delimiter, since a value holds it too."""


def cut_slots(lines: list[str], widths: Sequence[int], delimiter: str) -> list[pa.Array]:
    """Each slot's text, without trailing blanks. Raises UnicodeError on half a character."""
    if not lines:
        return [pa.array([], pa.string()) for _ in widths]
    offsets = [0, *accumulate(width + 1 for width in widths)]
    row_width = offsets.pop() - 1
    units = _matrix(lines, row_width)

    # The delimiters prove the offsets. They are off where SAP counts bytes, as non-Unicode systems do.
    shifted = np.flatnonzero((units[:, [offset - 1 for offset in offsets[1:]]] != ord(delimiter)).any(axis=1))
    if shifted.size:
        units = units.copy()
        units[shifted] = _matrix([_realigned(lines[row], widths, delimiter) for row in shifted], row_width)

    is_ascii = units.max(axis=0) < 0x80
    narrow = units.astype(np.uint8)
    return [
        pc.ascii_rtrim(
            _ascii_column(narrow, offset, width)
            if is_ascii[offset : offset + width].all()
            else _unicode_column(units[:, offset : offset + width]),
            " ",
        )
        for offset, width in zip(offsets, widths, strict=True)
    ]


def _matrix(lines: list[str], width: int) -> Units:
    """One row of UTF-16 units for each line: SAP's offsets count those."""
    padded = [line[:width].ljust(width) for line in lines]
    encoded = "".join(padded).encode("utf-16-le", "surrogatepass")
    if len(encoded) != 2 * width * len(lines):
        encoded = b"".join([line.encode("utf-16-le", "surrogatepass")[: 2 * width] for line in padded])
    return np.frombuffer(encoded, np.uint16).reshape(len(lines), width)


def _realigned(line: str, widths: Sequence[int], delimiter: str) -> str:
    cells = line.split(delimiter)
    if len(cells) != len(widths):
        raise AmbiguousRow
    slots = [cell.rstrip(" ").encode("utf-16-le") for cell in cells]
    if any(len(slot) > 2 * width for slot, width in zip(slots, widths, strict=True)):
        raise AmbiguousRow
    return delimiter.join(
        slot.decode("utf-16-le") + " " * (width - len(slot) // 2) for slot, width in zip(slots, widths, strict=True)
    )


def _ascii_column(narrow: NDArray[np.uint8], offset: int, width: int) -> pa.Array:
    rows, row_width = narrow.shape
    cells: NDArray[np.void] = np.ndarray((rows,), f"V{width}", narrow, offset, (row_width,))
    return _strings(np.arange(0, (rows + 1) * width, width, dtype=np.int32), cells.tobytes())


def _unicode_column(units: Units) -> pa.Array:
    units = np.ascontiguousarray(units)
    rows, width = units.shape
    flat = units.reshape(-1)
    beyond_ascii = np.flatnonzero(flat >= 0x80)
    wide = flat[beyond_ascii]
    # In UTF-8 a unit takes two or three bytes, and each half of a surrogate pair two.
    extra_bytes = 1 + ((wide >= 0x800) & ((wide < 0xD800) | (wide > 0xDFFF)))
    sizes = width + np.bincount(beyond_ascii // width, extra_bytes, rows).astype(np.int32)
    if ((units[:, -1] >= 0xD800) & (units[:, -1] < 0xDC00)).any():
        raise UnicodeError("a value ends in half a character")
    ends = np.zeros(rows + 1, np.int32)
    np.cumsum(sizes, out=ends[1:])
    return _strings(ends, flat.tobytes().decode("utf-16-le").encode())


def _strings(offsets: NDArray[np.int32], content: bytes) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(content))
