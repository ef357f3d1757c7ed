"""What differs from one SAP system to the next."""

from dataclasses import dataclass, field
from enum import StrEnum

from airflow_provider_nexus.sandbox.conditions import Collation
from airflow_provider_nexus.sandbox.database import Order
from airflow_provider_nexus.sandbox.rendering import UserFormats


class Profile(StrEnum):
    """Which table readers the system has, beside classic RFC_READ_TABLE."""

    CLASSIC = "classic"
    PATCHED = "patched"
    SAPDS = "sapds"
    BODS = "bods"
    BBP = "bbp"
    CUSTOM = "custom"


@dataclass
class Behaviour:
    profile: Profile = Profile.CLASSIC
    order: Order = "shuffled"
    collation: Collation = "binary"
    formats: UserFormats = field(default_factory=UserFormats)
    unicode: bool = True
    seconds_per_row: float = 0.0
    memory_rows: int | None = None
    """A call that returns more rows dumps."""
    scan_rows: int | None = None
    """A call that must look at more rows times out."""
    empty_result_raises: bool = False
    floats_dump: bool = False
    """Old releases cannot read a table that has a FLTP column."""
    session_cookies: bool = True
    denied: set[str] = field(default_factory=set)
    """Tables and functions that the user has no right to."""
