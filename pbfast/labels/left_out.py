"""Naming what cannot be used: files that fail, and all that is left out for a reason."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from pbfast import files, threads

_T = TypeVar("_T")

_NAMED = 5  # in one message


class LeftOut:
    """Names by reason. A reason is a plural, such as "images without labels"."""

    def __init__(self) -> None:
        self.names: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, reason: str, names: Iterable[object]) -> None:
        self.names[reason].extend(map(str, names))

    def report(self) -> None:
        for reason, names in self.names.items():
            if names:
                few = first_few(sorted(set(names)))
                files.log.warning("passed over %s (%s): %s", reason, f"{len(names):,}", few)
        self.names.clear()


def read_all(read: Callable[[Any], _T], items: Sequence[Any], thread_count: int) -> list[_T]:
    """It goes on after a bad file, so that one message can name several."""
    errors = []

    def read_one(item: Any) -> Any:
        try:
            return read(item)
        except (OSError, ValueError) as error:
            errors.append(str(error))

    results = threads.mapped(read_one, items, thread_count)
    if errors:
        raise ValueError(first_few(sorted(errors)))
    return results


def first_few(texts: Sequence[str]) -> str:
    rest = [f"and {len(texts) - _NAMED:,} more"] if len(texts) > _NAMED else []
    return "; ".join([*texts[:_NAMED], *rest])
