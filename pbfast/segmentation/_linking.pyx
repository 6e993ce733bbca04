# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: cdivision=True
"""Linking the pixels of thin lines into paths, without the GIL.

A path grows from its strongest pixel in both directions. It takes the straightest way through a
junction, jumps small gaps, and ends on the first pixel of a path that it meets, its own included.
"""

import numpy as np

cimport cython
from libc.math cimport sqrtf

cdef enum:
    NONE = -1
    REACH = 3  # the longest jump, in pixels
    MEMORY = 4  # how many steps back a path's direction is taken from

# The cosines of the sharpest turns.
cdef float STEP_TURN = -0.5
cdef float JUMP_TURN = 0.6


def link(points, shape, const Py_ssize_t[::1] seeds):
    """Paths through (n, 2) pixels, started from each of `seeds` that is not yet on a path.

    Returns the indices of the paths' points, one path after another, and where each path stops.
    """
    cdef Linker linker = Linker(points, shape)
    stops = np.empty(len(seeds), np.intp)
    cdef Py_ssize_t[::1] stop = stops
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(seeds.shape[0]):
            if not linker.used[seeds[i]]:
                linker.trace(seeds[i])
                stop[count] = linker.size
                count += 1
    return np.asarray(linker.paths)[: linker.size], stops[:count]


@cython.final
cdef class Linker:
    cdef const int[:, ::1] points
    cdef int[:, ::1] point_at  # has a margin of REACH
    cdef unsigned char[::1] used
    cdef int[::1] paths
    cdef Py_ssize_t size

    def __init__(self, points, shape):
        point_at = np.full(np.add(shape, 2 * REACH), NONE, np.intc)
        point_at[tuple(points.T + REACH)] = np.arange(len(points))
        self.points, self.point_at = points, point_at
        self.used = np.zeros(len(points), np.uint8)
        self.paths = np.empty(3 * len(points), np.intc)  # a path repeats at most two points

    cdef void trace(self, int seed) noexcept nogil:
        cdef Py_ssize_t start = self.size, i, mirror
        self.append(seed)
        self.grow(start)
        if self.size > start + 1 and self.paths[self.size - 1] == seed:
            return
        for i in range(start, (start + self.size) // 2):
            mirror = start + self.size - 1 - i
            self.paths[i], self.paths[mirror] = self.paths[mirror], self.paths[i]
        self.grow(start)

    cdef void grow(self, Py_ssize_t start) noexcept nogil:
        cdef int earlier, following
        cdef bint met = False
        while not met:
            earlier = self.paths[max(start, self.size - 1 - MEMORY)]
            following = self.next_point(earlier, self.paths[self.size - 1])
            if following == NONE:
                return
            met = self.used[following]
            self.append(following)

    cdef int next_point(self, int earlier, int last) noexcept nogil:
        """The straightest free neighbour, or else the nearest point ahead."""
        cdef int y = self.points[last, 0], x = self.points[last, 1]
        cdef int ahead_y = y - self.points[earlier, 0], ahead_x = x - self.points[earlier, 1]
        cdef int ahead_squared = ahead_y * ahead_y + ahead_x * ahead_x
        cdef int dy, dx, squared, point, best = NONE
        cdef float cosine, merit, highest = 0
        for dy in range(-REACH, REACH + 1):
            for dx in range(-REACH, REACH + 1):
                point = self.point_at[y + dy + REACH, x + dx + REACH]
                if point == NONE or point == last:
                    continue
                squared = dy * dy + dx * dx
                cosine = 0
                if ahead_squared:
                    cosine = (dy * ahead_y + dx * ahead_x) / sqrtf(squared * ahead_squared)
                if squared <= 2 and not self.used[point] and cosine > STEP_TURN:
                    merit = 2 + cosine
                elif cosine > JUMP_TURN:
                    merit = cosine / squared
                else:
                    continue
                if merit > highest:
                    highest, best = merit, point
        return best

    cdef inline void append(self, int point) noexcept nogil:
        self.paths[self.size] = point
        self.used[point] = True
        self.size += 1
