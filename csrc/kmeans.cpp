// The inner loops of minibatch k-means. The caller draws all random numbers.
// `points` may have any strides.
#include "kmeans.hpp"

namespace pbfast::PBFAST_ISA {
namespace {

// Squared distances from each point to its nearest seed, with their sums by block.
struct Potential {
  float *distances, *block_sums;
  double total;

  // The point at which the running sum passes `share` of the total; never one at distance 0.
  ptrdiff_t draw(float share, ptrdiff_t blocks) const {
    double remaining = share * total;
    const ptrdiff_t block = passing(block_sums, blocks, remaining);
    return block * kBlock + passing(distances + block * kBlock, kBlock, remaining);
  }

  static ptrdiff_t passing(const float* values, ptrdiff_t count, double& remaining) {
    ptrdiff_t last = 0;
    for (ptrdiff_t i = 0; i < count; ++i) {
      if (!(values[i] > 0)) continue;
      if (remaining < values[i]) return i;
      remaining -= values[i];
      last = i;
    }
    remaining = __builtin_inf();
    return last;
  }
};

}  // namespace

void nearest(Plane points, Plane centres, Array<Label, 1> out) {
  Assigner(centres).label(points, out.data);
}

ptrdiff_t seed_centres(Plane points, Indices sample, Plane draws, Array<float, 2> centres) {
  const ptrdiff_t n = sample.shape[0], dimensions = points.shape[1];
  const ptrdiff_t padded = round_up(n, kBlock), pitch = padded + kLanes;
  const ptrdiff_t blocks = padded / kBlock, sums = round_up(blocks, kLanes);
  Buffer<float> x(dimensions * pitch), memory(3 * (padded + sums));
  Buffer<Floats> lane_sums(sums);
  x.clear();
  memory.clear();
  lane_sums.clear();
  gather(
      points, [=](ptrdiff_t i) { return sample.data[i]; }, n, x, pitch);
  Potential potentials[3];
  for (int i = 0; i < 3; ++i)
    potentials[i] = {memory + i * padded, memory + 3 * padded + i * sums, 0};
  auto& [current, trial, best] = potentials;
  for (ptrdiff_t i = 0; i < n; ++i) current.distances[i] = __builtin_inff();

  for (ptrdiff_t c = 0; c < centres.shape[0]; ++c) {
    if (c && !(current.total > 0)) return c;
    for (ptrdiff_t t = 0; t < (c ? draws.shape[1] : 1); ++t) {
      const ptrdiff_t candidate = c ? current.draw(draws.data[c * draws.stride[0] + t], blocks) : 0;
      for (ptrdiff_t b = 0; b < blocks; ++b) {
        Floats squares[kUnroll] = {}, sum = {};
        for (ptrdiff_t d = 0; d < dimensions; ++d) {
          PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) {
            const Floats gap =
                load(x + d * pitch + b * kBlock + v * kLanes) - x[d * pitch + candidate];
            squares[v] += gap * gap;
          }
        }
        PBFAST_UNROLL for (int v = 0; v < kUnroll; ++v) {
          const ptrdiff_t at = b * kBlock + v * kLanes;
          const Floats distance = min(squares[v], load(current.distances + at));
          store(trial.distances + at, distance);
          sum += distance;
        }
        lane_sums[b] = sum;
      }
      for (ptrdiff_t b = 0; b < sums; b += kLanes)
        store(trial.block_sums + b, sum_each(lane_sums + b));
      trial.total = 0;
      for (ptrdiff_t b = 0; b < blocks; ++b) trial.total += trial.block_sums[b];
      if (t == 0 || trial.total < best.total) {
        const Potential beaten = best;
        best = trial;
        trial = beaten;
        for (ptrdiff_t d = 0; d < dimensions; ++d) {
          centres.data[c * centres.stride[0] + d] = x[d * pitch + candidate];
        }
      }
    }
    const Potential previous = current;
    current = best;
    best = previous;
  }
  return centres.shape[0];
}

void minibatches(Plane points, Indices order, ptrdiff_t batch, float memory,
                 Array<float, 2> centres) {
  const ptrdiff_t k = centres.shape[0], dimensions = centres.shape[1];
  const Plane view{centres.data, {k, dimensions}, {centres.stride[0], 1}};
  constexpr ptrdiff_t kChunk = kBlock;
  Buffer<float> x(dimensions * kChunk), counts(k), pull(k * dimensions);
  Assigner assigner(view);
  counts.clear();
  for (ptrdiff_t first = 0; first < order.shape[0]; first += batch) {
    const ptrdiff_t end = first + min(batch, order.shape[0] - first);
    pull.clear();
    for (ptrdiff_t at = first; at < end; at += kChunk) {
      const ptrdiff_t count = min(kChunk, end - at);
      Label labels[kChunk];
      gather(
          points, [=](ptrdiff_t i) { return order.data[at + i]; }, count, x, kChunk);
      assigner.label({x, {count, dimensions}, {1, kChunk}}, labels);
      for (ptrdiff_t i = 0; i < count; ++i) {
        const float* centre = centres.data + labels[i] * centres.stride[0];
        const float* point = points.data + order.data[at + i] * points.stride[0];
        float* __restrict sum = pull + labels[i] * dimensions;
        counts[labels[i]] += 1;
        if (points.stride[1] == 1) {
          for (ptrdiff_t d = 0; d < dimensions; ++d) sum[d] += point[d] - centre[d];
        } else {
          for (ptrdiff_t d = 0; d < dimensions; ++d) sum[d] += x[d * kChunk + i] - centre[d];
        }
      }
    }
    for (ptrdiff_t c = 0; c < k; ++c) {
      const float rate = 1 / max(counts[c], 1.f);
      for (ptrdiff_t d = 0; d < dimensions; ++d) {
        centres.data[c * centres.stride[0] + d] += rate * pull[c * dimensions + d];
      }
      counts[c] *= memory;
    }
    assigner.move_to(view);
  }
}

}  // namespace pbfast::PBFAST_ISA
