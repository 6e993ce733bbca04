// Non-maximum suppression.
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

}  // namespace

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
