"""Which files a command reads, and the name that each result gets.

A result replaces only an untouched result of the same input. Results are never taken for inputs,
so the output folder may be the input folder.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, count
from pathlib import Path

from pbfast import files
from pbfast.batch import stamps, videos
from pbfast.batch.stamps import Stamp
from pbfast.image import formats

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
        """The error as a message that names this file."""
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
    stem: Path  # of its results

    def target(self, ending: str) -> Path:
        return self.stem.with_name(self.stem.name + ending)

    def source(self) -> str:
        """A digest of the way from the results to the input, which holds when both are moved."""
        start, end = self.stem.parent.resolve(), self.input.path.parent.resolve()
        way = Path(os.path.relpath(end, start)) if start.drive == end.drive else end
        return stamps.digest((way / self.input.path.name).as_posix())

    def stamp(self, settings: str = "") -> Stamp:
        return Stamp(self.source(), stamps.file_digest(self.input.path), settings)


class Names:
    """Gives out names in a folder that collide with nothing, ignoring case as some disks do."""

    def __init__(self, out: Path, inputs: Sequence[Input]) -> None:
        if out.exists() and not out.is_dir():
            raise ValueError(f"{out} is a file; results need a folder")
        self._out = out.absolute()
        self._taken = {_key(one.path) for one in inputs}
        self._stem_counts = Counter(_short_name(one).casefold() for one in inputs)

    def job(self, one: Input, endings: Sequence[str]) -> Job:
        """An input keeps the name of its earlier results, or takes the shortest that is free."""
        content = cache(partial(stamps.file_digest, one.path))
        short_is_shared = self._stem_counts[_short_name(one).casefold()] > 1
        numbered = (f"{one.name}.{number}" for number in count(2))  # after a and a.jpg
        free: list[Job] = []
        for rank, stem in enumerate(chain([_short_name(one), str(one.name)], numbered)):
            is_short = rank == 0
            job = Job(one, self._out / stem)
            targets = [job.target(ending) for ending in endings]
            if not self._taken.isdisjoint(map(_key, targets)):
                continue
            present = [target for target in targets if os.path.lexists(target)]
            if present and all(self._owns(job, target, content) for target in present):
                break
            if present or (is_short and short_is_shared):
                continue
            free.append(job)
            if not is_short:  # no earlier run has gone further than this
                job = free[0]
                break
        self._taken |= {_key(job.target(ending)) for ending in endings}
        return job

    def file(self, name: str, suffix: str) -> Path:
        """For a result of no single input."""
        path = stamps.free_path(self._out / (name + suffix), lambda p: _key(p) in self._taken)
        self._taken.add(_key(path))
        return path

    def _owns(self, job: Job, target: Path, content: Callable[[], str]) -> bool:
        found = stamps.read(target)
        if found is None:
            return stamps.is_replaceable(target)
        try:  # the source first, since it needs no reading
            return found.source in ("", job.source()) or found.content == content()
        except OSError:
            return False  # its job will fail, and say why


def _fail(failure: str) -> None:
    raise ValueError(failure)


def find(
    given: Sequence[Path], out: Path | None = None, failed: Callable[[str], object] = _fail
) -> list[Input]:
    """Each image of these files and folders, once, and each video that is named itself.

    `failed` is told of each pipe, bad link and unreadable folder.
    """
    roots: dict[Path, Path] = {}  # each file, and the folder in which it was found
    results: set[Path] = set()
    failures: list[str] = []
    for place in given:
        if not os.path.lexists(place):
            raise ValueError(f"{place} does not exist")
        if place.is_dir():
            root = place.resolve()
            listing = files.listing(place, formats.suffixes())
            failures += listing.failures + listing.loops
            paths = [root / path.relative_to(place) for path in listing.files]
            results.update(filter(stamps.is_result, paths))
        elif failure := files.unreadable(place):
            failures.append(failure)
            continue
        else:
            root = place.parent.resolve()
            paths = [root / place.name]
            if out and root.is_relative_to(out.resolve()):  # as in `pbfast detect * -o .`
                results.update(filter(stamps.is_result, paths))
        for path in paths:
            if path not in results:
                roots.setdefault(path, root)
    if results:
        files.log.warning("passed over pbfast's own results: %d", len(results))
    if not roots:
        raise ValueError("; ".join(failures) or f"no images in {', '.join(map(str, given))}")
    for failure in dict.fromkeys(failures):
        failed(failure)
    names = _relative_names(roots)
    return [_with_header(path, names[path]) for path in sorted(names, key=_natural_order)]


def _relative_names(roots: dict[Path, Path]) -> dict[Path, Path]:
    """Equal names from different inputs keep enough of their folders to tell them apart."""
    names = {path: path.relative_to(root) for path, root in roots.items()}
    users = Counter(names.values())
    if clashing := [path for path, name in names.items() if users[name] > 1]:
        common = os.path.commonpath([roots[path] for path in clashing])
        names |= {path: path.relative_to(common) for path in clashing}
    return names


def _with_header(path: Path, name: Path) -> Input:
    unread = Input(path, name)
    try:
        if unread.is_video:
            video = videos.header(path)
            return Input(path, name, max(video.frames, 1), (video.height, video.width))
        pages, height, width = formats.header(path)
    except (OSError, ValueError):
        return unread  # its job will fail, and say why
    return Input(path, name, pages, (height, width))


def _natural_order(path: Path) -> tuple[str, Path]:
    """Puts 2.jpg before 10.jpg."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)), path


def _short_name(one: Input) -> str:
    return str(one.name.with_suffix(""))


def _key(path: Path) -> str:
    return os.path.realpath(path).casefold()
