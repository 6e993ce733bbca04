"""All the figures of `pbfast explain`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pbfast
from pbfast import arrays
from pbfast.batch import jobs
from pbfast.detector import Detector
from pbfast.figures import banks, steps
from pbfast.figures.sheet import Sheet, demo_photo
from pbfast.figures.steps import BoundaryMap
from pbfast.image import reading
from pbfast.image.value_range import for_display

_OF_EACH_IMAGE = "-maps", "-gradients", "-boundaries", "-regions"
# By both methods.
_SHARED_OPTIONS = (
    "scale",
    "seed",
    "bgr",
    "bands",
    "value_range",
    "nodata",
    "backend",
    "device",
    "threads",
)


class Explanation:
    """Draws image after image, and keeps only their thumbnails for the contact sheet."""

    def __init__(self, count: int, classic: Detector, weights: Any) -> None:
        shared = {name: getattr(classic, name) for name in _SHARED_OPTIONS}
        self._learned = Detector(weights=weights, **shared)
        # At one scale, the two methods can be compared.
        self._classic = replace(classic, scale=self._learned.working_scale)
        self._side = steps.thumbnail_side(count)
        self.thumbnails: list[steps.Thumbnails] = []

    def of_the_method(self) -> Iterator[tuple[str, Sheet]]:
        yield "dog-bank", banks.dog_bank()
        for variant in ("small", "large"):
            yield f"lm-{variant}-bank", banks.lm_bank(variant)
        yield "gabor-bank", banks.gabor_bank()
        settings = self._classic.method.settings
        yield "half-discs", banks.half_disc_masks(settings.radii, settings.orientations)

    def of_an_image(self, name: str, image: reading.Image, supplied: dict[str, Any]) -> list[Sheet]:
        if arrays.is_tensor(image):  # or else the maps would be tensors too
            image = reading.pixels(image)
        stages = replace(self._classic, **supplied).stages(image)
        maps = {}
        for title, strength in (("Sobel", stages.sobel), ("Canny", stages.canny)):
            if supplied.get(title.lower()) is not None:
                title += ", supplied"
            maps[title] = BoundaryMap(strength, self._classic.threshold)
        maps["pb-lite, classic"] = BoundaryMap(stages.pb, self._classic.threshold)
        maps["pb-lite, learned"] = BoundaryMap(self._learned(image), self._learned.threshold)
        photo = for_display(
            reading.pixels(reading.with_bands(image, self._classic.bands), self._classic.bgr)
        )
        self.thumbnails.append(steps.Thumbnails.of(name, photo, maps, self._side))
        return [
            steps.label_maps(name, photo, stages),
            steps.gradients(name, photo, stages),
            steps.boundaries(name, photo, maps),
            steps.regions(name, photo, pbfast.hierarchy(image, detector=self._learned)),
        ]


def drawn(
    given: Sequence[reading.Image], baselines: Mapping[str, Any], classic: Detector, weights: Any
) -> dict[str, Sheet]:
    given = given or [demo_photo()]
    explanation = Explanation(len(given), classic, weights)
    figures = dict(explanation.of_the_method())
    for i, image in enumerate(given, 1):
        path = Path(image) if isinstance(image, str | os.PathLike) else Path(f"image-{i}")
        stem = path.stem
        while f"{stem}-maps" in figures:
            stem += f"-{i}"
        supplied = {
            name: reading.Maps(Path(maps)).of(path) if isinstance(maps, str | os.PathLike) else maps
            for name, maps in baselines.items()
        }
        sheets = explanation.of_an_image(path.name, image, supplied)
        figures |= {stem + part: sheet for part, sheet in zip(_OF_EACH_IMAGE, sheets, strict=True)}
    return figures | {"contact-sheet": steps.contact_sheet(explanation.thumbnails)}


def saved(
    given: Sequence[Path],
    out: Path,
    baselines: Mapping[str, reading.Maps],
    classic: Detector,
    weights: Any,
) -> Iterator[Path | str]:
    """Each file as it is written, or what is wrong with an image."""
    unopened: list[str] = []
    inputs = jobs.find(given or [demo_photo()], out, unopened.append)
    names = jobs.Names(out, inputs)
    explanation = Explanation(sum(one.pages for one in inputs), classic, weights)
    yield from unopened

    def save(sheet: Sheet, name: str) -> Path:
        sheet.save(target := names.file(name, ".png"))
        return target

    for name, sheet in explanation.of_the_method():
        yield save(sheet, name)
    for one in inputs:
        endings = [[f"{number}{part}.png" for part in _OF_EACH_IMAGE] for number in one.numbers()]
        job = names.job(one, [ending for page in endings for ending in page])
        try:
            stamp = job.stamp()
            supplied = {name: maps.of(one.path) for name, maps in baselines.items()}
            for page, pixels in enumerate(reading.pages(one.path)):
                title = f"{one.name}, page {page + 1}" if one.pages > 1 else str(one.name)
                sheets = explanation.of_an_image(title, pixels, supplied)
                for sheet, ending in zip(sheets, endings[page], strict=True):
                    sheet.save(job.target(ending), stamp)
                    yield job.target(ending)
        except (ValueError, PermissionError) as error:
            yield one.naming(error)
    if explanation.thumbnails:
        yield save(steps.contact_sheet(explanation.thumbnails), "contact-sheet")
