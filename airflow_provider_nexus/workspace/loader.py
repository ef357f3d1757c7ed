"""Finding a workspace's files, and resolving a Task against them."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from airflow_provider_nexus.content import built_in_packages
from airflow_provider_nexus.tables.errors import NexusError, collecting, did_you_mean, raise_all
from airflow_provider_nexus.workspace.destination import BUILT_IN_STRATEGIES, Strategy
from airflow_provider_nexus.workspace.document import Document, read_document
from airflow_provider_nexus.workspace.merging import merged_tables
from airflow_provider_nexus.workspace.package import TaskTable
from airflow_provider_nexus.workspace.package_file import PackageFile
from airflow_provider_nexus.workspace.resolved import ResolvedTask
from airflow_provider_nexus.workspace.rules import check_across_tasks, check_task, check_variants
from airflow_provider_nexus.workspace.settings import Location, Settings, System
from airflow_provider_nexus.workspace.task import Task
from airflow_provider_nexus.workspace.task_parameters import declared_parameters, parameter_values
from airflow_provider_nexus.workspace.validation import validated
from airflow_provider_nexus.workspace.values import NAME

SETTINGS_FILE = "nexus.yaml"


class Workspace:
    """Reads each file at most once, and only when asked for something in it."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().resolve()
        self._packages: dict[str, PackageFile] = {}
        self._tables: dict[object, list[TaskTable]] = {}

    @cached_property
    def document(self) -> Document:
        if not (self.root / SETTINGS_FILE).is_file():
            raise NexusError(
                f"{self.root} is not a workspace: it has no {SETTINGS_FILE}.",
                "Go to the workspace's folder, name it with `--workspace`, or make one with `nexus init DIR`.",
            )
        return read_document(self.root, self.root / SETTINGS_FILE)

    @cached_property
    def settings(self) -> Settings:
        return validated(Settings, self.document)

    @cached_property
    def name(self) -> str:
        """Known even where the rest of the settings is faulty, so that the Tasks keep their DAG ids."""
        data = self.document.data
        name = data.get("name") if isinstance(data, dict) else None
        return name if isinstance(name, str) and NAME.fullmatch(name) else self.settings.name

    @cached_property
    def task_files(self) -> dict[str, list[Path]]:
        return self._files_in("tasks")

    @cached_property
    def package_files(self) -> dict[str, list[Path]]:
        return self._files_in("packages")

    @property
    def store(self) -> Location:
        return self._located(self.settings.store)

    def system(self, name: str) -> System:
        require_known("system", name, self.settings.systems, SETTINGS_FILE, place="")
        return self.settings.systems[name]

    def task(self, name: str) -> ResolvedTask:
        settings = self.settings
        require_known("Task", name, self.task_files, "tasks/", place="")
        document = self._read(self.task_files[name])
        task = validated(Task, document)
        errors: list[NexusError] = []
        for system in task.systems:
            with collecting(errors):
                place = document.place("systems", system)
                require_known("system", system, settings.systems, SETTINGS_FILE, place)
        with collecting(errors):
            place = document.place("destination")
            require_known("destination", task.destination, settings.destinations, SETTINGS_FILE, place)
        strategies = {**BUILT_IN_STRATEGIES, **settings.strategies}
        named = task.strategy.lower() if task.strategy.lower() in BUILT_IN_STRATEGIES else task.strategy
        with collecting(errors):
            require_known("strategy", named, strategies, SETTINGS_FILE, document.place("strategy"))
        for package in task.packages:
            with collecting(errors):
                known = [*self.package_files, *built_in_packages()]
                require_known("package", package, known, "packages/", document.place("packages", package))
                check_variants(self.package(package), task, strategies.get(named), document)
        raise_all(errors)
        declared = declared_parameters([self.package(package) for package in task.packages], task)

        destination = settings.destinations[task.destination]
        if destination.local_path:
            destination = destination.model_copy(update={"path": self._absolute(destination.local_path)})
        resolved = ResolvedTask(
            workspace=settings.name,
            name=name,
            task=task,
            systems={system: settings.systems[system] for system in task.systems},
            destination=destination,
            strategy=strategies[named],
            store=self.store,
            exports=self._located(settings.exports),
            personal=settings.personal,
            tables=self._tables_of(task, strategies[named]),
            declared=declared,
            parameters=parameter_values(declared, task, document),
            places={
                **{key: document.place(key) for key in ("masking", "schema", "client_in_key", "exports", "parameters")},
                **{f"systems.{system}": self.document.place("systems", system) for system in task.systems},
                **{f"{key} folder": self.document.place(key) for key in ("store", "exports", "data_dir")},
                "destination": self.document.place("destinations", task.destination),
            },
        )
        check_task(resolved, document)
        return resolved

    def package(self, name: str) -> PackageFile:
        """The workspace's own, or else the built-in one."""
        if name not in self._packages:
            if name in self.package_files:
                self._packages[name] = PackageFile.read(name, self._read(self.package_files[name]))
            else:
                self._packages[name] = PackageFile.built_in(name)
        return self._packages[name]

    def check(self) -> tuple[list[ResolvedTask], list[NexusError]]:
        """The Tasks that are sound, and what is wrong with any file."""
        tasks: list[ResolvedTask] = []
        errors: list[NexusError] = []
        with collecting(errors):
            _ = self.settings
            for name in self.task_files:
                with collecting(errors):
                    tasks.append(self.task(name))
        for name in self.package_files:
            with collecting(errors):
                self.package(name)
        return tasks, errors + check_across_tasks(tasks)

    def _tables_of(self, task: Task, strategy: Strategy) -> list[TaskTable]:
        """Many Tasks differ only in their systems and parameters."""
        alike = (*task.packages.items(), strategy.mode, task.on_missing)
        if alike not in self._tables:
            entries = [entry for name, use in task.packages.items() for entry in self.package(name).entries(use)]
            self._tables[alike] = merged_tables(entries, task, strategy)
        return self._tables[alike]

    def _files_in(self, folder: str) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in sorted((self.root / folder).rglob("*")):
            # Editors and Kubernetes mounts keep copies under names that start with a dot.
            hidden = any(part.startswith(".") for part in path.relative_to(self.root).parts)
            if path.suffix.lower() in (".yaml", ".yml") and not hidden:
                files.setdefault(path.stem, []).append(path)
        return files

    def _read(self, paths: list[Path]) -> Document:
        first, *others = (path.relative_to(self.root).as_posix() for path in paths)
        if others:
            raise NexusError(f"{others[0]} has the same name.", "Rename or delete one of them.", place=first)
        if not NAME.fullmatch(paths[0].stem):
            raise NexusError(
                f'"{paths[0].stem}" is not a valid name.',
                "Rename the file, using only letters, digits, `_` and `-`.",
                place=first,
            )
        return read_document(self.root, paths[0])

    def _absolute(self, path: str) -> str:
        return str((self.root / Path(self.settings.data_dir).expanduser() / Path(path).expanduser()).resolve())

    def _located(self, location: Location) -> Location:
        return location if location.is_url else Location(path=self._absolute(location.path))


def require_known(what: str, name: str, known: Iterable[str], home: str, place: str) -> None:
    if name not in known:
        choices = f"Name one of: {', '.join(list(known)[:20])}; or add" if known else "Add"
        raise NexusError(
            f'There is no {what} "{name}" in {home}.', f"{did_you_mean(name, known)}{choices} it there.", place=place
        )
