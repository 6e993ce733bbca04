"""Which results are still to be made, and what earlier runs have left behind."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pbfast import files
from pbfast.batch import stamps
from pbfast.batch.jobs import Job
from pbfast.batch.stamps import Stamp

_PAGE_NUMBER = re.compile(r"-\d+$")


def missing(targets: Sequence[Path], stamp: Stamp) -> set[int]:
    """The indices of those to be made. Outdated ones go at once, so none outlives a failure."""
    indices = set()
    for i, target in enumerate(targets):
        found = stamps.read(target)
        if found and (found.content, found.settings) == (stamp.content, stamp.settings):
            continue
        stamps.check_replaceable(target, stamp)
        target.unlink(missing_ok=True)
        indices.add(i)
    return indices


def tidy(targets: Mapping[Job, Sequence[Path]]) -> None:
    """Remove these jobs' unfinished files, and the results of pages that an input has lost."""
    folders: dict[Path, list[Job]] = defaultdict(list)
    for job in targets:
        folders[job.stem.parent].append(job)
    for folder, jobs in folders.items():
        current = {target.name for job in jobs for target in targets[job]}
        files.remove_unfinished(folder, current)
        others: dict[str, list[Path]] = defaultdict(list)  # by the stems that they may have
        for path in folder.glob("*"):
            if path.name not in current:
                for stem in {path.stem, _PAGE_NUMBER.sub("", path.stem)}:
                    others[stem].append(path)
        for job in jobs:
            suffix = targets[job][0].suffix
            _remove_outdated(job, [path for path in others[job.stem.name] if path.suffix == suffix])


def _remove_outdated(job: Job, paths: list[Path]) -> None:
    """Those that are untouched results of an earlier content of the job's input."""
    if not paths:
        return
    with suppress(OSError):  # an input that cannot be read may not have changed
        stamp = job.stamp()
        for path in paths:
            found = stamps.read(path)
            if found and found.source == stamp.source and found.content != stamp.content:
                path.unlink()
