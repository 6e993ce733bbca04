// Non-maximum suppression, and the removal of the whiskers that it leaves.
#include "kernels.hpp"
#include "vector.hpp"

namespace pbfast::PBFAST_ISA {
namespace {

// Each argument is how far a pixel lies above a neighbour: two on the axis, two across it.
inline bool crest(float before, float after, float beside, float opposite, float slack) {
  const float bend = before + after;
  return (before > 0) & (after >= 0) & (4 * bend > __builtin_fabsf(beside + opposite)) &
         (bend + slack > 0.5f * __builtin_fabsf(beside - opposite));
}

// A tile's side, with its margins. Three of them stay in the second cache.
constexpr ptrdiff_t kTile = 128;

// One step on rows [first, last) of a tile: lines get shorter at both ends, or grow back within
// `whole`. `along` and `across` are offsets. Values at the tile's sides are wrong, and are not used.
template <bool grows, ptrdiff_t along, ptrdiff_t across>
void step(const float* whole, const float* from, float* to, ptrdiff_t first, ptrdiff_t last) {
  for (ptrdiff_t i = first * kTile; i < last * kTile; i += kLanes) {
    const auto best = [&](const float* next) {
      return max(max(load(next - across), load(next + across)), load(next));
    };
    const Floats here = load(from + i), before = best(from + i - along), after = best(from + i + along);
    store(to + i, grows ? min(load(whole + i), max(here, max(before, after)))
                        : min(here, min(before, after)));
  }
}

// Each step spoils a row at the top and at the bottom. Returns the buffer that holds the result.
template <ptrdiff_t along, ptrdiff_t across>
const float* opened(const float* whole, float* one, float* other, ptrdiff_t reach, ptrdiff_t rows) {
  const float* from = whole;
  for (ptrdiff_t i = 1; i <= 2 * reach; ++i) {
    float* to = i % 2 ? one : other;
    (i > reach ? step<true, along, across> : step<false, along, across>)(whole, from, to, i, rows - i);
    from = to;
  }
  return from;
}

}  // namespace

void long_lines(Plane thin, ptrdiff_t reach, ptrdiff_t top, Array<float, 2> out) {
  constexpr ptrdiff_t size = (kTile + 2) * kTile;
  const ptrdiff_t margin = 2 * reach, inner = kTile - 2 * margin;
  Buffer<float> memory(4 * size);
  memory.clear();
  float *whole = memory + kTile, *spare = whole + size;
  for (ptrdiff_t y0 = 0; y0 < out.shape[0]; y0 += inner) {
    const ptrdiff_t height = min(inner, out.shape[0] - y0), rows = height + 2 * margin;
    for (ptrdiff_t x0 = 0; x0 < out.shape[1]; x0 += inner) {
      const ptrdiff_t left = max<ptrdiff_t>(x0 - margin, 0);
      const ptrdiff_t right = min(x0 - margin + kTile, out.shape[1]);
      memset(whole, 0, rows * kTile * sizeof(float));
      for (ptrdiff_t y = 0; y < rows; ++y) {
        const ptrdiff_t at = top + y0 + y - margin;
        if (at < 0 || at >= thin.shape[0]) continue;
        memcpy(whole + y * kTile + left - x0 + margin, thin.data + at * thin.stride[0] + left,
               (right - left) * sizeof(float));
      }
      const float* down = opened<kTile, 1>(whole, spare, spare + size, reach, rows);
      const float* across = opened<1, kTile>(whole, spare, spare + 2 * size, reach, rows);
      const ptrdiff_t width = min(inner, out.shape[1] - x0);
      for (ptrdiff_t y = 0; y < height; ++y) {
        float* __restrict to = out.data + (y0 + y) * out.stride[0] + x0;
        const ptrdiff_t start = (y + margin) * kTile + margin;
        for (ptrdiff_t x = 0; x < width; ++x) to[x] = max(down[start + x], across[start + x]);
      }
    }
  }
}

void peaks(Plane values, float floor, float slack, ptrdiff_t top, Array<float, 2> out) {
  const ptrdiff_t width = out.shape[1], stride = values.stride[0];
  Buffer<float> across(2 * width);
  float* __restrict left = across, * __restrict right = across + width;
  across.clear();
  for (ptrdiff_t y = 0; y < out.shape[0]; ++y) {
    const float* row = values.data + (top + y) * stride;
    const ptrdiff_t step = top + y > 0 && top + y + 1 < values.shape[0] ? stride : 0;
    for (ptrdiff_t x = 1; x + 1 < width; ++x)
      left[x] = row[x] - row[x - 1], right[x] = row[x] - row[x + 1];
    float* __restrict to = out.data + y * out.stride[0];
    for (ptrdiff_t x = 0; x < width; ++x) {
      const float here = row[x], up = here - row[x - step], down = here - row[x + step];
      const bool along_x = crest(left[x], right[x], up, down, slack);
      const bool along_y = crest(up, down, left[x], right[x], slack);
      to[x] = ((along_x | along_y) & (here >= floor)) ? min(here, 1.f) : 0;
    }
  }
}

}  // namespace pbfast::PBFAST_ISA
