"""The mark at the end of report.md, until classify/reporting.py uses `pbfast.stamps`."""

from pathlib import Path


class Stamp:
    @classmethod
    def of(cls, name: Path) -> bytes:
        return b"pbfast report"
