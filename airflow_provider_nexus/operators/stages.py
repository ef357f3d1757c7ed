"""One operator for each stage of a Task's run.

The stages are imported when they run, so that parsing a DAG loads no data library.
"""

import logging
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from airflow_provider_nexus.tables.errors import NexusError, TransientError, located_at
from airflow_provider_nexus.workspace.loader import Workspace
from airflow_provider_nexus.workspace.run_options import run_options

if TYPE_CHECKING:
    from airflow_provider_nexus.pipeline.report import StageReport
    from airflow_provider_nexus.pipeline.run import Run


class NexusStageOperator(BaseOperator):
    """Runs one stage of the Task `nexus_task` in the workspace folder `workspace`."""

    template_fields: Sequence[str] = ("nexus_task",)
    ui_color = "#d7e8fa"

    def __init__(self, *, workspace: str | PathLike[str], nexus_task: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.workspace = fspath(workspace)
        self.nexus_task = nexus_task
        self._run: Run | None = None

    def run_stage(self, run: "Run") -> "StageReport":
        raise NotImplementedError

    def execute(self, context: Context) -> dict[str, Any]:
        from airflow_provider_nexus.pipeline.report import LoggedProgress
        from airflow_provider_nexus.wiring import run_of

        progress = LoggedProgress(logging.getLogger("airflow.task"))
        try:
            self._run = run_of(Workspace(self.workspace), self.nexus_task, context["run_id"], progress)
            return self.run_stage(self._run).model_dump(mode="json", exclude_defaults=True)
        except TransientError:
            raise
        except NexusError as error:
            self.log.error("%s", error)
            raise AirflowFailException(str(error)) from None
        finally:
            self._run = None

    def on_kill(self) -> None:
        if self._run:
            self._run.stop()


class NexusPlanOperator(NexusStageOperator):
    """Check what the run needs, and freeze the Task's settings for the later stages.

    `options` are those of the trigger form, by name: `variant`, `tables`, `confirm_missing` and the Task's parameters.
    With `from_params`, the run's Airflow params are taken as such options.
    """

    template_fields: Sequence[str] = (*NexusStageOperator.template_fields, "options")

    def __init__(self, *, options: Mapping[str, Any] | None = None, from_params: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.options = options
        self.from_params = from_params
        self._from_form: Mapping[str, Any] = {}

    def execute(self, context: Context) -> dict[str, Any]:
        if self.from_params:
            # Airflow can be set to keep a run's conf out of its params.
            self._from_form = {**context.get("params", {}), **(getattr(context.get("dag_run"), "conf", None) or {})}
        return super().execute(context)

    def run_stage(self, run: "Run") -> "StageReport":
        from airflow_provider_nexus.pipeline.plan import plan

        task = Workspace(self.workspace).task(self.nexus_task)
        with located_at("This run's options"):
            options = run_options(task, {**(self.options or {}), **self._from_form})
        return plan(run, task, options)


class NexusExtractOperator(NexusStageOperator):
    """Read one system's tables into the store. Give it the system's pool, and the Task's slots."""

    def __init__(self, *, system: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.system = system

    def run_stage(self, run: "Run") -> "StageReport":
        from airflow_provider_nexus.pipeline.extract import extract

        return extract(run, self.system)


class NexusMaskOperator(NexusStageOperator):
    """Mask the personal fields that `extract` staged."""

    def run_stage(self, run: "Run") -> "StageReport":
        from airflow_provider_nexus.pipeline.mask import mask

        return mask(run)


class NexusLoadOperator(NexusStageOperator):
    """Commit the staged tables to the destination."""

    def run_stage(self, run: "Run") -> "StageReport":
        from airflow_provider_nexus.pipeline.load import load

        return load(run)


class NexusExportOperator(NexusStageOperator):
    """Write the loaded tables as the Task's export files."""

    def run_stage(self, run: "Run") -> "StageReport":
        from airflow_provider_nexus.pipeline.export import export

        return export(run)
