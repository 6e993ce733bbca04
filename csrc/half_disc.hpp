// Half-disc chi-squared from prefix sums.
//
// Prefix sums down the columns give a label's count in any run of pixels as one difference, so a
// wedge between two orientations costs one addition for each corner of its outline. The sums may
// wrap: a wedge's count is right as long as it fits its lane. Turning the diameter moves one wedge
// from each half to the other and leaves g + h as it was, so one reciprocal serves every
// orientation.
//
// Nothing here depends on what a lane stands for: a pixel in half_disc_dense.cpp, a label in
// half_disc_sparse.cpp.
#pragma once

#include "kernels.hpp"
#include "vector.hpp"

namespace pbfast {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

// Calls `visit` with the narrowest type of count that holds the difference of two wedges.
template <class Visit>
void with_count_type(const DiscOutlines& discs, Visit visit) {
  if (discs.wedge_area <= INT8_MAX) return visit(uint8_t{});
  if (discs.wedge_area <= INT16_MAX) return visit(uint16_t{});
  visit(uint32_t{});
}

// Each 32-bit word packs kDepth counts, which unpack into kDepth vectors of floats. A vector may
// hold several discs, where the entries of the table of prefix sums are that much narrower.
template <class Count, int sharing = 1>
class HalfDiscs {
  using Counts = Vector<Count>;

 public:
  // Vectors counted together, to share the cost of the short loops over corners.
  static constexpr int kVectors = (kRegisters == 32 ? 4 : 2) / sharing, kDiscs = kVectors * sharing;
  static constexpr int kBits = 8 * sizeof(Count), kDepth = 32 / kBits;

  // The table of prefix sums has its rows and columns these many words apart.
  HalfDiscs(const DiscOutlines& discs, ptrdiff_t row_words, ptrdiff_t column_words)
      : discs_(discs),
        offsets_(2 * discs.n_offsets),
        rays_(kSides * discs.orientations),
        wedges_(kSides * discs.radii * discs.orientations) {
    for (ptrdiff_t i = 0; i < discs.n_offsets; ++i) {
      // The opposite wedge has the same outline turned: (dy, dx) becomes (1 - dy, -dx).
      offsets_[2 * i] = discs.offsets[2 * i] * row_words + discs.offsets[2 * i + 1] * column_words;
      offsets_[2 * i + 1] = row_words - offsets_[2 * i];
    }
  }

  // Counts every wedge of the discs around kDiscs entries of the table.
  void count(const uint32_t* const* entries) {
    const uint32_t* centres[kDiscs];
    PBFAST_UNROLL for (int d = 0; d < kDiscs; ++d) centres[d] = entries[d];
    const ptrdiff_t *offset = offsets_, *count = discs_.counts;
    const auto each_corner = [&](auto add) __attribute__((always_inline)) {
      for (const ptrdiff_t* end = offset + 2 * *count++; offset != end; offset += 2) {
        PBFAST_UNROLL for (int s = 0; s < kSides; ++s)
            add(s, (Counts)load_parts<sharing>(centres + s / 2 * sharing, offset[s % 2]));
      }
    };
    const ptrdiff_t radii = discs_.radii, orientations = discs_.orientations;
    Counts *const rays = rays_, *wedge = wedges_;
    for (ptrdiff_t r = 0; r < radii; ++r) {
      Counts ray[kSides] = {}, sum[kSides];
      for (Counts* kept = rays; kept != rays + kSides * orientations;
           kept += kSides, wedge += kSides) {
        PBFAST_UNROLL for (int s = 0; s < kSides; ++s) sum[s] = ray[s],
                                                       ray[s] = r ? kept[s] : Counts{};
        each_corner([&](int s, Counts corner) { ray[s] += corner; });
        PBFAST_UNROLL for (int s = 0; s < kSides; ++s) sum[s] = ray[s] - sum[s];
        if (r + 1 < radii) {
          PBFAST_UNROLL for (int s = 0; s < kSides; ++s) kept[s] = ray[s];
        }
        each_corner([&](int s, Counts corner) { sum[s] += corner; });
        each_corner([&](int s, Counts corner) { sum[s] -= corner; });
        // Turning an outline changes its sign, so these are the wedge less its opposite, and both.
        PBFAST_UNROLL for (int s = 0; s < kSides; s += 2) {
          wedge[s] = sum[s] + sum[s + 1];
          wedge[s + 1] = sum[s] - sum[s + 1];
        }
      }
    }
  }

  // For one vector and radius, calls `add(k, roots)` with the diameter at the start of each wedge
  // k. The squares of the first `depth` roots are the lanes' terms of chi-squared.
  template <int depth = kDepth, class Add>
  __attribute__((always_inline)) void compare(int vector, ptrdiff_t r, Add add) const {
    const ptrdiff_t orientations = discs_.orientations;
    const Counts* wedge = wedges_ + r * orientations * kSides + 2 * vector;
    WideSum difference, total;
    for (ptrdiff_t k = 0; k < orientations; ++k) {
      difference.add(wedge[k * kSides] ^ kSign);
      total.add(wedge[k * kSides + 1]);
    }
    const int32_t bias = uint32_t(orientations) * kSign;
    Floats roots[depth], rate[depth];
    PBFAST_UNROLL for (int j = 0; j < depth; ++j) {
      const Floats scale = inverse_root(to_floats((Ints)total.at(j)) * discs_.areas[r]);
      roots[j] = to_floats((Ints)(difference.at(j) - bias)) * scale;
      rate[j] = scale * (2.f / (1u << (32 - kBits)));
    }
    for (ptrdiff_t k = 0;; ++k) {
      add(k, roots);
      if (k + 1 == orientations) break;
      const Words moved = (Words)wedge[k * kSides];
      PBFAST_UNROLL for (int j = 0; j < depth; ++j) {
        roots[j] -= rate[j] * to_floats((Ints)on_top(moved, j));
      }
    }
  }

 private:
  static constexpr int kSides = 2 * kVectors;
  static constexpr Count kSign = Count(1) << (kBits - 1);

  // A sum of packed counts in which each has twice the bits.
  struct WideSum {
    Words all = {}, odd = {};
    void add(Counts counts) {
      all += (Words)counts;
      if constexpr (kDepth == 4) odd += (Words)((Vector<uint16_t>)counts >> 8);
      if constexpr (kDepth == 2) odd += (Words)counts >> 16;
    }
    Words at(int depth) const {
      Words sums = all;
      if constexpr (kDepth > 1) sums = depth % 2 ? odd : all - (odd << kBits);
      if constexpr (kDepth == 4) sums = depth / 2 ? sums >> 16 : sums & 0xffff;
      return sums;
    }
  };

  // One count of each word, in the word's highest bits.
  __attribute__((always_inline)) static Words on_top(Words counts, int j) {
    if (j == 0) return counts << (32 - kBits);
    return counts << (32 - (j + 1) * kBits) & ~0u << (32 - kBits);
  }

  // 1 / sqrt(x) to 5e-6, from an estimate and Newton's method. Finite at 0.
  static Floats inverse_root(Floats x) {
#ifdef __AVX512F__
    Floats r = _mm512_maskz_rsqrt14_ps(_mm512_cmpneq_ps_mask(x, Floats{}), x);
#else
    Floats r = (Floats)(0x5f375a86 - ((Words)x >> 1));
    r *= 1.5f - 0.5f * x * r * r;
#endif
    return r * (1.5f - 0.5f * x * r * r);
  }

  const DiscOutlines& discs_;
  Buffer<ptrdiff_t> offsets_;
  Buffer<Counts> rays_, wedges_;
};

// A tile's labels, with the margin that its discs reach.
class LabelWindow {
  static constexpr int kShortLanes = kVectorBytes / sizeof(Label);

 public:
  LabelWindow(ptrdiff_t rows, ptrdiff_t columns)
      : pitch(round_up(columns, kShortLanes)), labels(rows * pitch) {}

  void read(const Array<const Label, 2>& map, ptrdiff_t top, ptrdiff_t left, ptrdiff_t rows) {
    const ptrdiff_t pitch = this->pitch;
    size = rows * pitch;
    for (ptrdiff_t y = 0; y < rows; ++y) {
      const Label* row = map.data + mirror(top + y, map.shape[0]) * map.stride[0];
      Label* to = labels + y * pitch;
      if (left < 0 || left + pitch > map.shape[1]) {
        copy_mirrored(row, map.shape[1], left, pitch, to);
      } else {
        for (ptrdiff_t x = 0; x < pitch; x += kShortLanes) store(to + x, load(row + left + x));
      }
    }
    Label lowest = UINT16_MAX, highest = 0;
    for (ptrdiff_t i = 0; i < size; ++i)
      lowest = min(lowest, labels[i]), highest = max(highest, labels[i]);
    low = lowest, high = highest;
  }

  Words at(ptrdiff_t i) const {
    Words some;
    for (int lane = 0; lane < kLanes; ++lane) some[lane] = labels[i + lane];
    return some;
  }

  // For the pixels from i on, bit (label - first), or none if that is not from 0 to 31.
  Words bits(ptrdiff_t i, uint32_t first) const {
    const Words place = at(i) - first;
    return place < 32 ? (Words{} + 1) << (place & 31) : Words{};
  }

  const ptrdiff_t pitch;
  Buffer<Label> labels;
  ptrdiff_t size = 0;
  uint32_t low = 0, high = 0;
};

inline uint32_t union_of(Words bits) {
  uint32_t all = 0;
  for (int lane = 0; lane < kLanes; ++lane) all |= bits[lane];
  return all;
}

}  // namespace
}  // namespace pbfast
