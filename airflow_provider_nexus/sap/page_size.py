"""How many rows to ask of SAP in one call."""

from dataclasses import dataclass

from airflow_provider_nexus.sap.paging import Stretch

_MOST_CHARACTERS = 8_000_000
_SAMPLE_ROWS = 2_000
_AIM = 0.7
"""Pieces aim below the limit, since their size is an estimate."""
_PIECES_PER_SLOT = 12
_FIRST_PIECE_SAMPLE = 16
_STEADY_SAMPLE = 12
"""A piece that is cut from fewer sampled rows than this varies too much in size."""
_PAGES_PER_BLOCK = 40


@dataclass
class PageSize:
    limit: int
    slots: int
    table_rows: float = 0
    """At least about this many."""

    @classmethod
    def for_rows(cls, width: int, page_rows: int, slots: int) -> "PageSize":
        return cls(max(2, min(page_rows, _MOST_CHARACTERS // width)), slots)

    @property
    def sample_limit(self) -> int:
        return min(self.limit, _SAMPLE_ROWS)

    def limit_for(self, stretch: Stretch) -> int:
        """A call that will probably fill its page is only for the sample, so it asks for little."""
        return self.sample_limit if stretch.size_unknown or stretch.expected_rows > 2 * self.limit else self.limit

    def marks_for(self, stretch: Stretch) -> int:
        """How many of its marks the next piece of a stretch should take."""
        density = stretch.density
        if density.rows_per_mark is None:
            return max(1, min(round(_FIRST_PIECE_SAMPLE / density.sample_per_mark), len(stretch.marks) // 4))
        self.table_rows = max(self.table_rows, stretch.expected_rows if stretch.sampled_from else 0)
        # Enough pieces that no slot idles while the last ones are read.
        shared = self.table_rows / (self.slots * _PIECES_PER_SLOT) if self.slots > 1 else self.limit
        marks = min(self.limit * _AIM, max(self.sample_limit, shared)) / density.rows_per_mark
        if marks * density.sample_per_mark < min(_STEADY_SAMPLE, self.limit * _AIM / 4):
            marks = _PAGES_PER_BLOCK * self.limit / density.rows_per_mark
        return max(1, round(marks))

    def halve(self, asked: int, floor: int = 2) -> bool:
        """False if the call that failed was as small as can be."""
        self.limit = min(self.limit, max(floor, asked // 2))
        return asked > floor
