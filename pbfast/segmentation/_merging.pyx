# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: cdivision=True
"""Merging neighbouring regions, cheapest first, without the GIL.

A merge takes constant time for each border of the smaller region. Borders are found through a hash
table of their two regions, and wait in buckets of nearly equal cost instead of a heap. The larger
region's borders are not touched: a border's cost is worked out again when its turn comes, and if it
has risen, the border moves to a later bucket.
"""

import numpy as np

cimport cython
from libc.math cimport sqrtf
from libc.string cimport memcpy

cdef enum:
    NONE = -1
    # A cost's bucket is its float32 exponent with 10 bits of the mantissa: a step of 0.1% at most.
    MANTISSA_BITS = 10
    FIRST_BUCKET = (127 - 16) << MANTISSA_BITS  # a cost of 2^-16
    BUCKETS = 44 << MANTISSA_BITS

cdef struct Region:
    float color[3]
    float area
    float perimeter  # the length of all its borders
    int first_side  # of a list of its borders, each as 2 * border + side

cdef struct Border:
    int regions[2]
    int next_sides[2]
    int next_in_table
    int next_in_bucket
    int bucket
    float length  # 0 once the border is gone
    float strength  # summed along it


@cython.final
cdef class Graph:
    """Which regions touch, and how strong the borders between them are.

    The labels must be 4-connected, so that the graph is planar. `strength` is a map whose pixels
    are 2^halvings labels wide. `colors` is (count, 3), and `areas` (count,).
    """

    cdef object memory
    cdef Region* regions
    cdef Border* borders
    cdef int* table
    cdef int* buckets
    cdef int region_count, border_count, hash_shift
    cdef bint by_volume
    cdef float floor, small_area, large_area

    def __init__(
        self, const int[:, ::1] labels, const float[:, ::1] strength, int halvings,
        const float[:, ::1] colors, const float[::1] areas,
    ):
        cdef int i, channel, count = areas.shape[0], bits = int(4 * count).bit_length()
        cdef char[::1] regions = np.empty(count * sizeof(Region), np.int8)
        # A planar graph has fewer than three edges a node.
        cdef char[::1] borders = np.empty(3 * sizeof(Border) * count, np.int8)
        cdef int[::1] table = np.full(1 << bits, NONE, np.intc)
        cdef int[::1] buckets = np.full(BUCKETS, NONE, np.intc)
        cdef int[::1] columns = np.empty(labels.shape[1], np.intc)
        self.memory = regions, borders, table, buckets
        self.regions, self.borders = <Region*>&regions[0], <Border*>&borders[0]
        self.table, self.buckets = &table[0], &buckets[0]
        self.region_count, self.hash_shift = count, 32 - bits

        cdef int y, height = labels.shape[0], width = labels.shape[1]
        cdef const float* row
        with nogil:
            for i in range(count):
                self.regions[i].area = areas[i]
                self.regions[i].perimeter = 0
                self.regions[i].first_side = NONE
                for channel in range(3):
                    self.regions[i].color[channel] = colors[i, channel]
            for y in range(height):
                row = &strength[y >> halvings, 0]
                self.scan(&labels[y, 0], &labels[y, 0], row, row, 1, width, halvings, &columns[0])
                if y + 1 < height:
                    self.scan(
                        &labels[y, 0], &labels[y + 1, 0], row, &strength[(y + 1) >> halvings, 0],
                        0, width, halvings, &columns[0],
                    )

    def merge_by_strength(self, float small_area):
        """Merges all regions. Returns (kept, absorbed) for each merge, and its cost.

        The cost is the border's mean strength plus the distance between the mean colours. It is
        discounted for regions that are not much larger than `small_area`: not for an object that
        lies within one neighbour, and less where they barely touch, as at the end of a thin line.
        """
        self.by_volume, self.floor, self.small_area = False, 0, small_area
        return self.merge(1)

    def merge_by_volume(self, int remaining, float floor, float large_area):
        """Like `merge_by_strength`, but the cost, raised by `floor`, is multiplied by the area.

        It rises steeply once the merged region would be larger than `large_area`.
        """
        self.by_volume, self.floor, self.large_area = True, floor, large_area
        return self.merge(remaining)

    cdef merge(self, int remaining):
        cdef int steps = self.region_count - remaining, step = 0, bucket = 0, index, kept, absorbed
        result = np.empty((steps, 2), np.intc), np.empty(steps, np.float32)
        cdef int[:, ::1] pairs = result[0]
        cdef float[::1] costs = result[1]
        cdef Border* border
        cdef float cost
        with nogil:
            for index in range(self.border_count):
                self.enqueue(index, self.cost(&self.borders[index]))
            while step < steps:
                index = self.buckets[bucket]
                if index == NONE:
                    bucket += 1
                    continue
                border = &self.borders[index]
                self.buckets[bucket] = border.next_in_bucket
                if border.length == 0:
                    continue
                cost = self.cost(border)
                if bucket_of(cost) > bucket:
                    self.enqueue(index, cost)
                    continue
                kept, absorbed = border.regions[0], border.regions[1]
                if self.regions[kept].area < self.regions[absorbed].area:
                    kept, absorbed = absorbed, kept
                self.regions[kept].perimeter += self.regions[absorbed].perimeter - 2 * border.length
                self.unlist(border)
                border.length = 0
                self.absorb(kept, absorbed)
                pairs[step, 0], pairs[step, 1], costs[step] = kept, absorbed, cost
                step += 1
        return result

    cdef inline float cost(self, const Border* border) noexcept nogil:
        cdef const Region* a = &self.regions[border.regions[0]]
        cdef const Region* b = &self.regions[border.regions[1]]
        cdef float squares = 0
        cdef int channel
        for channel in range(3):
            squares += square(a.color[channel] - b.color[channel])
        cdef float contrast = border.strength / border.length + sqrtf(squares) + self.floor
        cdef float area = a.area * b.area / (a.area + b.area)  # as in Ward's method
        cdef float excess
        if self.by_volume:
            excess = square(square(square((a.area + b.area) / self.large_area)))
            return contrast * area * (1 + excess)
        cdef float contact = min(border.length / (a if a.area < b.area else b).perimeter, 1)
        cdef float small_area = self.small_area * min(3 * contact, 1) * (1 - square(square(contact)))
        return contrast * sqrtf(sqrtf(area / (area + small_area)))

    cdef inline void scan(
        self, const int* labels, const int* others, const float* strength,
        const float* other_strength, int shift, int width, int halvings, int* columns,
    ) noexcept nogil:
        """Adds the borders between a row's pixels and those of another, `shift` to the right."""
        cdef Py_ssize_t x
        cdef int i, count = 0
        for x in range(width - shift):
            columns[count] = x
            count += labels[x] != others[x + shift]
        for i in range(count):
            x = columns[i]
            self.extend_border(
                labels[x], others[x + shift],
                max(strength[x >> halvings], other_strength[(x + shift) >> halvings]),
            )

    cdef inline void extend_border(self, int a, int b, float strength) noexcept nogil:
        cdef int* link = self.find(a, b)
        if link[0] == NONE:
            link[0] = self.border_count
            self.borders[link[0]].next_in_table = NONE
            self.borders[link[0]].length = self.borders[link[0]].strength = 0
            self.attach(2 * link[0], a)
            self.attach(2 * link[0] + 1, b)
            self.border_count += 1
        self.regions[a].perimeter += 1
        self.regions[b].perimeter += 1
        self.borders[link[0]].length += 1
        self.borders[link[0]].strength += strength

    cdef void absorb(self, int kept, int absorbed) noexcept nogil:
        cdef Region* large = &self.regions[kept]
        cdef Region* small = &self.regions[absorbed]
        cdef int channel, side, next_side = small.first_side
        cdef int* link
        cdef Border* border
        cdef Border* twin
        large.area += small.area
        cdef float share = small.area / large.area
        for channel in range(3):
            large.color[channel] += share * (small.color[channel] - large.color[channel])
        while next_side != NONE:
            side = next_side
            border = &self.borders[side >> 1]
            next_side = border.next_sides[side & 1]
            if border.length == 0:
                continue
            self.unlist(border)
            border.next_in_table = NONE
            link = self.find(kept, border.regions[1 - (side & 1)])
            if link[0] != NONE:
                # Both regions touch this neighbour. The border whose turn comes first lives on.
                twin = &self.borders[link[0]]
                if twin.bucket <= border.bucket:
                    join(twin, border)
                    continue
                join(border, twin)
                border.next_in_table = twin.next_in_table
            link[0] = side >> 1
            self.attach(side, kept)

    cdef inline void attach(self, int side, int region) noexcept nogil:
        self.borders[side >> 1].regions[side & 1] = region
        self.borders[side >> 1].next_sides[side & 1] = self.regions[region].first_side
        self.regions[region].first_side = side

    cdef inline int* find(self, int a, int b) noexcept nogil:
        """The table's link to the border of two regions. It holds NONE if they have none."""
        cdef unsigned low = min(a, b), high = max(a, b)
        cdef int* link = &self.table[(low * 0x9E3779B1u + high * 0x85EBCA77u) >> self.hash_shift]
        cdef Border* border
        while link[0] != NONE:
            border = &self.borders[link[0]]
            if (min(border.regions[0], border.regions[1]) == <int>low) & (
                max(border.regions[0], border.regions[1]) == <int>high
            ):
                break
            link = &border.next_in_table
        return link

    cdef inline void unlist(self, const Border* border) noexcept nogil:
        self.find(border.regions[0], border.regions[1])[0] = border.next_in_table

    cdef inline void enqueue(self, int index, float cost) noexcept nogil:
        cdef Border* border = &self.borders[index]
        border.bucket = bucket_of(cost)
        border.next_in_bucket = self.buckets[border.bucket]
        self.buckets[border.bucket] = index


cdef inline float square(float value) noexcept nogil:
    return value * value


cdef inline void join(Border* lasting, Border* gone) noexcept nogil:
    lasting.length += gone.length
    lasting.strength += gone.strength
    gone.length = 0


cdef inline int bucket_of(float cost) noexcept nogil:
    cdef int bits
    memcpy(&bits, &cost, sizeof(bits))
    return min(max((bits >> (23 - MANTISSA_BITS)) - FIRST_BUCKET, 0), BUCKETS - 1)


def regions_after(const int[:, ::1] pairs, int count):
    """For each of `count` basins, the region that holds it after these merges, numbered from 0."""
    result = np.zeros(count, np.intc)
    cdef int[::1] regions = result
    cdef int i, found = 0
    with nogil:
        for i in range(pairs.shape[0]):
            regions[pairs[i, 1]] = NONE
        for i in range(count):
            if regions[i] != NONE:
                regions[i] = found
                found += 1
        for i in reversed(range(pairs.shape[0])):
            regions[pairs[i, 1]] = regions[pairs[i, 0]]
    return result


def relabelled(const int[:, ::1] labels, const int[::1] table):
    """`table[labels]`, without NumPy's copy of the labels in 64 bits."""
    result = np.empty((labels.shape[0], labels.shape[1]), np.intc)
    cdef int[:, ::1] out = result
    cdef Py_ssize_t y, x
    with nogil:
        for y in range(labels.shape[0]):
            for x in range(labels.shape[1]):
                out[y, x] = table[labels[y, x]]
    return result
