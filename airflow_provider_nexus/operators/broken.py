"""The only task of a Task whose files have a fault."""

from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException


class NexusBrokenOperator(BaseOperator):
    ui_color = "#f8d7da"

    def __init__(self, *, error: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.error = error

    def execute(self, context: Context) -> None:
        self.log.error("%s", self.error)
        raise AirflowFailException(self.error)
