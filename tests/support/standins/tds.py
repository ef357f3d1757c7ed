"""The parts of SQL Server's wire protocol (MS-TDS 7.4) that a bulk load and its reading back need."""

import re
import struct
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal
from io import BytesIO

BATCH, REPLY, ATTENTION, BULK, LOGIN, PRELOGIN = 0x01, 0x04, 0x06, 0x07, 0x10, 0x12
INT, DATE, TIME, STAMP, DECIMAL, FLOAT, BINARY, TEXT = 0x26, 0x28, 0x29, 0x2A, 0x6A, 0x6D, 0xA5, 0xE7
UNLIMITED = 0xFFFF
COLLATION = bytes.fromhex("0904000200")
EXACT = Context(prec=60)


@dataclass
class Column:
    name: str
    kind: int
    size: int = 0
    precision: int = 0
    scale: int = 0

    @classmethod
    def declared(cls, name, type_):
        word, size, scale = re.match(r"(\w+)(?:\((\w+)(?:, ?(\d+))?\))?", type_).groups()
        if word in ("nvarchar", "varbinary"):
            kind, width = (TEXT, 2) if word == "nvarchar" else (BINARY, 1)
            return cls(name, kind, UNLIMITED if size == "max" else width * int(size))
        if word == "decimal":
            return cls(name, DECIMAL, 17, int(size), int(scale))
        numbers = {"smallint": (INT, 2), "integer": (INT, 4), "bigint": (INT, 8), "float": (FLOAT, 8)}
        times = {"date": DATE, "time": TIME, "datetime2": STAMP}
        return cls(name, *numbers[word]) if word in numbers else cls(name, times[word], scale=int(size or 0))

    @classmethod
    def read(cls, stream):
        stream.read(6)
        column = cls("", stream.read(1)[0])
        if column.kind in (TEXT, BINARY):
            column.size = number(stream, 2)
            stream.read(5 * (column.kind == TEXT))
        elif column.kind in (TIME, STAMP):
            column.scale = number(stream, 1)
        elif column.kind == DECIMAL:
            column.size, column.precision, column.scale = stream.read(3)
        elif column.kind != DATE:
            column.size = number(stream, 1)
        column.name = stream.read(2 * number(stream, 1)).decode("utf-16-le")
        return column

    def described(self):
        size = self.size.to_bytes(2, "little")
        detail = {
            TEXT: size + COLLATION,
            BINARY: size,
            DATE: b"",
            TIME: bytes([self.scale]),
            STAMP: bytes([self.scale]),
        }
        detail[DECIMAL] = bytes([size[0], self.precision, self.scale])
        return struct.pack("<IHB", 0, 0x09, self.kind) + detail.get(self.kind, size[:1]) + short_text(self.name)

    def value(self, stream):
        if self.size == UNLIMITED:
            if number(stream, 8) == 2**64 - 1:
                return None
            raw = b"".join(iter(lambda: stream.read(number(stream, 4)), b""))
        elif (size := number(stream, 2 if self.kind in (TEXT, BINARY) else 1)) == (
            UNLIMITED if self.kind in (TEXT, BINARY) else 0
        ):
            return None
        else:
            raw = stream.read(size)
        if self.kind in (TIME, STAMP):
            ticks = int.from_bytes(raw[:5], "little") * 10**6 // 10**self.scale
            moment = datetime.combine(date.min, time()) + timedelta(int.from_bytes(raw[5:], "little"), 0, ticks)
            return moment if self.kind == STAMP else moment.time()
        return {
            TEXT: lambda: raw.decode("utf-16-le"),
            BINARY: lambda: raw,
            INT: lambda: int.from_bytes(raw, "little", signed=True),
            FLOAT: lambda: struct.unpack("<d", raw)[0],
            DATE: lambda: date.fromordinal(1 + int.from_bytes(raw, "little")),
            DECIMAL: lambda: Decimal(int.from_bytes(raw[1:], "little") * (2 * raw[0] - 1)).scaleb(-self.scale, EXACT),
        }[self.kind]()

    def encoded(self, value):
        if self.size == UNLIMITED:
            if value is None:
                return b"\xff" * 8
            raw = value.encode("utf-16-le") if self.kind == TEXT else value
            return struct.pack("<Q", len(raw)) + (struct.pack("<I", len(raw)) + raw if raw else b"") + bytes(4)
        if value is None:
            return b"\0"

        def day():
            return (value.toordinal() - 1).to_bytes(3, "little")

        def clock():
            return ((value.hour * 3600 + value.minute * 60 + value.second) * 10**6 + value.microsecond).to_bytes(
                5, "little"
            )

        raw = {
            INT: lambda: value.to_bytes(self.size, "little", signed=True),
            FLOAT: lambda: struct.pack("<d", value),
            DECIMAL: lambda: bytes([value >= 0]) + abs(int(value.scaleb(self.scale, EXACT))).to_bytes(16, "little"),
            DATE: day,
            TIME: clock,
            STAMP: lambda: clock() + day(),
        }[self.kind]()
        return bytes([len(raw)]) + raw


def number(stream, size):
    return int.from_bytes(stream.read(size), "little")


def short_text(text):
    return bytes([len(text)]) + text.encode("utf-16-le")


def token(kind, body):
    return struct.pack("<BH", kind, len(body)) + body


def done(status=0, rows=0):
    return struct.pack("<BHHQ", 0xFD, status, 0, rows)


def result(columns, rows):
    head = struct.pack("<BH", 0x81, len(columns)) + b"".join(column.described() for column in columns)
    body = (b"\xd1" + b"".join(map(Column.encoded, columns, row)) for row in rows)
    return head + b"".join(body) + done(0x10, len(rows))


def error(code, text):
    message = struct.pack("<IBBH", code, 1, 16, len(text)) + text.encode("utf-16-le")
    return token(0xAA, message + short_text("standin") + short_text("") + bytes(4)) + done(0x02)


def bulk_rows(payload):
    stream = BytesIO(payload[1:])
    columns = [Column.read(stream) for _ in range(number(stream, 2))]
    while stream.read(1) == b"\xd1":
        yield [column.value(stream) for column in columns]


def logon_of(payload):
    """User, password and database."""
    user, password, database = (
        payload[start : start + 2 * size]
        for start, size in (struct.unpack_from("<HH", payload, at) for at in (40, 44, 68))
    )
    password = bytes(((byte ^ 0xA5) << 4 | (byte ^ 0xA5) >> 4) & 0xFF for byte in password)
    return [one.decode("utf-16-le") for one in (user, password, database)]


WITHOUT_ENCRYPTION = bytes.fromhex("00000b00060100110001ff0f0007d0000002")
WELCOME = (
    token(0xE3, b"\x07\x05" + COLLATION + b"\0")
    + token(0xAD, bytes.fromhex("0174000004") + short_text("Microsoft SQL Server") + bytes.fromhex("0f0007d0"))
    + token(0xE3, b"\x04" + 2 * short_text("4096"))
    + done()
)


def receive(stream):
    """A message's type and content, or None at the connection's end."""
    parts = []
    while len(header := stream.read(8)) == 8:
        parts.append(stream.read(int.from_bytes(header[2:4]) - 8))
        if header[1] & 1:
            return header[0], b"".join(parts)
    return None


def packets(payload):
    pieces = [payload[at : at + 4088] for at in range(0, len(payload), 4088)]
    return b"".join(
        struct.pack(">BBHHBB", REPLY, number == len(pieces), len(piece) + 8, 51, number % 256, 0) + piece
        for number, piece in enumerate(pieces, 1)
    )
