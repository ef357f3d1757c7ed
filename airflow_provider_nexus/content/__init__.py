"""What ships with the package in the users' own file formats."""

from pathlib import Path

SAMPLE_WORKSPACE = Path(__file__).parent / "sample"


def built_in_packages() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / "packages").glob("*.yaml"))}
