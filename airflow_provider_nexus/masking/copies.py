"""Change documents, whose fields hold copies of other tables' values: each is masked like its original."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.masking.catalogue import Catalogue
from airflow_provider_nexus.masking.transforms import CLEAR, NULL, WHOLE, spans_hint
from airflow_provider_nexus.tables.layout import Field, Kind, Layout

OBJECT_ID, OBJECT_CLASS = "OBJECTID", "OBJECTCLAS"

LayoutOf = Callable[[str], Layout | None]

_DESCRIBED_BY: dict[str, dict[str, tuple[str, ...]]] = {
    "CDHDR": {OBJECT_ID: (OBJECT_CLASS,)},
    "CDPOS": {
        OBJECT_ID: (OBJECT_CLASS,),
        "TABKEY": ("TABNAME",),
        "VALUE_OLD": ("TABNAME", "FNAME"),
        "VALUE_NEW": ("TABNAME", "FNAME"),
    },
}
# Their ids are user names and bank accounts.
_PERSONAL_CLASSES = ("IDENTITY", "IBAN")


@dataclass(frozen=True)
class Copies:
    table: str
    catalogue: Catalogue
    object_ids: Mapping[str, Sequence[str]]
    """The fields that name each class's objects."""

    @property
    def candidates(self) -> Collection[str]:
        return _DESCRIBED_BY.get(self.table, {}).keys()

    @property
    def described_by(self) -> dict[str, tuple[str, ...]]:
        """Each field that holds copies, with those that say of what. The package may rule on one as a whole."""
        described = _DESCRIBED_BY.get(self.table, {})
        return {name: by for name, by in described.items() if not self.catalogue.is_listed(self.table, name)}

    def fields(self, classes: Collection[str] | None) -> list[str]:
        """Those that need masking, where only these object classes are read."""
        harmless = classes is not None and not any(map(self._names_people, classes))
        return [name for name in self.described_by if name != OBJECT_ID or not harmless]

    def hints(self, name: str, cells: pa.Table, layout_of: LayoutOf) -> pa.Array:
        """How to mask each row's value."""
        describing = [cells[by].combine_chunks() for by in self.described_by[name]]
        encoded = pc.dictionary_encode(pc.binary_join_element_wise(*describing, "\n"))
        hints = [self._hint(name, layout_of, *text.split("\n")) for text in encoded.dictionary.to_pylist()]
        return pa.array(hints, pa.string()).take(encoded.indices)

    def _names_people(self, object_class: str) -> bool:
        fields = self.object_ids.get(object_class, ())
        return object_class in _PERSONAL_CLASSES or any(map(self.catalogue.is_personal_anywhere, fields))

    def _is_personal(self, layout: Layout, field: Field) -> bool:
        """A vendor number that is masked in one table would show in the change documents of the next."""
        return self.catalogue.is_personal(layout.table, field) or self.catalogue.is_personal_anywhere(field.name)

    def _hint(self, name: str, layout_of: LayoutOf, described: str, *field: str) -> str:
        if name == OBJECT_ID:
            return WHOLE if self._names_people(described) else CLEAR
        layout = layout_of(described)
        if layout is None or not set(field) <= set(layout.names):
            return WHOLE
        if not field:
            return self._key_hint(layout)
        original = layout.field(field[0])
        if not self._is_personal(layout, original) and original.kind is not Kind.BINARY:
            return CLEAR
        return WHOLE if original.kind is Kind.TEXT else NULL

    def _key_hint(self, layout: Layout) -> str:
        key = [layout.field(name) for name in layout.key]
        spans, start = [], 0
        for field in key:
            if self._is_personal(layout, field):
                spans.append((start, start + field.length))
            start += field.length
        has_known_widths = all(field.kind in (Kind.TEXT, Kind.DATE, Kind.TIME) for field in key)
        return WHOLE if not key or (spans and not has_known_widths) else spans_hint(spans)
