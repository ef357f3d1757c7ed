"""What ships with the package in the users' own file formats."""

from pathlib import Path

SAMPLE_WORKSPACE = Path(__file__).parent / "sample"
