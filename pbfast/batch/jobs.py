"""Which files a command reads, and where each result goes.

Only pbfast's own results are ever overwritten, and they are never taken for inputs, so the
output folder may be the input folder.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pbfast import decoding, files, stamps
from pbfast.batch import videos
from pbfast.batch.results import Stamp, is_result

_FRAME_DIGITS = 6


@dataclass(frozen=True, slots=True)
class Input:
    """A file, and what its header says. One that cannot be read has no size."""

    path: Path
    name: Path  # relative to the folder that was given
    pages: int = 1
    size: tuple[int, int] = (0, 0)

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in videos.SUFFIXES

    @property
    def is_still(self) -> bool:
        return self.pages == 1 and not self.is_video

    def naming(self, error: BaseException) -> str:
        cause = str(error) or type(error).__name__
        return cause if str(self.path) in cause else f"{self.path}: {cause}"

    def numbers(self, pages: int | None = None) -> list[str]:
        """What each page adds to the name of its result."""
        pages = self.pages if pages is None else pages
        if pages == 1 and not self.is_video:
            return [""]
        digits = _FRAME_DIGITS if self.is_video else len(str(pages))
        return [f"-{page + 1:0{digits}}" for page in range(pages)]


@dataclass(frozen=True, slots=True)
class Job:
    input: Input
    stem: Path

    def target(self, ending: str) -> Path:
        return self.stem.with_name(self.stem.name + ending)


class Names:
    """Gives out names in a folder that collide with nothing, ignoring case as some disks do."""

    def __init__(self, out: Path, inputs: Sequence[Input]) -> None:
        if out.exists() and not out.is_dir():
            raise ValueError(f"{out} is a file; results need a folder")
        self._out = out.absolute()
        self._taken = {_key(one.path) for one in inputs}
        self._wanted = Counter(str(one.name.with_suffix("")).casefold() for one in inputs)

    def job(self, one: Input, endings: Sequence[str]) -> Job:
        """An input takes the shortest name that no other wants."""
        short = one.name.with_suffix("")
        first = [short] if self._wanted[str(short).casefold()] == 1 else []
        return Job(one, self._stem([*first, one.name], endings))

    def file(self, name: str, suffix: str) -> Path:
        stem = self._stem([Path(name)], [suffix])
        return stem.with_name(stem.name + suffix)

    def _stem(self, choices: Sequence[Path], endings: Sequence[str]) -> Path:
        for choice in _numbered(choices):
            targets = [self._out / f"{choice}{ending}" for ending in endings]
            keys = {_key(target) for target in targets}
            if self._taken.isdisjoint(keys) and all(map(is_free, targets)):
                break
        self._taken |= keys
        return self._out / choice


def is_free(target: Path) -> bool:
    return stamps.is_replaceable(target)


def find(given: Sequence[Path], out: Path | None = None) -> list[Input]:
    """Each image of these files and folders, once, and each video that is named itself."""
    roots: dict[Path, Path] = {}
    for place in given:
        if not place.exists():
            raise ValueError(f"{place} does not exist")
        path = place.resolve() if place.is_dir() else place.parent.resolve() / place.name
        if path.is_dir():
            found = files.under(path, decoding.suffixes())
            roots |= {file: roots.get(file, path) for file in found if not is_result(file)}
        elif not (out and path.is_relative_to(out.resolve()) and is_result(path)):
            roots.setdefault(path, path.parent)
    if not roots:
        raise ValueError(f"no images in {', '.join(map(str, given))}")
    names = _relative_names(roots)
    return [_described(path, names[path]) for path in sorted(names, key=_as_people_count)]


def tidy(jobs: Iterable[Job], current: Callable[[Job], Iterable[Path]]) -> None:
    """Remove what earlier runs left of these jobs: unfinished files, and results under names that
    the input no longer has, such as those of pages that are gone.
    """
    folders: dict[Path, list[Job]] = {}
    for job in jobs:
        folders.setdefault(job.stem.parent, []).append(job)
    for folder, its_jobs in folders.items():
        targets = {target.name for job in its_jobs for target in current(job)}
        files.remove_unfinished(folder, targets)
        names = {stem for job in its_jobs for stem in (job.input.name.stem, job.input.name.name)}
        sources = {
            (Stamp.of(job.input.name).source, t.suffix) for job in its_jobs for t in current(job)
        }
        for path in folder.glob("*"):
            alike = not names.isdisjoint([path.stem, re.sub(r"-\d+$", "", path.stem)])
            stamp = Stamp.on(path) if alike and path.name not in targets else None
            if stamp and (stamp.source, path.suffix) in sources:
                path.unlink(missing_ok=True)


def _relative_names(roots: dict[Path, Path]) -> dict[Path, Path]:
    """Equal names from different inputs keep enough of their folders to tell them apart."""
    names = {path: path.relative_to(root) for path, root in roots.items()}
    users = Counter(names.values())
    if clashing := [path for path, name in names.items() if users[name] > 1]:
        common = os.path.commonpath([roots[path] for path in clashing])
        names |= {path: path.relative_to(common) for path in clashing}
    return names


def _described(path: Path, name: Path) -> Input:
    try:
        if Input(path, name).is_video:
            video = videos.header(path)
            return Input(path, name, max(video.frames, 1), (video.height, video.width))
        with decoding.opened(path) as image:
            return Input(path, name, decoding.page_count(image), (image.height, image.width))
    except (OSError, ValueError):
        return Input(path, name)  # its job will fail, and say why


def _as_people_count(path: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)), path


def _numbered(choices: Sequence[Path]) -> Iterator[str]:
    yield from map(str, choices)
    yield from (f"{choices[-1]}.{copy}" for copy in count(2))


def _key(path: Path) -> str:
    return str(path.resolve()).casefold()
