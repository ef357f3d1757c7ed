"""WHERE conditions, as words that are never split over SAP's 72-character lines."""

import re
from collections.abc import Iterable, Sequence

Condition = tuple[str, ...]

ALWAYS: Condition = ()
LINE_LENGTH = 72
LIKE_ESCAPE = "#"

# XML cannot carry most of these, and a line end would end the condition's line.
_UNSENDABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def units(text: str) -> int:
    """A text's length as SAP counts it."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def is_spellable(value: str) -> bool:
    return not _UNSENDABLE.search(value) and units(value) + value.count("'") + 2 <= LINE_LENGTH


def literal(value: str) -> str:
    if not is_spellable(value):
        raise ValueError("the value does not fit on a condition line")
    return "'" + (value or " ").replace("'", "''") + "'"


def compare(field: str, operator: str, value: str) -> Condition:
    return (field, operator, literal(value))


def between(field: str, low: str, high: str) -> Condition:
    return (field, "BETWEEN", literal(low), "AND", literal(high))


def one_of(field: str, values: Sequence[str]) -> Condition:
    if len(values) == 1:
        return compare(field, "=", values[0])
    words = [word for value in values for word in (literal(value), ",")]
    return (field, "IN", "(", *words[:-1], ")")


def like(field: str, pattern: str) -> Condition:
    escape = ("ESCAPE", literal(LIKE_ESCAPE)) if LIKE_ESCAPE in pattern else ()
    return (field, "LIKE", literal(pattern), *escape)


def like_itself(text: str) -> str:
    """The pattern that matches just this text."""
    return re.sub(f"[%_{LIKE_ESCAPE}]", rf"{LIKE_ESCAPE}\g<0>", text)


def is_null(field: str) -> Condition:
    return (field, "IS", "NULL")


def negated(condition: Condition) -> Condition:
    return ("NOT", "(", *condition, ")")


def all_of(*conditions: Condition) -> Condition:
    return _joined("AND", conditions)


def any_of(*conditions: Condition) -> Condition:
    return ("(", *_joined("OR", conditions), ")")


def either(choices: Sequence[Condition]) -> Condition:
    """Like `any_of`, for choices of which one may admit every row."""
    return ALWAYS if ALWAYS in choices else choices[0] if len(choices) == 1 else any_of(*choices)


def lines_of(condition: Condition) -> list[str]:
    lines: list[str] = []
    for word in condition:
        if lines and units(lines[-1]) + 1 + units(word) <= LINE_LENGTH:
            lines[-1] += " " + word
        else:
            lines.append(word)
    return lines


def _joined(operator: str, conditions: Iterable[Condition]) -> Condition:
    return tuple(word for condition in conditions if condition for word in (operator, *condition))[1:]
