"""What becomes of a personal value."""

import hmac
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.masking.keys import MaskingKeys
from airflow_provider_nexus.tables.layout import Field, Kind
from airflow_provider_nexus.workspace.task import Masking

PLACEHOLDER = "XXXXXXXXXXXXXX"
PSEUDONYM_LENGTH = 32

_MOST_REMEMBERED = 600_000


class TextTransform(Protocol):
    def __call__(self, values: pa.Array, initial: str) -> pa.Array: ...


def text_transform(mode: Masking, keys: MaskingKeys) -> TextTransform:
    return _Pseudonyms(keys) if mode == "pseudonymize" else _placeholders


def masked(field: Field, values: pa.Array, transform: TextTransform) -> pa.Array:
    """An empty value stays empty: a stand-in for it would join rows that have nothing in common."""
    if field.kind is not Kind.TEXT:
        return pa.nulls(len(values), values.type)
    return transform(values, "0" * field.length if field.source_type in ("NUMC", "DATS") else "")


def _placeholders(values: pa.Array, initial: str) -> pa.Array:
    return pc.if_else(pc.is_in(values, pa.array(["", initial])), values, PLACEHOLDER)


class _Pseudonyms:
    def __init__(self, keys: MaskingKeys) -> None:
        self._keyed = hmac.new(keys.pseudonyms, digestmod="sha256")
        self._known: dict[str, str] = {}

    def __call__(self, values: pa.Array, initial: str) -> pa.Array:
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        encoded = pc.dictionary_encode(values)
        known = self._known.get
        distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
        pseudonyms = [text if text in ("", initial) else known(text) or self._new(text) for text in distinct]
        return pa.array(pseudonyms, pa.string()).take(encoded.indices)

    def _new(self, text: str) -> str:
        digest = self._keyed.copy()
        digest.update(text.encode())
        pseudonym = self._known[text] = digest.hexdigest()[:PSEUDONYM_LENGTH]
        return pseudonym
