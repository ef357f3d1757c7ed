"""What a destination remembers of a Task's last load."""

from airflow_provider_nexus.tables.stored import Record


class RunState(Record):
    run_id: str
    tables: list[str]
    masking: str
    """A fingerprint of the mode and the secret."""
    masked_fields: list[str]
    """As TABLE.FIELD."""
    sources: dict[str, str]
    """For each system, the SAP system id and clients that were read."""

    def hides_more_than(self, earlier: "RunState") -> bool:
        """Whether the earlier load stored values that this one no longer wants on disk."""
        if self.masking == "none":
            return False
        return (
            self.masking != earlier.masking
            or not set(self.masked_fields) <= set(earlier.masked_fields)
            or not set(earlier.tables) <= set(self.tables)
        )
