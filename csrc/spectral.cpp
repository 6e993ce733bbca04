// Exact correlation with filters of any rank.
//
// In the Fourier transform of a block's columns, a filter's height costs nothing: each frequency
// has one complex row filter. Blocks are short, so both transforms are matrix products, and all
// three passes are weighted sums of rows.
#include "convolve.hpp"

namespace pbfast::PBFAST_ISA {

void correlate_blocks(Plane plane, const SpectralBank& bank, ptrdiff_t top, Array<float, 3> out) {
  constexpr ptrdiff_t kColumns = 256, kFilters = 3;  // their products stay in the L2 cache
  const ptrdiff_t n = bank.forward.shape[0], valid = bank.inverse.shape[0];
  const ptrdiff_t taps = bank.taps.shape[2] / 2, widest = min(kColumns, plane.shape[1]);
  const ptrdiff_t pitch = round_up(round_up(widest, kBlock) + taps - 1, kBlock) + kLanes;
  Buffer<float> block(n * pitch), spectrum(n * pitch), products(kFilters * n * pitch),
      responses(valid * pitch);
  Buffer<const float*> in(max(n, 2 * taps));
  block.clear();
  spectrum.clear();
  const auto transform = [&](const Plane& matrix, ptrdiff_t rows, ptrdiff_t width, float* to) {
    for (ptrdiff_t x = 0; x < width; x += kBlock)
      weighted_sums(Rows{in}, matrix, 0, rows, x, x + kBlock, to, pitch);
  };

  for (ptrdiff_t y = 0; y < out.shape[1]; y += valid) {
    const ptrdiff_t rows = min(valid, out.shape[1] - y);
    for (ptrdiff_t left = 0; left < plane.shape[1]; left += kColumns) {
      const ptrdiff_t width = min(kColumns, plane.shape[1] - left);
      for (ptrdiff_t t = 0; t < n; ++t) {
        const ptrdiff_t source = mirror(top + y + t - (n - valid) / 2, plane.shape[0]);
        copy_mirrored(plane.data + source * plane.stride[0], plane.shape[1], left - taps / 2,
                      width + taps - 1, block + t * pitch);
        in[t] = block + t * pitch;
      }
      transform(bank.forward, n, width + taps - 1, spectrum);

      for (ptrdiff_t first = 0; first < out.shape[0]; first += kFilters) {
        const ptrdiff_t filters = min(kFilters, out.shape[0] - first);
        for (ptrdiff_t f = 0; f < n / 2; ++f) {
          for (ptrdiff_t t = 0; t < taps; ++t) {
            in[t] = spectrum + 2 * f * pitch + t;
            in[taps + t] = in[t] + pitch;
          }
          const Plane weights{
              bank.taps.data + f * bank.taps.stride[0] + 2 * first * bank.taps.stride[1],
              {2 * filters, 2 * taps},
              {bank.taps.stride[1], 1}};
          transform(weights, 2 * filters, width, products + 2 * kFilters * f * pitch);
        }
        for (ptrdiff_t i = 0; i < filters; ++i) {
          for (ptrdiff_t t = 0; t < n; ++t)
            in[t] = products + (2 * (t / 2 * kFilters + i) + t % 2) * pitch;
          transform(bank.inverse, rows, width, responses);
          float* to = out.data + (first + i) * out.stride[0] + y * out.stride[1] + left;
          for (ptrdiff_t r = 0; r < rows; ++r)
            memcpy(to + r * out.stride[1], responses + r * pitch, width * sizeof(float));
        }
      }
    }
  }
}

}  // namespace pbfast::PBFAST_ISA
