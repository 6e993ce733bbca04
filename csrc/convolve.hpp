// Multi-filter correlation, a row of a strip at a time.
//
// A bank is a mix of separable terms that share their column filters. The column pass, the row
// pass and the mix are then all one operation, weighted sums of rows, done in register tiles of
// several outputs so that each load feeds several multiply-adds.
#pragma once

#include "kernels.hpp"
#include "vector.hpp"

namespace pbfast {
namespace {

// The widest strip: its rows stay in cache from one pass to the next.
constexpr ptrdiff_t kStrip = 512;

// Inputs for `weighted_sums`: any rows.
struct Rows {
  const float* const* rows;

  auto block(ptrdiff_t x) const {
    return [=, *this](ptrdiff_t t, int v) { return load(rows[t] + x + v * kLanes); };
  }
};

// One row, moved left by each of up to kLanes + 1 taps. A 64-byte load at most offsets would cross
// a cache line, so there the lanes move between registers.
struct ShiftedRow {
  const float* row;

  auto block(ptrdiff_t x) const {
#ifdef __AVX512F__
    Floats held[kUnroll + 1];
    PBFAST_UNROLL for (int v = 0; v <= kUnroll; ++v) held[v] = load(row + x + v * kLanes);
    return [=](ptrdiff_t t, int v) {
      const Ints lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
      return _mm512_permutex2var_ps(held[v], (__m512i)(lanes + int32_t(t)), held[v + 1]);
    };
#else
    return [from = row + x](ptrdiff_t t, int v) { return load(from + t + v * kLanes); };
#endif
  }
};

// out[i][x] = sum over t of weights[i][t] * in[t][x], for i in [first, first + count), and x in
// [begin, end) rounded up to whole blocks.
template <int tile = kRegisters == 32 ? 6 : 3, class Inputs>
void weighted_sums(Inputs in, const Plane& weights, ptrdiff_t first, ptrdiff_t count,
                   ptrdiff_t begin, ptrdiff_t end, float* out, ptrdiff_t pitch) {
  const ptrdiff_t terms = weights.shape[1], stride = weights.stride[0];
  for (; count >= tile; count -= tile, first += tile) {
    const float* w = weights.data + first * stride;
    for (ptrdiff_t x = begin; x < end; x += kBlock) {
      Floats sums[tile][kUnroll] = {};
      const auto input = in.block(x);
      for (ptrdiff_t t = 0; t < terms; ++t) {
        Floats values[kUnroll];
        PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) values[v] = input(t, v);
        PBFAST_UNROLL for (int i = 0; i < tile; ++i) {
          PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) sums[i][v] +=
              w[i * stride + t] * values[v];
        }
      }
      PBFAST_UNROLL for (int i = 0; i < tile; ++i) {
        PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) {
          store(out + (first + i) * pitch + x + v * kLanes, sums[i][v]);
        }
      }
    }
  }
  if constexpr (tile > 1) {
    if (count) weighted_sums<tile - 1>(in, weights, first, count, begin, end, out, pitch);
  }
}

inline bool is_identity(const Plane& matrix) {
  for (ptrdiff_t i = 0; i < matrix.shape[0]; ++i) {
    for (ptrdiff_t j = 0; j < matrix.shape[1]; ++j) {
      if (matrix.data[i * matrix.stride[0] + j] != (i == j)) return false;
    }
  }
  return matrix.shape[0] <= matrix.shape[1];
}

class Correlator {
 public:
  Correlator(const SeparableBank& bank, ptrdiff_t image_width)
      : pitch(round_up(min(image_width, kStrip) + bank.rows.shape[1] - 1, kBlock) + kBlock +
              kLanes),
        bank_(bank),
        unmixed_(is_identity(bank.mix)),
        taps_(bank.columns.shape[1]),
        ring_(taps_ * pitch),
        columns_(bank.columns.shape[0] * pitch),
        terms_(bank.rows.shape[0] * pitch),
        responses_(bank.mix.shape[0] * pitch),
        held_(taps_),
        in_(max(taps_, max(bank.rows.shape[0], bank.rows.shape[1]))) {
    ring_.clear();
    columns_.clear();
  }

  // Moves to the strip [left, left + width), which may overhang the plane.
  void start(const Plane& plane, ptrdiff_t left, ptrdiff_t width) {
    plane_ = plane;
    left_ = left;
    width_ = width;
    for (ptrdiff_t t = 0; t < taps_; ++t) held_[t] = -1;
  }

  // The responses along row y (at least -1) of the strip, one filter every `pitch` floats.
  const float* row(ptrdiff_t y) {
    const ptrdiff_t row_taps = bank_.rows.shape[1], n_terms = bank_.rows.shape[0];
    const ptrdiff_t padded = width_ + row_taps - 1;
    for (ptrdiff_t t = 0, slot = (y + 1) % taps_; t < taps_; ++t) {
      const ptrdiff_t source = mirror(y + t - taps_ / 2, plane_.shape[0]);
      float* line = ring_ + slot * pitch;
      if (held_[slot] != source) {
        copy_mirrored(plane_.data + source * plane_.stride[0], plane_.shape[1],
                      left_ - row_taps / 2, padded, line);
        held_[slot] = source;
      }
      in_[t] = line;
      if (++slot == taps_) slot = 0;
    }
    weighted_sums(Rows{in_}, bank_.columns, 0, bank_.columns.shape[0], 0, padded, columns_, pitch);

    const ptrdiff_t* sources = bank_.sources.data;
    for (ptrdiff_t first = 0, end = 0; first < n_terms; first = end) {
      while (end < n_terms && sources[end] == sources[first]) ++end;
      const float* source = columns_ + sources[first] * pitch;
      if (row_taps <= kLanes + 1) {
        weighted_sums<kRegisters == 32 ? 4 : 3>(ShiftedRow{source}, bank_.rows, first, end - first,
                                                0, width_, terms_, pitch);
        continue;
      }
      for (ptrdiff_t t = 0; t < row_taps; ++t) in_[t] = source + t;
      weighted_sums(Rows{in_}, bank_.rows, first, end - first, 0, width_, terms_, pitch);
    }
    if (unmixed_) return terms_;

    for (ptrdiff_t t = 0; t < n_terms; ++t) in_[t] = terms_ + t * pitch;
    weighted_sums(Rows{in_}, bank_.mix, 0, bank_.mix.shape[0], 0, width_, responses_, pitch);
    return responses_;
  }

  const ptrdiff_t pitch;

 private:
  const SeparableBank& bank_;
  const bool unmixed_;
  const ptrdiff_t taps_;
  Buffer<float> ring_, columns_, terms_, responses_;
  Buffer<ptrdiff_t> held_;  // which row of the plane each line of the ring holds
  Buffer<const float*> in_;
  Plane plane_{};
  ptrdiff_t left_ = 0, width_ = 0;
};

}  // namespace
}  // namespace pbfast
