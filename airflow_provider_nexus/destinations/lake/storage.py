"""A lake's folder, as fsspec and delta-rs each reach it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb
import pyarrow as pa
from deltalake.exceptions import DeltaError

from airflow_provider_nexus.tables.errors import NexusError, TransientError, located_at
from airflow_provider_nexus.tables.folder import Folder


@dataclass(frozen=True)
class Storage:
    folder: Folder
    url: str
    rename: Callable[[str, str], None]
    """In one step, by paths below the folder."""
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Sequence[str] = field(default=(), repr=False)
    failures: tuple[type[Exception], ...] = ()
    """The errors of the store's own client."""

    @classmethod
    def local(cls, folder: Folder) -> "Storage":
        return cls(folder, folder.path, folder.move)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        failures: tuple[type[Exception], ...] = (OSError, DeltaError, pa.ArrowException, duckdb.Error, *self.failures)
        try:
            with located_at(self.folder.place):
                yield
        except NexusError as error:
            error.cause = self._without_secrets(error.cause)
            raise
        except failures as error:
            is_of_rows = isinstance(error, pa.ArrowInvalid | duckdb.Error)
            text = type(error).__name__ if is_of_rows else " ".join(self._without_secrets(str(error)).split())[:400]
            is_refusal = any(word in text for word in ("Authoriz", "Authentic", "ContainerNotFound", "Permission"))
            raise (NexusError if is_refusal else TransientError)(
                f"Cannot use {self.folder.address_of('')}: {text}",
                "See that the folder has room, and that the connection reaches it and may write there.",
                place=self.folder.place,
            ) from None

    def _without_secrets(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text
