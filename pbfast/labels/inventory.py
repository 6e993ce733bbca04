"""The files of a data set, and which label file belongs to which image."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pbfast.labels import words
from pbfast.labels.left_out import LeftOut

# Of label files that are no pictures. CSV is not read, but is a sign of a layout that is not.
SUFFIXES = {".csv", ".json", ".labels", ".names", ".roi", ".txt", ".xml", ".yaml", ".yml", ".zip"}
NO_IMAGE = "labels that have no image"


@dataclass
class Inventory:
    """The images may lie among the labels, or in a folder of their own."""

    root: Path
    paths: list[Path]  # under the root
    image_root: Path
    images: list[Path]
    left_out: LeftOut = field(default_factory=LeftOut)
    used: set[Path] = field(default_factory=set)  # the files that a reader has accounted for

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.paths if path.suffix.lower() in suffixes]

    def split(self, image: Path) -> str | None:
        """By the names of its folders."""
        return words.split_in(image.parent.relative_to(self.image_root))

    def lines(self, path: Path) -> list[str]:
        self.used.add(path)
        try:
            return [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
        except UnicodeDecodeError:
            raise ValueError(f"cannot read {path}: save it as UTF-8") from None

    def matched(self, labels: Iterable[Path], named: bool = False) -> dict[Path, Path]:
        """The image of each label that has one: that of the same name, in the same subfolders.

        With `named`, the labels are no files, but paths that end in the name of their image.
        """
        labels = list(labels)
        if not labels:
            return {}
        own = set() if named or set(labels) >= set(self.images) else set(labels)
        images = [image for image in self.images if image not in own]
        label_folders = {label.parent.relative_to(self.root) for label in labels}
        image_folders = {image.parent.relative_to(self.image_root) for image in images}
        label_places = _places(self.root, label_folders, image_folders)
        image_places = _places(self.image_root, image_folders, label_folders)
        index = defaultdict(list)
        for image in images:
            for name in words.image_names(image):
                index[image_places[image.parent], name].append(image)

        found = {}
        for label in labels:
            for name in [label.name, label.stem] if named else words.label_names(label):
                if best := self._best(index.get((label_places[label.parent], name), []), label):
                    found[label] = best
                    break
        return found

    def label_files(
        self, labels: Collection[Path], is_label: Callable[[Path], bool] = lambda path: True
    ) -> dict[Path, Path]:
        """Each image's one label file. If any is of the format, so must the others be."""
        matched = self.matched(labels)
        if not any(map(is_label, matched)):
            return {}
        self.account(label for label in labels if label not in matched and is_label(label))
        self.used |= matched.keys()
        return {image: only_one(paths, image) for image, paths in by_image(matched).items()}

    def account(self, spare: Iterable[Path]) -> None:
        """For label files that have no image."""
        spare = list(spare)
        self.left_out.add(NO_IMAGE, spare)
        self.used.update(spare)

    @cached_property
    def _roles(self) -> dict[Path, int]:
        """Of each folder with images: 1 if its name promises photos, -1 labels, or else 0."""
        roles = {}
        for folder in {image.parent for image in self.images}:
            named = list(filter(words.is_role, folder.relative_to(self.image_root).parts))
            roles[folder] = 0 if not named else 1 if words.IMAGE_FOLDER.fullmatch(named[-1]) else -1
        return roles

    def _best(self, images: list[Path], label: Path) -> Path | None:
        """Pictures in a folder of labels are masks, unless the label file lies beside them."""

        def rank(image: Path) -> tuple[int, bool]:
            return self._roles[image.parent], image.stem == label.stem

        photos = [x for x in images if self._roles[x.parent] >= 0 or x.parent == label.parent]
        photos.sort(key=rank, reverse=True)
        if len(photos) > 1 and rank(photos[0]) == rank(photos[1]):
            raise ValueError(f"{label} may belong to {photos[0]} or to {photos[1]}")
        return photos[0] if photos else None


def by_image(matched: Mapping[Path, Path]) -> dict[Path, list[Path]]:
    found = defaultdict(list)
    for label, image in matched.items():
        found[image].append(label)
    return dict(sorted(found.items()))


def only_one(labels: list[Path], image: Path) -> Path:
    if len(labels) > 1:
        raise ValueError(f"{labels[0]} and {labels[1]} are both the labels of {image}")
    return labels[0]


def content(path: Path) -> bytes:
    """To look for a format's keywords in, whichever width the characters have."""
    return path.read_bytes().replace(b"\0", b"")


def _places(root: Path, folders: set[Path], others: set[Path]) -> dict[Path, tuple[str, ...]]:
    """For each folder, the parts of its path that tell images of one name apart.

    Those are names that the other side has too, such as clip_1 or train, and their siblings.
    Names of one side alone, such as xmls or photos, say nothing.
    """

    def parts(folder: Path) -> tuple[str, ...]:
        names = (part.casefold() for part in folder.parts if not words.is_role(part))
        return tuple(dict.fromkeys(words.SPLITS.get(name, name) for name in names))

    shared = {name for folder in others for name in parts(folder)}
    own = {root / folder: parts(folder) for folder in folders}
    parents = {names[:i] for names in own.values() for i, x in enumerate(names) if x in shared}
    return {
        folder: tuple(name for i, name in enumerate(names) if names[:i] in parents)
        for folder, names in own.items()
    }
