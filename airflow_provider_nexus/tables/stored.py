"""JSON records that outlive a process. Each carries the version of its format."""

import json
from typing import Self

from pydantic import BaseModel, ConfigDict

from airflow_provider_nexus.tables.errors import NexusError

FORMAT_VERSION = 1


class Record(BaseModel):
    model_config = ConfigDict(extra="ignore")

    format: int = FORMAT_VERSION

    def dump(self) -> bytes:
        return self.model_dump_json(indent=1, by_alias=True, exclude_none=True).encode()

    @classmethod
    def parse(cls, stored: bytes | str, place: str) -> Self:
        try:
            version = json.loads(stored)["format"]
            if version <= FORMAT_VERSION:
                return cls.model_validate_json(stored)
        except (ValueError, KeyError, TypeError):
            raise NexusError(
                "This record of Nexus is damaged.", "Restore it from a backup, or delete it.", place=place
            ) from None
        raise NexusError(
            f"A newer Nexus wrote this record (format {version}; this one reads {FORMAT_VERSION}).",
            "Upgrade airflow-provider-nexus here.",
            place=place,
        )
