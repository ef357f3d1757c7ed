"""A SOAP reply's table of text rows, as an Arrow array.

An XML parser would refuse the control characters that rows can hold, and change their line ends. In XML
every `<` starts a tag, so the rows can be found from the positions of that one byte.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_COLUMN = re.compile(rb"<item>\s*<(\w+)")
_REFERENCE = re.compile(r"&(?:#x([0-9A-Fa-f]+)|#([0-9]+)|(amp|lt|gt|quot|apos));")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


class NotSoap(ValueError):
    pass


def lines_between(body: bytes, start: int, end: int) -> pa.Array:
    """The rows in `body[start:end]`, where `end` is the table's closing tag. Raises UnicodeError."""
    data = np.frombuffer(body, np.uint8)
    tags = np.flatnonzero(data[start : end + 1] == ord("<")) + start
    named = _COLUMN.search(body, start, end)
    column = named[1] if named else b"WA"

    # Each tag's first eight bytes as one number. The table's closing tag keeps the last within the body.
    heads: NDArray[np.uint64] = np.ndarray((len(body) - 7,), "<u8", body, 0, (1,))[tags[:-1]]

    def are(*forms: bytes) -> NDArray[np.bool_]:
        found = np.zeros(len(heads), np.bool_)
        for form in forms:
            found |= heads & (256 ** len(form[:8]) - 1) == int.from_bytes(form[:8], "little")
        return found

    opens, closes = are(b"<%s>" % column), are(b"</%s>" % column)
    is_empty = are(b"<%s/>" % column, b"<%s />" % column, b"<item/>", b"<item />")
    is_known = opens | closes | is_empty | are(b"<item>", b"</item>")
    if not is_known.all() or not np.array_equal(np.flatnonzero(opens) + 1, np.flatnonzero(closes)):
        raise NotSoap
    rows = np.flatnonzero(opens | is_empty)
    ends = tags[rows + 1]
    starts = np.where(opens[rows], tags[rows] + len(column) + 2, ends)

    # Every second value of this array is a row; the others are the tags in between.
    offsets = np.append(np.column_stack([starts, ends]), end).astype(np.int32)
    spans = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(body))
    lines = spans.take(np.arange(0, len(spans), 2))
    try:
        lines.validate(full=True)
    except pa.ArrowInvalid:
        raise UnicodeError("a row is not UTF-8") from None
    if body.find(b"&", start, end) < 0:
        return lines
    escaped = np.zeros(len(lines), np.bool_)
    escaped[np.searchsorted(starts, np.flatnonzero(data[start:end] == ord("&")) + start, "right") - 1] = True
    plain = pa.array([_unescaped(line) for line in lines.filter(escaped).to_pylist()], pa.string())
    return pc.replace_with_mask(lines, escaped, plain)


def _unescaped(line: str) -> str:
    def character(reference: re.Match[str]) -> str:
        hexadecimal, decimal, entity = reference.groups()
        return _ENTITIES[entity] if entity else chr(int(decimal) if decimal else int(hexadecimal, 16))

    # The two halves of a character may come as a reference each.
    return _REFERENCE.sub(character, line).encode("utf-16-le", "surrogatepass").decode("utf-16-le")
