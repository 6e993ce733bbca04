"""How a surface bends at some of its pixels, from their 3x3 neighbourhoods."""

from collections.abc import Callable
from typing import NamedTuple

from pbfast.arrays import Array, namespace


class Hessian(NamedTuple):
    """The second differences, negated: a ridge bends by a positive amount across its length."""

    yy: Array
    xx: Array
    xy: Array

    @classmethod
    def of(cls, at: Callable[[int, int], Array]) -> "Hessian":
        """`at(down, across)` gives the values at this offset from the pixels."""
        here = at(0, 0)
        yy = 2 * here - at(-1, 0) - at(1, 0)
        xx = 2 * here - at(0, -1) - at(0, 1)
        return cls(yy, xx, (at(1, -1) + at(-1, 1) - at(1, 1) - at(-1, -1)) / 4)

    @property
    def mean_bend(self) -> Array:
        return (self.xx + self.yy) / 2

    @property
    def anisotropy(self) -> Array:
        """The greatest and the least bend are the mean one plus and minus this."""
        return namespace(self.xy).sqrt(self.xy**2 + ((self.xx - self.yy) / 2) ** 2)

    @property
    def direction(self) -> Array:
        """(2, ...): that of the greatest bend, as a unit vector down and across."""
        xp = namespace(self.xy)
        angle = xp.atan2(2 * self.xy, self.xx - self.yy) / 2
        return xp.stack([xp.sin(angle), xp.cos(angle)])
