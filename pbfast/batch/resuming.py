"""Which results are still to be made, and what earlier runs have left behind."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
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
    jobs = {(job.stem, paths[0].suffix): job for job, paths in targets.items()}
    current: dict[Path, set[str]] = defaultdict(set)
    for target in chain(*targets.values()):
        current[target.parent].add(target.name)
    stamp_of = cache(Job.stamp)
    for folder, names in current.items():
        files.remove_unfinished(folder, names)
        for path in (path for path in folder.glob("*") if path.name not in names):
            for stem in {path.stem, _PAGE_NUMBER.sub("", path.stem)}:
                if (job := jobs.get((folder / stem, path.suffix))) and (old := stamps.read(path)):
                    with suppress(OSError):  # an input that cannot be read may not have changed
                        new = stamp_of(job)
                        if old.source == new.source and old.content != new.content:
                            path.unlink()
