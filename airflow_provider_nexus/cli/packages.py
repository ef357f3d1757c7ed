"""`nexus packages`: the built-in ones."""

from collections.abc import Iterator
from pathlib import Path

from airflow_provider_nexus.content import built_in_packages
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.workspace.loader import Workspace, require_known
from airflow_provider_nexus.workspace.package_file import PackageFile


def list_packages() -> Iterator[str]:
    for name in built_in_packages():
        package = PackageFile.built_in(name).package
        yield f"{name:<18}{package.description}\n{'':<18}{' '.join(package.tables)}"


def copy_package(root: Path, name: str) -> Path:
    workspace = Workspace(root)
    _ = workspace.document
    require_known("package", name, built_in_packages(), "the built-in ones", place="")
    if name in workspace.package_files:
        raise NexusError(f"{workspace.package_files[name][0]} exists already.", "Rename it first; nothing was written.")
    path = workspace.root / "packages" / f"{name}.yaml"
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(built_in_packages()[name].read_bytes())
    except OSError as error:
        raise NexusError(f"Cannot write {path}: {error.strerror}.", "Mend the folder's rights.") from None
    return path
