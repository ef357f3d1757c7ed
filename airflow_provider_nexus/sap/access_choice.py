"""Choosing how to read a table, and finding what cannot be read exactly before any row is."""

from collections.abc import Iterator, Sequence

from airflow_provider_nexus.sap.access import Access
from airflow_provider_nexus.sap.read_functions import BBP, WIDE, ReadFunction, ReadFunctions
from airflow_provider_nexus.sap.selection import Selection
from airflow_provider_nexus.sap.session import Session
from airflow_provider_nexus.sap.transport import AbapException, FunctionDenied, SapFault
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field, Kind

_EXACT_FLOAT_WIDTH = 24
_STRING_TYPES = ("STRG", "RSTR", "SSTR")
_BETTER_READER = "ask the Basis team for SAP note 2246160, which extends RFC_READ_TABLE"


def choose_access(session: Session, functions: ReadFunctions, selection: Selection) -> Access:
    """The first way that needs one call for a row; failing that, the one with the fewest slices."""
    usable: list[Access] = []
    faults: list[NexusError] = []
    for function, in_slots in _candidates(session, functions, selection, usable):
        try:
            usable.append(prepared(session, function, selection, in_slots=in_slots))
        except FunctionDenied as fault:
            if function.name != functions.main(session).name:
                functions.forget(function)
            faults.append(fault)
        except _Unreadable as fault:
            faults.append(fault)
        if usable and len(usable[-1].slices) == 1:
            break
    if not usable:
        raise min(faults, key=lambda fault: fault.fields if isinstance(fault, _Unreadable) else 10**6)
    return min(usable, key=lambda access: len(access.slices))


def prepared(session: Session, function: ReadFunction, selection: Selection, *, in_slots: bool) -> Access:
    layout = selection.layout
    access = Access(selection.table, function, {} if in_slots else None)
    try:
        widths = access.reported_widths(session, layout.fields)
    except AbapException as error:
        raise explained(error, selection.name) from None
    if in_slots:
        access.widths = widths
    key = [field for field in layout.fields if field.name in layout.key]
    room = function.row_width - sum(widths.get(field.name, 0) + 1 for field in key) if in_slots else 0
    _require_exact(selection, access, widths, room)
    others = [field for field in layout.fields if field.name not in layout.key]
    groups = _packed(others, widths, room) if in_slots else _raw_strings_last(others)
    access.slices = [[*key, *group] for group in groups]
    if len(access.slices) > 1 and not key:
        raise _Unreadable(
            f"{selection.name} is too wide for one call, and has no unique key to join several by.",
            "Add `key: [...]` with fields that tell its rows apart, or read fewer `fields`.",
        )
    if in_slots and _may_dump(selection):
        _require_castable(session, access, selection)
    return access


def explained(error: AbapException, table: str) -> NexusError:
    if error.key == "NOT_AUTHORIZED":
        return NexusError(
            f"The connection's user may not read {table}.",
            f"Ask the Basis team for S_TABU_NAM (activity 03) on {table}, or remove the table.",
        )
    if error.key == "TABLE_NOT_AVAILABLE":
        return NexusError(f"{error.function} cannot read {table}.", "Name a database table or view that is active.")
    return error


class _Unreadable(NexusError):
    def __init__(self, cause: str, remedy: str, fields: int = 10**3) -> None:
        super().__init__(cause, remedy)
        self.fields = fields


def _candidates(
    session: Session, functions: ReadFunctions, selection: Selection, usable: Sequence[Access]
) -> Iterator[tuple[ReadFunction, bool]]:
    main = functions.main(session)
    if not (main.returns_strings and selection.table.has_strings):
        yield main, True
    # Slots come before ET_DATA, whose values depend on the user's settings.
    for name in WIDE:
        if wide := functions.first_of(session, name):
            yield wide, True
    if main.returns_strings:
        yield main, False
    if not usable and (last_resort := functions.first_of(session, BBP)):
        yield last_resort, True


def _may_dump(selection: Selection) -> bool:
    return selection.table.has_strings or any(field.source_type == "FLTP" for field in selection.table.layout.fields)


def _require_castable(session: Session, access: Access, selection: Selection) -> None:
    """Such a function fails on its first row, whichever fields are asked for."""
    try:
        access.has_rows(session, ())
    except SapFault as fault:
        if type(fault) not in (SapFault, AbapException):
            raise
        kinds = [f.name for f in selection.table.layout.fields if f.source_type in ("STRG", "RSTR", "FLTP")]
        raise _Unreadable(
            f"{access.function.name} cannot read any field of {selection.name}, because of {', '.join(kinds)} "
            f"({fault.key}).",
            f"Read a view that leaves those out, or {_BETTER_READER}.",
        ) from None


def _require_exact(selection: Selection, access: Access, widths: dict[str, int], room: int) -> None:
    layout = selection.layout
    flaws = {
        field.name: flaw
        for field in layout.fields
        if (flaw := _flaw(field, access, widths, room, field.name in layout.key))
    }
    floats = [
        field.name
        for field in layout.fields
        if field.kind is Kind.FLOAT
        and field.name not in (*selection.request.wanted.approximate, *flaws)
        and (field.source_type != "FLTP" or access.widths is None or widths[field.name] < _EXACT_FLOAT_WIDTH)
    ]
    if not flaws and not floats:
        return
    wanted = selection.request.wanted
    remedies = []
    if any(name in layout.key for name in flaws):
        remedies.append(f"A key field cannot be left out, so {_BETTER_READER}.")
    elif flaws and wanted.fields is not None:
        remedies.append(f"Remove {', '.join(flaws)} from `fields`, or {_BETTER_READER}.")
    elif flaws:
        remedies.append(f"Add `exclude: [{', '.join([*wanted.exclude, *flaws])}]` to the table, or {_BETTER_READER}.")
    if floats:
        approximate = ", ".join([*wanted.approximate, *floats])
        remedies.append(f"Add `approximate: [{approximate}]` to accept rounded floats, or `exclude` them.")
    described = [f"{name} ({flaw})" for name, flaw in flaws.items()] + [
        f"{name} (a float, cut short)" for name in floats
    ]
    raise _Unreadable(
        f"{access.function.name} cannot deliver these fields of {layout.table} exactly: {', '.join(described)}.",
        " ".join(remedies),
        fields=len(described),
    )


def _flaw(field: Field, access: Access, widths: dict[str, int], room: int, in_key: bool) -> str | None:
    if field.name not in widths:
        return "left out by SAP"
    if access.widths is None:
        return None
    if field.source_type in _STRING_TYPES:
        return "a string"
    if field.kind is Kind.BINARY and widths[field.name] < 2 * field.length:
        return "only half of its bytes arrive"
    if field.kind is not Kind.FLOAT and widths[field.name] < field.length:
        return "cut short"
    return "too wide for a row" if (room < -1 if in_key else widths[field.name] > room) else None


def _packed(fields: Sequence[Field], widths: dict[str, int], room: int) -> list[list[Field]]:
    """First fit, widest first: each slice costs SAP another pass over the rows."""
    groups: list[list[Field]] = [[]]
    used = [0]
    for field in sorted(fields, key=lambda field: -widths[field.name]):
        at = next((at for at, taken in enumerate(used) if taken + widths[field.name] <= room), len(used))
        if at == len(used):
            groups.append([])
            used.append(0)
        groups[at].append(field)
        used[at] += widths[field.name] + 1
    return groups


def _raw_strings_last(fields: Sequence[Field]) -> list[list[Field]]:
    """An empty RAWSTRING comes as the delimiter, which can be told from a boundary only at a row's end."""
    raw = [field for field in fields if field.source_type == "RSTR"]
    return [[*(field for field in fields if field not in raw), *raw[:1]], *([field] for field in raw[1:])]
