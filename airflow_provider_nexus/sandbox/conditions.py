"""The OPTIONS lines of a read, parsed as strictly as SAP does and turned into SQL."""

import re
import string
from decimal import Decimal
from typing import Literal

from airflow_provider_nexus.sandbox.dictionary import INTEGERS, PACKED, Column, Table
from airflow_provider_nexus.sandbox.failures import Dump

Collation = Literal["binary", "ebcdic", "dictionary"]

LINE_LENGTH = 72
MOST_VALUES = 2_000

_TOKEN = re.compile(r"""\s*('(?:[^']|'')*'|[(),]|[^\s(),'"]+(?![^\s(),"])|".*)""", re.DOTALL)
_OPERATORS = {"EQ": "=", "NE": "<>", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_BINARY = string.digits + string.ascii_uppercase + string.ascii_lowercase
_ALPHABETS = {
    "ebcdic": string.ascii_lowercase + string.ascii_uppercase + string.digits,
    "dictionary": string.digits + "".join(letter + letter.upper() for letter in string.ascii_lowercase),
}
_INTEGER_RANGES = {"INT1": (0, 255), "INT2": (-(2**15), 2**15 - 1), "INT4": (-(2**31), 2**31 - 1)}
_INTEGER_RANGES["INT8"] = (-(2**63), 2**63 - 1)


def sort_key(sql: str, column: Column, collation: Collation) -> str:
    if collation == "binary" or column.abap_type not in "CNDT":
        return sql
    return f"translate({sql}, '{_ALPHABETS[collation]}', '{_BINARY}')"


class Condition:
    """`sql` is the whole condition; `indexed` is the part of it that the key's index can serve."""

    def __init__(self, lines: list[str], table: Table, collation: Collation) -> None:
        self._table = table
        self._collation = collation
        self._tokens = [token for line in lines for token in _tokens(line[:LINE_LENGTH])]
        self._tokens.reverse()
        self._values = 0
        self._other_columns = 0
        self.sql, self.indexed = self._disjunction() if self._tokens else ("true", "true")
        if self._tokens:
            raise _parse_error(self._tokens[-1])

    def _disjunction(self) -> tuple[str, str]:
        parts = [self._conjunction()]
        while self._accept("OR"):
            parts.append(self._conjunction())
        return " OR ".join(sql for sql, _ in parts), " OR ".join(indexed for _, indexed in parts)

    def _conjunction(self) -> tuple[str, str]:
        terms: list[str] = []
        indexed = ["true"]
        while not terms or self._accept("AND"):
            others_before = self._other_columns
            terms.append(self._term())
            if self._other_columns == others_before:
                indexed.append(terms[-1])
        return " AND ".join(terms), " AND ".join(indexed)

    def _term(self) -> str:
        if self._accept("NOT"):
            return f"NOT ({self._term()})"
        if self._accept("("):
            inner, _ = self._disjunction()
            self._expect(")")
            return f"({inner})"
        name = self._next()
        column = self._table.column(name.upper())
        if column is None or column is self._table.client_column or column.type in ("STRG", "RSTR"):
            raise _parse_error(name)
        self._other_columns += not column.key
        if self._accept("IS"):
            negation = "NOT " if self._accept("NOT") else ""
            self._expect("NULL")
            return f"{column.sql} IS {negation}NULL"
        return f"NOT ({self._comparison(column)})" if self._accept("NOT") else self._comparison(column)

    def _comparison(self, column: Column) -> str:
        def ranked(sql: str) -> str:
            return sort_key(sql, column, self._collation)

        word = self._next()
        operator = _OPERATORS.get(word.upper(), word.upper())
        if operator in ("=", "<>"):
            return f"{column.sql} {operator} {self._value(column)}"
        if operator in _OPERATORS.values():
            return f"{ranked(column.sql)} {operator} {ranked(self._value(column))}"
        if operator == "BETWEEN":
            low = self._value(column)
            self._expect("AND")
            return f"{ranked(column.sql)} BETWEEN {ranked(low)} AND {ranked(self._value(column))}"
        if operator == "IN":
            self._expect("(")
            values = [self._value(column)]
            while self._accept(","):
                values.append(self._value(column))
            self._expect(")")
            return f"{column.sql} IN ({', '.join(values)})"
        if operator == "LIKE" and column.abap_type in "CNDT":
            pattern = _quoted(self._literal().rstrip(" "))
            escape = f" ESCAPE {_quoted(self._literal())}" if self._accept("ESCAPE") else ""
            return f"{column.sql} LIKE {pattern}{escape}"
        raise _parse_error(word)

    def _value(self, column: Column) -> str:
        text = self._literal().rstrip(" ")
        lost = Dump("SAPSQL_DATA_LOSS", f"Data was lost while copying a value: '{text}'")
        if column.sql_type == "VARCHAR":
            size = len(text.encode("utf-16-le")) // 2
            if size != 2 * column.length if column.type == "RAW" else size > column.length:
                raise lost
            # ABAP converts a literal to the column's type, which for digits drops all else.
            return _quoted(re.sub("[^0-9]", "", text).zfill(column.length) if column.type == "NUMC" else text)
        if not re.fullmatch(r"-?\d+(\.\d+)?|\d+(\.\d+)?-", text):
            raise Dump("CONVT_NO_NUMBER", f"'{text}' cannot be interpreted as a number")
        number = Decimal("-" + text[:-1] if text.endswith("-") else text)
        whole, _, fraction = text.strip("-").partition(".")
        if column.type in (*PACKED, *INTEGERS) and len(fraction.rstrip("0")) > column.decimals:
            raise lost
        if column.type in PACKED and len(whole.lstrip("0")) > column.length - column.decimals:
            raise lost
        if column.type in INTEGERS:
            lowest, highest = _INTEGER_RANGES[column.type]
            if not lowest <= number <= highest:
                raise lost
        return f"'{number:f}'::{column.sql_type}"

    def _literal(self) -> str:
        token = self._next()
        self._values += 1
        if self._values > MOST_VALUES:
            raise Dump("DBSQL_STMNT_TOO_LARGE", "The statement is too large")
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if not re.fullmatch(r"-?\d+", token):
            raise _parse_error(token)
        return token

    def _next(self) -> str:
        if not self._tokens:
            raise _parse_error("the end")
        return self._tokens.pop()

    def _accept(self, word: str) -> bool:
        return bool(self._tokens and self._tokens[-1].upper() == word and self._tokens.pop())

    def _expect(self, word: str) -> None:
        if not self._accept(word):
            raise _parse_error(self._next())


def _tokens(line: str) -> list[str]:
    line = "" if line.startswith("*") else line.rstrip(" ")
    tokens, position = [], 0
    while position < len(line):
        match = _TOKEN.match(line, position)
        if match is None:
            raise _parse_error(line[position:])
        if not match[1].startswith('"'):
            tokens.append(match[1])
        position = match.end()
    return tokens


def _quoted(text: str) -> str:
    return "('" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "')"


def _parse_error(near: str) -> Dump:
    return Dump("SAPSQL_PARSE_ERROR", f"An error has occurred while parsing a dynamic entry, near {near}")
