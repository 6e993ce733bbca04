# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""The watershed's basins, and their snapping to a picture's colours, without the GIL.

No queue floods the map. Each pixel points to its lowest neighbour, and a few sweeps in which each
pixel takes over its target's pointer bring them all to their minima. So memory is read in order,
and hardly a branch depends on the data. Every basin is and stays 4-connected.
"""

import numpy as np

cimport cython
from libc.math cimport fabsf
from libc.string cimport memcpy

ctypedef unsigned char byte

cdef enum:
    OUTSIDE = -1


def basins(const float[:, ::1] relief, const float[::1] row_walls, const float[::1] column_walls):
    """int32 (H, W) labels from 0, and how many there are.

    Wall i lies before row or column i. It is 0 or, if no basin may cross it, infinite, as the first
    and the last must be.
    """
    cdef int height = relief.shape[0], width = relief.shape[1], y, count
    result = np.empty((height, width), np.intc)
    cdef int[:, ::1] targets = result
    cdef int[::1] numbers = np.empty(height * width, np.intc)
    cdef float[::1] padded = np.zeros(width + 2, np.float32)
    with nogil:
        for y in range(height):
            memcpy(&padded[1], &relief[y, 0], width * sizeof(float))
            descend(
                &relief[max(y - 1, 0), 0], &padded[0], &relief[min(y + 1, height - 1), 0],
                row_walls[y], row_walls[y + 1], &column_walls[0], y * width, width, &targets[y, 0],
            )
        follow_to_minima(&targets[0, 0], height * width)
        count = number_minima(&targets[0, 0], height * width, &numbers[0])
    return result, count


cdef inline int either(bint condition, int yes, int no) noexcept nogil:
    """A choice that compilers vectorise."""
    return no ^ ((yes ^ no) & -condition)


cdef void descend(
    const float* above, const float* padded, const float* below,
    float top_wall, float bottom_wall, const float* walls, int first, int width, int* targets,
) noexcept nogil:
    """Points each pixel of a row downhill. On level ground it points left or up, so none circles."""
    cdef float lowest, left, up, right, down
    cdef int step
    cdef Py_ssize_t x
    for x in range(width):
        lowest = padded[x + 1]
        left = padded[x] + walls[x]
        right = padded[x + 2] + walls[x + 1]
        up = above[x] + top_wall
        down = below[x] + bottom_wall
        step = either(left <= lowest, -1, 0)
        lowest = min(left, lowest)
        step = either(up <= lowest, -width, step)
        lowest = min(up, lowest)
        step = either(right < lowest, 1, step)
        lowest = min(right, lowest)
        step = either(down < lowest, width, step)
        targets[x] = first + <int>x + step


cdef void follow_to_minima(int* targets, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t p
    cdef int q
    for p in range(size):
        targets[p] = targets[targets[p]]
    for p in reversed(range(size)):
        targets[p] = targets[targets[p]]
    for p in range(size):
        targets[p] = targets[targets[p]]
    for p in reversed(range(size)):
        q = targets[targets[p]]
        while targets[q] != q:  # only a winding path is left by now
            targets[q] = targets[targets[q]]
            q = targets[q]
        targets[p] = q


cdef int number_minima(int* targets, Py_ssize_t size, int* numbers) noexcept nogil:
    cdef Py_ssize_t p
    cdef int count = 0
    for p in range(size):
        numbers[p] = count
        count += targets[p] == p
    for p in range(size):
        targets[p] = numbers[targets[p]]
    return count


def color_sums(const int[:, ::1] labels, int count, const byte[:, :, ::1] picture):
    """(count, 4): the sums of each label's red, green and blue, and its area."""
    result = np.zeros((count, 4), np.longlong)
    cdef long long[:, ::1] sums = result
    cdef const int* label = &labels[0, 0]
    cdef const byte* color = &picture[0, 0, 0]
    cdef long long* first = &sums[0, 0]
    cdef long long* total
    cdef Py_ssize_t p
    with nogil:
        for p in range(labels.shape[0] * labels.shape[1]):
            total = first + 4 * <Py_ssize_t>label[p]
            total[0] += color[3 * p]
            total[1] += color[3 * p + 1]
            total[2] += color[3 * p + 2]
            total[3] += 1
    return result


def _removable_table():
    """Which pixels a region can lose and stay connected: those beside a single arc of it.

    Bit i says that neighbour i, anticlockwise from the east, is in the pixel's region.
    """
    ring = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)
    sides, corners, next_sides = ring[::2], ring[1::2], np.roll(ring[::2], -1, 0)
    arcs = (sides & ~(corners & next_sides)).sum(0)
    return (arcs == 1).astype(np.uint8)


cdef byte[::1] REMOVABLE = _removable_table()
cdef int[8] RING_ROWS = [0, -1, -1, -1, 0, 1, 1, 1]
cdef int[8] RING_COLUMNS = [1, 1, 0, -1, -1, -1, 0, 1]


@cython.final
cdef class Snapper:
    """Moves pixels on a border to the neighbouring region whose mean colour suits them best.

    A region's cost is the distance to its colour, less `smoothness` for each of the eight
    neighbours that it holds. Other regions' distances count `caution` times.
    """

    cdef int[:, ::1] labels
    cdef const float[:, ::1] colors
    cdef const byte[:, :, ::1] picture
    cdef float smoothness, caution
    cdef int height, width

    def __init__(self, labels, colors, picture, float smoothness, float caution):
        self.labels, self.colors, self.picture = labels, colors, picture
        self.smoothness, self.caution = smoothness, caution
        self.height, self.width = labels.shape

    def sweep(self, const byte[:, ::1] movable = None):
        """Moves the borders by at most a pixel, in place. `movable` masks the pixels to try."""
        cdef int[:, ::1] columns = np.empty((2, self.width), np.intc)
        cdef byte[::1] marks = np.empty(self.width, np.uint8)
        cdef const byte* mask = NULL
        cdef int y, i, count = 0, next_count = 0
        with nogil:
            # A row is listed before the one above it changes, or a border could run on downwards.
            for y in range(self.height + 1):
                if y < self.height:
                    if movable is not None:
                        mask = &movable[y, 0]
                    next_count = self.list_border(y, mask, &marks[0], &columns[y & 1, 0])
                for i in range(count):
                    self.move(y - 1, columns[(y - 1) & 1, i])
                count = next_count

    cdef int list_border(self, int y, const byte* mask, byte* marks, int* columns) noexcept nogil:
        cdef const int* above = &self.labels[max(y - 1, 0), 0]
        cdef const int* row = &self.labels[y, 0]
        cdef const int* below = &self.labels[min(y + 1, self.height - 1), 0]
        cdef Py_ssize_t x, width = self.width
        cdef int count = 0
        for x in range(width):
            marks[x] = (row[x] != above[x]) | (row[x] != below[x])
        for x in range(width - 1):
            marks[x] |= row[x] != row[x + 1]
        for x in range(1, width):
            marks[x] |= row[x] != row[x - 1]
        if mask != NULL:
            for x in range(width):
                marks[x] &= mask[x]
        for x in range(width):
            columns[count] = x
            count += marks[x]
        return count

    cdef inline void move(self, int y, int x) noexcept nogil:
        cdef int[8] ring
        cdef int i, row, column, own = self.labels[y, x], best = own, code = 0
        cdef bint inner = 0 < y < self.height - 1 and 0 < x < self.width - 1
        for i in range(8):
            row, column = y + RING_ROWS[i], x + RING_COLUMNS[i]
            if inner or (0 <= row < self.height and 0 <= column < self.width):
                ring[i] = self.labels[row, column]
            else:
                ring[i] = OUTSIDE
            code |= (ring[i] == own) << i
        if not REMOVABLE[code]:
            return
        cdef const byte* color = &self.picture[y, x, 0]
        cdef float cost, lowest = self.distance(color, own) - self.smoothness * votes(ring, own)
        for i in range(0, 8, 2):
            if ring[i] != own and ring[i] != OUTSIDE:
                cost = self.caution * self.distance(color, ring[i])
                cost -= self.smoothness * votes(ring, ring[i])
                if cost < lowest:
                    lowest, best = cost, ring[i]
        self.labels[y, x] = best

    cdef inline float distance(self, const byte* color, int label) noexcept nogil:
        cdef const float* mean = &self.colors[label, 0]
        return fabsf(color[0] - mean[0]) + fabsf(color[1] - mean[1]) + fabsf(color[2] - mean[2])


cdef inline int votes(const int* ring, int label) noexcept nogil:
    cdef int i, count = 0
    for i in range(8):
        count += ring[i] == label
    return count
