// Nearest centres, a point to a lane.
//
// The nearest centre c minimises |c|^2 - 2 c.x, one multiply-add a dimension. Both are measured
// from the centres' mean, so that an offset in the data costs no precision.
#pragma once

#include "kernels.hpp"
#include "vector.hpp"

namespace pbfast {
namespace {

// Copies points chosen(0) to chosen(count - 1) to `out`, one dimension every `pitch` floats. The
// last vector of each dimension may be filled up with the last point.
template <class Chosen>
void gather(const Plane& points, Chosen chosen, ptrdiff_t count, float* out, ptrdiff_t pitch) {
  const ptrdiff_t dimensions = points.shape[1];
  for (ptrdiff_t first = 0; first < count; first += kLanes) {
    const float* rows[kLanes];
    for (int i = 0; i < kLanes; ++i)
      rows[i] = points.data + chosen(min(first + i, count - 1)) * points.stride[0];
    if (points.stride[1] != 1 || dimensions < kLanes) {
      for (ptrdiff_t d = 0; d < dimensions; ++d) {
        PBFAST_UNROLL for (int i = 0; i < kLanes; ++i) out[d * pitch + first + i] =
            rows[i][d * points.stride[1]];
      }
      continue;
    }
    for (ptrdiff_t next = 0; next < dimensions; next += kLanes) {
      const ptrdiff_t d = min(next, dimensions - kLanes);
      Floats v[kLanes];
      PBFAST_UNROLL for (int i = 0; i < kLanes; ++i) v[i] = load(rows[i] + d);
      transpose(v);
      PBFAST_UNROLL for (int i = 0; i < kLanes; ++i) store(out + (d + i) * pitch + first, v[i]);
    }
  }
}

class Assigner {
 public:
  explicit Assigner(const Plane& centres)
      : k_(centres.shape[0]),
        dimensions_(centres.shape[1]),
        origin_(dimensions_),
        weights_(round_up(k_, kTile) * (dimensions_ + 1)),
        block_(dimensions_ * kBlock) {
    block_.clear();
    move_to(centres);
  }

  void move_to(const Plane& centres) {
    for (ptrdiff_t d = 0; d < dimensions_; ++d) {
      double sum = 0;
      for (ptrdiff_t c = 0; c < k_; ++c) sum += centres.data[c * centres.stride[0] + d];
      origin_[d] = sum / k_;
    }
    // The last tile is filled up with copies of the last centre, which never win a tie.
    for (ptrdiff_t c = 0; c < round_up(k_, kTile); ++c) {
      float* w = weights_ + (c - c % kTile) * (dimensions_ + 1) + c % kTile;
      w[0] = 0;
      for (ptrdiff_t d = 0; d < dimensions_; ++d) {
        const float x = centres.data[min(c, k_ - 1) * centres.stride[0] + d] - origin_[d];
        w[0] += x * x;
        w[(d + 1) * kTile] = -2 * x;
      }
    }
  }

  // `points` may have any strides.
  void label(const Plane& points, Label* out) {
    for (ptrdiff_t first = 0; first < points.shape[0]; first += kBlock) {
      const ptrdiff_t count = min<ptrdiff_t>(kBlock, points.shape[0] - first);
      const ptrdiff_t apart = points.stride[0];
      const bool scattered = apart != 1 && apart != 2 && apart != 4;
      if (scattered)
        gather(
            points, [=](ptrdiff_t i) { return first + i; }, count, block_, kBlock);
      for (ptrdiff_t d = 0; d < dimensions_; ++d) {
        const float* from = points.data + first * points.stride[0] + d * points.stride[1];
        float* __restrict to = block_ + d * kBlock;
        const float origin = origin_[d];
        if (scattered) {
          for (ptrdiff_t i = 0; i < count; i += kLanes) store(to + i, load(to + i) - origin);
        } else if (points.stride[0] == 1 && count == kBlock) {
          PBFAST_UNROLL for (int i = 0; i < kBlock; i += kLanes)
              store(to + i, load(from + i) - origin);
        } else if (points.stride[0] == 2) {  // a constant stride vectorises
          for (ptrdiff_t i = 0; i < count; ++i) to[i] = from[2 * i] - origin;
        } else if (points.stride[0] == 4) {
          for (ptrdiff_t i = 0; i < count; ++i) to[i] = from[4 * i] - origin;
        } else {
          for (ptrdiff_t i = 0; i < count; ++i) to[i] = from[i] - origin;
        }
      }
      Label labels[kBlock];
      label_block(labels);
      if (count == kBlock) {
        memcpy(out + first, labels, sizeof labels);
      } else {
        memcpy(out + first, labels, count * sizeof(Label));
      }
    }
  }

 private:
  static constexpr int kTile = kRegisters == 32 ? 4 : 2;

  void label_block(Label* labels) const {
    Floats best[kUnroll];
    Ints winner[kUnroll] = {};
    PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) best[v] = splat(__builtin_inff());
    const float* w = weights_;
    for (int32_t c = 0; c < k_; c += kTile) {
      Floats scores[kTile][kUnroll];
      PBFAST_UNROLL for (int i = 0; i < kTile; ++i) {
        PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) scores[i][v] = splat(w[i]);
      }
      w += kTile;
      for (ptrdiff_t d = 0; d < dimensions_; ++d, w += kTile) {
        PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) {
          const Floats x = load(block_ + d * kBlock + v * kLanes);
          PBFAST_UNROLL for (int i = 0; i < kTile; ++i) scores[i][v] += w[i] * x;
        }
      }
      PBFAST_UNROLL for (int i = 0; i < kTile; ++i) {
        const Ints index = min<int32_t>(c + i, k_ - 1) + Ints{};
        PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) {
          const Ints closer = scores[i][v] < best[v];
          winner[v] = closer ? index : winner[v];
          best[v] = closer ? scores[i][v] : best[v];
        }
      }
    }
    typedef Label Labels __attribute__((vector_size(kLanes * sizeof(Label))));
    PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) {
      const Labels narrow = __builtin_convertvector(winner[v], Labels);
      memcpy(labels + v * kLanes, &narrow, sizeof narrow);
    }
  }

  const ptrdiff_t k_, dimensions_;
  Buffer<float> origin_;
  Buffer<float> weights_;  // for each tile of centres: |c|^2, then -2c by dimension
  Buffer<float> block_;    // (dimensions, kBlock)
};

}  // namespace
}  // namespace pbfast
