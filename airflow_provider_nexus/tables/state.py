"""What a destination remembers of a Task's last load."""

from airflow_provider_nexus.tables.stored import Record


class RunState(Record):
    run_id: str
    keys: dict[str, list[str]]
    """The key of each table that was loaded."""
    masking: str
    """`none`, or the mode and a fingerprint of the secret."""
    masked_fields: list[str]
    """As TABLE.FIELD."""
    sources: dict[str, str]
    """For each system, the SAP system id and the clients that were read."""

    def hides_more_than(self, earlier: "RunState") -> bool:
        """Whether the earlier load stored values that this one no longer wants on disk."""
        newly_masked = set(self.masked_fields) - set(earlier.masked_fields)
        return self.masking != "none" and (
            self.masking != earlier.masking
            or any(field.partition(".")[0] in earlier.keys for field in newly_masked)
            or not earlier.keys.keys() <= self.keys.keys()
        )
